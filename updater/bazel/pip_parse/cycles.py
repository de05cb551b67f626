"""Groups of packages that depend on each other, which Bazel must be told about."""

from __future__ import annotations

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from updater.model.lock import Lock
from updater.project.config.sets import LockSpec


def cycle_groups(locks: Iterable[tuple[LockSpec, Lock]]) -> dict[str, list[str]]:
    """Each group under the name of its first member. No package is in two, as rules_python demands."""
    edges: dict[str, set[str]] = {}
    for spec, lock in locks:
        for target in spec.targets:
            pins = lock.pins_for(target)
            for name, pin in pins.items():
                needed = {each.name for each in pin.release(target).requires if each.applies_to(target, pin.extras)}
                edges.setdefault(name, set()).update(needed & pins.keys() - {name})
    groups = {name: [name] for name in edges}
    while cycle := _find_cycle(edges):
        # The cycle becomes one node, so that cycles which touch end in one group.
        first, others = min(cycle), cycle - {min(cycle)}
        for name in others:
            groups[first] += groups.pop(name)
            edges[first] |= edges.pop(name)
        edges = {name: {first if each in others else each for each in edges[name]} - {name} for name in edges}
    return {name: sorted(members) for name, members in sorted(groups.items()) if len(members) > 1}


def _find_cycle(edges: dict[str, set[str]]) -> set[str]:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()
