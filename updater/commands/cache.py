"""`updater cache`: measuring and emptying the on-disk cache."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from updater.index.cache import cache_root

# The number is that of the entries' format, so this matches what other releases wrote too.
_CACHE_FOLDER = re.compile(r"[a-z-]+-v\d+")

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class CacheFolder:
    """One kind of cached data, such as index pages."""

    path: Path
    files: int
    size: int
    """In bytes."""


def cache_folders() -> list[CacheFolder]:
    """Return the cache's folders. The environments of updater.sh, which are beside them, are no cache."""
    root = cache_root()
    if not root.is_dir():
        return []
    return [_measure(path) for path in sorted(root.iterdir()) if _CACHE_FOLDER.fullmatch(path.name) and path.is_dir()]


def clean_cache() -> list[CacheFolder]:
    """Empty the cache's folders, and return what they had. They stay, since one may be a link to a larger disk."""
    folders = cache_folders()
    for folder in folders:
        log.info("emptying %s", folder.path)
        for entry in folder.path.iterdir():
            # Another run may rename or remove an entry at any time.
            with contextlib.suppress(FileNotFoundError):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
    return folders


def _measure(path: Path) -> CacheFolder:
    sizes = []
    for parent, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                sizes.append(Path(parent, name).lstat().st_size)
    return CacheFolder(path=path, files=len(sizes), size=sum(sizes))
