"""The library search paths of the ELF files in a wheel, read as they are decompressed."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.structs import ELFStructs

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS
from updater.wheeltest.wheel import Wheel

_MAGIC = b"\x7fELF"
_MAX_ENTRIES = 10_000
_MAX_PATH_LENGTH = 2**20


def binaries(wheel: Wheel) -> list[tuple[str, zipfile.ZipInfo]]:
    """Known by their first bytes, with their paths in a venv."""

    def is_elf(member: zipfile.ZipInfo) -> bool:
        with archive.open(member) as file:
            return file.read(len(_MAGIC)) == _MAGIC

    try:
        with zipfile.ZipFile(wheel.path) as archive:
            return [(path, member) for path, member in wheel.placed() if is_elf(member)]
    except DAMAGED_ARCHIVE_ERRORS as error:
        raise wheel.unreadable(error) from None


def search_paths(wheel: Wheel, members: list[tuple[str, zipfile.ZipInfo]]) -> Iterator[tuple[str, list[str] | None]]:
    """Each binary's RUNPATH or, with none, its RPATH. None for a file that is not sound ELF."""
    with zipfile.ZipFile(wheel.path) as archive:
        for path, member in members:
            try:
                with archive.open(member) as file:
                    yield path, _search_path(file)
            except (ELFError, *DAMAGED_ARCHIVE_ERRORS):
                yield path, None


def library_stem(filename: str) -> str:
    """libcudart for libcudart.so.12.3. Empty for extension modules, and for what is no shared library."""
    found = re.fullmatch(r"(.+?)\.so(\.[0-9][\w.]*)?", filename)
    return found[1] if found and not re.search(r"\.(cpython-|abi3|pypy)", filename) else ""


def _search_path(file: IO[bytes]) -> list[str]:
    # ELFFile would begin with the section names, at the far end, and each seek back decompresses from the start.
    ident = file.read(6)
    if len(ident) < 6 or ident[:4] != _MAGIC or not {ident[4], ident[5]} <= {1, 2}:
        raise ELFError
    structs = ELFStructs(little_endian=ident[5] == 1, elfclass=32 * ident[4])
    structs.create_basic_structs()
    header = struct_parse(structs.Elf_Ehdr, file, 0)
    structs.create_advanced_structs(header.e_type, header.e_machine, header.e_ident.EI_OSABI)
    offsets = (header.e_phoff + number * header.e_phentsize for number in range(header.e_phnum))
    segments = [struct_parse(structs.Elf_Phdr, file, offset) for offset in offsets]
    tags: dict[Any, int] = {}
    for dynamic in [segment for segment in segments if segment.p_type == "PT_DYNAMIC"][:1]:
        file.seek(dynamic.p_offset)
        for _ in range(min(dynamic.p_filesz // structs.Elf_Dyn.sizeof(), _MAX_ENTRIES)):
            if (entry := struct_parse(structs.Elf_Dyn, file)).d_tag == "DT_NULL":
                break
            tags[entry.d_tag] = entry.d_val
    if (index := tags.get("DT_RUNPATH", tags.get("DT_RPATH"))) is None:
        return []
    for segment in segments:
        inside = tags.get("DT_STRTAB", -1) - segment.p_vaddr
        if segment.p_type == "PT_LOAD" and 0 <= inside < segment.p_filesz:
            file.seek(segment.p_offset + inside + index)
            return file.read(_MAX_PATH_LENGTH).partition(b"\0")[0].decode(errors="replace").split(":")
    raise ELFError
