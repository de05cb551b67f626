"""`updater lock`: find what is out of date, and plan the files that bring it up to date."""

from __future__ import annotations

import fnmatch
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from updater.bazel import generate as bazel
from updater.lockfile.dropped_lines import dropped_line_warnings
from updater.lockfile.unused_settings import find_unused_settings
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace, select_locks
from updater.locking.client_on_demand import GetClient, client_on_demand
from updater.locking.kept_files import unneeded_files
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan, stale_locks
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.lock import Lock
from updater.model.patterns import is_pattern
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.project.config.table import suggest_spelling

if TYPE_CHECKING:
    from updater.index.client import IndexClient


log = logging.getLogger(__name__)


def plan_lock(workspace: Workspace, options: LockOptions) -> LockPlan:
    """Return what `lock` would write and report.

    A lock that `check` accepts is left alone unless an option says otherwise, so the two commands agree.
    """
    with client_on_demand(workspace.config.root, options) as get_client:
        return _plan(workspace, options, get_client)


def _plan(workspace: Workspace, given: LockOptions, get_client: GetClient) -> LockPlan:
    config = workspace.config
    options = _with_patterns_expanded(workspace, given)
    specs = select_locks(config, options.sets, options.pythons)
    drift: dict[LockSpec, list[Finding]] = {spec: [] for spec in specs}
    # With a flag that moves pins, every lock is resolved whether it has drifted or not.
    if not options.moves_pins:
        drift = {spec: workspace.verify_lock(spec, workspace.locks.get(spec)) for spec in specs}
    if stale_locks(drift, options):
        plan = _relock(workspace, drift, options, get_client())
    else:
        plan = LockPlan(findings=[finding for findings in drift.values() for finding in findings])
    plan.findings += workspace.findings
    plan.findings += bazel.config_errors(config)
    plan.locks = {**workspace.locks, **plan.locks}

    if not has_errors(plan.findings):
        _refuse_unknown_names(workspace, plan, given)
        if options.sets or options.pythons:
            plan.findings += _layers_left_behind(workspace.with_locks(plan.locks), plan.files.keys(), specs)
        else:
            plan.findings += find_unused_settings(workspace.with_locks(plan.locks))
            plan.files |= {lock.path: None for lock in workspace.leftover_locks}
        plan.files |= dict.fromkeys(unneeded_files(workspace, plan.locks.values()))
        files, findings = bazel.plan_update(config, plan.locks, options, get_client)
        plan.files |= files
        plan.findings += findings
    return replace(plan, findings=merge_findings(plan.findings))


def _relock(
    workspace: Workspace, drift: Mapping[LockSpec, list[Finding]], options: LockOptions, client: IndexClient
) -> LockPlan:
    if options.upgrade or options.refresh:
        from updater.locking.locked_pages import request_locked_pages

        request_locked_pages(workspace, drift, options, client)
    # The resolver is imported while those requests are on their way, and not at all if there is nothing to do.
    from updater.locking.layers import relock_layers

    dropped_lines = dropped_line_warnings(workspace, stale_locks(drift, options), keeps_pins=not options.upgrade)
    plan = relock_layers(workspace, drift, options, client)
    # What a package needs is known only once it has moved, and the same holds for each of its dependencies.
    while options.with_deps and not has_errors(plan.findings):
        further = _further_dependencies(workspace.with_locks(plan.locks), drift, options.package_names)
        if not further:
            break
        options = replace(options, packages=(*options.packages, *map(Dependency, further)))
        plan = relock_layers(workspace, drift, options, client)
    plan.findings += dropped_lines
    return plan


def _with_patterns_expanded(workspace: Workspace, options: LockOptions) -> LockOptions:
    """Replace each pattern of `-P` with the pins that it matches. Each of them gets the pattern's bound."""
    if not any(map(is_pattern, options.package_names)):
        return options
    pinned = sorted(_pinned_names(workspace.config, [*workspace.locks.values(), *workspace.old_locks]))
    packages = []
    for package in options.packages:
        names = fnmatch.filter(pinned, package.name) if is_pattern(package.name) else [package.name]
        packages += [replace(package, name=name) for name in names]
    return replace(options, packages=tuple(packages))


def _further_dependencies(workspace: Workspace, specs: Iterable[LockSpec], names: Collection[str]) -> list[str]:
    """The other packages that some packages need in these locks, directly or not."""
    from updater.lockfile.needs import locked_needs, with_dependencies

    needed: set[str] = set()
    for spec in specs:
        for target in spec.targets:
            needed |= with_dependencies(names, locked_needs(workspace, spec, target))
    return sorted(needed.difference(names))


def _pinned_names(config: Config, locks: Iterable[Lock]) -> set[str]:
    return {pin.name for lock in locks for pin in lock.pins} | bazel.locked_build_tools(config)


def _layers_left_behind(
    workspace: Workspace, changed_paths: Collection[str], selected: Collection[LockSpec]
) -> Iterator[Finding]:
    """Warn of each lock that was not selected, and no longer agrees with a lock that it builds on."""
    for spec, lock in workspace.locks.items():
        base_locks = workspace.policies[spec.set_name].base_locks
        if spec in selected or base_locks.keys().isdisjoint(changed_paths):
            continue
        if has_errors(workspace.verify_lock(spec, lock)):
            yield Finding(
                code=Code.OTHER_LOCKS,
                summary=f"the set {spec.set_name} builds on a lock that changed, and is now out of date",
                fix=RELOCK,
                targets=spec.target_ids,
                severity="warning",
            )


def _refuse_unknown_names(workspace: Workspace, plan: LockPlan, options: LockOptions) -> None:
    """A misspelled name would otherwise do nothing, and say nothing."""
    if not options.packages and not options.accept_changed:
        return
    config = workspace.config
    pinned = _pinned_names(config, [*workspace.locks.values(), *plan.locks.values()])
    members = {name for policy in workspace.policies.values() for name in policy.members}
    for name in options.package_names:
        if fnmatch.filter(pinned | members if options.with_deps else pinned, name):
            continue
        if name in members:
            raise UsageError(f"-P {name}: that is a member, which has no pin", fix="add --with-deps")
        problem = "a package that matches" if is_pattern(name) else "that package"
        raise UsageError(f"-P {name}: no lock has {problem}", fix=suggest_spelling(name, pinned))

    known = pinned | {archive.name for archive in (config.bazel.archives if config.bazel else ())}
    # Each name is given twice, as it was typed and normalized.
    matched = {canonicalize_name(name) for name in options.accept_changed if name in known}
    for name in options.accept_changed:
        if canonicalize_name(name) not in matched:
            message = f"--accept-changed {name}: there is no such locked package or archive"
            raise UsageError(message, fix=suggest_spelling(name, known))
