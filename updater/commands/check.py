"""`updater check`: the proof of the whole workspace."""

from __future__ import annotations

from updater.bazel import generate as bazel
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace, unconfigured_files
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors, merge_findings
from updater.system.transaction import JOURNAL, was_interrupted


def check(workspace: Workspace, *, online: bool = False) -> list[Finding]:
    config = workspace.config
    findings = [each for spec in config.locks for each in workspace.verify_lock(spec, workspace.locks.get(spec))]
    # Generated files follow from the locks, so while those have drifted, their difference has the same cause.
    findings += bazel.config_errors(config) or (
        [] if has_errors(findings) else bazel.find_drift(config, workspace.locks)
    )
    ours = [lock.path for lock in workspace.leftover_locks]
    findings += [
        Finding(
            code=Code.LEFTOVER_LOCK, summary="the configuration no longer asks for this lock", fix=RELOCK, path=path
        )
        for path in ours
    ]
    for path in unconfigured_files(config):
        if path not in ours:
            summary = "this file is named like a lock, and no configured Python has it"
            findings.append(
                Finding(
                    code=Code.UNMANAGED_LOCK,
                    summary=summary,
                    fix="delete it, or add its Python",
                    path=path,
                    severity="warning",
                )
            )
    if was_interrupted(config.root):
        findings.append(
            Finding(code=Code.INTERRUPTED, summary="a run was killed while it wrote files", fix=RELOCK, path=JOURNAL)
        )
    if online:
        from updater.commands.check_online import check_online

        findings += check_online(workspace)
    return merge_findings(findings)
