"""`updater python add --fix`: splitting input lines by marker, so that only the new Python takes another version."""

from __future__ import annotations

from packaging.version import Version

from updater.lockfile.workspace import Workspace
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.target import Python
from updater.project.inputs.edit import split_line
from updater.system.text import read_text


def split_blocking_lines(workspace: Workspace, plan: LockPlan, python: Python, drafts: dict[str, str]) -> list[Finding]:
    """Split each line that rules out a release that would work, and return a note for each.

    The edited texts go in `drafts`, by path. Nothing is written.
    """
    versions = _versions_to_allow(plan)
    notes = []
    # From the bottom up, so that an edit does not move the lines that are still to be edited.
    for line in sorted(versions, key=lambda line: (line.path, -line.line)):
        other_minors = _minors_that_keep(line, workspace, plan, python)
        if python.minor in other_minors:
            # No marker tells 3.14 from 3.14t.
            continue
        edited = split_line(_text_of(line.path, workspace, drafts), line, versions[line], python.minor, other_minors)
        if edited is None:
            continue
        drafts[line.path] = edited
        requirement = line.dependency.without_marker
        notes.append(
            Finding(
                code=Code.FIXED,
                summary=f"{requirement} is split, so that Python {python.short} can take {versions[line]}",
                path=line.path,
                line=line.line,
                package=line.dependency.name,
                severity="note",
            )
        )
    return notes[::-1]


def _versions_to_allow(plan: LockPlan) -> dict[InputLine, Version]:
    versions: dict[InputLine, Version] = {}
    for blocker in plan.blockers:
        for change in blocker.line_changes:
            for line in change.lines:
                versions[line] = max(change.version, versions.get(line, change.version))
    return versions


def _minors_that_keep(line: InputLine, workspace: Workspace, plan: LockPlan, python: Python) -> set[int]:
    """The minor versions of the Pythons for which the line must stay as it is."""
    blocked = {target_id for blocker in plan.blockers for target_id in blocker.finding.targets}
    minors = set()
    for spec in workspace.config.locks:
        if line not in workspace.policies[spec.set_name].inputs.lines:
            continue
        is_working = spec in workspace.locks and blocked.isdisjoint(spec.target_ids)
        for target in spec.targets:
            if line.applies_to(target) and (target.python != python or is_working):
                minors.add(target.python.minor)
    return minors


def _text_of(path: str, workspace: Workspace, drafts: dict[str, str]) -> str:
    config = workspace.config
    if path in drafts:
        return drafts[path]
    if path == config.name:
        return config.text
    return read_text(config.root, path) or ""
