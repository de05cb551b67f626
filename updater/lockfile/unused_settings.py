"""Overrides, exclusions and other repairs that no pin needs any more. They tend to outlive their cause.

A lock does not record which releases an entry kept out. So it can only be said that the pins fit without it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.model.active import recorded_dependencies
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine, parse_specifier
from updater.model.finding import Finding
from updater.model.graph import Graph
from updater.model.lock import Lock
from updater.model.target import Target
from updater.project.config.sets import LockSet
from updater.project.policy import Policy


class _Entry(NamedTuple):
    """One entry of a setting. Sets that inherit the setting share it."""

    key: str
    package: str
    line: int | None


_REASONS = {
    "override-dependencies": "no pin requires it, or the pins fit without the override",
    "exclude-dependencies": "no input or pin requires it",
    "constraint-dependencies": "no lock has it",
    "dependency-metadata": "no lock has a release that this entry describes",
    "extra-build-dependencies": "no lock builds it from source",
}


def find_unused_settings(workspace: Workspace) -> list[Finding]:
    """Return a warning for each entry that affects no target of any set. The locks must be current."""
    is_used: dict[_Entry, bool] = {}
    for spec in workspace.config.locks:
        policy = workspace.policies[spec.set_name]
        if not _has_entries(policy.lock_set):
            continue
        lock = workspace.locks.get(spec)
        if lock is None or not all(pin.sealed for pin in lock.pins):
            return []
        for target in spec.targets:
            for entry, has_effect in _check_entries(policy, lock, target):
                is_used[entry] = is_used.get(entry, False) or has_effect
    return [_warning(entry, workspace.config.name) for entry, used in is_used.items() if not used]


def _has_entries(lock_set: LockSet) -> bool:
    return any(getattr(lock_set, key.replace("-", "_")) for key in _REASONS)


def _warning(entry: _Entry, config_name: str) -> Finding:
    return Finding(
        code=Code.UNUSED_SETTING,
        severity="warning",
        summary=f"no pin needs the entry for {entry.package} in {entry.key}",
        details=(_REASONS[entry.key],),
        fix="delete the entry, unless it is there to steer upgrades",
        path=config_name,
        line=entry.line,
        package=entry.package,
    )


def _check_entries(policy: Policy, lock: Lock, target: Target) -> Iterator[tuple[_Entry, bool]]:
    """Yield each entry of a set's settings, with whether it affects this target."""
    lock_set = policy.lock_set
    graph = locked_graph(lock, target, policy)
    pins = lock.pins_for(target)
    declared = _declared_dependencies(policy, graph)

    for name, replacements in policy.overrides.replacements.items():
        has_effect = _override_matters(list(replacements), declared.get(name, []), graph, lock_set.resolution)
        yield _Entry("override-dependencies", name, replacements[0].line), has_effect
    for exclusion in lock_set.exclude_dependencies:
        has_effect = any(exclusion.matches(name, target) for name in declared)
        yield _Entry("exclude-dependencies", exclusion.pattern, exclusion.line), has_effect
    for line in policy.inline_constraints:
        # A cap on a package that is in no lock may be the very reason why it is in none.
        has_effect = (line.dependency.name in pins or _has_cap(line.dependency)) and line.applies_to(target)
        yield _Entry("constraint-dependencies", line.dependency.name, line.line), has_effect
    for metadata in lock_set.dependency_metadata.values():
        pin = pins.get(metadata.name)
        has_effect = pin is not None and lock_set.declared_metadata(pin.name, pin.version) is metadata
        yield _Entry("dependency-metadata", metadata.name, metadata.line), has_effect
    for name, lines in lock_set.extra_build_dependencies.items():
        if lines:
            has_effect = name in policy.members or (name in pins and pins[name].as_source().builds_from_source(target))
            yield _Entry("extra-build-dependencies", name, lines[0].line), has_effect


def _declared_dependencies(policy: Policy, graph: Graph) -> dict[str, list[Dependency]]:
    """What the inputs and the pinned releases ask of each package, before overrides and exclusions."""
    target = graph.target
    lines = [line for line in policy.written_lines(target) if not line.constraint and line.scope.includes(target)]
    dependencies = recorded_dependencies([line.dependency for line in lines], target, (), graph.overrides)
    for name, release in graph.releases.items():
        dependencies += recorded_dependencies(release.requires, target, graph.active_extras(name), graph.overrides)
    of_members = graph.overrides.lines_of_members(dependencies, target)
    dependencies += recorded_dependencies([line.dependency for line in of_members], target, (), graph.overrides)
    by_package: dict[str, list[Dependency]] = {}
    for dependency in dependencies:
        by_package.setdefault(dependency.name, []).append(dependency)
    return by_package


def _override_matters(replacements: list[InputLine], declared: list[Dependency], graph: Graph, resolution: str) -> bool:
    if not declared:
        return False
    applicable = [line for line in replacements if line.applies_to(graph.target)]
    release = graph.releases.get(declared[0].name)
    if applicable and (member := graph.overrides.members.get(declared[0].name)):
        return not all(member.meets(other) and other.extras == applicable[0].dependency.extras for other in declared)
    if release is None:
        # The override's markers remove the package here, unless an exclusion does.
        return not applicable
    for line in applicable:
        override = line.dependency
        # Whether another version would be chosen without a bound cannot be told offline.
        may_hold_back = _has_cap(override) or resolution != "highest"
        if may_hold_back or override.url or any(override.extras != other.extras for other in declared):
            return True
    extras = {extra for dependency in declared for extra in dependency.marker_extras}
    adds_package = not any(dependency.applies_to(graph.target, extras) for dependency in declared)
    return adds_package or any(dependency.url or not dependency.allows(release.version) for dependency in declared)


def _has_cap(dependency: Dependency) -> bool:
    return any(clause.operator not in (">", ">=") for clause in parse_specifier(dependency.specifier))
