"""Reading one member of a zip file by its name.

`zipfile` parses the whole directory, which for a wheel like scipy takes ten times as long as all else that is done
with it. Only the plain case is handled here. Anything else, and any error, is left to `zipfile`.
"""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from typing import IO

# The records of APPNOTE.TXT, sections 4.3.7, 4.3.12 and 4.3.16. Each starts with its signature.
_HEADER = struct.Struct("<4s22x2H")
_ENTRY = struct.Struct("<4s4x2H4x3LH12xL")
_END = struct.Struct("<4s6xH2L2x")
_HEADER_SIGNATURE = b"PK\x03\x04"
_ENTRY_SIGNATURE = b"PK\x01\x02"
_END_SIGNATURE = b"PK\x05\x06"
_ENCRYPTED = 1


def read_only_member(file: IO[bytes], suffix: bytes, *, max_members: int, max_size: int) -> bytes | None:
    """Return the one member that is named a top folder and then `suffix`, or None if that is not plain to see."""
    directory = _read_directory(file, max_members)
    entries = _find_entries(directory, suffix)
    if len(entries) != 1:
        return None
    name, start = entries[0]
    _, flags, method, crc, packed_size, size, _, offset = _ENTRY.unpack_from(directory, start)
    if flags & _ENCRYPTED or method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return None
    if max(size, packed_size) > max_size:
        return None

    file.seek(offset)
    header = file.read(_HEADER.size + len(name))
    if not header.startswith(_HEADER_SIGNATURE) or header[_HEADER.size :] != name:
        return None
    _, name_length, extra_length = _HEADER.unpack_from(header)
    file.seek(offset + _HEADER.size + name_length + extra_length)
    data = file.read(packed_size)
    if method == zipfile.ZIP_DEFLATED:
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
    return data if len(data) == size and zlib.crc32(data) == crc else None


def _read_directory(file: IO[bytes], max_members: int) -> bytes:
    """Empty for a file with a comment, with ZIP64 records or with too many members."""
    end_offset = file.seek(0, io.SEEK_END) - _END.size
    if end_offset < 0:
        return b""
    file.seek(end_offset)
    signature, member_count, size, offset = _END.unpack(file.read())
    if signature != _END_SIGNATURE or offset + size != end_offset or member_count > max_members:
        return b""
    file.seek(offset)
    return file.read(size)


def _find_entries(directory: bytes, suffix: bytes) -> list[tuple[bytes, int]]:
    """The name and the start of each entry that matches. Empty if the suffix is also somewhere else than in a name."""
    entries = []
    found = directory.find(suffix)
    while found >= 0:
        start = directory.rfind(_ENTRY_SIGNATURE, 0, found)
        name_start = start + _ENTRY.size
        if start < 0 or name_start >= found:
            return []
        *_, name_length, _ = _ENTRY.unpack_from(directory, start)
        name = directory[name_start : name_start + name_length]
        if name_start + name_length != found + len(suffix):
            return []
        # A vendored package has its own metadata, further down.
        if b"/" not in name.removesuffix(suffix):
            entries.append((name, start))
        found = directory.find(suffix, found + 1)
    return entries
