"""Making new locks for a workspace: resolve, render, and verify what was rendered."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from updater.index.client import IndexClient
from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.format import parse_lock, render_lock
from updater.lockfile.workspace import Workspace
from updater.model.finding import has_errors
from updater.model.lock import Lock, Pin
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.resolver.diagnose.held_back import reason_for_change
from updater.resolver.merge import merge_pins
from updater.resolver.options import LockOptions
from updater.resolver.plan import LockPlan
from updater.resolver.preferences import request_for, sibling_pins
from updater.resolver.request import TargetRequest
from updater.resolver.resolve import resolve
from updater.resolver.solution import Solution

log = logging.getLogger(__name__)


def relock(
    workspace: Workspace, specs: Sequence[LockSpec], options: LockOptions, client: IndexClient | None = None
) -> LockPlan:
    """Return a plan for these locks alone. Nothing is written."""
    client = client or IndexClient(workspace.config.root, offline=options.offline)
    requests = [request_for(workspace, spec, target, options) for spec in specs for target in spec.targets]
    started = time.monotonic()
    resolution = resolve(requests, client, options)
    log.debug("resolved %d targets in %.2f s", len(requests), time.monotonic() - started)

    plan = LockPlan(findings=list(resolution.findings), blockers=resolution.blockers, held_back=resolution.held_back)
    for solution in resolution.solutions.values():
        plan.unlisted_hashes |= solution.unlisted_hashes
    if not has_errors(plan.findings):
        for spec in specs:
            _add_lock(plan, workspace, spec, resolution.solutions)
    if not has_errors(plan.findings):
        plan.changes = _changes(workspace, plan.locks, resolution.solutions)
    plan.findings += client.warnings
    return plan


def _add_lock(plan: LockPlan, workspace: Workspace, spec: LockSpec, solutions: Mapping[TargetId, Solution]) -> None:
    graphs = [solutions[target_id].graph for target_id in spec.target_ids]
    text = render_lock(spec.header, merge_pins(graphs))
    new_lock = parse_lock(text, spec.path)
    plan.findings += workspace.verify_lock(spec, new_lock)
    old_lock = workspace.locks.get(spec)
    if old_lock and _content(old_lock) == _content(new_lock):
        plan.locks[spec] = old_lock
    else:
        plan.locks[spec] = new_lock
        plan.files[spec.path] = text.encode()


def _content(lock: Lock) -> Lock:
    """All that a lock says, apart from its layout and its `via` comments."""
    pins = sorted(lock.pins, key=lambda pin: (pin.name, pin.version, pin.marker))
    return replace(lock, pins=tuple(replace(pin, via=()) for pin in pins), folders=tuple(sorted(lock.folders)))


def _changes(
    workspace: Workspace, locks: Mapping[LockSpec, Lock], solutions: Mapping[TargetId, Solution]
) -> list[Change]:
    comparisons = []
    reasons: dict[str, str] = {}
    for spec, lock in locks.items():
        for target in spec.targets:
            solution = solutions[spec.header.target_id(target)]
            comparison = _comparison(workspace, spec, solution.problem.request, lock.pins_for(target))
            if comparison is None:
                continue
            comparisons.append(comparison)
            for name, pin in comparison.after.items():
                old_pin = comparison.before.get(name)
                if name not in reasons and (old_pin is None or old_pin.version != pin.version):
                    reasons[name] = reason_for_change(solution, name)
    return compare(comparisons, reasons)


def _comparison(
    workspace: Workspace, spec: LockSpec, request: TargetRequest, pins: dict[str, Pin]
) -> Comparison | None:
    """A new target is compared with its nearest sibling. With none, there is nothing to compare."""
    old_lock = workspace.locks.get(spec)
    was_empty = old_lock is not None and not old_lock.pins
    if request.locked or was_empty:
        return Comparison(request.target_id, request.target, dict(request.locked), pins, same_target=True)
    siblings = sibling_pins(workspace, spec.set_name, request.target, old_lock)
    if not siblings:
        return None
    return Comparison(request.target_id, request.target, siblings[0], pins, same_target=False)
