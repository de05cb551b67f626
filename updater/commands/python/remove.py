"""`updater python remove`: one change to the configuration, the locks and the Bazel files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from updater.bazel import generate as bazel
from updater.lockfile.workspace import Workspace, load_workspace
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding, merge_findings
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.edit import text_changes
from updater.project.config.loader import Config
from updater.project.config.python_list import without_python
from updater.project.config.sets import LockSpec
from updater.resolver.plan import LockPlan


def plan_remove(config: Config, python: Python, sets: Sequence[str]) -> tuple[Config, LockPlan]:
    """Return the configuration without a Python, and the files to write. Needs no network, and moves no pin."""
    edited = without_python(config, python, sets or [DEFAULT_SET])
    workspace = load_workspace(edited)
    kept_paths = {spec.path for spec in edited.locks}
    removed = [spec for spec in config.locks if spec.path not in kept_paths]

    files, findings = bazel.plan_update(edited, workspace.locks, offline=True, refresh=False, accept_changed=())
    files |= {spec.path: None for spec in removed if (config.root / spec.path).exists()}
    files |= text_changes(config.root, {config.name: edited.text})
    findings += _unused_lines(workspace, removed)
    if not sets:
        findings += _sets_that_still_have(python, edited)
    return edited, LockPlan(locks=workspace.locks, files=files, findings=merge_findings(findings))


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
    lines = set()
    for spec in specs:
        for target in spec.targets:
            lines.update(workspace.policies[spec.set_name].lines_for(target))
    return lines


def _sets_that_still_have(python: Python, config: Config) -> Iterator[Finding]:
    for name, lock_set in config.sets.items():
        if any(listed.sort_key == python.sort_key for listed in lock_set.pythons):
            yield Finding(
                code=Code.OTHER_LOCKS,
                summary=f"the set {name} lists {python} itself",
                fix=f"updater python remove {python} --set {name}",
                severity="note",
            )
