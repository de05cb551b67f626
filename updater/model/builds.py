"""What a source build depends on, beside its archive: settings and tools."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import NamedTuple

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.release import File, Source
from updater.model.values import dataclass


@dataclass(frozen=True, kw_only=True)
class BuildSettings:
    """What the configuration says about the build of one package."""

    extra_dependencies: tuple[InputLine, ...] = ()
    match_runtime: frozenset[str] = frozenset()
    """Those of them that must have their locked version."""
    variables: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, str | list[str]] = field(default_factory=dict)

    @property
    def checksum(self) -> str:
        """It changes with any of the settings."""
        return _checksum(sorted(str(line.dependency) for line in self.extra_dependencies), self.metadata_checksum)

    @property
    def metadata_checksum(self) -> str:
        """That of the settings after whose change a lock must read the archive again. Empty if there are none."""
        settings = sorted(self.match_runtime), sorted(self.variables.items()), sorted(self.config_settings.items())
        return _checksum(*settings) if any(settings) else ""


class BuildTool(NamedTuple):
    """A package that a build had."""

    name: str
    version: Version
    pinned: str = ""
    """If the lock had that package too, at any version, the start of its file's sha256."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True, kw_only=True)
class BuiltFrom:
    """What `updater build` made a wheel from."""

    archive: File
    source: Source
    """That of the archive."""
    tools: tuple[BuildTool, ...]
    settings: str
    """`BuildSettings.checksum`."""


def violated_constraint(tools: Iterable[BuildTool], constraints: Iterable[InputLine]) -> InputLine | None:
    """Return a constraint that one of a build's tools does not meet."""
    versions = {tool.name: tool.version for tool in tools}
    for line in constraints:
        if line.dependency.name in versions and not line.dependency.allows(versions[line.dependency.name]):
            return line
    return None


def _checksum(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:8]
