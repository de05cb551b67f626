"""`updater check`: verifying that the locks and the generated files follow from the inputs."""

from __future__ import annotations

from collections.abc import Iterator

from updater.bazel import generate as bazel
from updater.lockfile.old_locks import unconfigured_files
from updater.lockfile.unused_settings import find_unused_settings
from updater.lockfile.verify import RELOCK
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors, merge_findings
from updater.system.transaction import JOURNAL, was_interrupted


def check(workspace: Workspace, *, online: bool = False) -> list[Finding]:
    """Return all drift in the workspace. Only with `online` does this use the network."""
    config = workspace.config
    findings = workspace.findings
    for spec in config.locks:
        findings += workspace.verify_lock(spec, workspace.locks.get(spec))
    if not has_errors(findings):
        findings += find_unused_settings(workspace)

    findings += bazel.config_errors(config)
    # Generated files follow from the locks, so while those have drifted, their difference has the same cause.
    if not has_errors(findings):
        findings += bazel.find_drift(config, workspace.locks)

    findings += _unconfigured_locks(workspace)
    if was_interrupted(config.root):
        summary = "a run was killed while it wrote files"
        findings.append(Finding(code=Code.INTERRUPTED, summary=summary, fix=RELOCK, path=JOURNAL))
    if online:
        # This imports the HTTP stack, which an offline check should not pay for.
        from updater.commands.check_online import check_online

        findings += check_online(workspace)
    return merge_findings(findings)


def _unconfigured_locks(workspace: Workspace) -> Iterator[Finding]:
    leftovers = [lock.path for lock in workspace.leftover_locks]
    for path in leftovers:
        summary = "the configuration no longer asks for this lock"
        yield Finding(code=Code.LEFTOVER_LOCK, summary=summary, fix=RELOCK, path=path)
    for path in unconfigured_files(workspace.config):
        if path not in leftovers:
            yield Finding(
                code=Code.UNMANAGED_LOCK,
                summary="this file is named like a lock, and no configured Python has it",
                fix="delete it, or add its Python",
                path=path,
                severity="warning",
            )
