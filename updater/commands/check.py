"""`updater check`: the proof of the whole workspace."""

from __future__ import annotations

from updater.bazel import generate as bazel
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace, unconfigured_files
from updater.model.finding import Finding, fold, has_errors
from updater.system.transaction import JOURNAL, was_interrupted


def check(workspace: Workspace, *, online: bool = False) -> list[Finding]:
    config = workspace.config
    findings = [each for spec in config.locks for each in workspace.prove(spec, workspace.locks.get(spec))]
    # Generated files follow from the locks, so while those have drifted, their difference has the same cause.
    findings += bazel.blockers(config) or ([] if has_errors(findings) else bazel.drift(config, workspace.locks))
    ours = [lock.path for lock in workspace.leftovers]
    findings += [
        Finding("leftover-lock", "the configuration no longer asks for this lock", RELOCK, path) for path in ours
    ]
    for path in unconfigured_files(config):
        if path not in ours:
            summary = "this file is named like a lock, and no configured Python has it"
            findings.append(
                Finding("unmanaged-lock", summary, "delete it, or add its Python", path, severity="warning")
            )
    if was_interrupted(config.root):
        findings.append(Finding("interrupted", "a run was killed while it wrote files", RELOCK, JOURNAL))
    if online:
        from updater.commands.check_online import check_online

        findings += check_online(workspace)
    return fold(findings)
