"""The files on a page, by version.

A page may list ten thousand files, and a run looks at a few dozen, nearly always of the newest versions. So only those
are kept at hand, and the page is parsed again if another version is asked for. The cache keeps those that were used.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

import msgspec
from packaging.version import Version

from updater.index.pages import FileKind, Link, ProjectPage, VersionFiles
from updater.model.filenames import SAFE_FILENAME, source_stem
from updater.project.config.indexes import Index
from updater.system.threads import ComputeOnce

# PEP 427: what follows `name-version-` is an optional build number, and three tags.
_WHEEL_SUFFIX = re.compile(r"(?:[0-9][^-]*-)?([^-]+-[^-]+-[^-]+)\.whl")
_SHA256 = re.compile("[0-9a-f]{64}")
_ONLY_NUMBERS = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})*")
_GROUPS_AT_HAND = 12
_ABSENT = msgspec.Raw()
# A number too long for `int` is no reason to refuse a file.
_LENIENT_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:18]))


class Entry(msgspec.Struct, rename="kebab", omit_defaults=True, gc=False):
    """The fields of a file's entry (PEP 691) that are used. The raw ones are parsed only to make a `Link`."""

    filename: str
    url: str
    requires_python: str | None = None
    yanked: Any = False
    hashes: msgspec.Raw = _ABSENT
    size: msgspec.Raw = _ABSENT
    upload_time: msgspec.Raw = _ABSENT
    core_metadata: msgspec.Raw = _ABSENT
    dist_info_metadata: msgspec.Raw = _ABSENT


Groups = Mapping[str, list[Entry]]
_SortKey = tuple[Any, ...]

_ENTRIES_DECODER = msgspec.json.Decoder(list[Entry])


class FileList:
    """Groups of entries, each under a label.

    On a project's page the labels are its versions, newest first. On a flat page they are those of `group_by_stem`.
    """

    def __init__(self, labels: list[str], at_hand: Mapping[int, msgspec.Raw], read_all: Callable[[], Groups]) -> None:
        """`at_hand` has some groups as JSON, by position."""
        self.labels = labels
        self.at_hand = at_hand
        self.used: set[int] = set()
        """The positions of the groups whose entries have been read."""
        self._read_all = read_all
        self._all_groups: ComputeOnce[list[bytes]] = ComputeOnce()

    @classmethod
    def from_groups(cls, groups: Groups, read_again: Callable[[], Groups]) -> FileList:
        """Keep the first of some groups."""
        first_groups = enumerate(islice(groups.values(), _GROUPS_AT_HAND))
        at_hand = {position: msgspec.Raw(msgspec.json.encode(group)) for position, group in first_groups}
        return cls(list(groups), at_hand, read_again)

    def select(self, name: str) -> FileList:
        """Return the list of one package on a flat page."""
        prefix = name_prefix(name)
        by_stem = {stem: self._entries(position) for position, stem in enumerate(self.labels) if prefix.match(stem)}
        groups = group_by_version(name, by_stem)
        return FileList.from_groups(groups, lambda: groups)

    def project_page(self, base: str, index: Index, where: str, status: str = "", reason: str = "") -> ProjectPage:
        """Return the page of these files. Their links are relative to `base`."""
        versions = _Versions(self.labels)
        make_link = partial(_make_link, base=base, index=index)

        def read_files(position: int) -> VersionFiles:
            entries = [entry for entry in self._entries(position) if _wheel_tags(entry.filename) is not None]
            return VersionFiles(list(map(_file_kind, entries)), lambda position: make_link(entries[position]))

        return ProjectPage(
            versions=_ReadOnDemand(versions, read_files),
            newest_first=versions,
            local_versions=[_version(label) for label in self.labels if "+" in label],
            where=where,
            found=bool(versions) or not index.flat,
            index_name=index.name,
            status=status or "active",
            status_reason=reason,
        )

    def group(self, position: int) -> msgspec.Raw:
        """Return a group as JSON."""
        return self.at_hand.get(position) or msgspec.Raw(self._all_groups.get(None, self._encode_all)[position])

    def _entries(self, position: int) -> list[Entry]:
        self.used.add(position)
        return _ENTRIES_DECODER.decode(self.group(position))

    def _encode_all(self) -> list[bytes]:
        """As JSON they take a fraction of the memory."""
        return list(map(msgspec.json.encode, self._read_all().values()))


