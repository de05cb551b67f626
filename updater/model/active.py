"""Which of a release's dependencies count. Resolving, verifying and explaining all ask here, so they agree."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from updater.model.dependency import Dependency, InputLine, only_extra
from updater.model.markers import marker_matches
from updater.model.target import Target
from updater.model.values import dataclass


class Exclusion(NamedTuple):
    """An entry of `exclude-dependencies`."""

    pattern: str
    """A normalized package name, which may contain `*` and `?`."""
    marker: str = ""
    line: int = 0

    def matches(self, name: str, target: Target) -> bool:
        """Return whether it removes a package from a target."""
        return fnmatchcase(name, self.pattern) and marker_matches(self.marker, target)


@dataclass(frozen=True)
class Overrides:
    """Changes to the dependencies that releases declare. A lock records the declared ones; these apply on top."""

    replacements: Mapping[str, Sequence[InputLine]] = field(default_factory=dict)
    """The entries of `override-dependencies`, by package."""
    exclusions: tuple[Exclusion, ...] = ()

    def excludes(self, name: str, target: Target) -> bool:
        """Return whether a package is treated as if nothing required it."""
        return any(exclusion.matches(name, target) for exclusion in self.exclusions)

    def replace_line(self, line: InputLine) -> list[InputLine]:
        """Return what stands in for an input line. A pin of an included lock stays, and must fit the override."""
        replacements = self.replacements.get(line.dependency.name)
        if line.constraint or not replacements:
            return [line]
        if line.from_lock:
            return [line, *map(_as_constraint, replacements)]
        return [
            replace(override, dependency=replace(override.dependency, overrides=line.dependency))
            for override in replacements
        ]


def _as_constraint(line: InputLine) -> InputLine:
    return replace(line, dependency=replace(line.dependency, extras=frozenset()), constraint=True)


NO_OVERRIDES = Overrides()
"""For asking what a release itself declares."""


def active_dependencies(
    declared: Iterable[Dependency], target: Target, extras: Collection[str], overrides: Overrides
) -> list[Dependency]:
    """Return the dependencies to install with a release on a target, when `extras` are requested of it."""
    recorded = recorded_dependencies(declared, target, extras, overrides)
    if not overrides.replacements and not overrides.exclusions:
        return recorded
    active = []
    for dependency in recorded:
        if overrides.exclusions and overrides.excludes(dependency.name, target):
            continue
        if dependency.name not in overrides.replacements:
            active.append(dependency)
            continue
        for override in overrides.replacements[dependency.name]:
            if override.dependency.applies_to(target):
                active.append(replace(override.dependency, overrides=dependency))
    return active


def recorded_dependencies(
    declared: Iterable[Dependency], target: Target, extras: Collection[str], overrides: Overrides
) -> list[Dependency]:
    """Return the declared dependencies that the active ones follow from. These are what a lock records.

    As in uv, an override replaces a dependency whether or not the dependency's marker matches, but a
    dependency of an extra still needs that extra.
    """
    recorded = []
    for dependency in declared:
        if not dependency.marker:
            recorded.append(dependency)
            continue
        # A large package has a thousand dependencies, nearly all for extras that were not requested.
        needed = only_extra(dependency.marker)
        if needed and needed not in extras:
            continue
        if dependency.applies_to(target, extras):
            recorded.append(dependency)
        elif dependency.name in overrides.replacements:
            needed_extras = dependency.marker_extras
            if not needed_extras or not needed_extras.isdisjoint(extras):
                recorded.append(dependency)
    return recorded
