"""The outline of an ELF file: a valid file with what it needs from the system, and without its code and exports.

auditwheel gives the same report on the outlines of a wheel as on the wheel, in a small part of the time.
"""

from __future__ import annotations

from typing import Any

from updater.wheeltest.binaries.elf_file import ElfFile

_KEPT_SECTIONS = {".interp", ".dynamic", ".dynstr", ".dynsym", ".gnu.version_r", ".note.gnu.property"}
_KEPT_SEGMENTS = ("PT_INTERP", "PT_DYNAMIC")


def outline_of(file: ElfFile) -> bytes:
    """Return the outline. A file whose section headers were stripped cannot be divided, and is its own outline."""
    if not file.sections:
        return file.data[:]
    structs = file.structs
    outline = bytearray(structs.Elf_Ehdr.sizeof())

    def append(content: bytes) -> int:
        outline.extend(bytes(-len(outline) % 8))
        offset = len(outline)
        outline.extend(content)
        return offset

    numbers = {file.section_name(section): number for number, section in enumerate(file.sections)}
    kept = {file.header.e_shstrndx, *(numbers[name] for name in _KEPT_SECTIONS & numbers.keys())}
    # Sections refer to each other by number, so one that is left out keeps its place in the table.
    section_table = b""
    new_offsets = {}
    for number, section in enumerate(file.sections):
        if number not in kept:
            section_table += bytes(structs.Elf_Shdr.sizeof())
            continue
        if section.sh_type == "SHT_DYNSYM":
            content = b"".join(symbol.entry for symbol in file.linking_symbols)
        else:
            content = file.content(section)
        offset = new_offsets[section.sh_offset] = append(content)
        section_table += _build(structs.Elf_Shdr, section, sh_offset=offset, sh_size=len(content))

    segment_table = [
        _build(structs.Elf_Phdr, segment, p_offset=new_offsets[segment.p_offset])
        for segment in file.segments
        if segment.p_type in _KEPT_SEGMENTS and segment.p_offset in new_offsets
    ]
    tables = {"e_phoff": append(b"".join(segment_table)), "e_shoff": append(section_table)}
    header = _build(structs.Elf_Ehdr, file.header, e_phnum=len(segment_table), **tables)
    outline[: len(header)] = header
    return bytes(outline)


def _build(structure: Any, fields: Any, **changes: int) -> bytes:
    changed = fields.copy()
    changed.update(changes)
    return bytes(structure.build(changed))