def group_by_stem(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Return the wheels and source archives by the `name-version` that their names start with."""
    groups: dict[str, list[Entry]] = {}
    group: list[Entry] = []
    wheel_prefix: tuple[str, ...] = ()
    for entry in entries:
        filename = entry.filename
        # Most files are wheels of the same release as the file before them.
        if filename.startswith(wheel_prefix) and filename.endswith(".whl"):
            group.append(entry)
        elif filename.endswith(".whl"):
            if _wheel_tags(filename):
                stem = "-".join(filename.split("-", 2)[:2])
                wheel_prefix = (f"{stem}-",)
                group = groups.setdefault(stem, [])
                group.append(entry)
        elif archive_stem := source_stem(filename):
            groups.setdefault(archive_stem, []).append(entry)
    return groups


def group_by_version(name: str, by_stem: Mapping[str, list[Entry]]) -> dict[str, list[Entry]]:
    """Return the files of one package, newest first."""
    # Nearly every stem has one of these spellings, and compiling a pattern for each package would take longer.
    usual_prefixes = (f"{name}-", f"{name.replace('-', '_')}-")
    groups: dict[_SortKey, tuple[str, list[Entry]]] = {}
    # Sorted, so that the order of a page never decides between two spellings such as 1.0 and 1.0.0.
    for stem in sorted(by_stem):
        if stem.startswith(usual_prefixes):
            label = stem[len(name) + 1 :]
        else:
            prefix = name_prefix(name).match(stem)
            label = stem[prefix.end() :] if prefix and SAFE_FILENAME.fullmatch(stem) else ""
        try:
            key = _sort_key(label)
        except ValueError:
            continue
        groups.setdefault(key, (label, []))[1].extend(by_stem[stem])
    return dict(groups[key] for key in sorted(groups, reverse=True))


@cache
def _sort_key(label: str) -> _SortKey:
    """Sorts as `Version` does, in a fraction of the time, since most versions are only numbers."""
    if _ONLY_NUMBERS.fullmatch(label):
        return 0, _without_trailing_zeros(map(int, label.split("."))), 0
    version = _version(label)
    final = _version(version.base_version)
    start = version.epoch, _without_trailing_zeros(version.release)
    return (*start, 0) if version == final else (*start, -1 if version < final else 1, version)


def _without_trailing_zeros(numbers: Iterable[int]) -> tuple[int, ...]:
    release = list(numbers)
    while release and not release[-1]:
        release.pop()
    return tuple(release)


@cache
def name_prefix(name: str) -> re.Pattern[str]:
    """Return a pattern for any spelling of a normalized name at the start of a file name."""
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + "-", re.IGNORECASE)


@cache
def _version(label: str) -> Version:
    if not SAFE_FILENAME.fullmatch(label):
        raise ValueError(f"{label!r} cannot be part of a file name")
    return Version(label)


def _wheel_tags(filename: str) -> str | None:
    """Empty for a source archive, and None for a wheel whose name is not valid."""
    return _tags_in_suffix(filename.split("-", 2)[-1]) if filename.endswith(".whl") else ""


@cache
def _tags_in_suffix(suffix: str) -> str | None:
    match = _WHEEL_SUFFIX.fullmatch(suffix)
    return match[1] if match and SAFE_FILENAME.fullmatch(suffix) else None


def _file_kind(entry: Entry) -> FileKind:
    return _shared_kind(_wheel_tags(entry.filename), entry.requires_python or "", bool(entry.yanked))


_shared_kind = cache(FileKind)


def _make_link(entry: Entry, base: str, index: Index) -> Link:
    fields = _LENIENT_DECODER.decode(msgspec.json.encode(entry).decode(errors="replace"))
    hashes = fields.get("hashes")
    if not isinstance(hashes, dict):
        hashes = {}
    sha256 = str(hashes.get("sha256", "")).lower()
    has_sha256 = _SHA256.fullmatch(sha256)
    size = fields.get("size")
    return Link(
        name=entry.filename,
        href=entry.url,
        base=base,
        tags=_wheel_tags(entry.filename) or "",
        sha256=sha256 if has_sha256 else "",
        hashes={} if has_sha256 else hashes,
        requires_python=entry.requires_python or "",
        yanked=entry.yanked or False,
        uploaded=str(fields.get("upload-time") or ""),
        metadata=fields.get("core-metadata", fields.get("dist-info-metadata")) or False,
        size=max(size, 0) if isinstance(size, int) else 0,
        listed_by=index,
    )


class _Versions(Sequence[Version]):
    """Parses a version when it is first asked for."""

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return list(map(_version, self._labels[position]))
        return _version(self._labels[position])

    def __iter__(self) -> Iterator[Version]:
        return map(_version, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def position(self, version: Version) -> int | None:
        labels = self._labels
        if labels and _version(labels[0]) is version:
            return 0
        position = bisect_left(labels, True, key=lambda label: _version(label) <= version)
        return position if position < len(labels) and _version(labels[position]) == version else None


class _ReadOnDemand(Mapping[Version, VersionFiles]):
    """Reads the files of a version when they are first asked for."""

    def __init__(self, versions: _Versions, read: Callable[[int], VersionFiles]) -> None:
        self._versions = versions
        self._read = read
        self._files: dict[Version, VersionFiles] = {}

    def __getitem__(self, version: Version) -> VersionFiles:
        files = self._files.get(version)
        if files is None:
            position = self._versions.position(version)
            if position is None:
                raise KeyError(version)
            files = self._files[version] = self._read(position)
        return files

    def __contains__(self, version: object) -> bool:
        return isinstance(version, Version) and self._versions.position(version) is not None

    def __iter__(self) -> Iterator[Version]:
        return iter(self._versions)

    def __len__(self) -> int:
        return len(self._versions)
