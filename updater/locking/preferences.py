"""What the existing locks ask of a target's solution: its own pins to keep, and other targets' pins to follow."""

from __future__ import annotations

from collections.abc import Iterable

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


def request_for(workspace: Workspace, spec: LockSpec, target: Target, options: LockOptions) -> TargetRequest:
    """Return the request for one target of a configured lock."""
    policy = workspace.policies[spec.set_name]
    lock = _own_lock(workspace, spec, target)
    locked = own_pins(lock, spec, target)
    preferred = _conflicting_versions(lock, target) if lock and locked else {}

    siblings = _merge(sibling_pins(workspace, spec.set_name, target, lock))
    for name, pin in siblings.items():
        # A preferred pre-release is allowed, so an upgrade would spread it from one target to the others.
        if not (pin.version.is_prerelease and options.upgrades(name)):
            preferred.setdefault(name, []).append(pin.version)
    # A set follows the default set, and never the other way around: sets exist to differ.
    # One that asks for the lowest versions would otherwise get the newest.
    default_resolution = workspace.config.sets[DEFAULT_SET].resolution
    if spec.set_name != DEFAULT_SET and policy.lock_set.resolution == default_resolution:
        for name, pin in _merge(sibling_pins(workspace, DEFAULT_SET, target, lock)).items():
            if name not in siblings and name not in locked:
                preferred[name] = [pin.version]

    existing = [*workspace.locks.values(), *workspace.old_locks]
    return TargetRequest(
        target=target,
        policy=policy,
        requirements=policy.lines_for(target),
        preferred=preferred,
        minimal_upgrade=frozenset(siblings.keys() - locked.keys()),
        locked=locked,
        lock_path=lock.path if lock else None,
        reuse=_reuse(lock, spec, target, policy),
        local_digests=workspace.digests(lock),
        trusted_locks=[other for other in existing if other.header and other.header.set_name == spec.set_name],
        align_group=align_group(spec, options),
        obeys_overrides=True,
    )


def own_pins(lock: Lock | None, spec: LockSpec, target: Target) -> dict[str, Pin]:
    """Return a target's pins in its lock. A platform or a Python that is new to one of our locks has none yet."""
    if lock is None or is_new_target(target, lock, spec):
        return {}
    return lock.pins_for(target)


def sibling_pins(workspace: Workspace, set_name: str, target: Target, own_lock: Lock | None) -> list[dict[str, Pin]]:
    """Return the pins of each other target of a set, starting with the one that is most like `target`."""
    by_path = {spec.path: (lock.header or spec.header, lock) for spec, lock in workspace.locks.items()}
    headers = list(by_path.values())
    headers += [(lock.header, lock) for lock in workspace.old_locks if lock.header]
    siblings = []
    for header, lock in headers:
        if header.set_name != set_name:
            continue
        for other in header.targets:
            if lock is not own_lock or not _is_same_target(other, target):
                siblings.append((other, lock))
    return _nearest_first(siblings, target)


def nearest_pins(locks: Iterable[Lock], target: Target) -> dict[str, Pin]:
    """Return, for each package in some locks, its pin on the target that is most like `target`."""
    others = [(other, lock) for lock in locks if lock.header for other in lock.header.targets]
    return _merge(_nearest_first(others, target))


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


def _nearest_first(others: list[tuple[Target, Lock]], target: Target) -> list[dict[str, Pin]]:
    def distance(entry: tuple[Target, Lock]) -> tuple[int, bool, int, bool, bool, int, str]:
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

    return [lock.pins_for(other) for other, lock in sorted(others, key=distance)]


def _merge(pins_by_target: list[dict[str, Pin]]) -> dict[str, Pin]:
    """The first pin of each package."""
    merged: dict[str, Pin] = {}
    for pins in reversed(pins_by_target):
        merged.update(pins)
    return merged
