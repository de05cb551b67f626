"""Telling a binary by its first bytes, and reading it."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import IO

from elftools.common.exceptions import ELFError

from updater.wheeltest.binaries import elf, fatbin, macho, pe
from updater.wheeltest.binaries.binary import Binary, Format

DAMAGE = (ELFError, struct.error, ValueError, LookupError, OverflowError)
"""What a reader raises where an offset or a size in the file is not true."""

_READERS: dict[Format, Callable[[mmap.mmap], Binary]] = {
    "ELF": elf.read_elf,
    "Mach-O": macho.read_macho,
    "PE": pe.read_pe,
    "fatbin": lambda _: Binary(format="fatbin", kind="other"),
}


def format_of(head: bytes) -> Format | None:
    """Return the format of a file that starts with these bytes, or None if it is no binary."""
    if head.startswith(elf.MAGIC):
        return "ELF"
    if macho.is_macho(head):
        return "Mach-O"
    if head.startswith(fatbin.MAGIC):
        return "fatbin"
    # Text may start with these two letters too.
    return "PE" if head.startswith(pe.MAGIC) and b"\0" in head else None


def read_binary(file: IO[bytes], binary_format: Format) -> Binary:
    """Read a file on disk."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            binary = _READERS[binary_format](data)
        except DAMAGE:
            binary = Binary(format=binary_format, kind="damaged")
        return replace(binary, device_code=fatbin.read_containers(data, binary.relocatable_device_code))
