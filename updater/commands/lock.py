"""`updater lock`: find what is out of date, and plan the files that mend it."""

from __future__ import annotations

from dataclasses import replace

from updater.bazel import generate as bazel
from updater.lockfile.workspace import Workspace, select
from updater.model.errors import UsageError
from updater.model.finding import Finding, fold, has_errors
from updater.project.config.loader import LockSpec
from updater.project.config.table import suggest
from updater.resolver.options import Request
from updater.resolver.plan import Plan


def plan_lock(workspace: Workspace, request: Request) -> Plan:
    """A lock that passes the proof is left alone unless the request reopens it, so `check` and `lock` agree."""
    config = workspace.config
    specs = select(config, request.sets, request.pythons)
    proofs = {spec: workspace.prove(spec, workspace.locks.get(spec)) for spec in specs}
    stale = [spec for spec in specs if request.reopens or has_errors(proofs[spec])]
    aligned = {spec.set_name for spec in stale if spec.header.align}
    stale = [spec for spec in specs if spec in stale or spec.set_name in aligned]
    plan = Plan()
    if stale:
        # This brings in the HTTP stack, which a run with nothing to do should not pay for.
        from updater.resolver.relock import relock

        dropped = _strays(workspace, stale, request)
        plan = relock(workspace, stale, request)
        plan.findings += dropped
    plan.findings += [finding for spec in specs if spec not in stale for finding in proofs[spec]]
    plan.findings += bazel.blockers(config)
    plan.locks = {**workspace.locks, **plan.locks}
    if not has_errors(plan.findings):
        _refuse_unknown_packages(workspace, plan, request)
        if not (request.sets or request.pythons):
            plan.files |= {lock.path: None for lock in workspace.leftovers}
        files, findings = bazel.plan(
            config, plan.locks, offline=request.offline, refresh=request.refresh, accept_changed=request.accept_changed
        )
        plan.files |= files
        plan.findings += findings
    return replace(plan, findings=fold(plan.findings))


def _strays(workspace: Workspace, specs: list[LockSpec], request: Request) -> list[Finding]:
    """Warn of each line that the new lock will not have, and refuse to drop one that may have been a pin."""
    strays = [(spec, stray) for spec in specs if spec in workspace.locks for stray in workspace.locks[spec].strays]
    if unreadable := [(spec, stray) for spec, stray in strays if stray.unreadable and not request.upgrade]:
        fix = "mend or delete the line"
        raise UsageError.of(
            Finding(UsageError.code, f"{stray.text[:80]!r} cannot be read as a pin", fix, spec.path, stray.line)
            for spec, stray in unreadable
        )
    return [
        Finding(
            "stray-line",
            f"{stray.text[:80]!r} is not a pin, and is dropped",
            None,
            spec.path,
            stray.line,
            None,
            spec.labels,
            "warning",
            in_lock=True,
        )
        for spec, stray in strays
    ]


def _refuse_unknown_packages(workspace: Workspace, plan: Plan, request: Request) -> None:
    for package in request.packages:
        locks = [*workspace.locks.values(), *plan.locks.values()]
        if not any(lock.named(package.name) for lock in locks):
            fix = suggest(package.name, {pin.name for lock in locks for pin in lock.pins})
            raise UsageError(f"-P {package.name}: no lock has that package", fix=fix)
