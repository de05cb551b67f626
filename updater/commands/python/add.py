"""`updater python add` and `remove`: one change to the configuration, its locks and the Bazel files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from packaging.version import Version

from updater.bazel import generate as bazel
from updater.commands.lock import plan_lock
from updater.lockfile.format import read_lock
from updater.lockfile.workspace import Workspace, load_workspace
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.edit import edit_config, text_changes
from updater.project.config.loader import Config, parse_config
from updater.project.config.python_list import with_python, without_python
from updater.project.config.sets import LockSpec
from updater.project.inputs.edit import split_line
from updater.resolver.options import LockOptions
from updater.resolver.plan import LockPlan
from updater.system.text import read_text

# A release that lifts one blocker can bring another.
_FIX_ROUNDS = 3


def plan_add(config: Config, python: Python, sets: Sequence[str], *, fix: bool = False) -> tuple[Config, LockPlan]:
    """Only the new Python is locked, so no other lock changes."""
    edited = with_python(config, python, sets or [DEFAULT_SET])
    affected = tuple(name for name in edited.sets if python in edited.sets[name].pythons and (not sets or name in sets))
    request = LockOptions(pythons=(python,), sets=affected)
    drafts: dict[str, str] = {}
    notes: list[Finding] = []
    if fix and (release := bazel.rules_python_needed(edited)):

        def raise_release(tool: Any) -> None:
            tool["bazel"]["rules-python"] = release

        edited = edit_config(edited, raise_release)
        line = edited.table.table("bazel").line("rules-python")
        notes.append(
            Finding(
                code=Code.FIXED,
                summary=f"rules-python is raised to {release}",
                path=edited.name,
                line=line,
                severity="note",
            )
        )
    workspace = _load_renamed(config, edited, drafts)
    plan = first = plan_lock(workspace, request)
    for _ in range(_FIX_ROUNDS if fix else 0):
        if not plan.blockers or not (fixes := _split_lines(workspace, plan, python, drafts)):
            break
        notes += fixes
        if config.name in drafts:
            edited = parse_config(drafts.pop(config.name), config.root, config.name)
        workspace = _load_renamed(config, edited, drafts)
        plan = plan_lock(workspace, request)
    if has_errors(plan.findings):
        # The lines of a later round are those of drafts that the user never sees.
        findings = [
            *first.findings,
            *(each for each in plan.findings if each.package not in {old.package for old in first.findings}),
        ]
        if not fix and (any(blocker.way_out for blocker in first.blockers) or bazel.rules_python_needed(edited)):
            command = " ".join([f"updater python add {python}", *(f"--set {name}" for name in sets), "--fix"])
            findings.append(
                Finding(
                    code=Code.FIXABLE,
                    summary="where a release that works is named, the edit can be made for you",
                    fix=command,
                    severity="note",
                )
            )
        return edited, replace(plan, findings=findings)
    plan.files |= text_changes(config.root, {config.name: edited.text, **drafts})
    for old, new in _renames(config, edited).items():
        plan.files |= {old: None, new: (config.root / old).read_bytes()}
        summary = f"{old} is now {new}, since a set with several Pythons names its locks by them"
        notes.append(
            Finding(code=Code.RENAMED, summary=summary, fix="change what refers to the old name", severity="warning")
        )
    others = [spec for spec in edited.locks if spec.python != python or spec.set_name not in affected]
    if stale := [spec.path for spec in others if has_errors(workspace.verify_lock(spec, workspace.locks.get(spec)))]:
        summary = f"left as they were, and not current: {', '.join(stale)}"
        notes.append(Finding(code=Code.OTHER_LOCKS, summary=summary, fix="updater lock", severity="warning"))
    return edited, replace(plan, findings=[*plan.findings, *notes])


def _renames(before: Config, after: Config) -> dict[str, str]:
    paths = {spec.header: spec.path for spec in after.locks}
    return {
        spec.path: paths[spec.header]
        for spec in before.locks
        if paths[spec.header] != spec.path and (before.root / spec.path).is_file()
    }


def _load_renamed(before: Config, after: Config, drafts: dict[str, str]) -> Workspace:
    workspace, renames = load_workspace(after, drafts), _renames(before, after)
    specs = {spec.path: spec for spec in after.locks}
    for old, new in renames.items():
        if (after.root / new).exists():
            raise UsageError(f"{old} must become {new}, which exists", fix="delete one of them")
        if lock := read_lock(after.root, old):
            workspace.locks[specs[new]] = replace(lock, path=new)
    return workspace


def _split_lines(workspace: Workspace, plan: LockPlan, python: Python, drafts: dict[str, str]) -> list[Finding]:
    """Edit `drafts`. A line that another lock of the same minor reads is left: no marker tells the two apart."""
    config = workspace.config
    wanted: dict[InputLine, Version] = {}
    for blocker in plan.blockers:
        for line in blocker.lines:
            if blocker.way_out and not line.dependency.allows(blocker.way_out):
                wanted[line] = max(blocker.way_out, wanted.get(line, blocker.way_out))
    failing = {target for blocker in plan.blockers for target in blocker.finding.targets}
    notes = []
    # From the bottom up, so that the numbers of the lines still to edit hold.
    for line, version in sorted(wanted.items(), key=lambda each: (each[0].path, -each[0].line)):
        readers = {
            spec.python.minor
            for spec in config.locks
            if line in workspace.policies[spec.set_name].inputs.lines
            if any(map(line.dependency.applies_to, spec.targets))
            if spec.python != python or (spec in workspace.locks and not failing.intersection(spec.target_ids))
        }
        text = config.text if line.path == config.name else read_text(config.root, line.path) or ""
        edited = (
            None
            if python.minor in readers
            else split_line(drafts.get(line.path, text), line, version, python.minor, readers)
        )
        if edited is not None:
            drafts[line.path] = edited
            summary = f"{line.dependency.without_marker} is split, so that Python {python.short} can take {version}"
            notes.append(
                Finding(
                    code=Code.FIXED,
                    summary=summary,
                    path=line.path,
                    line=line.line,
                    package=line.dependency.name,
                    severity="note",
                )
            )
    return notes[::-1]


def plan_remove(config: Config, python: Python, sets: Sequence[str]) -> tuple[Config, LockPlan]:
    """Needs no network, and changes no other lock."""
    edited = without_python(config, python, sets or [DEFAULT_SET])
    workspace = load_workspace(edited)
    kept = {spec.path for spec in edited.locks}
    gone = [spec for spec in config.locks if spec.path not in kept]
    files, findings = bazel.plan_update(edited, workspace.locks, offline=True, refresh=False, accept_changed=())
    files |= {spec.path: None for spec in gone if (config.root / spec.path).exists()}
    files |= text_changes(config.root, {config.name: edited.text})
    findings += _unused_lines(workspace, gone)
    for name, lock_set in edited.sets.items():
        if not sets and any(each.sort_key == python.sort_key for each in lock_set.pythons):
            fix = f"updater python remove {python} --set {name}"
            findings.append(
                Finding(
                    code=Code.OTHER_LOCKS, summary=f"the set {name} lists {python} itself", fix=fix, severity="note"
                )
            )
    return edited, LockPlan(workspace.locks, files, merge_findings(findings))


def _unused_lines(workspace: Workspace, gone: Sequence[LockSpec]) -> Iterator[Finding]:
    def lines(specs: Sequence[LockSpec]) -> set[InputLine]:
        rules = workspace.policies
        return {line for spec in specs for target in spec.targets for line in rules[spec.set_name].lines_for(target)}

    for line in lines(gone) - lines(workspace.config.locks):
        summary = f"no target uses {line.dependency} any more"
        yield Finding(
            code=Code.UNUSED_LINE,
            summary=summary,
            fix="delete the line",
            path=line.path,
            line=line.line,
            package=line.dependency.name,
            severity="warning",
        )
