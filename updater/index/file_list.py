"""The files on a page, by version.

A page may list ten thousand files, and a run looks at a few dozen, nearly always of the newest versions. So only those
are kept at hand, and the page is parsed again if another version is asked for. The cache keeps those that were used.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import msgspec
from packaging.version import Version

from updater.index.entries import Entry, Groups, encode_groups, group_by_version, name_prefix, tags_of, version_of
from updater.index.pages import FileKind, Link, ProjectPage, VersionFiles
from updater.project.config.indexes import Index
from updater.system.threads import ComputeOnce

_SHA256 = re.compile("[0-9a-f]{64}")
# A number too long for `int` is no reason to refuse a file.
_LENIENT_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:18]))
_ENTRIES_DECODER = msgspec.json.Decoder(list[Entry])
_NO_ENTRIES = msgspec.Raw(b"[]")

_shared_kind = cache(FileKind)


class FileList:
    """Groups of entries, each under a label.

    On a project's page the labels are its versions, newest first. On a flat page they are those of `group_by_stem`.
    """

    def __init__(self, labels: list[str], at_hand: Groups, read_all: Callable[[], Groups]) -> None:
        """`at_hand` has some of the groups, and `read_all` gives every one."""
        self.labels = labels
        self.at_hand = at_hand
        self.used: set[str] = set()
        """The labels of the groups whose entries have been read."""
        self._read_all = read_all
        self._all_groups: ComputeOnce[Groups] = ComputeOnce()

    def select(self, name: str) -> FileList:
        """Return the list of one package on a flat page."""
        prefix = name_prefix(name)
        groups = group_by_version(name, {stem: self._entries(stem) for stem in self.labels if prefix.match(stem)})
        return FileList(list(groups), {}, lambda: encode_groups(groups.items()))

    def project_page(self, base: str, index: Index, where: str, status: str = "", reason: str = "") -> ProjectPage:
        """Return the page of these files. Their links are relative to `base`."""
        versions = _Versions(self.labels)
        make_link = partial(_make_link, base=base, index=index)

        def read_files(position: int) -> VersionFiles:
            entries = []
            kinds = []
            for entry in self._entries(self.labels[position]):
                tags = tags_of(entry.filename)
                if tags is not None:
                    entries.append(entry)
                    kinds.append(_shared_kind(tags, entry.requires_python or "", bool(entry.yanked)))
            return VersionFiles(kinds, lambda position: make_link(entries[position]))

        return ProjectPage(
            versions=_ReadOnDemand(versions, read_files),
            newest_first=versions,
            local_versions=[version_of(label) for label in self.labels if "+" in label],
            where=where,
            found=bool(versions) or not index.flat,
            index_name=index.name,
            status=status or "active",
            status_reason=reason,
        )

    def all_groups(self) -> Groups:
        """Return every group. This may parse the page again."""
        return self._all_groups.get(None, self._read_all)

    def group(self, label: str) -> msgspec.Raw:
        """Return one group. It is empty if the page had to be fetched again, and no longer has the label."""
        return self.at_hand.get(label) or self.all_groups().get(label, _NO_ENTRIES)

    def _entries(self, label: str) -> list[Entry]:
        group = self.group(label)
        self.used.add(label)
        return _ENTRIES_DECODER.decode(group)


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
        tags=tags_of(entry.filename) or "",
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
        return version_of(self._labels[position])

    def __iter__(self) -> Iterator[Version]:
        return map(version_of, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def position(self, version: Version) -> int | None:
        labels = self._labels
        if labels and version_of(labels[0]) is version:
            return 0
        position = bisect_left(labels, True, key=lambda label: version_of(label) <= version)
        return position if position < len(labels) and version_of(labels[position]) == version else None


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
