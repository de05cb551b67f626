"""One version of a package, as one target would install it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.target import Target


class File(NamedTuple):
    name: str
    """Empty where a lock gives a hash and no record of its file."""
    sha256: str


@dataclass(frozen=True)
class Source:
    """Where a release comes from. With no field set, that is the default index."""

    index: str = ""
    """The name of a configured index, never its address."""
    folder: str = ""
    url: str = ""

    def __str__(self) -> str:
        if self.folder:
            return f"the folder {self.folder}"
        return self.url or (f"the index {self.index}" if self.index else "the default index")


@dataclass(frozen=True)
class Release:
    name: str
    version: Version
    requires: tuple[Dependency, ...] = ()
    extras: frozenset[str] = frozenset()
    """The extras that it is known to declare."""
    lacks: frozenset[str] | None = None
    """For a release read from a lock, the extras known to be undeclared: nothing is known of any others."""
    requires_python: str = ""
    files: tuple[File, ...] = ()
    source: Source = Source()
    yanked: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def knows(self, extras: Iterable[str]) -> bool:
        return self.lacks is None or all(extra in self.extras or extra in self.lacks for extra in extras)


def is_wheel(filename: str) -> bool:
    return filename.endswith(".whl")


def wheel_tags(filename: str) -> str:
    return "-".join(filename[:-4].split("-")[-3:])


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_File = TypeVar("_File", bound=_Named)


def wheels_for(target: Target, files: Iterable[_File]) -> list[_File]:
    """The wheels that the target can install, in pip's order of preference: by tag, then by build number."""
    ranked = [(target.rank(wheel_tags(file.name)), file) for file in files if is_wheel(file.name)]
    fitting = [(-rank, _build_tag(file.name), file.name, file) for rank, file in ranked if rank is not None]
    return [file for *_, file in sorted(fitting, key=lambda each: each[:3], reverse=True)]


def files_for(target: Target, files: Iterable[_File]) -> list[_File]:
    """What an installer would pick from: the fitting wheels or, with none, the source archives."""
    files = list(files)
    return wheels_for(target, files) or [file for file in files if not is_wheel(file.name)]


def _build_tag(filename: str) -> tuple[int, str]:
    parts = filename.split("-")
    found = re.match(r"([0-9]{1,18})(.*)", parts[2]) if len(parts) == 6 else None
    return (int(found[1]), found[2]) if found else (-1, "")
