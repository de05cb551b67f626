"""`updater lock`: find what is out of date, and plan the files that mend it."""

from __future__ import annotations

from dataclasses import replace

from updater.bazel import generate as bazel
from updater.lockfile.workspace import Workspace, select_locks
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling
from updater.resolver.options import LockOptions
from updater.resolver.plan import LockPlan


def plan_lock(workspace: Workspace, request: LockOptions) -> LockPlan:
    """A lock that passes the proof is left alone unless the request reopens it, so `check` and `lock` agree."""
    config = workspace.config
    specs = select_locks(config, request.sets, request.pythons)
    proofs = {spec: workspace.verify_lock(spec, workspace.locks.get(spec)) for spec in specs}
    stale = [spec for spec in specs if request.reopens or has_errors(proofs[spec])]
    aligned = {spec.set_name for spec in stale if spec.header.align}
    stale = [spec for spec in specs if spec in stale or spec.set_name in aligned]
    plan = LockPlan()
    if stale:
        # This brings in the HTTP stack, which a run with nothing to do should not pay for.
        from updater.resolver.relock import relock

        dropped = _strays(workspace, stale, request)
        plan = relock(workspace, stale, request)
        plan.findings += dropped
    plan.findings += [finding for spec in specs if spec not in stale for finding in proofs[spec]]
    plan.findings += bazel.config_errors(config)
    plan.locks = {**workspace.locks, **plan.locks}
    if not has_errors(plan.findings):
        _refuse_unknown_packages(workspace, plan, request)
        if not (request.sets or request.pythons):
            plan.files |= {lock.path: None for lock in workspace.leftover_locks}
        files, findings = bazel.plan_update(
            config, plan.locks, offline=request.offline, refresh=request.refresh, accept_changed=request.accept_changed
        )
        plan.files |= files
        plan.findings += findings
    return replace(plan, findings=merge_findings(plan.findings))


def _strays(workspace: Workspace, specs: list[LockSpec], request: LockOptions) -> list[Finding]:
    """Warn of each line that the new lock will not have, and refuse to drop one that may have been a pin."""
    unexpected_lines = [
        (spec, stray) for spec in specs if spec in workspace.locks for stray in workspace.locks[spec].unexpected_lines
    ]
    if unreadable := [(spec, stray) for spec, stray in unexpected_lines if stray.unreadable and not request.upgrade]:
        fix = "mend or delete the line"
        raise UsageError.from_findings(
            Finding(
                code=UsageError.code,
                summary=f"{stray.text[:80]!r} cannot be read as a pin",
                fix=fix,
                path=spec.path,
                line=stray.line,
            )
            for spec, stray in unreadable
        )
    return [
        Finding(
            code=Code.STRAY_LINE,
            summary=f"{stray.text[:80]!r} is not a pin, and is dropped",
            path=spec.path,
            line=stray.line,
            targets=spec.target_ids,
            severity="warning",
            in_lock=True,
        )
        for spec, stray in unexpected_lines
    ]


def _refuse_unknown_packages(workspace: Workspace, plan: LockPlan, request: LockOptions) -> None:
    for package in request.packages:
        locks = [*workspace.locks.values(), *plan.locks.values()]
        if not any(lock.pins_named(package.name) for lock in locks):
            fix = suggest_spelling(package.name, {pin.name for lock in locks for pin in lock.pins})
            raise UsageError(f"-P {package.name}: no lock has that package", fix=fix)
