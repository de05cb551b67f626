"""The headers of a Mach-O file, the format of macOS. The names of constants are those of <mach-o/loader.h>."""

from __future__ import annotations

import mmap
import posixpath
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from updater.wheeltest.binaries.binary import MAX_TABLE_ENTRIES, PYTHON_SYMBOL, Binary, string_at

_MAGIC_32 = b"\xce\xfa\xed\xfe"
_MAGIC_64 = b"\xcf\xfa\xed\xfe"
_FAT_ENTRIES = {b"\xca\xfe\xba\xbe": struct.Struct(">8xI8x"), b"\xca\xfe\xba\xbf": struct.Struct(">8xQ16x")}
# A Java class starts like a universal file, and has its version, 45 or more, in place of the count.
_MAX_ARCHITECTURES = 20
_ARCHITECTURES = {0x7: "i686", 0x1000007: "x86_64", 0x100000C: "aarch64"}
_KINDS: dict[int, Literal["library", "program"]] = {2: "program", 6: "library", 8: "library"}
_LC_SYMTAB = 0x2
_LC_LOAD_DYLIB = 0xC
_UNDEFINED_EXTERNAL = 0x1
_N_WEAK_REF = 0x40


def is_macho(head: bytes) -> bool:
    """Return whether a file that starts so is Mach-O."""
    if head[:4] in _FAT_ENTRIES:
        return 0 < int.from_bytes(head[4:8], "big") <= _MAX_ARCHITECTURES
    return head[:4] in (_MAGIC_32, _MAGIC_64)


def read_macho(data: mmap.mmap) -> Binary:
    """Read a file for one architecture, or a universal one. Raises one of `read.DAMAGE`."""
    entry = _FAT_ENTRIES.get(data[:4])
    if entry is None:
        return _read_slice(data, 0)
    count = int.from_bytes(data[4:8], "big")
    slices = [_read_slice(data, offset) for (offset,) in entry.iter_unpack(data[8 : 8 + count * entry.size])]
    return replace(
        slices[0],
        architectures=frozenset(name for part in slices for name in part.architectures),
        # What only one architecture links need not exist for the others.
        needed=tuple(name for name in slices[0].needed if all(name in part.needed for part in slices)),
        python_symbols=frozenset(name for part in slices for name in part.python_symbols),
    )


def _read_slice(data: mmap.mmap, start: int) -> Binary:
    magic, processor, file_type, command_count = struct.unpack_from("<4sI4xII", data, start)
    if magic not in (_MAGIC_32, _MAGIC_64):
        # A universal file may hold static libraries too.
        return Binary(format="Mach-O", kind="other")
    position = start + (32 if magic == _MAGIC_64 else 28)
    needed = []
    symbols: set[str] = set()
    for _ in range(min(command_count, MAX_TABLE_ENTRIES)):
        command, size, first_field = struct.unpack_from("<III", data, position)
        if command == _LC_LOAD_DYLIB:
            needed.append(posixpath.basename(string_at(data, position + first_field)))
        elif command == _LC_SYMTAB and not symbols:
            symbols.update(_required_symbols(data, start, position, is_64_bit=magic == _MAGIC_64))
        position += size
    return Binary(
        format="Mach-O",
        kind=_KINDS.get(file_type, "other"),
        architectures=frozenset([_ARCHITECTURES.get(processor, f"CPU type {processor}")]),
        needed=tuple(needed),
        python_symbols=frozenset(filter(PYTHON_SYMBOL.match, symbols)),
    )


def _required_symbols(data: mmap.mmap, start: int, command: int, *, is_64_bit: bool) -> Iterator[str]:
    table, count, names = struct.unpack_from("<III", data, command + 8)
    entry = struct.Struct("<IBxH8x" if is_64_bit else "<IBxH4x")
    for name, kind, description in entry.iter_unpack(data[start + table : start + table + count * entry.size]):
        if kind == _UNDEFINED_EXTERNAL and not description & _N_WEAK_REF:
            # The compiler puts an underscore before each name of C.
            yield string_at(data, start + names + name).removeprefix("_")
