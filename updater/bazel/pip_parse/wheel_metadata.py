"""rules_python takes a package's dependencies from its wheel, not from the lock. This finds where the two differ."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.markers import Marker

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse.problems import HERMETIC, Problem, set_release
from updater.model.active import NO_OVERRIDES, Overrides, active_dependencies
from updater.model.codes import Code
from updater.model.lock import Pin
from updater.model.markers import marker_matches
from updater.model.target import Target
from updater.project.config.sets import LockSpec

_ADD_TO_DEPS = f"{HERMETIC}, or add it to your targets' deps and accept the risk"
# rules_python has one name for each CPU, and its own evaluator reads these two in a marker as that name.
_CPU_NAMES = {"AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64"}
_ALIASES = {'"amd64"': '"x86_64"', '"arm64"': '"aarch64"'}
_MISREAD_VARIABLES = re.compile("platform_machine|platform_release")


def dependency_problems(context: Context, python_locks: PythonLocks) -> Iterator[Problem]:
    """Yield the dependencies that Bazel would lack, or look for in vain."""
    release = context.release
    pins = python_locks.pins
    if release.since(rules_python.STARLARK_METADATA) and not release.since(rules_python.NORMALIZED_EXTRAS):
        extras = {f"{pin.name}[{extra}]" for pin in pins for extra in pin.extras if "-" in extra}
        summary = f"rules_python {release} may drop the dependencies of an extra with - or _ in its name: {{}}"
        yield _missing(summary, extras, set_release(rules_python.NORMALIZED_EXTRAS))

    summary = "rules_python follows the real metadata of {}, not the declared one"
    # A release that drops what the hub lacks builds right from an entry that only takes dependencies away.
    drops_unlocked = release.since(rules_python.STARLARK_METADATA)
    declared = {
        pin.name
        for target, pins_by_name in python_locks.pins_by_target.items()
        for pin in pins_by_name.values()
        if pin.declared_metadata and (_dependency_names(pin, target, NO_OVERRIDES) or not drops_unlocked)
    }
    yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, declared, HERMETIC, "dependency-metadata")

    for spec, lock in python_locks.locks.items():
        lock_set = context.config.sets[spec.set_name]
        has_overrides = bool(lock_set.override_dependencies or lock_set.exclude_dependencies)
        overrides = context.policies[lock_set.name].overrides
        for target in spec.targets:
            if has_overrides:
                yield from _overridden(context, spec, replace(overrides, members={}), target)
            if overrides.members:
                yield _members_of_pins(lock.pins_for(target), overrides, target)
            yield _misread_markers(context, target, lock.pins_for(target))


def _members_of_pins(pins: dict[str, Pin], overrides: Overrides, target: Target) -> Problem:
    without_members = replace(overrides, members={})
    required = {
        f"{name} (of {pin.name})"
        for pin in pins.values()
        for name in _dependency_names(pin, target, without_members) & overrides.members.keys()
    }
    return _missing("rules_python's hub has no way to a member that a wheel requires: {}", required, _ADD_TO_DEPS)


def _overridden(context: Context, spec: LockSpec, overrides: Overrides, target: Target) -> Iterator[Problem]:
    """An override's version and extras are in the pin's own line, so only added and removed edges matter."""
    pins = context.locks[spec].pins_for(target)
    removed = set()
    added = set()
    for pin in pins.values():
        declared = _dependency_names(pin, target, NO_OVERRIDES)
        removed |= declared - pins.keys()
        added |= {f"{name} (of {pin.name})" for name in _dependency_names(pin, target, overrides) - declared}

    if not context.release.since(rules_python.STARLARK_METADATA):
        summary = f"rules_python {context.release} cannot leave out {{}}, so the packages that require it do not build"
        fix = f"{set_release(rules_python.NORMALIZED_EXTRAS)}, or {HERMETIC}"
        yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, removed, fix, "exclude-dependencies")
    elif context.is_bzlmod:
        # Newer releases drop a dependency that the whole hub lacks, but not one that only this target lacks.
        summary = "rules_python cannot leave out {} on only some of a hub's Pythons and platforms"
        all_locks = context.locks_of_hub(context.settings.hubs[spec.set_name])
        elsewhere = {pin.name for python_locks in all_locks for pin in python_locks.pins} if removed else set()
        fix = f"exclude it everywhere, or {HERMETIC}"
        yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, removed & elsewhere, fix, "exclude-dependencies")
    yield _missing("rules_python does not see a dependency that only an override turns on: {}", added, _ADD_TO_DEPS)


def _dependency_names(pin: Pin, target: Target, overrides: Overrides) -> set[str]:
    dependencies = active_dependencies(pin.release(target).requires, target, pin.extras, overrides)
    return {dependency.name for dependency in dependencies}


def _misread_markers(context: Context, target: Target, pins: dict[str, Pin]) -> Problem:
    """Dependencies whose marker is true on the target, and false as rules_python sees the target."""
    lost = set()
    for pin in pins.values():
        if not any(_MISREAD_VARIABLES.search(edge.dependency.marker) for edge in pin.edges):
            continue
        declared = pin.release(target).requires
        seen = {
            dependency.name
            for dependency in declared
            if _is_true_for_rules_python(context, dependency.marker, target, pin.extras)
        }
        needed = _dependency_names(pin, target, NO_OVERRIDES) & pins.keys()
        lost |= {f"{name} (of {pin.name})" for name in needed - seen}
    summary = "rules_python has its own names for machines, and no platform_release, so it drops a dependency: {}"
    return _missing(summary, lost, _ADD_TO_DEPS)


def _is_true_for_rules_python(context: Context, marker: str, target: Target, extras: Iterable[str]) -> bool:
    if not _MISREAD_VARIABLES.search(marker):
        return any(marker_matches(marker, target, extra) for extra in ("", *extras))
    machine = target.platform.machine
    if context.release.since(rules_python.STARLARK_METADATA):
        machine = _CPU_NAMES.get(machine, machine)
        for alias, name in _ALIASES.items():
            marker = marker.replace(alias, name)
    elif target.platform.system == "win32":
        machine = {"AMD64": "x86_64", "ARM64": "arm64"}[machine]
    assumed = {**target.environment, "platform_machine": machine, "platform_release": ""}
    return any(Marker(marker).evaluate({**assumed, "extra": extra}) for extra in ("", *extras))


def _missing(summary: str, subjects: set[str], fix: str) -> Problem:
    return Problem(Code.BAZEL_MISSING_PACKAGE, summary, subjects, fix)
