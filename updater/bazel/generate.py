"""What the commands call to keep the Bazel files and the archive lock in step with the configuration and the locks.

The writers are imported only where they are used, so that a project with no Bazel table does not pay for them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from updater.bazel.generated_files import FileChanges, GeneratedFiles
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec

if TYPE_CHECKING:
    from updater.archives.pinned import PinnedArchive
    from updater.bazel.context import Context
    from updater.bazel.downloads.lock import DownloadLock
    from updater.locking.client_on_demand import GetClient
    from updater.locking.options import LockOptions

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
    return findings + validate.archive_errors(config, config.bazel)


def find_drift(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    """Return an error for each generated file that `lock` would change, with the other findings. Works offline."""
    if config.bazel is None:
        return _drift_findings(GeneratedFiles(config))
    from updater.archives.records import read_pinned_archives
    from updater.bazel.render import render_files

    archives, findings = read_pinned_archives(config)
    downloads, download_findings = recorded_downloads(config, locks)
    findings += download_findings + lock_findings(config, locks)
    if has_errors(findings):
        return findings
    return findings + _drift_findings(render_files(config, config.bazel, locks, archives, downloads))


def recorded_downloads(config: Config, locks: Mapping[LockSpec, Lock]) -> tuple[DownloadLock, list[Finding]]:
    """Return the records of the download lock that are current, and an error for each that is not. Works offline."""
    from updater.bazel.downloads.lock import DownloadLock

    context = _python_context(config, locks)
    if context is None or not context.settings.has_downloads:
        return DownloadLock(), []
    from updater.bazel.downloads.records import read_downloads

    return read_downloads(context)


def plan_downloads(
    config: Config,
    locks: Mapping[LockSpec, Lock],
    options: LockOptions,
    get_client: GetClient | None = None,
    *,
    upload: bool = False,
) -> tuple[DownloadLock, list[Finding]]:
    """Return the download lock as it should be. With `upload`, its files are first put on the mirrors."""
    context = _python_context(config, locks)
    if context is None or not context.settings.has_downloads:
        return recorded_downloads(config, locks)
    from updater.bazel.downloads.update import update_downloads
    from updater.locking.client_on_demand import client_on_demand

    with client_on_demand(config.root, options) as get_own_client:
        return update_downloads(context, options, get_client or get_own_client, upload=upload)


def plan_update(
    config: Config, locks: Mapping[LockSpec, Lock], options: LockOptions, get_client: GetClient | None = None
) -> tuple[FileChanges, list[Finding]]:
    """Pin the archives and downloads that need it, and return the generated files that change."""
    if config.bazel is None:
        return GeneratedFiles(config).changes()
    from updater.archives.records import update_records

    findings = lock_findings(config, locks)
    if has_errors(findings):
        return {}, findings
    archives, pin_findings = update_records(
        config, offline=options.offline, refresh=options.refresh, accept_changed=options.accept_changed
    )
    if has_errors(pin_findings):
        return {}, pin_findings
    downloads, download_findings = plan_downloads(config, locks, options, get_client)
    if has_errors(download_findings):
        return {}, download_findings
    changes, file_findings = plan_files(config, locks, archives, downloads)
    return changes, [*findings, *pin_findings, *download_findings, *file_findings]


def plan_files(
    config: Config,
    locks: Mapping[LockSpec, Lock],
    archives: Sequence[PinnedArchive],
    downloads: DownloadLock | None = None,
) -> tuple[FileChanges, list[Finding]]:
    """Return the generated files that change, given pinned archives. The downloads default to the recorded ones."""
    if config.bazel is None:
        return GeneratedFiles(config).changes()
    from updater.bazel.render import render_files, setup_notes

    if downloads is None:
        downloads, _ = recorded_downloads(config, locks)
    generated = render_files(config, config.bazel, locks, archives, downloads)
    changes, findings = generated.changes()
    if changes:
        findings += setup_notes(generated)
    context = _python_context(config, locks)
    if context and any(not (config.root / path).exists() for path in changes):
        from updater.bazel import validate

        findings += validate.setup_notes(context)
    return changes, findings


def locked_build_tools(config: Config) -> set[str]:
    """Return the names of the build tools that are locked for a hermetic hub."""
    if config.bazel is None or not config.bazel.hermetic:
        return set()
    from updater.bazel.downloads.lock import read_download_lock

    return {tool.name for build in read_download_lock(config).builds.values() for tool in build.tools}


def generated_paths(config: Config) -> list[str]:
    """Return the generated files that are on disk now, the records among them."""
    return GeneratedFiles(config).on_disk()


def _python_context(config: Config, locks: Mapping[LockSpec, Lock]) -> Context | None:
    """None if nothing is generated for rules_python."""
    if config.bazel is None or not config.bazel.mode:
        return None
    from updater.bazel.context import Context, locks_with_hub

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
