"""Groups of packages that depend on each other. rules_python cannot build them unless it is told."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.utils import canonicalize_name

from updater.bazel.context import Context, PythonLocks
from updater.bazel.cycles import find_cycles
from updater.model.active import NO_OVERRIDES, active_dependencies


def cycle_groups(context: Context, all_locks: Iterable[PythonLocks]) -> dict[str, list[str]]:
    """Return each group under the name of its first member. As rules_python demands, no package is in two."""
    edges: dict[str, set[str]] = {}
    for python_locks in all_locks:
        for target, pins in python_locks.pins_by_target.items():
            for name, pin in pins.items():
                # rules_python reads each wheel's own metadata, so no override applies.
                dependencies = active_dependencies(pin.release(target).requires, target, pin.extras, NO_OVERRIDES)
                locked = {dependency.name for dependency in dependencies if dependency.name in pins}
                edges.setdefault(name, set()).update(locked)
        for group in _configured_groups(context, python_locks):
            for name in group:
                edges.setdefault(name, set()).update(group)
    return {group[0]: group for group in find_cycles(edges)}


def _configured_groups(context: Context, python_locks: PythonLocks) -> list[set[str]]:
    """The locked members of each group in the user's `pip-parse`."""
    groups = []
    for set_name in python_locks.set_names:
        configured = context.settings.pip_parse[set_name].get("experimental_requirement_cycles")
        if isinstance(configured, dict):
            locked = {pin.name for pin in python_locks.pins}
            groups += [locked.intersection(map(canonicalize_name, members)) for members in configured.values()]
    return groups
