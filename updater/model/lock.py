"""The content of a lock file: its pins, each with the facts that let it be verified offline."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.builds import BuildTool, BuiltFrom
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.git import COMMIT, GitUrl, commit_of, parse_git_url
from updater.model.markers import marker_matches
from updater.model.release import File, Release, Source, files_for, is_wheel, wheels_for
from updater.model.target import DEFAULT_SET, Platform, Python, Target, TargetId
from updater.model.values import dataclass

Alignment = bool | Literal["all"]
"""The `align` setting: one version of each package across a set's targets or, with "all", across sets too."""

_GIT_LINE = re.compile(r"(-e )?((?P<name>[\w.-]+)(\[.*?\])? ?@ ?)?(?P<url>git\+[^\s;]+)")


class Edge(NamedTuple):
    """A dependency that a pinned release declares."""

    dependency: Dependency
    only_on: tuple[str, ...] = ()
    """If the wheels of one release disagree, where the wheel declares it: platforms, or whole targets."""

    def is_declared_on(self, target: Target) -> bool:
        """Return whether the file that a target installs declares the dependency."""
        platform = target.platform.name
        return not self.only_on or platform in self.only_on or f"{target.python}/{platform}" in self.only_on


@dataclass(frozen=True)
class Pin:
    """One requirement line of a lock, with the records in the comments below it."""

    name: str
    version: Version
    extras: frozenset[str] = frozenset()
    marker: str = ""
    files: tuple[File, ...] = ()
    edges: tuple[Edge, ...] = ()
    undeclared_extras: frozenset[str] = frozenset()
    """Extras that a parent requests and this release does not declare."""
    requires_python: str = ""
    source: Source = field(default_factory=Source)
    yanked: bool = False
    find_links: bool = False
    """Whether its local files are found through a `--find-links` line. Otherwise the lock names each by its path."""
    via: tuple[str, ...] = ()
    sealed: bool = True
    """Whether the seal, a checksum of the pin, matches. If not, only the name, version and marker are used."""
    line: int = field(default=0, compare=False)
    exact: bool = False
    """Whether it must be pinned with `===`, since `==1.0` would also match a local version such as 1.0+cpu."""
    declared_metadata: str = ""
    """If its dependencies come from `dependency-metadata`, the checksum of that entry."""
    risks: frozenset[Code] = frozenset()
    """What its source archive showed that a lock cannot vouch for. Each is an error unless `accept` names it."""
    build_requires: tuple[Dependency, ...] = ()
    """The build tools that its source archive declares."""
    build_settings: str = ""
    """`BuildSettings.metadata_checksum` as its source archive was read."""
    built_from: BuiltFrom | None = None
    """If its file is a wheel that `updater build` made, how."""
    was_built: bool = False
    """Whether it had such a wheel, which went out of date."""
    has_unlisted_hash: bool = False
    """Whether its index lists no sha256 for a wheel of it that is for a particular platform."""
    written_url: str = ""
    """Its URL with the fragment that a parent gives it, such as a hash. Empty if the lock has `source.url`."""
    seal: str = field(default="", compare=False)
    """The checksum as the lock has it, whether or not it matches."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def commit(self) -> str:
        """The commit of a git requirement. Empty for any other pin."""
        pin = self.as_source()
        return commit_of(pin.files[0].name) if pin.source.git and pin.files else ""

    def as_source(self) -> Pin:
        """Return the pin with its source archive in place of a wheel that `updater build` made."""
        if not self.built_from:
            return self
        archive, source = self.built_from.archive, self.built_from.source
        return replace(self, files=(archive,), source=source, built_from=None, was_built=True, written_url="")

    def builds_from_source(self, target: Target) -> bool:
        """Return whether the lock records that the target installs this pin from a source archive."""
        if not self.sealed or self._has_only_wheels:
            return False
        return not wheels_for(target, self.files)

    @cached_property
    def _has_only_wheels(self) -> bool:
        return all(is_wheel(file.name) for file in self.files)

    def release(self, target: Target) -> Release:
        """Return the release as the lock records it for a target."""
        return self._release_everywhere or self._release(edge for edge in self.edges if edge.is_declared_on(target))

    @cached_property
    def _release_everywhere(self) -> Release | None:
        """The release, if it is the same for every target. Nearly all are."""
        return None if any(edge.only_on for edge in self.edges) else self._release(self.edges)

    def _release(self, edges: Iterable[Edge]) -> Release:
        return Release(
            name=self.name,
            version=self.version,
            requires=tuple(edge.dependency for edge in edges),
            extras=self.extras,
            undeclared_extras=self.undeclared_extras,
            requires_python=self.requires_python,
            files=self.files,
            source=self.source,
            yanked=self.yanked,
            exact=self.exact,
            declared_metadata=self.declared_metadata,
            risks=self.risks,
            build_requires=self.build_requires,
            build_settings=self.build_settings,
            has_unlisted_hash=self.has_unlisted_hash,
        )


@dataclass(frozen=True)
class LockHeader:
    """The targets and settings that a lock was made for."""

    pythons: tuple[Python, ...]
    platforms: tuple[Platform, ...]
    set_name: str = DEFAULT_SET
    all_hashes: bool = False
    align: Alignment = False
    config: str = "pyproject.toml"
    preamble: tuple[str, ...] = ()
    """The comment lines that the `header` setting puts at the top, each with its `#`."""
    resolution: str = "highest"
    overridden: frozenset[str] | None = field(default=None, compare=False)
    """The packages that overrides replaced when it was written. None if it does not say."""

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """Each of the lock's Pythons on each of its platforms."""
        return tuple(Target(python, platform) for python in self.pythons for platform in self.platforms)

    def target_id(self, target: Target) -> TargetId:
        """Return the identifier of a target in this lock's set."""
        return TargetId(self.set_name, target.python, target.platform.name)


