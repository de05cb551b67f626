"""Making new locks: solve, hash, render, and prove what was rendered."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import replace

from updater.index.client import IndexClient
from updater.index.ignored_settings import ignored_index_settings
from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.format import parse_lock, render_lock
from updater.lockfile.workspace import Workspace
from updater.model.finding import has_errors
from updater.model.graph import Graph
from updater.model.lock import Lock
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.resolver import review
from updater.resolver.merge import merge_pins
from updater.resolver.options import LockOptions
from updater.resolver.plan import LockPlan
from updater.resolver.preferences import TargetJob, request_for, siblings
from updater.resolver.resolve import resolve

log = logging.getLogger(__name__)


def relock(workspace: Workspace, specs: Sequence[LockSpec], request: LockOptions) -> LockPlan:
    """A plan for these locks alone. Nothing is written."""
    root = workspace.config.root
    if not request.offline and (names := ignored_index_settings(root)):
        way = "set index in [tool.updater], or UPDATER_INDEX_URL for a mirror"
        log.warning("note: the index named by %s is ignored; %s", " and ".join(names), way)
    with contextlib.closing(IndexClient(root, offline=request.offline)) as client:
        requests = [request_for(workspace, spec, target, request) for spec in specs for target in spec.targets]
        resolution = resolve(requests, client, request)
        plan = LockPlan(findings=resolution.findings, blockers=resolution.blockers, held=resolution.held_back)
        if resolution.blockers:
            return plan
        graphs = {target_id: solution.graph for target_id, solution in resolution.solutions.items()}
        jobs = [solution.job for solution in resolution.solutions.values()]
        for spec in specs if not has_errors(plan.findings) else ():
            _render(workspace, spec, graphs, plan)
        if not has_errors(plan.findings):
            plan.changes = _changes(workspace, jobs, graphs, plan.locks, request)
        plan.findings += client.warnings
        return plan


def _render(workspace: Workspace, spec: LockSpec, graphs: dict[TargetId, Graph], plan: LockPlan) -> None:
    pins = merge_pins(graphs[target_id] for target_id in spec.target_ids)
    text = render_lock(spec.header, pins)
    new, old = parse_lock(text, spec.path), workspace.locks.get(spec)
    plan.findings += workspace.verify_lock(spec, new)
    if old and _facts(old) == _facts(new):
        plan.locks[spec] = old
    else:
        plan.locks[spec], plan.files[spec.path] = new, text.encode()


def _facts(lock: Lock) -> object:
    """All that a lock says, but for its layout and its `via` comments."""
    pins = sorted((replace(pin, via=()) for pin in lock.pins), key=lambda pin: (pin.name, pin.version, pin.marker))
    return lock.header, pins, sorted(lock.folders), lock.unexpected_lines, lock.conflict_line


def _changes(
    workspace: Workspace,
    jobs: Sequence[TargetJob],
    graphs: dict[TargetId, Graph],
    locks: dict[LockSpec, Lock],
    request: LockOptions,
) -> list[Change]:
    """A new target is compared with its nearest sibling. With none, there is nothing to compare."""
    comparisons, reasons = [], {}
    for job in jobs:
        spec = next(spec for spec in locks if job.label in spec.target_ids)
        graph, after = graphs[job.label], locks[spec].pins_for(job.target)
        is_new = not job.pinned and (spec not in workspace.locks or bool(workspace.locks[spec].pins))
        nearest = [pins for same_set, pins in siblings(workspace, spec, job.target) if same_set] if is_new else []
        if is_new and not nearest:
            continue
        before = nearest[0] if is_new else job.pinned
        comparisons.append(Comparison(job.label, job.target, before, after, same_target=not is_new))
        for name, pin in after.items():
            if name not in reasons and (name not in before or before[name].version != pin.version):
                reasons[name] = review.reason(job, graph, name, request)
    return compare(comparisons, reasons)
