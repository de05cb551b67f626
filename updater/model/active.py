"""Which of a release's dependencies count. Resolving, verifying and explaining all ask here, so they agree."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from updater.model.dependency import Dependency
from updater.model.target import Target


@dataclass(frozen=True)
class Overrides:
    """Changes to the dependencies that releases declare. A lock records the declared ones; these apply on top."""

    excluded: frozenset[str] = frozenset()
    """Packages that are treated as if nothing required them."""


NO_OVERRIDES = Overrides()
"""For asking what a release itself declares, as a lock records it."""


def active_dependencies(
    declared: Iterable[Dependency], target: Target, extras: Collection[str], overrides: Overrides
) -> list[Dependency]:
    """Return the dependencies to install with a release on a target, when `extras` are requested of it."""
    return [
        dependency
        for dependency in declared
        if dependency.name not in overrides.excluded and dependency.applies_to(target, extras)
    ]
