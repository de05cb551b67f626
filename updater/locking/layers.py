"""Locking the sets in order, so that each sees the new locks of those that it builds on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from updater.index.client import IndexClient
from updater.lockfile.layers import layer_sets
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan, align_group, stale_locks
from updater.locking.preferences import request_for
from updater.locking.relock import find_changes, relock
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.project.inputs.base_lock import lines_of_lock
from updater.resolver.request import TargetRequest
from updater.resolver.solution import Solution


def relock_layers(
    workspace: Workspace, drift: Mapping[LockSpec, list[Finding]], options: LockOptions, client: IndexClient
) -> LockPlan:
    """Return a plan that brings the selected locks up to date. `drift` has each of them, with its findings.

    It stops at the first layer that fails, since what the later ones would say depends on that one.
    """
    plan = LockPlan()
    solutions: dict[TargetId, Solution] = {}
    updated = workspace
    drift = dict(drift)
    for layer in layer_sets(workspace.policies):
        stale = [spec for spec in stale_locks(drift, options) if spec not in plan.locks]
        specs = [spec for spec in stale if spec.set_name in layer]
        plan.findings += _missing_base_locks(updated, specs)
        if specs and not has_errors(plan.findings):
            aligned = list(_aligned_requests(updated, specs, stale, options))
            solutions |= relock(plan, updated, specs, options, client, aligned)
        if has_errors(plan.findings):
            return plan
        updated = updated.with_locks(plan.locks)
        for spec in drift:
            if spec not in plan.locks and updated.policies[spec.set_name].base_locks:
                drift[spec] = updated.verify_lock(spec, updated.locks.get(spec))

    plan.changes = find_changes(workspace, plan.locks, solutions)
    for spec, findings in drift.items():
        if spec not in plan.locks:
            plan.findings += findings
    return plan


def _missing_base_locks(workspace: Workspace, specs: Sequence[LockSpec]) -> Iterator[Finding]:
    """Only `--set` or `--python` can leave one missing by now."""
    for spec in specs:
        policy = workspace.policies[spec.set_name]
        for base in policy.inputs.base_locks:
            if base.path not in policy.base_locks and any(map(base.scope.includes, spec.targets)):
                yield Finding(
                    code=Code.MISSING_LOCK,
                    summary=f"the set {spec.set_name} builds on {base.path}, which does not exist yet",
                    fix=RELOCK,
                    path=base.named_in,
                    line=base.line,
                    targets=spec.target_ids,
                )


def _aligned_requests(
    workspace: Workspace, specs: Sequence[LockSpec], stale: Collection[LockSpec], options: LockOptions
) -> Iterator[TargetRequest]:
    """Yield the targets of other sets that must have the same versions as `specs`, because of `align = "all"`."""
    groups = {align_group(spec, options) for spec in specs} - {None}
    own_sets = {spec.set_name for spec in specs}
    for spec in workspace.config.locks:
        if spec.set_name in own_sets or align_group(spec, options) not in groups:
            continue
        if spec in stale:
            yield from _free_requests(workspace, spec, options)
        else:
            yield from _fixed_requests(workspace, spec, options)


def _free_requests(workspace: Workspace, spec: LockSpec, options: LockOptions) -> Iterator[TargetRequest]:
    """The targets of a later layer. Its base locks are about to change, so they do not count yet."""
    for target in spec.targets:
        request = request_for(workspace, spec, target, options)
        yield replace(request, requirements=[line for line in request.requirements if not line.from_lock])


def _fixed_requests(workspace: Workspace, spec: LockSpec, options: LockOptions) -> Iterator[TargetRequest]:
    """The targets of a lock that this run is done with, or was told to leave alone. Its pins cannot move."""
    lock = workspace.locks.get(spec)
    if lock is None or has_errors(workspace.verify_lock(spec, lock)):
        return
    for target in spec.targets:
        request = request_for(workspace, spec, target, options)
        yield replace(request, requirements=[*request.requirements, *lines_of_lock(lock, target, constraint=True)])
