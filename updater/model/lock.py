"""A lock file's content: pins, each with the facts that prove it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.markers import holds
from updater.model.release import File, Release, Source
from updater.model.target import Platform, Python, Target

DEFAULT_SET = "default"


@dataclass(frozen=True)
class Edge:
    dependency: Dependency
    platforms: tuple[str, ...] = ()
    """Where the wheels of one release disagree, the platforms whose wheel declares it."""


@dataclass(frozen=True)
class Pin:
    name: str
    version: Version
    extras: frozenset[str] = frozenset()
    marker: str = ""
    files: tuple[File, ...] = ()
    edges: tuple[Edge, ...] = ()
    lacks: frozenset[str] = frozenset()
    """Extras that a parent asks for and this release does not declare."""
    requires_python: str = ""
    source: Source = field(default_factory=Source)
    yanked: bool = False
    via: tuple[str, ...] = ()
    sealed: bool = True
    """Without an intact seal, only the name, version and marker are worth anything."""
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def release(self, target: Target) -> Release:
        platform = target.platform.name
        requires = tuple(edge.dependency for edge in self.edges if not edge.platforms or platform in edge.platforms)
        return Release(
            self.name,
            self.version,
            requires,
            self.extras,
            self.lacks,
            self.requires_python,
            self.files,
            self.source,
            self.yanked,
        )


@dataclass(frozen=True)
class Header:
    """What a lock was made for."""

    python: Python
    platforms: tuple[Platform, ...]
    set_name: str = DEFAULT_SET
    all_hashes: bool = False
    align: bool = False
    config: str = "pyproject.toml"

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(Target(self.python, platform) for platform in self.platforms)

    def label(self, target: Target) -> str:
        return str(target) if self.set_name == DEFAULT_SET else f"{self.set_name}:{target}"


@dataclass(frozen=True)
class Stray:
    """A line that has no place in a lock."""

    line: int
    text: str
    unreadable: bool = False
    """It may have been a pin, so dropping it could lose one."""


@dataclass(frozen=True)
class Lock:
    path: str
    header: Header | None
    """None for a lock that another tool wrote."""
    pins: tuple[Pin, ...]
    folders: tuple[str, ...] = ()
    """Its `--find-links` lines."""
    strays: tuple[Stray, ...] = ()
    conflict_line: int = 0
    """The first merge conflict marker. The pins are then those of both sides."""

    @cached_property
    def _by_target(self) -> dict[Target, dict[str, Pin]]:
        return {}

    def on(self, target: Target) -> dict[str, Pin]:
        """The pins whose markers hold. Of two for one name, the newer counts, then the sealed one."""
        if target not in self._by_target:
            pins = [pin for pin in self.pins if holds(pin.marker, target)]
            pins.sort(key=lambda pin: (pin.name, pin.version, pin.sealed))
            self._by_target[target] = {pin.name: pin for pin in pins}
        return self._by_target[target]

    @cached_property
    def _by_name(self) -> dict[str, list[Pin]]:
        by_name: dict[str, list[Pin]] = {}
        for pin in self.pins:
            by_name.setdefault(pin.name, []).append(pin)
        return by_name

    def named(self, name: str) -> list[Pin]:
        return self._by_name.get(name, [])
