"""What the checks know of one compiled file, whatever its format."""

from __future__ import annotations

import mmap
import re
from dataclasses import dataclass, field
from typing import Literal

from updater.wheeltest.binaries.fatbin import Container

Format = Literal["ELF", "Mach-O", "PE", "fatbin"]

MAX_TABLE_ENTRIES = 10_000
"""For the tables of a header, such as the libraries that a file links. Only a damaged file has more."""
PYTHON_SYMBOL = re.compile(r"_?Py[A-Z_]")

_MAX_STRING_LENGTH = 2**20


@dataclass(frozen=True, kw_only=True)
class Binary:
    """A library, a program, or another file in one of their formats."""

    format: Format
    kind: Literal["library", "program", "other", "damaged"]
    architectures: frozenset[str] = frozenset()
    """Spelled as Linux does: x86_64, aarch64, i686. A universal Mach-O file has several."""
    needed: tuple[str, ...] = ()
    """The file names of the libraries that it links."""
    search_path: tuple[str, ...] = ()
    """The RUNPATH of an ELF file or, with none, its RPATH."""
    python_symbols: frozenset[str] = frozenset()
    """The symbols that it cannot load without, and that are named like those of Python's C API."""
    needs_executable_stack: bool = False
    device_code: tuple[Container, ...] = ()
    relocatable_device_code: tuple[range, ...] = ()
    """Where the file has the inputs of a device link. They stay beside its result, and the driver never loads them."""
    outline: bytes = field(default=b"", repr=False)
    """For ELF, a small file that links just as this one does."""


def string_at(data: bytes | mmap.mmap, offset: int) -> str:
    """Return the C string that starts at an offset. Raises ValueError if there is none."""
    end = data.find(b"\0", offset, offset + _MAX_STRING_LENGTH)
    if end < 0:
        raise ValueError(f"there is no string at {offset}")
    return data[offset:end].decode(errors="replace")
