"""What the existing locks ask of a target's solution: pins to keep, records to serve, siblings to follow."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timezone

from packaging.version import Version

from updater.index.client import IndexClient
from updater.lockfile.verify_pin import find_pin_problem
from updater.lockfile.workspace import Workspace
from updater.model.dependency import InputLine
from updater.model.lock import Lock, Pin
from updater.model.markers import marker_matches
from updater.model.target import DEFAULT_SET, Target, TargetId
from updater.project.config.sets import LockSet, LockSpec
from updater.resolver.options import LockOptions
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import LockedState, TargetIndex


@dataclass(frozen=True)
class TargetJob:
    """One target to solve."""

    spec: LockSpec
    target: Target
    offer: ResolutionProblem
    pinned: dict[str, Pin]
    """Its own pins. Nothing may move one in silence."""

    @property
    def label(self) -> TargetId:
        return self.spec.header.target_id(self.target)


def make_job(
    workspace: Workspace, client: IndexClient, spec: LockSpec, target: Target, request: LockOptions
) -> TargetJob:
    policy, lock = workspace.policies[spec.set_name], workspace.locks.get(spec)
    pinned = own_pins(lock, target)
    held: dict[str, list[Version]] = {name: [pin.version] for name, pin in pinned.items()}
    # The other side of a merge conflict is the second choice.
    for pin in lock.pins if lock and lock.conflict_line else ():
        if pin.name in held and marker_matches(pin.marker, target):
            held[pin.name].append(pin.version)
    seeded: dict[str, bool] = {}
    for same_set, pins in siblings(workspace, spec, target):
        for name, pin in pins.items():
            if name not in seeded and (same_set or name not in pinned):
                seeded[name] = same_set
                held.setdefault(name, []).append(pin.version)

    lines = policy.inputs.lines_for(target)
    written: dict[str, list[InputLine]] = {}
    for line in lines:
        written.setdefault(line.dependency.name, []).append(line)
    sealed, records, digests = {}, {}, workspace.digests(lock)
    if lock and lock.header and target in lock.header.targets:
        sealed = {name: pin.release(target) for name, pin in pinned.items() if pin.sealed}
        records = {
            name: release
            for name, release in sealed.items()
            if lock.header.all_hashes == spec.header.all_hashes and not request.rereads(name)
            if not find_pin_problem(pinned[name], target, policy, written.get(name, ()), digests)
        }
    past = LockedState(records, sealed, {name: set(versions) for name, versions in held.items()})
    view = TargetIndex(client, policy, target, past, cutoff=cutoff(policy.lock_set), pre=request.pre)
    offer = ResolutionProblem(
        view,
        [*lines, *(InputLine(each, "-P", 0, constraint=True) for each in request.packages if each.specifier)],
        held={name: tuple(dict.fromkeys(versions)) for name, versions in held.items() if not request.upgrades(name)},
        climbing=frozenset(
            name for name, near in seeded.items() if near and name not in pinned and not request.upgrades(name)
        ),
    )
    return TargetJob(spec, target, offer, pinned)


def own_pins(lock: Lock | None, target: Target) -> dict[str, Pin]:
    """A platform that is new to one of our locks has none yet."""
    if lock is None or (lock.header and target.platform.name not in {each.name for each in lock.header.platforms}):
        return {}
    return lock.pins_for(target)


def siblings(workspace: Workspace, spec: LockSpec, target: Target) -> list[tuple[bool, dict[str, Pin]]]:
    """The pins of the other targets, nearest first, each with whether it is of the same set.

    A set follows the default set, and never the other way: variants exist to differ.
    """
    known = [(lock.header or each.header, lock) for each, lock in workspace.locks.items()]
    known += [(lock.header, lock) for lock in workspace.leftover_locks if lock.header]
    ranked = []
    for header, lock in known:
        for other in header.targets if header.set_name in (spec.set_name, DEFAULT_SET) else ():
            if lock.path != spec.path or other.platform.name != target.platform.name:
                distance = (
                    header.set_name != spec.set_name,
                    abs(other.python.minor - target.python.minor),
                    other.python.free_threaded != target.python.free_threaded,
                    -other.python.minor,
                    other.platform.name != target.platform.name,
                    other.platform.system != target.platform.system,
                    other.platform.sort_key,
                    lock.path,
                )
                ranked.append((distance, lock.pins_for(other)))
    return [(not distance[0], pins) for distance, pins in sorted(ranked, key=lambda each: each[0])]


def cutoff(lock_set: LockSet) -> datetime | None:
    cooled = datetime.now(timezone.utc) - lock_set.cooldown if lock_set.cooldown else None
    return min(filter(None, [cooled, lock_set.exclude_newer]), default=None)
