"""Metadata that the user declares for a package, so that no file is read or built to learn it."""

from __future__ import annotations

import hashlib

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.values import dataclass


@dataclass(frozen=True, kw_only=True)
class DeclaredMetadata:
    """An entry of `dependency-metadata`. As in uv, a field that is left out is empty, not read from the package."""

    name: str
    version: Version | None
    """None stands for every version that has no entry of its own."""
    requires: tuple[Dependency, ...]
    extras: frozenset[str]
    requires_python: str
    line: int | None

    @property
    def checksum(self) -> str:
        """What a pin records of this entry, so that a change to it is seen offline."""
        facts = [sorted(map(str, self.requires)), sorted(self.extras), self.requires_python]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
