"""Comparing the download lock with what Bazel needs. Nothing here uses the network."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from updater.archives.findings import MIRROR_CODES, REFRESH, SYNC, describe_mirror_state
from updater.archives.states import GOOD, MISSING, UNREACHABLE, UNTRIED
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock, FileRecord, read_download_lock
from updater.bazel.downloads.needed import (
    NeededFile,
    current_build,
    find_needs,
    hub_files,
    interpreter_files,
    interpreter_targets,
)
from updater.bazel.generated_files import DOWNLOAD_LOCK
from updater.lockfile.builds import differing_tool, tools_that_differ
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import File
from updater.model.wording import count


def read_downloads(context: Context) -> tuple[DownloadLock, list[Finding]]:
    """Return the records that Bazel needs, with an error for what has none, and the warnings that they show."""
    recorded = read_download_lock(context.config)
    needs = find_needs(context, partial(current_build, context, recorded.builds))
    keys = interpreter_targets(context)
    interpreters = {key: recorded.interpreters[key] for key in keys if key in recorded.interpreters}
    needs.files += interpreter_files(context, interpreters)

    files = {}
    unrecorded = []
    for needed in needs.remote_files:
        record = current_record(context, recorded, needed)
        if record:
            files[needed.file] = record
        else:
            unrecorded.append(needed.file.name)

    findings = [
        *_drift("the address of", unrecorded),
        *_drift("the build tools of", {archive.file.name for archive in needs.unlocked_builds}),
        *_drift("the interpreter of", {f"Python {key.python}" for key in keys if key not in interpreters}),
    ]
    lock = DownloadLock(files, needs.builds, interpreters)
    return lock, findings or record_findings(context, lock)


def current_record(context: Context, recorded: DownloadLock, needed: NeededFile) -> FileRecord | None:
    """Return a file's record with the mirrors that are configured now, unless the file has another source now."""
    record = recorded.files.get(needed.file)
    if record is None or record.source != needed.source:
        return None
    states = {mirror.url: record.mirrors.get(mirror.url, UNTRIED) for mirror in context.settings.mirrors}
    return replace(record, mirrors=states)


def record_findings(context: Context, lock: DownloadLock, new_files: Collection[File] = ()) -> list[Finding]:
    """Return the problems that the records show, each once for all files. `check` repeats these.

    A file must be locked before `archive sync` can upload it, so no mirror is required to have the `new_files` yet.
    """
    findings = list(_differing_tools(context, lock))
    for mirror in context.settings.mirrors:
        files_by_state: dict[str, list[File]] = {}
        for file, record in lock.files.items():
            files_by_state.setdefault(record.mirrors[mirror.url], []).append(file)
        files_by_state.pop(GOOD, None)
        findings += [_mirror_gap(context, mirror.url, *item, new_files) for item in files_by_state.items()]

    unavailable = [file.name for file, record in lock.files.items() if not record.urls(context.settings.mirrors)]
    if unavailable:
        put_on_mirror = SYNC if context.settings.mirrors else f"set mirrors in [tool.updater.bazel], then: {SYNC}"
        finding = Finding(
            code=Code.NO_ADDRESS,
            summary=f"Bazel cannot download {name_files(unavailable)}: there is no address that may be written down",
            details=("one from UPDATER_INDEX_URL never is, nor one with a query or the value of a variable",),
            fix=f"{put_on_mirror}\nor, where the configured index gives plain addresses: {REFRESH}",
            path=context.config.name,
            line=context.config.table.table("bazel").line("hermetic"),
            severity="warning",
        )
        findings.append(finding)
    return findings


def _differing_tools(context: Context, lock: DownloadLock) -> Iterator[Finding]:
    """Those that the archive's own bounds keep from their pins are reported with the lock."""
    for archive in hub_files(context) if lock.builds else ():
        build = lock.builds.get(archive.build_key)
        reported = {
            name for name, _ in tools_that_differ(archive.pin, archive.runtime, archive.target, archive.lock_set)
        }
        for tool in build.tools if build else ():
            runtime = archive.runtime.get(tool.name)
            if runtime and runtime.version != tool.version and tool.name not in (archive.pin.name, *reported):
                finding = differing_tool(archive.pin, runtime, f"{tool.name} {tool.version}", archive.lock_set)
                yield replace(finding, path=DOWNLOAD_LOCK)


def name_files(names: Collection[str]) -> str:
    """Return the first name, and how many more there are."""
    return min(names) if len(names) == 1 else f"{min(names)} and {count(len(names) - 1, 'other')}"


def _mirror_gap(context: Context, url: str, state: str, files: Sequence[File], new_files: Collection[File]) -> Finding:
    is_required = context.settings.require_mirrors
    consequence = "and require-mirrors is set" if is_required else "so Bazel does not use it for that"
    listed = name_files([file.name for file in files])
    # A bucket often answers 403 for a file that it does not have.
    fixes = {MISSING: SYNC, UNREACHABLE: f"{SYNC}, or when it is back: {REFRESH}"}
    return Finding(
        code=MIRROR_CODES[state],
        summary=f"the mirror {url} {describe_mirror_state(state, listed)}, {consequence}",
        fix=fixes.get(state, RELOCK),
        path=context.config.name,
        line=context.config.table.table("bazel").line("mirrors"),
        severity="error" if is_required and any(file not in new_files for file in files) else "warning",
    )


def _drift(what: str, names: Collection[str]) -> Iterator[Finding]:
    if names:
        summary = f"no record, or an outdated or edited one, for {what} {name_files(names)}"
        yield Finding(code=Code.BAZEL_DRIFT, summary=summary, fix=RELOCK, path=DOWNLOAD_LOCK)
