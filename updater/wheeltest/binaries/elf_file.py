"""The tables of an ELF file. pyelftools' own ELFFile makes an object of each symbol, and a framework has a million."""

from __future__ import annotations

import mmap
import struct
from functools import cached_property
from typing import IO, Any, NamedTuple, cast

from elftools.common.utils import struct_parse
from elftools.elf.structs import ELFStructs

from updater.wheeltest.binaries.binary import MAX_TABLE_ENTRIES, string_at

_UNDEFINED = 0
_WEAK = 2
_MODULE_INITIALIZERS = (b"PyInit_", b"init", b"_cffi_pypyinit_")


class Symbol(NamedTuple):
    """An entry of the dynamic symbol table."""

    name: str
    is_required: bool
    """Whether another file must define it."""
    entry: bytes


class ElfFile:
    """Segments and sections are pyelftools' structures, with the field names of the ELF specification."""

    def __init__(self, data: mmap.mmap) -> None:
        word_size, byte_order = data[4:6]
        if not {word_size, byte_order} <= {1, 2}:
            raise ValueError("it has no valid word size and byte order")
        self.data = data
        self.structs = ELFStructs(little_endian=byte_order == 1, elfclass=32 * word_size)
        self.structs.create_basic_structs()
        self.header = header = self._parse(self.structs.Elf_Ehdr, 0)
        self.structs.create_advanced_structs(header.e_type, header.e_machine, header.e_ident.EI_OSABI)
        self.segments = self._table(self.structs.Elf_Phdr, header.e_phoff, header.e_phnum)
        self.sections = self._table(self.structs.Elf_Shdr, header.e_shoff, header.e_shnum)

    def segment(self, kind: str) -> Any:
        """Return the first segment of a type such as PT_DYNAMIC, or None."""
        return next((segment for segment in self.segments if segment.p_type == kind), None)

    def section_name(self, section: Any) -> str:
        """Return a name such as .dynsym."""
        return string_at(self.data, self.sections[self.header.e_shstrndx].sh_offset + section.sh_name)

    def content(self, section: Any) -> bytes:
        """Return the bytes of a section."""
        return self.data[section.sh_offset : section.sh_offset + section.sh_size]

    @cached_property
    def dynamic_entries(self) -> dict[str, list[int]]:
        """The values of each tag of the dynamic segment."""
        entries: dict[str, list[int]] = {}
        dynamic = self.segment("PT_DYNAMIC")
        if dynamic is None:
            return entries
        count = min(dynamic.p_filesz // self.structs.Elf_Dyn.sizeof(), MAX_TABLE_ENTRIES)
        for entry in self._table(self.structs.Elf_Dyn, dynamic.p_offset, count):
            if entry.d_tag == "DT_NULL":
                break
            entries.setdefault(entry.d_tag, []).append(entry.d_val)
        return entries

    def dynamic_strings(self, tag: str) -> list[str]:
        """Return the values of a tag whose values are strings, such as DT_NEEDED."""
        offsets = self.dynamic_entries.get(tag)
        if not offsets:
            return []
        table = self._file_offset(self.dynamic_entries["DT_STRTAB"][0])
        return [string_at(self.data, table + offset) for offset in offsets]

    @cached_property
    def linking_symbols(self) -> list[Symbol]:
        """The C symbols that it takes from other files, and those that may make it an extension module.

        No check is about a symbol of C++. What a file needs of libstdc++ is in its table of versions.
        """
        table = next((section for section in self.sections if section.sh_type == "SHT_DYNSYM"), None)
        if table is None:
            return []
        entries = self.content(table)
        names = self.content(self.sections[table.sh_link])
        byte_order = "<" if self.structs.little_endian else ">"
        layout = struct.Struct(byte_order + ("IBxH16x" if self.structs.elfclass == 64 else "I8xBxH"))
        symbols = []
        for number, (name, info, section) in enumerate(layout.iter_unpack(entries)):
            is_imported = section == _UNDEFINED and not names.startswith(b"_Z", name)
            if is_imported or names.startswith(_MODULE_INITIALIZERS, name):
                entry = entries[number * layout.size : (number + 1) * layout.size]
                symbols.append(Symbol(string_at(names, name), is_imported and info >> 4 != _WEAK, entry))
        return symbols

    def _file_offset(self, address: int) -> int:
        for segment in self.segments:
            if segment.p_type == "PT_LOAD" and 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(segment.p_offset + address - segment.p_vaddr)
        raise ValueError(f"no segment has the address {address}")

    def _table(self, structure: Any, offset: int, count: int) -> list[Any]:
        return [self._parse(structure, offset + number * structure.sizeof()) for number in range(count)]

    def _parse(self, structure: Any, offset: int) -> Any:
        return struct_parse(structure, cast(IO[bytes], self.data), offset)
