"""What the existing locks ask of a target's solution: pins to keep, records to serve, siblings to follow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
from updater.resolver.request import Reuse, TargetRequest
from updater.resolver.target_index import LockedState, TargetIndex


@dataclass(frozen=True)
class TargetJob:
    """One target to solve."""

    request: TargetRequest
    target: Target
    offer: ResolutionProblem
    pinned: Mapping[str, Pin]
    """Its own pins. Nothing may move one in silence."""

    @property
    def label(self) -> TargetId:
        return self.request.target_id


def make_job(
    workspace: Workspace, client: IndexClient, spec: LockSpec, target: Target, request: LockOptions
) -> TargetJob:
    return start_job(request_for(workspace, spec, target, request), client, request)


def request_for(workspace: Workspace, spec: LockSpec, target: Target, options: LockOptions) -> TargetRequest:
    """Return the request for one target of a configured lock, with the preferences that the existing locks give."""
    policy = workspace.policies[spec.set_name]
    lock = workspace.locks.get(spec)
    locked = own_pins(lock, target)
    preferred: dict[str, list[Version]] = {}
    # The other side of a merge conflict is the second choice.
    if lock and lock.conflict_line:
        for pin in lock.pins:
            if pin.name in locked and marker_matches(pin.marker, target):
                preferred.setdefault(pin.name, []).append(pin.version)
    seeded: dict[str, bool] = {}
    for same_set, pins in siblings(workspace, spec, target):
        for name, pin in pins.items():
            if name not in seeded and (same_set or name not in locked):
                seeded[name] = same_set
                preferred.setdefault(name, []).append(pin.version)
    reuse = Reuse.NOTHING
    if lock and lock.header and target in lock.header.targets:
        reuse = Reuse.ALL if lock.header.all_hashes == spec.header.all_hashes else Reuse.BUILT_METADATA
    existing = [*workspace.locks.values(), *workspace.leftover_locks]
    return TargetRequest(
        target=target,
        policy=policy,
        requirements=policy.lines_for(target),
        preferred=preferred,
        minimal_upgrade=frozenset(name for name, same_set in seeded.items() if same_set and name not in locked),
        locked=locked,
        lock_path=spec.path,
        reuse=reuse,
        local_digests=workspace.digests(lock),
        trusted_locks=[old for old in existing if old.header and old.header.set_name == spec.set_name],
        align_group=spec.set_name if options.align or spec.header.align else None,
    )


def start_job(request: TargetRequest, client: IndexClient, options: LockOptions) -> TargetJob:
    policy, target, pinned = request.policy, request.target, request.locked
    held = {name: [pin.version] for name, pin in pinned.items()}
    for name, versions in request.preferred.items():
        held.setdefault(name, []).extend(versions)
    written: dict[str, list[InputLine]] = {}
    for line in request.lines:
        written.setdefault(line.dependency.name, []).append(line)
    sealed, records = {}, {}
    if request.reuse is not Reuse.NOTHING:
        sealed = {name: pin.release(target) for name, pin in pinned.items() if pin.sealed}
        records = {
            name: release
            for name, release in sealed.items()
            if request.reuse is Reuse.ALL and not options.rereads(name)
            if not find_pin_problem(pinned[name], target, policy, written.get(name, ()), request.local_digests)
        }
    past = LockedState(records, sealed, {name: set(versions) for name, versions in held.items()})
    view = TargetIndex(
        client,
        policy,
        target,
        past,
        cutoff=cutoff(policy.lock_set),
        pre=options.pre,
        lines=request.lines,
        local_files_name=request.local_files_name,
    )
    offer = ResolutionProblem(
        view,
        [*request.lines, *(InputLine(each, "-P", 0, constraint=True) for each in options.packages if each.specifier)],
        held={name: tuple(dict.fromkeys(versions)) for name, versions in held.items() if not options.upgrades(name)},
        climbing=frozenset(name for name in request.minimal_upgrade if not options.upgrades(name)),
    )
    return TargetJob(request, target, offer, pinned)


def nearest_pins(locks: Iterable[Lock], target: Target) -> dict[str, Pin]:
    """Return, for each package in some locks, its pin on the target that is most like `target`."""
    ranked = []
    for lock in locks:
        for other in lock.header.targets if lock.header else ():
            ranked.append(((*_distance(target, other), lock.path), lock.pins_for(other)))
    nearest: dict[str, Pin] = {}
    for _, pins in sorted(ranked, key=lambda entry: entry[0]):
        nearest = {**pins, **nearest}
    return nearest


def _distance(target: Target, other: Target) -> tuple[int, ...]:
    return (
        abs(other.python.minor - target.python.minor),
        other.python.free_threaded != target.python.free_threaded,
        -other.python.minor,
        other.platform.name != target.platform.name,
        other.platform.system != target.platform.system,
        other.platform.sort_key,
    )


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
