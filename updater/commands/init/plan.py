"""Planning one run of `init`. Nothing here writes a file."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from updater.commands.init import dry_run
from updater.commands.init.bazel.lock_readers import leave_foreign_locks
from updater.commands.init.bazel.takeover import Takeover, take_over_bazel
from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.evidence import Evidence
from updater.commands.init.git_stand_in import archiver_without_a_build
from updater.commands.init.indexes import bind_extra_indexes, read_indexes
from updater.commands.init.layers import dependents_first
from updater.commands.init.options import InitOptions
from updater.commands.init.platform_support import assume_targets, choose_targets
from updater.commands.init.readers.project import Project, read_project
from updater.commands.init.sets import draft_sets, name_sets
from updater.commands.init.settings import read_build_settings, read_settings, read_source_settings
from updater.commands.init.shared_settings import read_shared_settings
from updater.commands.init.source_metadata import declare_metadata, metadata_without_a_build
from updater.commands.lock import plan_lock
from updater.index.client import IndexClient
from updater.locking.options import LockOptions
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, UpdaterError, UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.project.config.edit import text_changes
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import parse_toml
from updater.system.text import read_text


@dataclass(frozen=True, kw_only=True)
class InitPlan:
    """What `init` would write and report."""

    evidence: Evidence
    findings: list[Finding]
    table: str
    """The text that is added to the configuration file."""
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """Empty if there is an error among the findings."""
    lock_command: list[str] = field(default_factory=list)
    """The first `lock`, with any flags that it needs."""
    takeover: Takeover = field(default_factory=Takeover)
    is_patch_first: bool = False
    """Whether to edit the Bazel files before the first `lock`, which writes to one of the same files."""
    is_applied: bool = False
    """Whether `files` also has those edits, and all that the first `lock` writes."""


def plan_init(root: Path, name: str, options: InitOptions) -> InitPlan:
    """Return a configuration for the project in `root`, to be added to the file `name`."""
    existing_text = read_text(root, name, MAX_CONFIG_SIZE) or ""
    if "updater" in parse_toml(existing_text, name).table("tool"):
        raise UsageError("this already has a [tool.updater] table", path=name, fix="updater lock")

    evidence = Evidence()
    project = read_project(root, evidence)
    leave_foreign_locks(project, has_given_output=bool(options.output))
    draft = Draft(root=root, name=name, existing_text=existing_text, sets=draft_sets(project, options))
    for draft_set in draft.sets:
        read_settings(project, draft_set)
        read_indexes(project, draft_set)

    builder = partial(metadata_without_a_build, draft)
    with (
        archiver_without_a_build() as archiver,
        contextlib.closing(IndexClient(root, builder=builder, archiver=archiver)) as client,
    ):
        outcome = _try_draft(project, draft, None if options.offline else client)
    for draft_set in draft.sets:
        evidence.include(draft_set.evidence)
    findings = outcome.findings(prune=options.prune)
    if options.offline:
        summary = "platforms, floors and source builds were not looked up, and the first lock was not tried"
        findings.append(Finding(code=Code.SKIPPED, summary=summary, severity="note"))
    if has_errors(findings):
        return InitPlan(evidence=evidence, findings=merge_findings(findings + evidence.findings), table=draft.render())

    takeover = take_over_bazel(project, draft, outcome.locks)
    config = draft.config()
    plan = InitPlan(
        evidence=evidence,
        findings=merge_findings(findings + evidence.findings),
        table=draft.render(),
        files=text_changes(root, {name: config.text, **draft.new_inputs, **draft.starting_locks(config)}),
        lock_command=["updater", "lock", *(word for package in outcome.upgrades for word in ("-P", str(package)))],
        takeover=takeover,
        is_patch_first=bool(config.bazel and config.bazel.library),
    )
    if options.apply:
        return _with_first_lock(plan, draft, LockOptions(packages=tuple(outcome.upgrades), offline=options.offline))
    return plan


def _with_first_lock(plan: InitPlan, draft: Draft, options: LockOptions) -> InitPlan:
    """Add the edits and the first `lock`, which is planned as if all else had been saved."""
    workspace = dry_run.load_draft(draft)
    workspace = replace(workspace, config=replace(workspace.config, drafts=draft.new_inputs | plan.takeover.texts))
    first_lock = plan_lock(workspace, options)
    # `init` has named the stray lines already, and its warnings may be errors of `lock`, which come first.
    new_findings = [
        finding for finding in first_lock.findings if finding.code != Code.STRAY_LINE or finding.severity == "error"
    ]
    findings = merge_findings(new_findings + plan.findings)
    if has_errors(findings):
        return replace(plan, findings=findings, files={})
    files = {**plan.files, **text_changes(draft.root, plan.takeover.texts), **first_lock.files}
    return replace(plan, findings=findings, files=files, lock_command=[], is_applied=True)


def _try_draft(project: Project, draft: Draft, client: IndexClient | None) -> dry_run.Outcome:
    """Complete the sets, and try the first `lock`. An optional set that fails is left out, and the rest tried again."""
    while True:
        outcome = dry_run.Outcome()
        for draft_set in dependents_first(draft.sets):
            outcome.errors[draft_set] = _complete_set(project, draft, draft_set, client)
        if not any(outcome.errors.values()):
            read_shared_settings(project, draft)
            outcome = dry_run.try_first_lock(draft, client, for_bazel=project.bazel is not None)

        failed = [draft_set for draft_set in draft.sets if not draft_set.is_required and outcome.problems(draft_set)]
        if not failed:
            return outcome
        for draft_set in failed:
            for lock in draft_set.existing_locks:
                project.evidence.left_alone(lock.path, outcome.problems(draft_set))
            draft.sets.remove(draft_set)
        name_sets(draft.sets)


def _complete_set(project: Project, draft: Draft, draft_set: DraftSet, client: IndexClient | None) -> list[Finding]:
    """Fill in what the index has to tell about a set, once. Returns the errors that keep it from being locked."""
    try:
        if client and not draft_set.is_complete:
            bind_extra_indexes(project, draft_set, client)
        policy = draft.policy_of(draft_set)
        if not draft_set.is_complete and not has_errors(draft_set.evidence.findings):
            read_source_settings(draft_set, policy)
            if client:
                choose_targets(project, draft, draft_set, client)
                declare_metadata(draft_set, client)
            read_build_settings(draft_set)
        draft_set.is_complete = True
    except UpdaterError as error:
        if isinstance(error, EnvironmentFailure) and draft_set.is_required:
            raise
        return error.findings
    finally:
        assume_targets(draft_set)
    return [finding for finding in draft_set.evidence.findings if finding.severity == "error"]
