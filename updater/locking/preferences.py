"""What the existing locks ask of a target's solution: its own pins to keep, and other targets' pins to follow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.lockfile.verify import is_new_target
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.plan import align_group
from updater.model.lock import Lock, LockHeader, Pin
from updater.model.markers import marker_matches
from updater.model.target import DEFAULT_SET, Target
from updater.project.config.sets import LockSpec
from updater.project.policy import Policy
from updater.resolver.request import Reuse, TargetRequest

_ALIGNMENTS = False, True, "all"


class Sibling(NamedTuple):
    """Another target, and the lock that has it."""

    target: Target
    lock: Lock

    @property
    def pins(self) -> dict[str, Pin]:
        """Its pins, by name."""
        return self.lock.pins_for(self.target)


def request_for(
    workspace: Workspace, spec: LockSpec, target: Target, options: LockOptions, *, aligned: bool
) -> TargetRequest:
    """Return the request for one target of a configured lock. Without `aligned`, `align` is not applied to it."""
    policy = workspace.policies[spec.set_name]
    lock = _own_lock(workspace, spec, target)
    locked = own_pins(lock, spec, target)
    existing = [*workspace.locks.values(), *workspace.old_locks]
    request = TargetRequest(
        target=target,
        policy=policy,
        requirements=policy.lines_for(target),
        preferred=_conflicting_versions(lock, target) if lock and locked else {},
        locked=locked,
        keeps_pins=lock is None or _was_chosen_alike(lock, spec),
        lock_path=lock.path if lock else None,
        reuse=_reuse(lock, spec, target, policy),
        local_digests=workspace.digests(lock),
        trusted_locks=[other for other in existing if other.header and other.header.set_name == spec.set_name],
        align_group=align_group(spec, options) if aligned else None,
        obeys_overrides=True,
    )
    # An upgrade prefers no version. It only needs to know those that the cooldown does not apply to.
    if options.upgrade and not policy.lock_set.has_cutoff:
        return request
    return _following_siblings(request, workspace, spec, lock, options)


def _following_siblings(
    request: TargetRequest, workspace: Workspace, spec: LockSpec, lock: Lock | None, options: LockOptions
) -> TargetRequest:
    """Add the pins of other targets to what a request prefers."""

    def nearest_in(set_name: str) -> dict[str, tuple[Pin, Target]]:
        siblings = siblings_of(workspace, set_name, request.target, lock)
        return _merge([sibling for sibling in siblings if _was_chosen_alike(sibling.lock, spec)])

    in_set = nearest_in(spec.set_name)
    followed = dict(in_set)
    # A set follows the default set, and never the other way around: sets exist to differ.
    same_resolution = spec.header.resolution == workspace.config.sets[DEFAULT_SET].resolution
    if spec.set_name != DEFAULT_SET and same_resolution:
        followed = {name: pin for name, pin in nearest_in(DEFAULT_SET).items() if name not in request.locked} | in_set

    preferred = dict(request.preferred)
    borrowed_from = {}
    for name, (pin, other) in followed.items():
        # A preferred pre-release is allowed, so an upgrade would spread it from one target to the others.
        if pin.version.is_prerelease and options.upgrades(name):
            continue
        # The lowest version that another target can have says nothing of this one's.
        if request.takes_lowest(name):
            continue
        preferred[name] = [*preferred.get(name, ()), pin.version]
        if name not in request.locked and other.platform.name != request.target.platform.name:
            borrowed_from[name] = other.platform
    return replace(
        request,
        preferred=preferred,
        minimal_upgrade=frozenset(in_set.keys() - request.locked.keys()),
        borrowed_from={} if request.align_group else borrowed_from,
    )


def _was_chosen_alike(lock: Lock, spec: LockSpec) -> bool:
    """Pins that were chosen for another `resolution`, or held back by an `align` that is gone, are not kept."""
    if lock.header is None:
        return True
    was_aligned_further = _ALIGNMENTS.index(lock.header.align) > _ALIGNMENTS.index(spec.header.align)
    is_own_set = lock.header.set_name == spec.set_name
    return lock.header.resolution == spec.header.resolution and not (is_own_set and was_aligned_further)


def own_pins(lock: Lock | None, spec: LockSpec, target: Target) -> dict[str, Pin]:
    """Return a target's pins in its lock. A platform or a Python that is new to one of our locks has none yet."""
    if lock is None or is_new_target(target, lock, spec):
        return {}
    return lock.as_source.pins_for(target)


