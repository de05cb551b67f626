"""Files for `zipfile` to read, so that one member of a large wheel costs little."""

from __future__ import annotations

import io
import struct
from typing import IO

# The records of APPNOTE.TXT, sections 4.3.12 and 4.3.16.
_ENTRY_SIGNATURE = b"PK\x01\x02"
_ENTRY_LENGTHS = struct.Struct("<28x3H12x")
_END_SIGNATURE = b"PK\x05\x06"
_END_RECORD = struct.Struct("<4s4H2LH")
_MAX_NARROWED_ENTRIES = 100


class SlicedFile(io.RawIOBase):
    """A seekable file of a known size. A subclass says how to get a slice of it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._position = 0

    def slice(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` up to `end`, which is at most the size."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        if position < 0:
            raise OSError("an offset is before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        end = self.size if size < 0 else min(self._position + size, self.size)
        data = self.slice(self._position, end) if self._position < end else b""
        self._position += len(data)
        return data


class _WithOtherEnd(SlicedFile):
    """A file whose content from some offset on is replaced."""

    def __init__(self, file: IO[bytes], offset: int, end: bytes) -> None:
        super().__init__(offset + len(end))
        self._file = file
        self._offset = offset
        self._end = end

    def slice(self, start: int, end: int) -> bytes:
        original = b""
        if start < self._offset:
            self._file.seek(start)
            original = self._file.read(min(end, self._offset) - start)
        return original + self._end[max(start - self._offset, 0) : max(end - self._offset, 0)]


def narrow_directory(file: IO[bytes], name_suffix: bytes, max_members: int) -> IO[bytes]:
    """Return a view of a zip file whose directory lists only the members with a suffix.

    `zipfile` parses the whole directory, which for a wheel like scipy takes ten times as long as all else that is
    done with it. A file with a comment, with ZIP64 records or with too many members is returned as it is.
    """
    end_offset = file.seek(0, io.SEEK_END) - _END_RECORD.size
    if end_offset < 0:
        return file
    file.seek(end_offset)
    signature, _, _, _, member_count, directory_size, directory_offset, _ = _END_RECORD.unpack(file.read())
    if signature != _END_SIGNATURE or directory_offset + directory_size != end_offset or member_count > max_members:
        return file

    file.seek(directory_offset)
    directory = file.read(directory_size)
    if directory.count(name_suffix) > _MAX_NARROWED_ENTRIES:
        return file
    entries = []
    found = directory.find(name_suffix)
    while found >= 0:
        start = directory.rfind(_ENTRY_SIGNATURE, 0, found)
        if start < 0 or start + _ENTRY_LENGTHS.size > found:
            return file
        # The name, the extra field and the comment follow the fixed part.
        length = _ENTRY_LENGTHS.size + sum(_ENTRY_LENGTHS.unpack_from(directory, start))
        entries.append(directory[start : start + length])
        found = directory.find(name_suffix, found + 1)

    narrowed = b"".join(entries)
    end = _END_RECORD.pack(_END_SIGNATURE, 0, 0, len(entries), len(entries), len(narrowed), directory_offset, 0)
    return _WithOtherEnd(file, directory_offset, narrowed + end)  # type: ignore[return-value]
