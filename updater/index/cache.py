"""The on-disk cache. It only saves time: a damaged or unwritable entry is a miss."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import os
import shutil
import threading
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from updater.system.digests import file_sha256
from updater.system.secrets import contains_login, variable_parts

# The number is that of the entries' format.
PAGES = "pages-v5"
METADATA = "metadata-v2"
FILES = "files-v1"

_CHECKSUM_SIZE = 4
_PLACEHOLDER_START = b"\2"
# The cache has pages and packages of private indexes.
_FOLDER_MODE = 0o700


def cache_root() -> Path:
    """Return the folder of the cache, which may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME")
    if base:
        return Path(base).absolute() / "hermetic-updater"
    import platformdirs

    return platformdirs.user_cache_path("hermetic-updater", appauthor=False)


class Cache:
    """Values by key, in one folder of the cache. With `refresh`, entries are replaced and never read.

    New entries wait for `flush`, since writing them from threads that are busy fetching takes several times as long.

    `written_url` is the address that a value came through. What its variables gave is left out of the entry, and
    put back as it is read.
    """

    def __init__(self, folder_name: str, *, refresh: bool = False) -> None:
        self._folder = cache_root() / folder_name
        self._refresh = refresh
        self._is_empty = not os.path.isdir(self._folder)  # noqa: PTH112 - never raises
        self._unwritten: dict[str, tuple[tuple[bytes, ...], str]] = {}
        self._placeholders = functools.cache(_placeholders)

    def get(self, key: str, written_url: str = "") -> bytes | None:
        """Return the value that is stored under a key, or None."""
        if self._refresh or self._is_empty:
            return None
        try:
            with io.FileIO(self._path(key)) as file:
                checksum = file.read(_CHECKSUM_SIZE)
                data = file.readall()
        except OSError:
            return None
        if _PLACEHOLDER_START in data:
            for secret, placeholder in self._placeholders(written_url).items():
                data = data.replace(placeholder, secret)
        return data if checksum == _checksum(key, [data]) else None

    def put(self, key: str, *parts: bytes, written_url: str = "") -> None:
        """Store the concatenation of some parts, unless one contains a login."""
        self._unwritten[key] = parts, written_url

    def flush(self) -> None:
        """Write the new entries."""
        if self._unwritten:
            with contextlib.suppress(OSError):
                self._folder.mkdir(mode=_FOLDER_MODE, parents=True, exist_ok=True)
            self._is_empty = False
        for key in list(self._unwritten):
            if entry := self._unwritten.pop(key, None):
                self._write(key, *entry)

    def _write(self, key: str, parts: tuple[bytes, ...], written_url: str) -> None:
        path = self._path(key)
        if any(map(contains_login, parts)):
            # An older value would now be out of date.
            _remove(Path(path))
            return
        placeholders = self._placeholders(written_url)
        pieces = [_checksum(key, parts), *(_with_placeholders(part, placeholders) for part in parts)]
        try:
            self._create(path, pieces)
        except FileExistsError:
            partial = _partial_path(Path(path))
            with contextlib.suppress(OSError):
                self._create(str(partial), pieces)
                partial.replace(path)
            _remove(partial)
        except OSError:
            _remove(Path(path))

    def _create(self, path: str, pieces: list[bytes]) -> None:
        """Until a new entry is whole its checksum fails, so it needs no other name in the meantime."""
        with io.BufferedWriter(io.FileIO(path, "x")) as file:
            file.writelines(pieces)

    def _path(self, key: str) -> str:
        return f"{self._folder}{os.sep}{hashlib.sha256(_encode(key)).hexdigest()[:40]}"


def _with_placeholders(data: bytes, placeholders: Mapping[bytes, bytes]) -> bytes:
    """A page is searched once for each secret, but not for one that contains another which it lacks."""
    absent: list[bytes] = []
    for secret in sorted(placeholders, key=len):
        if any(part in secret for part in absent) or secret not in data:
            absent.append(secret)
    for secret, placeholder in placeholders.items():
        if secret not in absent:
            data = data.replace(secret, placeholder)
    return data


def _placeholders(written_url: str) -> dict[bytes, bytes]:
    """They are made of control characters, which no part of an address has."""
    parts = enumerate(variable_parts(written_url))
    return {os.fsencode(part): _PLACEHOLDER_START + b"\1" * position + b"\3" for position, part in parts}


def file_cache_folder(sha256: str) -> Path | None:
    """Create and return the folder in which the file with this hash is cached. None if it cannot be written."""
    folder = _files_folder() / sha256
    try:
        folder.mkdir(mode=_FOLDER_MODE, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def find_cached_file(sha256: str) -> Path | None:
    """Return the cached file with this hash, under whatever name. It is hashed again, so it can be trusted."""
    with contextlib.suppress(OSError):
        for path in sorted((_files_folder() / sha256).iterdir()):
            if not path.name.startswith(".") and file_sha256(path) == sha256:
                return path
    return None


def cache_file(file: IO[bytes], name: str, sha256: str) -> None:
    """Copy an open file into the cache if that is possible, and rewind it."""
    folder = file_cache_folder(sha256)
    if not folder:
        return
    partial = _partial_path(folder / name)
    try:
        with partial.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        partial.replace(folder / name)
    except OSError:
        _remove(partial)
    file.seek(0)


def _files_folder() -> Path:
    return cache_root() / FILES


def _partial_path(path: Path) -> Path:
    return path.with_name(f".updater-{os.getpid()}-{threading.get_ident()}.part")


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _encode(key: str) -> bytes:
    return key.encode(errors="backslashreplace")


def _checksum(key: str, parts: Iterable[bytes]) -> bytes:
    checksum = zlib.crc32(_encode(key))
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum.to_bytes(_CHECKSUM_SIZE, "big")
