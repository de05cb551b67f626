"""Hashes of files on disk."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import IO


def digest_of(file: IO[bytes], algorithm: str = "sha256") -> str:
    """Return the hex digest of a whole open file, and rewind the file."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    file.seek(0)
    while chunk := file.read(2**20):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def file_sha256(path: Path) -> str:
    """Return the sha256 of a file, in hex."""
    with path.open("rb") as file:
        return digest_of(file)
