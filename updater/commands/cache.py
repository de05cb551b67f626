"""`updater cache`: measuring and emptying the on-disk cache.

The cache, or a folder of it, may be a link to a disk that has other files too. So only names of ours are touched.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from updater.index.cache import cache_root
from updater.model.filenames import SOURCE_SUFFIXES

# The number is that of the entries' format, so this matches what other releases wrote too.
_CACHE_FOLDER = re.compile(r"(pages|metadata|files)-v\d+")
_ENTRY = re.compile("[0-9a-f]{40}")
_FOLDER_OF_A_FILE = re.compile("[0-9a-f]{64}")
_PARTIAL = re.compile(r"\.updater-[\d-]+\.part")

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
    """Delete the entries of the cache's folders, and return what they had."""
    folders = cache_folders()
    for folder in folders:
        log.info("emptying %s", folder.path)
        for file in _cached_files(folder.path):
            file.unlink(missing_ok=True)
        for subfolder in _listing(folder.path):
            if _FOLDER_OF_A_FILE.fullmatch(subfolder.name):
                with contextlib.suppress(OSError):
                    Path(subfolder).rmdir()
    return folders


def _cached_files(folder: Path) -> Iterator[Path]:
    for entry in _listing(folder):
        if entry.is_file(follow_symlinks=False) and (_ENTRY.fullmatch(entry.name) or _PARTIAL.fullmatch(entry.name)):
            yield Path(entry)
        elif entry.is_dir(follow_symlinks=False) and _FOLDER_OF_A_FILE.fullmatch(entry.name):
            for file in _listing(Path(entry)):
                is_ours = file.name.endswith((".whl", ".replaced", *SOURCE_SUFFIXES)) or _PARTIAL.fullmatch(file.name)
                if is_ours and file.is_file(follow_symlinks=False):
                    yield Path(file)


def _listing(folder: Path) -> list[os.DirEntry[str]]:
    """Another run may rename or remove an entry at any time."""
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []


def _measure(path: Path) -> CacheFolder:
    sizes = []
    for file in _cached_files(path):
        with contextlib.suppress(FileNotFoundError):
            sizes.append(file.stat().st_size)
    return CacheFolder(path=path, files=len(sizes), size=sum(sizes))
