"""What the dynamic loader reads in an ELF file, and the names of shared libraries."""

from __future__ import annotations

import mmap
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

from elftools.elf.constants import P_FLAGS
from elftools.elf.enums import ENUM_DT_FLAGS_1

from updater.wheeltest.binaries.binary import PYTHON_SYMBOL, Binary
from updater.wheeltest.binaries.elf_file import ElfFile
from updater.wheeltest.binaries.elf_outline import outline_of

MAGIC = b"\x7fELF"

_ARCHITECTURES = {
    "EM_X86_64": "x86_64",
    "EM_386": "i686",
    "EM_AARCH64": "aarch64",
    "EM_ARM": "armv7l",
    "EM_PPC64": "ppc64",
    "EM_S390": "s390x",
    "EM_RISCV": "riscv64",
    "EM_LOONGARCH": "loongarch64",
}
# On these, glibc takes a file that says nothing about the stack to need an executable one.
_EXECUTABLE_STACK_BY_DEFAULT = ("EM_X86_64", "EM_386")


def read_elf(data: mmap.mmap) -> Binary:
    """Read an ELF file. Raises one of `read.DAMAGE`."""
    file = ElfFile(data)
    architecture = _ARCHITECTURES.get(file.header.e_machine, str(file.header.e_machine))
    if architecture == "ppc64" and file.structs.little_endian:
        architecture = "ppc64le"
    search_path = file.dynamic_strings("DT_RUNPATH") or file.dynamic_strings("DT_RPATH")
    required = (symbol.name for symbol in file.linking_symbols if symbol.is_required)
    relocatable = [section for section in file.sections if file.section_name(section) == "__nv_relfatbin"]
    return Binary(
        format="ELF",
        kind=_kind(file),
        architectures=frozenset([architecture]),
        needed=tuple(file.dynamic_strings("DT_NEEDED")),
        search_path=tuple(search_path[-1].split(":")) if search_path else (),
        python_symbols=frozenset(filter(PYTHON_SYMBOL.match, required)),
        needs_executable_stack=_needs_executable_stack(file),
        relocatable_device_code=tuple(range(part.sh_offset, part.sh_offset + part.sh_size) for part in relocatable),
        outline=outline_of(file),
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


def _kind(file: ElfFile) -> Literal["library", "program", "other"]:
    if file.header.e_type == "ET_EXEC":
        return "program"
    if file.header.e_type != "ET_DYN" or not file.dynamic_entries:
        return "other"
    is_pie = any(flags & ENUM_DT_FLAGS_1["DF_1_PIE"] for flags in file.dynamic_entries.get("DT_FLAGS_1", ()))
    # Old linkers set no flag. A few libraries can be run too, but they have a SONAME.
    has_loader = file.segment("PT_INTERP") is not None and "DT_SONAME" not in file.dynamic_entries
    return "program" if is_pie or has_loader else "library"


def _needs_executable_stack(file: ElfFile) -> bool:
    stack = file.segment("PT_GNU_STACK")
    if stack is None:
        return file.header.e_machine in _EXECUTABLE_STACK_BY_DEFAULT
    return bool(stack.p_flags & P_FLAGS.PF_X)
