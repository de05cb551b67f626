"""What the commands call to keep the Bazel files and the archive lock in step with the configuration and the locks.

The writers are imported only where they are used, so that a project with no Bazel table does not pay for them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from updater.bazel.context import REVISION, Context, locks_with_hub
from updater.bazel.generated_files import FileChanges, GeneratedFiles
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec

if TYPE_CHECKING:
    from updater.archives.pinned import PinnedArchive

Files = FileChanges


def config_errors(config: Config) -> list[Finding]:
    """Return the errors that follow from the Bazel settings alone, whatever the locks contain."""
    context = _python_context(config, {})
    if context is None:
        return []
    from updater.bazel import validate

    return validate.config_errors(context)


def rules_python_needed(config: Config) -> str | None:
    """Return the lowest later rules_python that supports the configuration. None if none is needed or none does."""
    context = _python_context(config, {})
    if context is None:
        return None
    from updater.bazel import validate

    release = validate.release_needed(context)
    return str(release) if release else None


def lock_findings(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    """Return what Bazel cannot do with these locks or with the archives."""
    if config.bazel is None:
        return []
    from updater.bazel import validate

    context = _python_context(config, locks)
    findings = validate.lock_findings(context) if context else []
    return findings + validate.archive_warnings(config, config.bazel)


def unlisted_hash_findings(config: Config, locks: Mapping[LockSpec, Lock], packages: Collection[str]) -> list[Finding]:
    """Return what rules_python cannot do with packages whose index pages list no sha256. Only `lock` learns this."""
    context = _python_context(config, locks)
    if context is None or not packages or context.settings.hermetic:
        return []
    from updater.bazel.pip_parse.warnings import unlisted_hash_warnings

    return unlisted_hash_warnings(context, packages)


def find_drift(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    """Return an error for each generated file that `lock` would change, with the other findings. Works offline.

    Files that are exactly as an earlier release of the tool wrote them get only a warning.
    """
    if config.bazel is None:
        return _drift_findings(GeneratedFiles(config))
    from updater.archives.records import read_pinned_archives
    from updater.bazel.render import render_files

    archives, findings = read_pinned_archives(config)
    findings += lock_findings(config, locks)
    if has_errors(findings):
        return findings
    drift = _drift_findings(render_files(config, config.bazel, locks, archives))
    if drift:
        for revision in range(1, REVISION):
            if not _drift_findings(render_files(config, config.bazel, locks, archives, revision)):
                return [*findings, _outdated(drift[0])]
    return findings + drift


def plan_update(
    config: Config, locks: Mapping[LockSpec, Lock], *, offline: bool, refresh: bool, accept_changed: Collection[str]
) -> tuple[FileChanges, list[Finding]]:
    """Pin the archives that need it, and return the generated files that change."""
    if config.bazel is None:
        return GeneratedFiles(config).changes()
    from updater.archives.records import update_records

    findings = lock_findings(config, locks)
    if has_errors(findings):
        return {}, findings
    archives, archive_findings = update_records(config, offline=offline, refresh=refresh, accept_changed=accept_changed)
    if has_errors(archive_findings):
        return {}, archive_findings
    changes, file_findings = plan_files(config, locks, archives)
    return changes, [*findings, *archive_findings, *file_findings]


def plan_files(
    config: Config, locks: Mapping[LockSpec, Lock], archives: Sequence[PinnedArchive]
) -> tuple[FileChanges, list[Finding]]:
    """Return the generated files that change, given archives that are already pinned."""
    if config.bazel is None:
        return GeneratedFiles(config).changes()
    from updater.bazel.render import render_files, setup_notes

    generated = render_files(config, config.bazel, locks, archives)
    changes, findings = generated.changes()
    if changes:
        findings += setup_notes(generated)
    context = _python_context(config, locks)
    if context and any(not (config.root / path).exists() for path in changes):
        from updater.bazel import validate

        findings += validate.setup_notes(context)
    return changes, findings


def generated_paths(config: Config) -> list[str]:
    """Return the generated files that are on disk now, the archive lock among them."""
    return GeneratedFiles(config).on_disk()


def _python_context(config: Config, locks: Mapping[LockSpec, Lock]) -> Context | None:
    """None if nothing is generated for rules_python."""
    if config.bazel is None or not config.bazel.mode:
        return None
    return Context(config, config.bazel, locks_with_hub(config, config.bazel, locks))


def _drift_findings(generated: GeneratedFiles) -> list[Finding]:
    changes, conflicts = generated.changes()
    findings = []
    for path, content in sorted(changes.items()):
        line = None
        if content is None:
            summary = "the configuration no longer asks for this file"
        elif not (generated.config.root / path).exists():
            summary = "this generated file is missing"
        else:
            summary = "this differs from what the configuration and the locks give"
            line = generated.first_difference(path)
        findings.append(Finding(code=Code.BAZEL_DRIFT, summary=summary, fix=RELOCK, path=path, line=line))
    return findings + conflicts


def _outdated(first_change: Finding) -> Finding:
    return Finding(
        code=Code.BAZEL_OUTDATED,
        summary="an earlier release of the tool wrote the Bazel files, and this one corrects them",
        fix=RELOCK,
        path=first_change.path,
        line=first_change.line,
        severity="warning",
    )
