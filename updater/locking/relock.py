"""Making new locks for a workspace: resolve, render, and verify what was rendered."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from updater.index.client import IndexClient
from updater.lockfile.comments import read_comments
from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.format import parse_lock, render_lock
from updater.lockfile.verify import is_new_target
from updater.lockfile.workspace import Workspace
from updater.locking.built_wheels import with_built_wheels
from updater.locking.hash_order import with_order_of_hashes
from updater.locking.kept_files import kept_files
from updater.locking.options import LockOptions
from updater.locking.peers import Peers
from updater.locking.plan import LockPlan
from updater.locking.preferences import request_for, siblings_of
from updater.model.finding import has_errors
from updater.model.lock import Lock
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.resolver.diagnose.held_back import HeldBack, reason_for_change
from updater.resolver.merge import merge_pins
from updater.resolver.request import TargetRequest
from updater.resolver.resolve import Resolution, resolve
from updater.resolver.solution import Solution
from updater.system.text import read_text

log = logging.getLogger(__name__)


def relock(
    plan: LockPlan,
    workspace: Workspace,
    specs: Sequence[LockSpec],
    options: LockOptions,
    client: IndexClient,
    movable: Collection[LockSpec],
    peers: Peers,
) -> dict[TargetId, Solution]:
    """Add the files of these locks to a plan, and return their solutions. Nothing is written.

    Only the `movable` locks are aligned, so that reading a lock again moves no pin.
    """
    requests = [
        request_for(workspace, spec, target, options, aligned=spec in movable)
        for spec in specs
        for target in spec.targets
    ]
    resolution = _resolve_into(plan, requests, options, client, peers.of(workspace, specs, movable))
    peers.update(resolution)
    solutions = resolution.solutions

    # A file is written whole. Its other Pythons keep their pins, whatever this run upgrades.
    paths = {spec.path for spec in specs}
    all_specs = [spec for spec in workspace.config.locks if spec.path in paths]
    other_pythons = [spec for spec in all_specs if spec not in specs]
    if other_pythons and not has_errors(plan.findings):
        keep_pins = LockOptions(engine=options.engine, offline=options.offline, accept_changed=options.accept_changed)
        requests = [
            request_for(workspace, spec, target, keep_pins, aligned=False)
            for spec in other_pythons
            for target in spec.targets
        ]
        solutions |= _resolve_into(plan, requests, keep_pins, client).solutions

    if not has_errors(plan.findings):
        for path in dict.fromkeys(spec.path for spec in specs):
            _add_file(plan, workspace, [spec for spec in all_specs if spec.path == path], solutions, options, client)
    return solutions


def _resolve_into(
    plan: LockPlan,
    requests: Sequence[TargetRequest],
    options: LockOptions,
    client: IndexClient,
    peers: Sequence[Solution] = (),
) -> Resolution:
    """Resolve some targets, and add to the plan what there is to report about them."""
    started = time.monotonic()
    resolution = resolve(requests, client, options, peers)
    log.debug("resolved %d targets in %.2f s", len(requests), time.monotonic() - started)
    plan.findings += resolution.findings
    plan.held_back = _merge_held_back([*plan.held_back, *resolution.held_back])
    plan.blockers += resolution.blockers
    return resolution


def _merge_held_back(entries: Sequence[HeldBack]) -> list[HeldBack]:
    """One entry for each package and reason, with all the targets that have it."""
    targets: dict[HeldBack, list[TargetId]] = {}
    for entry in entries:
        targets.setdefault(replace(entry, targets=()), []).extend(entry.targets)
    return [replace(entry, targets=tuple(target_ids)) for entry, target_ids in targets.items()]


def _add_file(
    plan: LockPlan,
    workspace: Workspace,
    specs: Sequence[LockSpec],
    solutions: Mapping[TargetId, Solution],
    options: LockOptions,
    client: IndexClient,
) -> None:
    """`specs` are all those of one file: one for each of its Pythons."""
    first = specs[0]
    graphs = [solutions[target_id].graph for spec in specs for target_id in spec.target_ids]
    overridden = frozenset(workspace.policies[first.set_name].overrides.replacements)
    header = replace(first.header, overridden=overridden)
    pins = with_built_wheels(merge_pins(graphs), header, workspace, options)
    lock = workspace.locks.get(first)
    if lock:
        pins = [with_order_of_hashes(pin, lock) for pin in pins]
    if not (lock and _has_content(lock, Lock(first.path, header, tuple(pins)))):
        # If `output` has changed, the pins and the comments come from a lock at another path.
        old_path = solutions[first.target_ids[0]].problem.request.lock_path or first.path
        comments = read_comments(read_text(workspace.config.root, old_path) or "", first.header.preamble)
        text = render_lock(header, pins, comments)
        rendered = parse_lock(text, first.path)
        # A pin of a local file or a URL is not written as it was merged.
        if not (lock and _has_content(lock, rendered)):
            lock = rendered
            plan.files[first.path] = text.encode()
    for path in kept_files([lock]).keys() & client.new_files.keys():
        content = plan.files[path] = client.new_files[path].read_bytes()
        workspace.expect_file(path, content)
    for spec in specs:
        plan.findings += workspace.verify_lock(spec, lock)
    plan.locks |= dict.fromkeys(specs, lock)


def _has_content(old: Lock, new: Lock) -> bool:
    """Whether a lock says all that a new one does and no more, apart from its layout and its `via` comments."""
    if len(old.pins) != len(new.pins) or old.unrecorded_overrides((new.header and new.header.overridden) or ()):
        return False
    if replace(old, pins=(), folders=tuple(sorted(old.folders))) != replace(new, pins=()):
        return False
    by_line = attrgetter("name", "version", "marker")
    pairs = zip(sorted(old.pins, key=by_line), sorted(new.pins, key=by_line), strict=True)
    return all(pin == other or pin == replace(other, via=pin.via) for pin, other in pairs)


def find_changes(
    workspace: Workspace, locks: Mapping[LockSpec, Lock], solutions: Mapping[TargetId, Solution]
) -> list[Change]:
    """Return how some new locks differ from those of the workspace, each package with the reason why it moved."""
    comparisons = []
    reasons: dict[str, str] = {}
    for spec, lock in locks.items():
        if lock is workspace.locks.get(spec):
            continue
        for target in spec.targets:
            solution = solutions[spec.header.target_id(target)]
            comparison = _comparison(workspace, spec, solution.problem.request, lock)
            if comparison is None:
                continue
            comparisons.append(comparison)
            for name, pin in comparison.after.items():
                old_pin = comparison.before.get(name)
                if name not in reasons and (old_pin is None or old_pin.version != pin.version):
                    reasons[name] = reason_for_change(solution, name)
    return compare(comparisons, reasons)


def _comparison(workspace: Workspace, spec: LockSpec, request: TargetRequest, lock: Lock) -> Comparison | None:
    """A new target is compared with its nearest sibling. With none, there is nothing to compare."""
    old_lock = workspace.locks.get(spec)
    pins = lock.as_source.pins_for(request.target)
    before = dict(request.locked)
    if old_lock and not old_lock.header:
        # Another tool's lock has no marker on what only some of the targets need, and adding one removes nothing.
        before = {name: pin for name, pin in before.items() if name in pins or not lock.pins_named(name)}
    # A target may have a lock and no pin in it, since every line has a marker for other targets.
    if request.locked or (old_lock and not (old_lock.pins and is_new_target(request.target, old_lock, spec))):
        return Comparison(request.target_id, request.target, before, pins, same_target=True)
    siblings = siblings_of(workspace, spec.set_name, request.target, old_lock)
    if not siblings:
        return None
    return Comparison(request.target_id, request.target, siblings[0].pins, pins, same_target=False)
