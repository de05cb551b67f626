"""The headers of a PE file, the format of Windows."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from updater.wheeltest.binaries.binary import MAX_TABLE_ENTRIES, PYTHON_SYMBOL, Binary, string_at

MAGIC = b"MZ"

_ARCHITECTURES = {0x14C: "i686", 0x8664: "x86_64", 0xAA64: "aarch64"}
_IS_DLL = 0x2000
_PE32_PLUS = b"\x0b\x02"
_IMPORT_DIRECTORY = 1
_DOTNET_DIRECTORY = 14
_COFF_HEADER = struct.Struct("<4sHH12xHH")
_SECTION = struct.Struct("<8s4xIII16x")
_IMPORT = struct.Struct("<I8xII")


class _Section(NamedTuple):
    name: bytes
    address: int
    size: int
    offset: int


def read_pe(data: mmap.mmap) -> Binary:
    """Read a DLL or a program. Raises one of `read.DAMAGE`."""
    (start,) = struct.unpack_from("<I", data, 0x3C)
    signature, machine, section_count, header_size, characteristics = _COFF_HEADER.unpack_from(data, start)
    if signature != b"PE\0\0":
        raise ValueError("it has no PE signature")
    start += _COFF_HEADER.size
    header = data[start : start + header_size]
    table = data[start + header_size : start + header_size + section_count * _SECTION.size]
    sections = [_Section(*fields) for fields in _SECTION.iter_unpack(table)]
    if _directory(header, _DOTNET_DIRECTORY):
        # An assembly for any CPU says that it is for i686.
        return Binary(format="PE", kind="other")

    imports = dict(_imports(data, sections, _directory(header, _IMPORT_DIRECTORY)))
    word = struct.Struct("<Q" if header.startswith(_PE32_PLUS) else "<I")
    symbols = [
        symbol
        for library, address in imports.items()
        if library.startswith("python3")
        for symbol in _symbols(data, sections, address, word)
    ]
    # The name of a section is cut to 8 bytes.
    relocatable = [section for section in sections if section.name == b"__nv_rel"]
    return Binary(
        format="PE",
        kind="library" if characteristics & _IS_DLL else "program",
        architectures=frozenset([_ARCHITECTURES.get(machine, f"machine {machine:#x}")]),
        needed=tuple(imports),
        python_symbols=frozenset(filter(PYTHON_SYMBOL.match, symbols)),
        relocatable_device_code=tuple(range(part.offset, part.offset + part.size) for part in relocatable),
    )


def _directory(header: bytes, number: int) -> int:
    """The address of one of the tables that the optional header lists, or 0."""
    position = (112 if header.startswith(_PE32_PLUS) else 96) + 8 * number
    return int.from_bytes(header[position : position + 4], "little")


def _imports(data: mmap.mmap, sections: Sequence[_Section], address: int) -> Iterator[tuple[str, int]]:
    """Yield the name of each DLL in lower case, with the address of the list of its symbols."""
    if not address:
        return
    table = _file_offset(sections, address)
    for number in range(MAX_TABLE_ENTRIES):
        lookup_table, name, address_table = _IMPORT.unpack_from(data, table + number * _IMPORT.size)
        if not name:
            return
        yield string_at(data, _file_offset(sections, name)).lower(), lookup_table or address_table


def _symbols(data: mmap.mmap, sections: Sequence[_Section], address: int, word: struct.Struct) -> Iterator[str]:
    table = _file_offset(sections, address)
    for number in range(MAX_TABLE_ENTRIES):
        (entry,) = word.unpack_from(data, table + number * word.size)
        if not entry:
            return
        is_by_number = entry >> (8 * word.size - 1)
        if not is_by_number:
            yield string_at(data, _file_offset(sections, entry) + 2)


def _file_offset(sections: Sequence[_Section], address: int) -> int:
    for section in sections:
        if 0 <= address - section.address < section.size:
            return section.offset + address - section.address
    raise ValueError(f"no section has the address {address}")
