"""`updater lock`: find what is out of date, and plan the files that bring it up to date."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

from updater.bazel import generate as bazel
from updater.lockfile.workspace import Workspace, select_locks
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.lock import Lock
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling
from updater.resolver.options import LockOptions
from updater.resolver.plan import LockPlan

_MAX_QUOTED = 80

log = logging.getLogger(__name__)


def plan_lock(workspace: Workspace, options: LockOptions) -> LockPlan:
    """Return what `lock` would write and report.

    A lock that `check` accepts is left alone unless an option says otherwise, so the two commands agree.
    """
    config = workspace.config
    specs = select_locks(config, options.sets, options.pythons)
    drift = {spec: workspace.verify_lock(spec, workspace.locks.get(spec)) for spec in specs}
    stale = [spec for spec in specs if options.resolves_current_locks or has_errors(drift[spec])]
    aligned_sets = {spec.set_name for spec in stale if spec.header.align}
    stale = [spec for spec in specs if spec in stale or spec.set_name in aligned_sets]

    plan = _relock(workspace, stale, options) if stale else LockPlan()
    for spec in specs:
        if spec not in stale:
            plan.findings += drift[spec]
    plan.findings += bazel.config_errors(config)
    plan.locks = {**workspace.locks, **plan.locks}

    if not has_errors(plan.findings):
        _refuse_unknown_packages([*workspace.locks.values(), *plan.locks.values()], options)
        if not options.sets and not options.pythons:
            plan.files |= {lock.path: None for lock in workspace.leftover_locks}
        files, findings = bazel.plan_update(
            config, plan.locks, offline=options.offline, refresh=options.refresh, accept_changed=options.accept_changed
        )
        plan.files |= files
        plan.findings += findings + bazel.unlisted_hash_findings(config, plan.locks, plan.unlisted_hashes)
    return replace(plan, findings=merge_findings(plan.findings))


def _relock(workspace: Workspace, specs: Sequence[LockSpec], options: LockOptions) -> LockPlan:
    # These bring in the HTTP stack, which a run with nothing to do should not pay for.
    from updater.index.ignored_settings import ignored_index_settings
    from updater.resolver.relock import relock
    from updater.sdist.client import open_client

    dropped_lines = _dropped_lines(workspace, specs, options)
    root = workspace.config.root
    ignored = [] if options.offline else ignored_index_settings(root)
    if ignored:
        fix = "set index in [tool.updater], or UPDATER_INDEX_URL for a mirror"
        log.warning("note: the index named by %s is ignored; %s", " and ".join(ignored), fix)
    with open_client(root, offline=options.offline, refresh=options.refresh, options=options) as client:
        plan = relock(workspace, specs, options, client)
    plan.findings += dropped_lines
    return plan


def _dropped_lines(workspace: Workspace, specs: Sequence[LockSpec], options: LockOptions) -> list[Finding]:
    """Warn of each line that the new lock will not have, and refuse to drop one that may have been a pin."""
    errors = []
    warnings = []
    for spec in specs:
        if spec not in workspace.locks:
            continue
        for unexpected in workspace.locks[spec].unexpected_lines:
            quoted = repr(unexpected.text[:_MAX_QUOTED])
            if unexpected.unreadable and not options.upgrade:
                error = Finding(
                    code=UsageError.code,
                    summary=f"{quoted} cannot be read as a pin",
                    fix="correct or delete the line",
                    path=spec.path,
                    line=unexpected.line,
                )
                errors.append(error)
            else:
                warning = Finding(
                    code=Code.STRAY_LINE,
                    summary=f"{quoted} is not a pin, and is dropped",
                    path=spec.path,
                    line=unexpected.line,
                    targets=spec.target_ids,
                    severity="warning",
                    in_lock=True,
                )
                warnings.append(warning)
    if errors:
        raise UsageError.from_findings(errors)
    return warnings


def _refuse_unknown_packages(locks: Sequence[Lock], options: LockOptions) -> None:
    """A misspelled name would otherwise do nothing, and say nothing."""
    pinned = {pin.name for lock in locks for pin in lock.pins}
    for package in options.packages:
        if package.name not in pinned:
            fix = suggest_spelling(package.name, pinned)
            raise UsageError(f"-P {package.name}: no lock has that package", fix=fix)
