"""`updater python add`: one change to the configuration, the locks and the Bazel files."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from updater.bazel import generate as bazel
from updater.commands.lock import plan_lock
from updater.commands.python.split_lines import split_blocking_lines
from updater.lockfile.format import read_lock
from updater.lockfile.workspace import Workspace, load_workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.edit import edit_config, text_changes
from updater.project.config.loader import Config, parse_config
from updater.project.config.python_list import with_python

# A release that lifts one blocker can bring another.
_FIX_ROUNDS = 3

log = logging.getLogger(__name__)


def plan_add(config: Config, python: Python, sets: Sequence[str], *, fix: bool = False) -> tuple[Config, LockPlan]:
    """Return the configuration with a Python added, and the files to write. Other Pythons keep their pins.

    With no `sets`, the Python goes in the top-level list. With `fix`, input lines that block it are edited too.
    """
    edited = with_python(config, python, sets or [DEFAULT_SET])
    affected_sets = [name for name in sets or edited.sets if python in edited.lock_set(name).pythons]
    options = LockOptions(pythons=(python,), sets=tuple(affected_sets))
    notes: list[Finding] = []
    if fix:
        edited, notes = _raise_rules_python(edited)

    drafts: dict[str, str] = {}
    workspace = _load_with_renames(config, edited, drafts)
    plan = first_plan = plan_lock(workspace, options)
    rounds_left = _FIX_ROUNDS if fix else 0
    while plan.blockers and rounds_left:
        rounds_left -= 1
        splits = split_blocking_lines(workspace, plan, python, drafts)
        if not splits:
            break
        log.debug("split %d input lines; resolving again", len(splits))
        notes += splits
        if config.name in drafts:
            edited = parse_config(drafts.pop(config.name), config.root, config.name)
        workspace = _load_with_renames(config, edited, drafts)
        plan = plan_lock(workspace, options)

    if has_errors(plan.findings):
        findings = _blocked_findings(first_plan, plan)
        if not fix and _is_fixable(edited, plan):
            findings.append(_suggest_fix(python, sets))
        return edited, replace(plan, findings=findings)

    files = plan.files | text_changes(config.root, {config.name: edited.text, **drafts})
    for old_path, new_path in _renamed_locks(config, edited).items():
        files[old_path] = None
        files[new_path] = (config.root / old_path).read_bytes()
        notes.append(_renamed_warning(old_path, new_path))
    notes += _other_stale_locks(workspace.with_locks(plan.locks))
    return edited, replace(plan, files=files, findings=[*plan.findings, *notes])


def _raise_rules_python(config: Config) -> tuple[Config, list[Finding]]:
    release = bazel.rules_python_needed(config)
    if not release:
        return config, []

    def set_release(tool: Any) -> None:
        tool["bazel"]["rules-python"] = release

    edited = edit_config(config, set_release)
    note = Finding(
        code=Code.FIXED,
        summary=f"rules-python is raised to {release}",
        path=edited.name,
        line=edited.table.table("bazel").line("rules-python"),
        severity="note",
    )
    return edited, [note]


def _blocked_findings(first_plan: LockPlan, last_plan: LockPlan) -> list[Finding]:
    """Prefer the first round's findings: the line numbers of a later one are those of drafts that nobody sees."""
    reported = {finding.package for finding in first_plan.findings}
    return [*first_plan.findings, *(finding for finding in last_plan.findings if finding.package not in reported)]


def _is_fixable(config: Config, plan: LockPlan) -> bool:
    return any(blocker.line_changes for blocker in plan.blockers) or bazel.rules_python_needed(config) is not None


def _suggest_fix(python: Python, sets: Sequence[str]) -> Finding:
    set_options = "".join(f" --set {name}" for name in sets)
    return Finding(
        code=Code.FIXABLE,
        summary="where a release that works is named, the edit can be made for you",
        fix=f"updater python add {python}{set_options} --fix",
        severity="note",
    )


def _renamed_locks(before: Config, after: Config) -> dict[str, str]:
    """The new path of each existing lock whose path changes."""
    new_paths = {spec.target_ids: spec.path for spec in after.locks}
    return {
        spec.path: new_paths[spec.target_ids]
        for spec in before.locks
        if new_paths[spec.target_ids] != spec.path and (before.root / spec.path).is_file()
    }


def _renamed_warning(old_path: str, new_path: str) -> Finding:
    return Finding(
        code=Code.RENAMED,
        summary=f"{old_path} is now {new_path}, since no marker tells a free-threaded Python from the other",
        fix="change what refers to the old name",
        severity="warning",
    )


def _load_with_renames(before: Config, after: Config, drafts: dict[str, str]) -> Workspace:
    """Load the workspace as it will be once the locks have their new names."""
    workspace = load_workspace(after, drafts)
    specs_by_path = {spec.path: spec for spec in after.locks}
    locks = {}
    for old_path, new_path in _renamed_locks(before, after).items():
        if (after.root / new_path).exists():
            raise UsageError(f"{old_path} must become {new_path}, which exists", fix="delete one of them")
        lock = read_lock(after.root, old_path)
        if lock:
            locks[specs_by_path[new_path]] = replace(lock, path=new_path)
    return workspace.with_locks(locks)


def _other_stale_locks(workspace: Workspace) -> list[Finding]:
    stale = []
    for spec in workspace.config.locks:
        if spec.path not in stale and has_errors(workspace.verify_lock(spec, workspace.locks.get(spec))):
            stale.append(spec.path)
    if not stale:
        return []
    summary = f"these locks were not changed, and are out of date: {', '.join(stale)}"
    return [Finding(code=Code.OTHER_LOCKS, summary=summary, fix="updater lock", severity="warning")]
