"""All that the checks need from the bytes of a wheel's member. Most of their time is unpacking, so it is done once."""

from __future__ import annotations

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple

from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.binaries.read import format_of, read_binary

_CHUNK_SIZE = 2**20
_MAX_SHEBANG_LENGTH = 256


class Content(NamedTuple):
    """What one member holds."""

    sha256: bytes
    shebang: bytes = b""
    """The first line of a script, without its line feed."""
    binary: Binary | None = None


def read_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Content:
    """Read a member to its end. A binary is unpacked to a temporary file, since its tables are all over it."""
    digest = hashlib.sha256()
    with archive.open(member) as file:
        head = file.read(_MAX_SHEBANG_LENGTH)
        binary_format = format_of(head)
        if binary_format is None:
            for chunk in _chunks(head, file):
                digest.update(chunk)
            return Content(digest.digest(), shebang=head.partition(b"\n")[0] if head.startswith(b"#!") else b"")
        with tempfile.TemporaryFile() as copy:
            for chunk in _chunks(head, file):
                digest.update(chunk)
                copy.write(chunk)
            copy.flush()
            return Content(digest.digest(), binary=read_binary(copy, binary_format))


def is_executable(member: zipfile.ZipInfo) -> bool:
    """Return whether installers make a member executable."""
    return bool(member.external_attr >> 16 & 0o111)


def _chunks(head: bytes, file: IO[bytes]) -> Iterator[bytes]:
    yield head
    while chunk := file.read(_CHUNK_SIZE):
        yield chunk
