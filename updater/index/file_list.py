"""The files on a page, by package and version.

A page may list ten thousand files, and a run looks at a few dozen. So only the list of versions is made at once, and
the files of a version are read when that version is asked for.
"""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import Any, Protocol, TypeVar

from packaging.version import Version

from updater.index.pages import FileKind, Link
from updater.model.filenames import SAFE_FILENAME, source_stem
from updater.model.release import is_wheel
from updater.project.config.indexes import Index

# PEP 427: what follows `name-version-` is an optional build number, and three tags.
_WHEEL_SUFFIX = re.compile(r"(?:[0-9][^-]*-)?([^-]+-[^-]+-[^-]+)\.whl")
_SHA256 = re.compile("[0-9a-f]{64}")

_Item = TypeVar("_Item")


class ListedFile(Protocol):
    """The part of a file's entry that its `FileKind` follows from."""

    filename: str
    requires_python: str | None
    yanked: Any


@dataclass(frozen=True, kw_only=True)
class FileList:
    """A parsed page. A file is known by its position on the page."""

    groups: Mapping[str, list[int]]
    """The wheels and source archives, by the `name-version` that their names start with."""
    listed_file: Callable[[int], ListedFile]
    entry: Callable[[int], dict[str, Any]]
    """Returns the whole PEP 691 entry of a file, which costs more than `listed_file` does."""
    base: str
    """The URL that links are relative to."""
    status: str = ""
    status_reason: str = ""

    def releases(
        self, name: str, index: Index
    ) -> tuple[Mapping[Version, list[Link]], Mapping[Version, list[FileKind]]]:
        """Return the `versions` and the `file_kinds` of a package's `ProjectPage`."""
        positions = _positions_by_version(name, self.groups)
        # The results last for the whole run, and through `self` they would keep `groups` in memory too.
        entry, listed_file, base = self.entry, self.listed_file, self.base
        links = _ReadOnDemand(positions, lambda position: _make_link(entry(position), base, index))
        kinds = _ReadOnDemand(positions, lambda position: _file_kind(listed_file(position)))
        return links, kinds


def group_files(filenames: Sequence[str]) -> dict[str, list[int]]:
    """Return the `groups` of a `FileList`."""
    groups = _group_wheels(filenames)
    for position, filename in enumerate(filenames):
        if not filename.endswith(".whl"):
            groups.setdefault(source_stem(filename) or "", []).append(position)
    return groups


def name_prefix(name: str) -> re.Pattern[str]:
    """Return a pattern for any spelling of a normalized name at the start of a file name."""
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)


def _group_wheels(filenames: Sequence[str]) -> dict[str, list[int]]:
    """Sorted by name, the wheels of a release are side by side, so the loop can take them all in one step."""
    positions = [position for position, filename in enumerate(filenames) if filename.endswith(".whl")]
    positions.sort(key=filenames.__getitem__)
    groups = {}
    start = 0
    while start < len(positions):
        filename = filenames[positions[start]]
        if _wheel_tags(filename) is None:
            start += 1
            continue
        stem = "-".join(filename.split("-", 2)[:2])
        # "." is the character after "-".
        end = bisect_left(positions, f"{stem}.", start, key=filenames.__getitem__)
        groups[stem] = positions[start:end]
        start = end
    return groups


def _wheel_tags(filename: str) -> str | None:
    """Empty for a source archive, and None for a wheel whose name is not valid."""
    return _tags_in_suffix(filename.split("-", 2)[-1]) if is_wheel(filename) else ""


@cache
def _tags_in_suffix(suffix: str) -> str | None:
    match = _WHEEL_SUFFIX.fullmatch(suffix)
    return match[1] if match and SAFE_FILENAME.fullmatch(suffix) else None


def _file_kind(file: ListedFile) -> FileKind | None:
    tags = _wheel_tags(file.filename)
    return None if tags is None else _shared_kind(tags, file.requires_python or "", bool(file.yanked))


_shared_kind = cache(FileKind)


def _positions_by_version(name: str, groups: Mapping[str, list[int]]) -> dict[Version, array[int]]:
    """The files of one package, newest first."""
    # Nearly every stem has one of these spellings, and compiling a pattern for each package would take longer.
    usual_prefixes = (f"{name}-", f"{name.replace('-', '_')}-")
    by_version: dict[Version, array[int]] = {}
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem, positions in sorted(groups.items()):
        if stem.startswith(usual_prefixes):
            version = _parse_version(stem[len(name) + 1 :])
        else:
            prefix = name_prefix(name).match(stem)
            version = _parse_version(stem[prefix.end() :]) if prefix and SAFE_FILENAME.fullmatch(stem) else None
        if version is not None:
            by_version.setdefault(version, array("I")).fromlist(positions)
    return dict(sorted(by_version.items(), key=itemgetter(0), reverse=True))


@cache
def _parse_version(text: str) -> Version | None:
    try:
        return Version(text) if SAFE_FILENAME.fullmatch(text) else None
    except ValueError:
        return None


def _make_link(entry: dict[str, Any], base: str, index: Index) -> Link | None:
    filename = entry["filename"]
    tags = _wheel_tags(filename)
    if tags is None:
        return None
    hashes = entry.get("hashes")
    if not isinstance(hashes, dict):
        hashes = {}
    sha256 = str(hashes.get("sha256", "")).lower()
    has_sha256 = _SHA256.fullmatch(sha256)
    size = entry.get("size")
    return Link(
        name=filename,
        href=str(entry["url"]),
        base=base,
        tags=tags,
        sha256=sha256 if has_sha256 else "",
        hashes={} if has_sha256 else hashes,
        requires_python=entry.get("requires-python") or "",
        yanked=entry.get("yanked") or False,
        uploaded=str(entry.get("upload-time") or ""),
        metadata=entry.get("core-metadata", entry.get("dist-info-metadata")) or False,
        size=max(size, 0) if isinstance(size, int) else 0,
        listed_by=index,
    )


class _ReadOnDemand(Mapping[Version, list[_Item]]):
    """Reads the files of a version, in the page's order, when they are first asked for."""

    def __init__(self, positions: Mapping[Version, Sequence[int]], read: Callable[[int], _Item | None]) -> None:
        """`read` returns None for a file that is to be left out."""
        self._positions = positions
        self._read = read
        self._items: dict[Version, list[_Item]] = {}

    def __getitem__(self, version: Version) -> list[_Item]:
        items = self._items.get(version)
        if items is None:
            items = self._items[version] = list(filter(None, map(self._read, sorted(self._positions[version]))))
        return items

    def __contains__(self, version: object) -> bool:
        return version in self._positions

    def __iter__(self) -> Iterator[Version]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)
