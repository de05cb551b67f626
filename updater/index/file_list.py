"""The files on a page, by package and version.

A page may list ten thousand files, and a run looks at a few dozen. So a file's entry is read only when its version
is asked for, and the loop over all files does as little as it can.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

from packaging.version import Version

from updater.index.pages import FileKind, Link
from updater.model.filenames import SAFE_FILENAME, source_stem
from updater.model.release import is_wheel, wheel_tags
from updater.project.config.indexes import Index

# PEP 427: what follows `name-version-` is an optional build number, and three tags.
_WHEEL_SUFFIX = re.compile(r"(?:[0-9][^-]*-)?([^-]+-[^-]+-[^-]+)\.whl")
_SHA256 = re.compile("[0-9a-f]{64}")


class ListedFile(Protocol):
    """What is read of every file."""

    filename: str
    requires_python: str | None
    yanked: Any


class FileGroup(NamedTuple):
    """Some files of one release."""

    positions: list[int]
    """Their places on the page."""
    kinds: set[FileKind]


@dataclass(frozen=True, kw_only=True)
class FileList:
    """A parsed page."""

    groups: Mapping[str, FileGroup]
    """The wheels and source archives, by the `name-version` that their names start with."""
    entry: Callable[[int], dict[str, Any]]
    """Returns the PEP 691 entry of the file at a position."""
    base: str
    """The URL that links are relative to."""
    status: str = ""
    status_reason: str = ""

    def releases(self, name: str, index: Index) -> tuple[Mapping[Version, list[Link]], Mapping[Version, set[FileKind]]]:
        """Return the `versions` and the `file_kinds` of a package's `ProjectPage`."""
        groups = _groups_by_version(name, self.groups)
        versions = _LazyVersions(groups, lambda position: _make_link(self.entry(position), self.base, index))
        return versions, {version: group.kinds for version, group in groups.items()}


def group_files(files: Iterable[ListedFile]) -> dict[str, FileGroup]:
    """Return the `groups` of a `FileList`."""
    groups: dict[str, FileGroup] = {}
    for position, file in enumerate(files):
        filename = file.filename
        if filename.endswith(".whl"):
            suffix = filename.split("-", 2)[-1]
            stem = filename[: -len(suffix) - 1]
        else:
            suffix = ""
            stem = source_stem(filename) or ""
        kind = _file_kind(suffix, file.requires_python, bool(file.yanked))
        if kind is None:
            continue
        group = groups.get(stem)
        if group is None:
            group = groups[stem] = FileGroup([], set())
        group.positions.append(position)
        group.kinds.add(kind)
    return groups


def name_prefix(name: str) -> re.Pattern[str]:
    """Return a pattern for any spelling of a normalized name at the start of a file name."""
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)


@cache
def _file_kind(wheel_suffix: str, requires_python: str | None, yanked: bool) -> FileKind | None:
    """None if the suffix is not that of a wheel."""
    if not wheel_suffix:
        return FileKind("", requires_python or "", yanked)
    match = _WHEEL_SUFFIX.fullmatch(wheel_suffix)
    if not match or not SAFE_FILENAME.fullmatch(wheel_suffix):
        return None
    return FileKind(match[1], requires_python or "", yanked)


def _groups_by_version(name: str, groups: Mapping[str, FileGroup]) -> dict[Version, FileGroup]:
    """The groups of one package, newest first."""
    # Nearly every stem has one of these spellings, and compiling a pattern for each package would take longer.
    usual_prefixes = (f"{name}-", f"{name.replace('-', '_')}-")
    by_version: dict[Version, FileGroup] = {}
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem, group in sorted(groups.items()):
        if stem.startswith(usual_prefixes):
            version = _parse_version(stem[len(name) + 1 :])
        else:
            prefix = name_prefix(name).match(stem)
            version = _parse_version(stem[prefix.end() :]) if prefix and SAFE_FILENAME.fullmatch(stem) else None
        if version is None:
            continue
        other = by_version.setdefault(version, group)
        if other is not group:
            by_version[version] = FileGroup(other.positions + group.positions, other.kinds | group.kinds)
    return {version: by_version[version] for version in sorted(by_version, reverse=True)}


@cache
def _parse_version(text: str) -> Version | None:
    try:
        return Version(text) if SAFE_FILENAME.fullmatch(text) else None
    except ValueError:
        return None


def _make_link(entry: dict[str, Any], base: str, index: Index) -> Link:
    filename = entry["filename"]
    hashes = entry.get("hashes")
    if not isinstance(hashes, dict):
        hashes = {}
    sha256 = str(hashes.get("sha256", "")).lower()
    size = entry.get("size")
    return Link(
        name=filename,
        href=str(entry["url"]),
        base=base,
        tags=wheel_tags(filename) if is_wheel(filename) else "",
        sha256=sha256 if _SHA256.fullmatch(sha256) else "",
        hashes=hashes,
        requires_python=entry.get("requires-python") or "",
        yanked=entry.get("yanked") or False,
        uploaded=str(entry.get("upload-time") or ""),
        metadata=entry.get("core-metadata", entry.get("dist-info-metadata")) or False,
        size=max(size, 0) if isinstance(size, int) else 0,
        listed_by=index,
    )


class _LazyVersions(Mapping[Version, list[Link]]):
    """Makes the links of a version when they are first asked for."""

    def __init__(self, groups: Mapping[Version, FileGroup], make_link: Callable[[int], Link]) -> None:
        self._groups = groups
        self._make_link = make_link
        self._links: dict[Version, list[Link]] = {}

    def __getitem__(self, version: Version) -> list[Link]:
        links = self._links.get(version)
        if links is None:
            links = self._links[version] = list(map(self._make_link, self._groups[version].positions))
        return links

    def __contains__(self, version: object) -> bool:
        return version in self._groups

    def __iter__(self) -> Iterator[Version]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)
