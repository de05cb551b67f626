"""Locking the sets in order, so that each sees the new locks of those that it builds on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from updater.index.client import IndexClient
from updater.lockfile.layers import layer_sets
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.peers import Peers
from updater.locking.plan import LockPlan, movable_locks, stale_locks
from updater.locking.relock import find_changes, relock
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.resolver.solution import Solution


def relock_layers(
    workspace: Workspace, drift: Mapping[LockSpec, list[Finding]], options: LockOptions, client: IndexClient
) -> LockPlan:
    """Return a plan that brings the selected locks up to date. `drift` has each of them, with its findings.

    It stops at the first layer that fails, since what the later ones would say depends on that one.
    """
    plan = LockPlan()
    solutions: dict[TargetId, Solution] = {}
    peers = Peers(client, options)
    updated = workspace
    drift = dict(drift)
    for layer in layer_sets(workspace.policies):
        for spec in drift:
            has_new_base = spec.set_name in layer and not plan.files.keys().isdisjoint(_base_paths(updated, spec))
            if has_new_base and not options.moves_pins:
                drift[spec] = updated.verify_lock(spec, updated.locks.get(spec))
        specs = [spec for spec in stale_locks(drift, options) if spec.set_name in layer]
        plan.findings += _missing_base_locks(updated, specs)
        if specs and not has_errors(plan.findings):
            movable = {spec for spec in movable_locks(drift, options) if spec not in plan.locks}
            solutions |= relock(plan, updated, specs, options, client, movable, peers)
        if has_errors(plan.findings):
            return plan
        updated = updated.with_locks(plan.locks)

    plan.changes = find_changes(workspace, plan.locks, solutions)
    for spec, findings in drift.items():
        if spec not in plan.locks:
            plan.findings += findings
    return plan


def _base_paths(workspace: Workspace, spec: LockSpec) -> list[str]:
    return [base.path for base in workspace.policies[spec.set_name].inputs.base_locks]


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
