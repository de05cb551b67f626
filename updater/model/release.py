"""A release: one version of a package, as one target would install it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Protocol, TypeVar

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.target import Target
from updater.model.values import dataclass


class File(NamedTuple):
    """A wheel or source archive of a release."""

    name: str
    """Empty if a lock has the hash and no record of its file."""
    sha256: str


@dataclass(frozen=True)
class Source:
    """Where a release comes from. With no field set, that is the default index."""

    index: str = ""
    """The name of a configured index, never its address."""
    folder: str = ""
    url: str = ""
    git: str = ""
    """The git requirement from which the archive in `folder` was made."""

    def __str__(self) -> str:
        if self.git:
            return self.git
        if self.folder:
            return f"the folder {self.folder}"
        if self.url:
            return self.url
        return f"the index {self.index}" if self.index else "the default index"


@cache
def index_source(name: str) -> Source:
    """Return the source for the index of a name. Nearly all releases share a few."""
    return Source(index=name)


@dataclass(frozen=True)
class Release:
    """One version of a package, with its metadata and the files that one target may install."""

    name: str
    version: Version
    requires: tuple[Dependency, ...] = ()
    """The dependencies that it declares. `active_dependencies` says which of them count."""
    extras: frozenset[str] = frozenset()
    """The extras that it is known to declare."""
    undeclared_extras: frozenset[str] | None = None
    """The extras that it is known not to declare, if it was read from a lock. None if `extras` is complete."""
    requires_python: str = ""
    files: tuple[File, ...] = ()
    source: Source = Source()
    yanked: bool = False
    exact: bool = False
    """Whether it must be pinned with `===`, since `==1.0` would also match a local version such as 1.0+cpu."""
    declared_metadata: str = ""
    """If its dependencies come from `dependency-metadata`, the checksum of that entry."""
    risks: frozenset[Code] = frozenset()
    """What its source archive showed that a lock cannot vouch for."""
    build_requires: tuple[Dependency, ...] = ()
    """The build tools that its source archive declares."""
    build_settings: str = ""
    """`BuildSettings.metadata_checksum` as its source archive was read."""
    has_unlisted_hash: bool = False
    """Whether its index lists no sha256 for a wheel of it that is for a particular platform."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def knows_extras(self, extras: Iterable[str]) -> bool:
        """Return whether it is known what these extras require. A lock records only those that were requested."""
        if self.undeclared_extras is None:
            return True
        return all(extra in self.extras or extra in self.undeclared_extras for extra in extras)


def public_version(version: Version) -> Version:
    """Return a version without its local part."""
    return Version(version.public) if version.local else version


def is_wheel(filename: str) -> bool:
    """Return whether a file is a wheel, rather than a source archive."""
    return filename.endswith(".whl")


@cache
def wheel_tags(filename: str) -> str:
    """Return the compressed tag set (PEP 425) in a wheel's file name, such as `py2.py3-none-any`."""
    return "-".join(filename.removesuffix(".whl").split("-")[-3:])


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


_File = TypeVar("_File", bound=_HasName)


def wheels_for(target: Target, files: Iterable[_File]) -> list[_File]:
    """Return the wheels that the target can install, in pip's order of preference: by tag, then by build number."""
    ranked = []
    for file in files:
        rank = target.rank(wheel_tags(file.name)) if file.name.endswith(".whl") else None
        if rank is not None:
            ranked.append((rank, file))
    if len(ranked) > 1:
        ranked.sort(key=lambda entry: (-entry[0], _build_tag(entry[1].name), entry[1].name), reverse=True)
    return [file for _, file in ranked]


def files_for(target: Target, files: Iterable[_File]) -> list[_File]:
    """Return the files that an installer would choose from: the compatible wheels or, with none, the sdists."""
    files = list(files)
    return wheels_for(target, files) or [file for file in files if not is_wheel(file.name)]


def _build_tag(filename: str) -> tuple[int, str]:
    """The optional third part of a wheel's name (PEP 427). A wheel with none sorts lowest."""
    parts = filename.split("-")
    found = re.match(r"([0-9]{1,18})(.*)", parts[2]) if len(parts) == 6 else None
    return (int(found[1]), found[2]) if found else (-1, "")