def siblings_of(workspace: Workspace, set_name: str, target: Target, own_lock: Lock | None) -> list[Sibling]:
    """Return each other target of a set, starting with the one that is most like `target`."""
    by_path = {spec.path: (lock.header or spec.header, lock) for spec, lock in workspace.locks.items()}
    headers = list(by_path.values())
    headers += [(lock.header, lock) for lock in workspace.old_locks if lock.header]
    siblings = []
    for header, lock in headers:
        if header.set_name != set_name:
            continue
        for other in header.targets:
            if lock is not own_lock or not _is_same_target(other, target):
                siblings.append(Sibling(other, lock))
    return _nearest_first(siblings, target)


def nearest_pins(locks: Iterable[Lock], target: Target) -> dict[str, Pin]:
    """Return, for each package in some locks, its pin on the target that is most like `target`."""
    others = [Sibling(other, lock) for lock in locks if lock.header for other in lock.header.targets]
    return {name: pin for name, (pin, _) in _merge(_nearest_first(others, target)).items()}


def _own_lock(workspace: Workspace, spec: LockSpec, target: Target) -> Lock | None:
    """The lock at the configured path or, if `output` has changed, the one that was written for this target."""
    if spec in workspace.locks:
        return workspace.locks[spec]
    for lock in [*workspace.old_locks, *workspace.locks.values()]:
        header = lock.header
        if header and header.set_name == spec.set_name and _has_target(header, target):
            return lock
    return None


def _has_target(header: LockHeader, target: Target) -> bool:
    return any(_is_same_target(other, target) for other in header.targets)


def _is_same_target(first: Target, second: Target) -> bool:
    """A target stays the same one when its patch release, glibc or macOS is changed."""
    return first.python.sort_key == second.python.sort_key and first.platform.name == second.platform.name


def _conflicting_versions(lock: Lock, target: Target) -> dict[str, list[Version]]:
    """The versions on both sides of a merge conflict. The one that is not the pin is the second choice."""
    versions: dict[str, list[Version]] = {}
    if lock.conflict_line:
        for pin in lock.pins:
            if marker_matches(pin.marker, target):
                versions.setdefault(pin.name, []).append(pin.version)
    return versions


def _reuse(lock: Lock | None, spec: LockSpec, target: Target, policy: Policy) -> Reuse:
    if not lock or not lock.header or target not in lock.header.targets:
        return Reuse.NOTHING
    if lock.unrecorded_overrides(policy.overrides.replacements):
        return Reuse.NOTHING
    if lock.header.all_hashes != spec.header.all_hashes:
        return Reuse.BUILT_METADATA
    return Reuse.ALL


def _nearest_first(others: list[Sibling], target: Target) -> list[Sibling]:
    def distance(entry: Sibling) -> tuple[int, bool, int, bool, bool, int, str]:
        other, lock = entry
        return (
            abs(other.python.minor - target.python.minor),
            other.python.free_threaded != target.python.free_threaded,
            -other.python.minor,
            other.platform.name != target.platform.name,
            other.platform.system != target.platform.system,
            other.platform.sort_key,
            lock.path,
        )

    return sorted(others, key=distance)


def _merge(siblings: list[Sibling]) -> dict[str, tuple[Pin, Target]]:
    """The first pin of each package, and the target that has it."""
    merged: dict[str, tuple[Pin, Target]] = {}
    for sibling in siblings:
        pins = sibling.pins
        merged |= {name: (pins[name], sibling.target) for name in pins.keys() - merged.keys()}
    return merged
