"""Telling from its content that a download is whole, when its server gave no length and no hash is known."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import struct
import zlib
from typing import IO

_DECOMPRESSORS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# APPNOTE.TXT, section 4.3.16: the last record of a zip file, which ends with the length of a comment.
_ZIP_END_SIGNATURE = b"PK\x05\x06"
_ZIP_END = struct.Struct("<20xH")
_MAX_ZIP_COMMENT = 2**16
_MAX_UNPACKED_SIZE = 32 * 2**30


def is_whole_archive(file: IO[bytes]) -> bool:
    """Return whether a file is in a format that marks its own end, and has that mark."""
    file.seek(0)
    start = file.read(8)
    if start.startswith(b"PK"):
        return _has_zip_end(file)
    for signature, open_compressed in _DECOMPRESSORS.items():
        if start.startswith(signature):
            file.seek(0)
            try:
                with open_compressed(file) as unpacked:  # type: ignore[operator]
                    return bool(unpacked.seek(_MAX_UNPACKED_SIZE) < _MAX_UNPACKED_SIZE)
            except (EOFError, OSError, zlib.error, lzma.LZMAError):
                return False
    return False


def _has_zip_end(file: IO[bytes]) -> bool:
    size = file.seek(0, io.SEEK_END)
    file.seek(max(0, size - _MAX_ZIP_COMMENT - _ZIP_END.size))
    tail = file.read()
    record = tail[tail.rfind(_ZIP_END_SIGNATURE) :]
    return len(record) >= _ZIP_END.size and len(record) == _ZIP_END.size + _ZIP_END.unpack_from(record)[0]
