"""Groups of packages that depend on each other. rules_python cannot build them unless it is told."""

from __future__ import annotations

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from updater.bazel.context import PythonLocks
from updater.model.active import NO_OVERRIDES, active_dependencies


def cycle_groups(all_locks: Iterable[PythonLocks]) -> dict[str, list[str]]:
    """Return each group under the name of its first member. As rules_python demands, no package is in two."""
    edges = _dependency_edges(all_locks)
    groups = {name: [name] for name in edges}
    # Each cycle is merged into one node, so that cycles which share a package end in one group.
    while cycle := _find_cycle(edges):
        first = min(cycle)
        merged = cycle - {first}
        for name in merged:
            groups[first] += groups.pop(name)
            edges[first] |= edges.pop(name)
        for name, dependencies in edges.items():
            if dependencies & merged:
                edges[name] = (dependencies - merged) | {first}
        edges[first].discard(first)
    return {name: sorted(members) for name, members in sorted(groups.items()) if len(members) > 1}


def _dependency_edges(all_locks: Iterable[PythonLocks]) -> dict[str, set[str]]:
    """The locked dependencies of each package on any target. rules_python reads the wheels, so no override applies."""
    edges: dict[str, set[str]] = {}
    for python_locks in all_locks:
        for target, pins in python_locks.pins_by_target.items():
            for name, pin in pins.items():
                dependencies = active_dependencies(pin.release(target).requires, target, pin.extras, NO_OVERRIDES)
                locked = {dependency.name for dependency in dependencies if dependency.name in pins}
                edges.setdefault(name, set()).update(locked - {name})
    return edges


def _find_cycle(edges: dict[str, set[str]]) -> set[str]:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()
