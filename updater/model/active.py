"""Which of a release's dependencies count. Resolving, verifying and explaining all ask here, so they agree."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from updater.model.dependency import Dependency, InputLine, only_extra
from updater.model.markers import marker_matches
from updater.model.members import Member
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
    members: Mapping[str, Member] = field(default_factory=dict)
    """The project's own packages. A dependency on one stands for what that member needs."""

    def excludes(self, name: str, target: Target) -> bool:
        """Return whether a package is treated as if nothing required it."""
        return bool(self.exclusions) and any(exclusion.matches(name, target) for exclusion in self.exclusions)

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

    def effective_lines(self, lines: Iterable[InputLine], target: Target) -> list[InputLine]:
        """Return what some lines ask for on a target."""
        in_scope = [line for line in lines if line.scope.includes(target)]
        replaced = [replacement for line in in_scope for replacement in self.replace_line(line)]
        return [
            line for line in replaced if line.applies_to(target) and not self.excludes(line.dependency.name, target)
        ]

    def lines_of_members(self, dependencies: Iterable[Dependency], target: Target) -> list[InputLine]:
        """Return the lines, as they are written, of the members that some dependencies lead to."""
        lines: list[InputLine] = []
        seen = set()
        queue = list(dependencies)
        for dependency in queue:
            member = self.members.get(dependency.name)
            for extra in ("", *sorted(dependency.extras)):
                if member and (member.name, extra) not in seen:
                    seen.add((member.name, extra))
                    added = member.requirements.get(extra, ())
                    lines += added
                    queue += [line.dependency for line in self.effective_lines(added, target)]
        return lines


def _as_constraint(line: InputLine) -> InputLine:
    return replace(line, dependency=replace(line.dependency, extras=frozenset()), constraint=True)


NO_OVERRIDES = Overrides()
"""For asking what a release itself declares."""


def active_dependencies(
    declared: Iterable[Dependency], target: Target, extras: Collection[str], overrides: Overrides
) -> list[Dependency]:
    """Return the dependencies to lock with a release on a target, when `extras` are requested of it."""
    dependencies = overridden_dependencies(declared, target, extras, overrides)
    if not overrides.members:
        return dependencies
    active = []
    for dependency in dependencies:
        if dependency.name in overrides.members:
            lines = overrides.effective_lines(overrides.lines_of_members([dependency], target), target)
            active += [replace(line.dependency, through=dependency) for line in lines]
        else:
            active.append(dependency)
    return [dependency for dependency in active if dependency.name not in overrides.members]


def overridden_dependencies(
    declared: Iterable[Dependency], target: Target, extras: Collection[str], overrides: Overrides
) -> list[Dependency]:
    """Like `active_dependencies`, but a dependency on a member stays as it is."""
    recorded = recorded_dependencies(declared, target, extras, overrides)
    if not overrides.replacements and not overrides.exclusions:
        return recorded
    active = []
    for dependency in recorded:
        if overrides.excludes(dependency.name, target):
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
