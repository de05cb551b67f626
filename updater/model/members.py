"""A member: one of the project's own packages. Its dependencies are locked, and it is not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.values import dataclass

PROJECT_FILES = "pyproject.toml", "setup.py", "setup.cfg"
"""A folder with one of these is a project."""


@dataclass(frozen=True, kw_only=True)
class Member:
    """What the pyproject.toml in a folder of the workspace says."""

    name: str
    folder: str
    version: Version | None
    """None if it is dynamic."""
    requirements: Mapping[str, Sequence[InputLine]]
    """By extra. Those that it always has are under the empty name."""
    is_package: bool = True
    """False if it only groups dependencies, so that there is nothing to install."""

    def meets(self, dependency: Dependency) -> bool:
        """Return whether a dependency on it allows its version. A dynamic version is taken to fit."""
        return self.version is None or dependency.allows(self.version)
