"""Wheels that `updater build` made. Versions are chosen as if they were not there, and then they take their place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from updater.lockfile.builds import why_out_of_date
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.model.lock import Lock, LockHeader, Pin
from updater.model.markers import marker_for, marker_matches
from updater.model.release import files_for
from updater.model.target import Target
from updater.resolver.merge import require_a_marker_can_select


def with_built_wheels(pins: list[Pin], header: LockHeader, workspace: Workspace, options: LockOptions) -> list[Pin]:
    """Return the pins of a lock, with a built wheel in place of each source archive that has one which is current."""
    new = options.new_builds
    known = list(_known_builds(workspace, header.set_name))
    names = {pin.name for _, pin, _ in known} | {name for _, name in new}
    if not names:
        return pins
    lock = Lock("", header, tuple(pins))
    lock_set = workspace.config.sets[header.set_name]

    def pin_on(target: Target, source: Pin) -> Pin:
        if not source.builds_from_source(target):
            return source
        key = header.target_id(target), source.name
        if key in new:
            built = new[key]
            return _in_place_of(source, built) if built else source
        earlier = [(pin, is_own) for other, pin, is_own in known if pin.name == source.name and _is_same(other, target)]
        archive = files_for(target, source.files)[0]
        for pin, _ in earlier:
            is_of_archive = pin.built_from and (pin.built_from.archive, pin.built_from.source) == (
                archive,
                source.source,
            )
            if is_of_archive and not why_out_of_date(
                pin, lock.pins_for(target), target, lock_set, workspace.digests(None)
            ):
                return _in_place_of(source, pin)
        return replace(source, was_built=any(is_own for _, is_own in earlier))

    result = []
    for pin in pins:
        if pin.name in names:
            on_targets = {
                target: pin_on(target, pin) for target in header.targets if marker_matches(pin.marker, target)
            }
            result += _split(on_targets, header.targets)
        else:
            result.append(pin)
    return result


def _known_builds(workspace: Workspace, set_name: str) -> Iterator[tuple[Target, Pin, bool]]:
    """Each pin that is or was a built wheel, with its target and whether it is the set's own. Those come first."""
    locks = {lock.path: lock for lock in [*workspace.locks.values(), *workspace.old_locks]}
    headers = [(lock.header, lock) for lock in locks.values() if lock.header]
    for header, lock in sorted(headers, key=lambda entry: entry[0].set_name != set_name):
        for pin in lock.pins:
            if pin.sealed and (pin.built_from or pin.was_built):
                workspace.digests(lock)
                targets = [target for target in header.targets if marker_matches(pin.marker, target)]
                yield from ((target, pin, header.set_name == set_name) for target in targets)


def _is_same(first: Target, second: Target) -> bool:
    return first.python.sort_key == second.python.sort_key and first.platform.name == second.platform.name


def _in_place_of(source: Pin, built: Pin) -> Pin:
    return replace(source, files=built.files, source=built.source, built_from=built.built_from, exact=False)


def _split(on_targets: Mapping[Target, Pin], all_targets: Sequence[Target]) -> list[Pin]:
    """One pin for each group of targets that have the same."""
    groups: dict[Pin, list[Target]] = {}
    for target, pin in on_targets.items():
        groups.setdefault(pin, []).append(target)
    if len(groups) == 1:
        return list(groups)
    pins = []
    for pin, targets in groups.items():
        require_a_marker_can_select(pin.name, targets, all_targets)
        pins.append(replace(pin, marker=marker_for(targets, all_targets)))
    return pins
