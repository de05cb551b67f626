"""The entries of a page, one for each file, and grouping them by the versions in their names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import msgspec
from packaging.version import Version

from updater.model.filenames import SAFE_FILENAME, source_stem

# PEP 427: what follows `name-version-` is an optional build number, and three tags.
_WHEEL_SUFFIX = re.compile(r"(?:[0-9][^-]*-)?([^-]+-[^-]+-[^-]+)\.whl")
_ONLY_NUMBERS = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})*")
_ABSENT = msgspec.Raw()

Groups = dict[str, msgspec.Raw]
"""Lists of entries as JSON, by label."""
_SortKey = tuple[Any, ...]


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
            if tags_of(filename):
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


def encode_groups(groups: Iterable[tuple[str, list[Entry]]]) -> Groups:
    """Return each group of entries as JSON, in which form it takes little memory."""
    return {label: msgspec.Raw(msgspec.json.encode(entries)) for label, entries in groups}


@cache
def _sort_key(label: str) -> _SortKey:
    """Sorts as `Version` does, in a fraction of the time, since most versions are only numbers."""
    if _ONLY_NUMBERS.fullmatch(label):
        return 0, _without_trailing_zeros(map(int, label.split("."))), 0
    version = version_of(label)
    final = version_of(version.base_version)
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
def version_of(label: str) -> Version:
    """Parse the version in a file's name. Raises ValueError."""
    if not SAFE_FILENAME.fullmatch(label):
        raise ValueError(f"{label!r} cannot be part of a file name")
    return Version(label)


def tags_of(filename: str) -> str | None:
    """Return a wheel's tag set: empty for a source archive, and None for a wheel whose name is not valid."""
    return _tags_in_suffix(filename.split("-", 2)[-1]) if filename.endswith(".whl") else ""


@cache
def _tags_in_suffix(suffix: str) -> str | None:
    match = _WHEEL_SUFFIX.fullmatch(suffix)
    return match[1] if match and SAFE_FILENAME.fullmatch(suffix) else None
