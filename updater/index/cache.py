"""The on-disk cache. It only ever saves time: a damaged or unwritable entry is a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
import zlib
from pathlib import Path

from updater.system.secrets import contains_secret


def cache_root() -> Path:
    if base := os.environ.get("XDG_CACHE_HOME"):
        return Path(base).absolute() / "hermetic-updater"
    import platformdirs

    return platformdirs.user_cache_path("hermetic-updater", appauthor=False)


class Cache:
    def __init__(self, kind: str) -> None:
        self._folder = cache_root() / f"{kind}-v1"

    def get(self, key: str) -> bytes | None:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        data = stored[4:]
        return data if stored[:4] == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        if contains_secret(data):
            return
        path = self._path(key)
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        try:
            # Pages of private indexes are kept here.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines([_checksum(key, data), data])
            draft.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()[:40]


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4, "big")
