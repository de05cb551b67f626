"""`updater python remove`: one change to the configuration, the locks and the Bazel files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from updater.bazel import generate as bazel
from updater.commands.lock import plan_lock
from updater.lockfile.workspace import Workspace, load_workspace
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.model.finding import Finding, merge_findings
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.edit import text_changes
from updater.project.config.loader import Config
from updater.project.config.python_list import sets_with_python, without_python
from updater.project.config.sets import LockSpec


def plan_remove(config: Config, python: Python, sets: Sequence[str]) -> tuple[Config, LockPlan]:
    """Return the configuration without a Python, and the files to write. Needs no network, and moves no pin."""
    edited = without_python(config, python, sets or [DEFAULT_SET])
    workspace = load_workspace(edited)
    kept_targets = {spec.target_ids for spec in edited.locks}
    removed = [spec for spec in config.locks if spec.target_ids not in kept_targets]
    kept_paths = {spec.path for spec in edited.locks}
    deleted_paths = {spec.path for spec in removed} - kept_paths
    _refuse_deleting_inputs(workspace, deleted_paths)

    locked_paths = {spec.path for spec in workspace.locks}
    sets_that_shared = {spec.set_name for spec in removed if spec.path in kept_paths and spec.path in locked_paths}
    if sets_that_shared:
        plan = plan_lock(workspace, LockOptions(sets=tuple(sorted(sets_that_shared)), offline=True))
        files, findings = plan.files, plan.findings
    else:
        files, findings = bazel.plan_update(edited, workspace.locks, LockOptions(offline=True))
    files |= {path: None for path in deleted_paths if (config.root / path).exists()}
    files |= text_changes(config.root, {config.name: edited.text})
    findings += _unused_lines(workspace, removed)
    if not sets:
        findings += _sets_that_still_have(python, edited)
    return edited, LockPlan(files=files, findings=merge_findings(findings))


def _refuse_deleting_inputs(workspace: Workspace, deleted_paths: set[str]) -> None:
    for name, policy in workspace.policies.items():
        needed = policy.inputs.paths & deleted_paths
        if needed:
            raise UsageError(
                f"the set {name} builds on {min(needed)}, which would be deleted",
                path=workspace.config.name,
                fix="remove the Python from that set too, or name another file there",
            )


def _unused_lines(workspace: Workspace, removed: Sequence[LockSpec]) -> Iterator[Finding]:
    for line in _lines_used(workspace, removed) - _lines_used(workspace, workspace.config.locks):
        yield Finding(
            code=Code.UNUSED_LINE,
            summary=f"no target uses {line.dependency} any more",
            fix="delete the line",
            path=line.path,
            line=line.line,
            package=line.dependency.name,
            severity="warning",
        )


def _lines_used(workspace: Workspace, specs: Iterable[LockSpec]) -> set[InputLine]:
    lines: set[InputLine] = set()
    for spec in specs:
        policy = workspace.policies[spec.set_name]
        for target in spec.targets:
            lines.update(line for line in policy.lines_for(target) if not line.from_lock)
    return lines


def _sets_that_still_have(python: Python, config: Config) -> Iterator[Finding]:
    for name in sets_with_python(config, python):
        yield Finding(
            code=Code.OTHER_LOCKS,
            summary=f"the set {name} lists {python} itself",
            fix=f"updater python remove {python} --set {name}",
            severity="note",
        )