class UnexpectedLine(NamedTuple):
    """A line of a lock that is not a pin, a comment or an option that we write."""

    line: int
    text: str
    unreadable: bool = False
    """Whether it cannot be parsed. It may have been a pin, so dropping it could lose one."""


class SyntaxProblem(NamedTuple):
    """Something in a lock that we can read, and that pip or uv would misread or refuse."""

    line: int
    reason: str


@dataclass(frozen=True)
class Lock:
    """A lock file as it was read, whether we wrote it or another tool did."""

    path: str
    header: LockHeader | None
    """None for a lock that another tool wrote."""
    pins: tuple[Pin, ...]
    folders: tuple[str, ...] = ()
    """The folders of its `--find-links` lines."""
    unexpected_lines: tuple[UnexpectedLine, ...] = ()
    syntax_problems: tuple[SyntaxProblem, ...] = ()
    conflict_line: int = 0
    """The line of the first merge conflict marker, or 0. After a conflict, `pins` has those of both sides."""

    def pins_for(self, target: Target) -> dict[str, Pin]:
        """Return the pins whose markers match, by name. Of two for one name, the newer wins, then the sealed one."""
        if target not in self._pins_by_target:
            pins = [pin for pin in self.pins if not pin.marker or marker_matches(pin.marker, target)]
            pins.sort(key=attrgetter("name", "version", "sealed"))
            self._pins_by_target[target] = {pin.name: pin for pin in pins}
        return self._pins_by_target[target]

    @cached_property
    def as_source(self) -> Lock:
        """The lock with source archives in place of the wheels that `updater build` made. Versions are chosen so."""
        has_built_wheels = any(pin.built_from for pin in self.pins)
        return replace(self, pins=tuple(pin.as_source() for pin in self.pins)) if has_built_wheels else self

    @cached_property
    def git_pins(self) -> list[Pin]:
        """The sealed pins of git requirements, each with its source archive."""
        return [pin for pin in self.as_source.pins if pin.source.git and pin.sealed]

    @cached_property
    def foreign_commits(self) -> dict[str, GitUrl]:
        """In another tool's lock, each git requirement that is at a commit, by its package."""
        commits = {}
        for line in () if self.header else self.unexpected_lines:
            found = _GIT_LINE.match(line.text)
            url = parse_git_url(found["url"]) if found else None
            egg = re.search(r"[#&]egg=([\w.-]+)", line.text)
            if found and url and COMMIT.fullmatch(url.ref) and (name := found["name"] or (egg and egg[1])):
                commits[str(canonicalize_name(name))] = url
        return commits

    def unrecorded_overrides(self, overridden: Iterable[str]) -> list[str]:
        """Return those of some overridden packages for which the pins may lack dependencies.

        An override replaces a dependency whatever its marker says, and a pin records only those that counted.
        """
        if self.header is None:
            return []
        recorded = self.header.overridden
        if recorded is None:
            edges = [edge for pin in self.pins for edge in pin.edges]
            recorded = frozenset(self._pins_by_name).union(edge.dependency.name for edge in edges)
        return sorted(set(overridden) - recorded)

    def pins_named(self, name: str) -> list[Pin]:
        """Return every pin of a package, whatever its marker."""
        return self._pins_by_name.get(name, [])

    @cached_property
    def _pins_by_target(self) -> dict[Target, dict[str, Pin]]:
        return {}

    @cached_property
    def _pins_by_name(self) -> dict[str, list[Pin]]:
        by_name: dict[str, list[Pin]] = {}
        for pin in self.pins:
            by_name.setdefault(pin.name, []).append(pin)
        return by_name


def tools_used(tools: Iterable[tuple[str, Version]], pins: Mapping[str, Pin], target: Target) -> tuple[BuildTool, ...]:
    """Return the record of the names and versions that a build had. `pins` are those that its result runs with."""
    return tuple(BuildTool(name, version, _identity(pins.get(name), target)) for name, version in sorted(tools))


def moved_tool(tools: Iterable[BuildTool], pins: Mapping[str, Pin], target: Target) -> BuildTool | None:
    """Return a tool of an earlier build whose pin has moved since, so that the build is out of date."""
    for tool in tools:
        pin = pins.get(tool.name)
        if pin and (tool.pinned != _identity(pin, target) if tool.pinned else tool.version != pin.version):
            return tool
    return None


def _identity(pin: Pin | None, target: Target) -> str:
    files = files_for(target, pin.as_source().files) if pin else []
    return files[0].sha256[:12] if files else ""
