"""Bringing the download lock up to date. What is recorded and current causes no request."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from updater.archives.states import GOOD, UNTRIED
from updater.bazel.context import Context
from updater.bazel.downloads.lock import Build, DownloadLock, FileRecord, read_download_lock
from updater.bazel.downloads.needed import (
    NeededFile,
    current_build,
    find_needs,
    interpreter_files,
    interpreter_targets,
)
from updater.bazel.downloads.records import current_record, record_findings
from updater.lockfile.workspace import select_locks
from updater.locking.client_on_demand import GetClient
from updater.locking.options import LockOptions
from updater.model.finding import Finding, has_errors

if TYPE_CHECKING:
    from updater.bazel.downloads.build_tools import ToolLocker


def update_downloads(
    context: Context, options: LockOptions, get_client: GetClient, *, upload: bool = False
) -> tuple[DownloadLock, list[Finding]]:
    """Return the new download lock. With `upload`, first fill the mirrors. After an error it may be incomplete."""
    recorded = read_download_lock(context.config)
    findings: list[Finding] = []

    @cache
    def get_locker() -> ToolLocker:
        from updater.bazel.downloads.build_tools import ToolLocker

        return ToolLocker(context, get_client(), options, recorded.builds, findings)

    def build_of(archive: NeededFile) -> Build:
        build = current_build(context, recorded.builds, archive)
        return build if build and not _may_move(context, options, archive, build) else get_locker().lock(archive)

    needs = find_needs(context, build_of)
    keys = interpreter_targets(context)
    interpreters = {key: recorded.interpreters[key] for key in keys if key in recorded.interpreters}
    if len(interpreters) < len(keys):
        from updater.bazel.downloads.interpreters import find_interpreters

        interpreters = find_interpreters(context, keys, offline=options.offline)
    needs.files += interpreter_files(context, interpreters)

    files = {}
    to_look_up = []
    for needed in needs.remote_files:
        record = current_record(context, recorded, needed)
        if record and not upload and not _should_try_again(context, options, record):
            files[needed.file] = record
        else:
            to_look_up.append(needed)
    if to_look_up:
        from updater.bazel.downloads.addresses import find_addresses

        found, address_findings = find_addresses(context, to_look_up, recorded, options, get_client, upload=upload)
        files |= {record.file: record for record in found}
        findings += address_findings

    lock = DownloadLock(files, needs.builds, interpreters)
    if not has_errors(findings):
        findings += record_findings(context, lock, new_files=files.keys() - recorded.files.keys())
    return lock, findings


def _may_move(context: Context, options: LockOptions, archive: NeededFile, build: Build) -> bool:
    """Whether a flag asks to resolve the tools of a build again, as it would for pins."""
    if not any(options.refreshes(tool.name) for tool in build.tools) and not options.refresh:
        return False
    selected = select_locks(context.config, options.sets, options.pythons)
    return any(spec.set_name == archive.lock_set.name and archive.target in spec.targets for spec in selected)


def _should_try_again(context: Context, options: LockOptions, record: FileRecord) -> bool:
    """A new mirror is tried at once. One that has failed waits for --refresh, unless it is required."""
    states = set(record.mirrors.values())
    if options.offline:
        return False
    return options.refresh or UNTRIED in states or (context.settings.require_mirrors and bool(states - {GOOD}))
