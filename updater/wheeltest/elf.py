"""What the dynamic loader reads in an ELF file, and the names of shared libraries."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.structs import ELFStructs

MAGIC = b"\x7fELF"
_MAX_DYNAMIC_ENTRIES = 10_000
_MAX_STRING_LENGTH = 2**20


@dataclass(frozen=True)
class DynamicSection:
    """How a binary finds its libraries."""

    needed: tuple[str, ...] = ()
    """The file names of the libraries that it links (DT_NEEDED)."""
    search_path: tuple[str, ...] = ()
    """Its RUNPATH or, with none, its RPATH."""


def read_dynamic_section(file: IO[bytes]) -> DynamicSection:
    """Read from a member of a zip file, with one seek backwards. Raises ELFError.

    ELFFile would begin with the section names at the far end, and each seek back decompresses from the start.
    """
    structs, segments = _read_segments(file)
    entries = _read_dynamic_entries(file, structs, segments)
    needed = entries.get("DT_NEEDED", [])
    search_path = entries.get("DT_RUNPATH") or entries.get("DT_RPATH", [])
    if not needed and not search_path:
        return DynamicSection()
    table = _file_offset(entries.get("DT_STRTAB", [-1])[0], segments)
    strings = _read_strings(file, table, [*needed, *search_path])
    return DynamicSection(
        needed=tuple(strings[offset] for offset in needed),
        search_path=tuple(strings[search_path[-1]].split(":")) if search_path else (),
    )


def library_stem(path: str) -> str:
    """Return libcudart for lib/libcudart.so.12.3. Empty for an extension module, or a file that is no library."""
    filename = posixpath.basename(path)
    found = re.fullmatch(r"(.+?)\.so(\.[0-9][\w.]*)?", filename)
    if not found or re.search(r"\.(cpython-|abi3|pypy)", filename):
        return ""
    return found[1]


def matches_library(filename: str, patterns: Iterable[str]) -> bool:
    """Return whether a pattern matches a library's file name, or the part of it before `.so`."""
    return any(fnmatchcase(filename, pattern) or fnmatchcase(filename, f"{pattern}.so*") for pattern in patterns)


def _read_segments(file: IO[bytes]) -> tuple[ELFStructs, list[Any]]:
    identification = file.read(6)
    if len(identification) < 6 or not identification.startswith(MAGIC):
        raise ELFError
    word_size, byte_order = identification[4:]
    if not {word_size, byte_order} <= {1, 2}:
        raise ELFError
    structs = ELFStructs(little_endian=byte_order == 1, elfclass=32 * word_size)
    structs.create_basic_structs()
    header = struct_parse(structs.Elf_Ehdr, file, 0)
    structs.create_advanced_structs(header.e_type, header.e_machine, header.e_ident.EI_OSABI)
    offsets = [header.e_phoff + number * header.e_phentsize for number in range(header.e_phnum)]
    return structs, [struct_parse(structs.Elf_Phdr, file, offset) for offset in offsets]


def _read_dynamic_entries(file: IO[bytes], structs: ELFStructs, segments: Sequence[Any]) -> dict[str, list[int]]:
    entries: dict[str, list[int]] = {}
    dynamic = next((segment for segment in segments if segment.p_type == "PT_DYNAMIC"), None)
    if dynamic is None:
        return entries
    file.seek(dynamic.p_offset)
    for _ in range(min(dynamic.p_filesz // structs.Elf_Dyn.sizeof(), _MAX_DYNAMIC_ENTRIES)):
        entry = struct_parse(structs.Elf_Dyn, file)
        if entry.d_tag == "DT_NULL":
            break
        entries.setdefault(entry.d_tag, []).append(entry.d_val)
    return entries


def _file_offset(address: int, segments: Sequence[Any]) -> int:
    for segment in segments:
        if segment.p_type == "PT_LOAD" and 0 <= address - segment.p_vaddr < segment.p_filesz:
            return int(segment.p_offset + address - segment.p_vaddr)
    raise ELFError


def _read_strings(file: IO[bytes], table: int, offsets: Iterable[int]) -> dict[int, str]:
    """Reads forwards only. Strings may overlap, since a linker stores a common suffix once."""
    strings = {}
    buffer = b""
    buffer_start = 0
    for offset in sorted(set(offsets)):
        buffer = buffer[offset - buffer_start :]
        buffer_start = offset
        if not buffer:
            file.seek(table + offset)
        if b"\0" not in buffer:
            buffer += file.read(_MAX_STRING_LENGTH)
        strings[offset] = buffer.partition(b"\0")[0].decode(errors="replace")
    return strings
