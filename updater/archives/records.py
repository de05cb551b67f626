"""Holding the archive lock against the configuration. The network is used only for what is not on record."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from updater.archives.lock import GOOD, MISSING, PATH, UNTRIED, ArchiveRecord, parse_archive_lock
from updater.archives.pinned import PinnedArchive
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding, Severity
from updater.project.config.archives import Archive
from updater.project.config.loader import Config
from updater.system.text import read_text

REFRESH = "updater lock --refresh"
_GENERATED = re.compile(
    r"https?://(codeload\.github\.com/|(www\.)?github\.com/[^/]+/[^/]+/(archive|tarball|zipball)/"
    r"|api\.github\.com/repos/[^/]+/[^/]+/(tarball|zipball))"
)


def finding(
    config: Config, archive: Archive, code: Code, summary: str, fix: str | None, severity: Severity = "error"
) -> Finding:
    return Finding(
        code=code,
        summary=summary,
        fix=fix,
        path=config.name,
        line=archive.line,
        package=archive.name,
        severity=severity,
    )


def generated_tarball(name: str, urls: Sequence[str], path: str, line: int | None) -> Iterator[Finding]:
    if any(map(_GENERATED.match, urls)):
        summary = f"{name} is a tarball that GitHub generates, and those have changed their checksum before"
        fix = "prefer a release asset, or keep a copy on a mirror"
        yield Finding(
            code=Code.GENERATED_TARBALL,
            summary=summary,
            fix=fix,
            path=path,
            line=line,
            package=name,
            severity="warning",
        )


def read_records(config: Config) -> dict[str, ArchiveRecord]:
    """The record of each archive that has one for its URL. A new name keeps the pin, and a new URL does not."""
    archives = config.bazel.archives if config.bazel else ()
    records = parse_archive_lock(read_text(config.root, PATH) or "") if archives else []
    found = {}
    for archive in archives:
        matching = [record for record in records if record.url == archive.url]
        matching.sort(key=lambda record: (record.sealed, record.name == archive.name, record.verified))
        if matching:
            states = {mirror.url: matching[-1].mirrors.get(mirror.url, UNTRIED) for mirror in archive.mirrors}
            found[archive.name] = replace(matching[-1], name=archive.name, mirrors=states)
    return found


def _holds(archive: Archive, record: ArchiveRecord | None) -> bool:
    """Whether a record can be used as it is. One that was never verified lasts only as long as it is declared."""
    if record is None or not record.sealed:
        return False
    return archive.sha256 == record.sha256 or (record.verified and not archive.sha256)


def read_pinned_archives(config: Config) -> tuple[list[PinnedArchive], list[Finding]]:
    """The archives as locked, and an error for each that is not."""
    records, pinned = read_records(config), []
    findings: list[Finding] = []
    for archive in config.bazel.archives if config.bazel else ():
        record = records.get(archive.name)
        if record and _holds(archive, record):
            pinned.append(PinnedArchive(archive, record))
            findings += record_findings(config, pinned[-1])
        elif record and not record.sealed:
            summary = f"the record of {archive.name} was edited: its seal is broken"
            findings.append(
                Finding(code=Code.ARCHIVE_DRIFT, summary=summary, fix=RELOCK, path=PATH, package=archive.name)
            )
        else:
            what = f"is locked with sha256 {record.sha256}, which is not the declared one" if record else ""
            summary = f"{archive.name} {what or 'is not locked at this URL'}"
            findings.append(finding(config, archive, Code.ARCHIVE_DRIFT, summary, RELOCK))
    return pinned, findings


def record_findings(config: Config, pinned: PinnedArchive) -> Iterator[Finding]:
    """What a record says is still wrong. `check` repeats these, so that a missing mirror is not forgotten."""
    archive, record = pinned.archive, pinned.record
    required = bool(config.bazel and config.bazel.require_mirrors)
    if not record.verified:
        summary = f"the sha256 of {archive.name} is declared, and not yet verified"
        yield finding(config, archive, Code.ARCHIVE_UNVERIFIED, summary, REFRESH, "warning")
    elif record.origin != GOOD:
        summary = f"{archive.name} was verified on a mirror only: {archive.url} was {record.origin}"
        yield finding(config, archive, Code(f"origin-{record.origin}"), summary, REFRESH, "warning")
    for mirror in archive.mirrors if record.verified or required else ():
        if (state := record.mirrors[mirror.url]) != GOOD:
            what = {MISSING: "lacks it", UNTRIED: "has not been tried"}.get(state, f"was {state}")
            outcome = "require-mirrors is set" if required else "is left out"
            summary = f"{archive.name}: the mirror {mirror.url} {what}, and {outcome}"
            fix = f"updater archive sync, or put it at {mirror.url_of(archive.url)}, then: {REFRESH}"
            severity: Severity = "error" if required else "warning"
            yield finding(
                config, archive, Code(f"mirror-{state}"), summary, fix if state == MISSING else REFRESH, severity
            )


def update_records(
    config: Config, *, offline: bool, refresh: bool, accept_changed: Collection[str]
) -> tuple[list[PinnedArchive], list[Finding]]:
    """Give every archive a record. With an error among the findings, some may have none."""
    if not config.bazel:
        return [], []
    records, pinned, to_fetch = read_records(config), [], []
    findings: list[Finding] = []
    for archive in config.bazel.archives:
        record = records.get(archive.name)
        held = record if _holds(archive, record) else None
        if not offline and (not held or refresh or archive.name in accept_changed or _has_open_mirror(config, held)):
            to_fetch.append(archive)
        elif held:
            pinned.append(PinnedArchive(archive, held))
        elif archive.sha256:
            states = dict.fromkeys((mirror.url for mirror in archive.mirrors), UNTRIED)
            pinned.append(
                PinnedArchive(archive, ArchiveRecord(archive.name, archive.url, archive.sha256, mirrors=states))
            )
            findings += generated_tarball(archive.name, [archive.url], config.name, archive.line)
        else:
            fix = f"run again without --offline, or declare its sha256 in [tool.updater.archives.{archive.name}]"
            message = f"{archive.name} must be downloaded to be pinned"
            raise EnvironmentFailure(message, path=config.name, line=archive.line, fix=fix)
    if to_fetch:
        # This brings in the HTTP stack, which a run with nothing to do should not pay for.
        from updater.archives.pin import pin_all

        fetched, more = pin_all(config, to_fetch, records, accept_changed=accept_changed)
        pinned, findings = pinned + fetched, findings + more
    pinned.sort(key=lambda each: each.archive.name)
    return pinned, findings + [problem for each in pinned for problem in record_findings(config, each)]


def _has_open_mirror(config: Config, record: ArchiveRecord) -> bool:
    """A new mirror is tried at once. One that has failed waits for --refresh, unless it is required."""
    states = set(record.mirrors.values()) - {GOOD}
    if config.bazel and config.bazel.require_mirrors:
        return bool(states)
    return record.verified and UNTRIED in states
