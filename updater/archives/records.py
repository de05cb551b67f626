"""Comparing the archive lock with the configuration, and updating it. Only what is not recorded is downloaded."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from updater.archives.findings import (
    MIRROR_CODES,
    ORIGIN_CODES,
    REFRESH,
    SYNC,
    Subject,
    describe_mirror_state,
    generated_tarball_findings,
)
from updater.archives.lock import ArchiveRecord, parse_archive_lock
from updater.archives.pinned import PinnedArchive
from updater.archives.states import GOOD, MISSING, UNTRIED
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding, Severity
from updater.project.config.archives import Archive
from updater.project.config.loader import ARCHIVE_LOCK, Config
from updater.system.text import read_text


def read_records(config: Config) -> dict[str, ArchiveRecord]:
    """Return the record of each archive, by name. Records are matched by URL, so a renamed archive keeps its pin."""
    archives = _configured_archives(config)
    if not archives:
        return {}
    records = parse_archive_lock(read_text(config.root, ARCHIVE_LOCK) or "")
    by_name = {}
    for archive in archives:
        matching = [record for record in records if record.url == archive.url]
        matching.sort(key=lambda record: (record.sealed, record.name == archive.name, record.verified))
        if matching:
            best = matching[-1]
            states = {mirror.url: best.mirrors.get(mirror.url, UNTRIED) for mirror in archive.mirrors}
            by_name[archive.name] = replace(best, name=archive.name, mirrors=states)
    return by_name


def read_pinned_archives(config: Config) -> tuple[list[PinnedArchive], list[Finding]]:
    """Return the archives that are locked, and an error for each that is not. Works offline."""
    records = read_records(config)
    pinned_archives = []
    findings: list[Finding] = []
    for archive in _configured_archives(config):
        record = records.get(archive.name)
        if record and _is_current(archive, record):
            pinned = PinnedArchive(archive, record)
            pinned_archives.append(pinned)
            findings += record_findings(config, pinned)
        else:
            findings.append(_drift(config, archive, record))
    return pinned_archives, findings


def update_records(
    config: Config, *, offline: bool, refresh: bool, accept_changed: Collection[str]
) -> tuple[list[PinnedArchive], list[Finding]]:
    """Pin every archive, and download those that need it. If a finding is an error, some may be left out."""
    records = read_records(config)
    pinned_archives = []
    to_download = []
    findings: list[Finding] = []
    for archive in _configured_archives(config):
        record = records.get(archive.name)
        if record and _is_current(archive, record):
            try_again = refresh or archive.name in accept_changed or _has_mirror_to_try(config, record)
            if try_again and not offline:
                to_download.append(archive)
            else:
                pinned_archives.append(PinnedArchive(archive, record))
        elif offline:
            pinned_archives.append(_pin_offline(config, archive))
            findings += generated_tarball_findings(_subject(config, archive), [archive.url])
        else:
            to_download.append(archive)

    if to_download:
        # This imports the HTTP stack, which a run with nothing to download should not pay for.
        from updater.archives.pin import pin_archives

        downloaded, download_findings = pin_archives(config, to_download, records, accept_changed=accept_changed)
        pinned_archives += downloaded
        findings += download_findings
    pinned_archives.sort(key=lambda pinned: pinned.archive.name)
    for pinned in pinned_archives:
        findings += record_findings(config, pinned)
    return pinned_archives, findings


def record_findings(config: Config, pinned: PinnedArchive) -> list[Finding]:
    """Return the problems that a record shows. `check` repeats these, so that a missing mirror is not forgotten."""
    archive = pinned.archive
    record = pinned.record
    subject = _subject(config, archive)
    findings = []
    if not record.verified:
        summary = f"the sha256 of {archive.name} is declared, and not yet verified"
        findings.append(subject.finding(Code.ARCHIVE_UNVERIFIED, summary, fix=REFRESH, severity="warning"))
    elif record.origin != GOOD:
        summary = f"{archive.name} was verified on a mirror only: {archive.url} was {record.origin}"
        findings.append(subject.finding(ORIGIN_CODES[record.origin], summary, fix=REFRESH, severity="warning"))
    if record.verified or _requires_mirrors(config):
        findings += _mirror_findings(config, pinned)
    return findings + _attribute_findings(config, archive)


def _mirror_findings(config: Config, pinned: PinnedArchive) -> list[Finding]:
    archive = pinned.archive
    severity: Severity = "error" if _requires_mirrors(config) else "warning"
    consequence = "and require-mirrors is set" if _requires_mirrors(config) else "so it is left out"
    findings = []
    for mirror in archive.mirrors:
        state = pinned.record.mirrors[mirror.url]
        if state == GOOD:
            continue
        summary = f"the mirror {mirror.url} {describe_mirror_state(state, archive.name)}, {consequence}"
        fix = REFRESH
        if state == MISSING:
            fix = f"{SYNC}, or put it at {mirror.url_of(archive.mirror_path)}, then: {REFRESH}"
        findings.append(_subject(config, archive).finding(MIRROR_CODES[state], summary, fix=fix, severity=severity))
    return findings


def _attribute_findings(config: Config, archive: Archive) -> list[Finding]:
    """Bazel 7's http_archive has no `files`, and nothing can be written in its place."""
    if "files" not in archive.attributes:
        return []
    bazel_version = (read_text(config.root, ".bazelversion") or "").strip()
    if bazel_version.partition(".")[0] not in ("6", "7"):
        return []
    summary = f"{archive.name} sets files, which http_archive does not have in Bazel {bazel_version}"
    fix = "use build-file or patches, or upgrade to Bazel 9"
    return list(
        config.accept.remaining([_subject(config, archive).finding(Code.BAZEL_IGNORED_SETTING, summary, fix=fix)])
    )


def _is_current(archive: Archive, record: ArchiveRecord) -> bool:
    """A record that was never verified is good only for as long as the configuration declares its sha256."""
    if not record.sealed:
        return False
    if archive.sha256:
        return archive.sha256 == record.sha256
    return record.verified


def _has_mirror_to_try(config: Config, record: ArchiveRecord) -> bool:
    """A new mirror is tried at once. One that has failed waits for --refresh, unless it is required."""
    states = set(record.mirrors.values())
    if _requires_mirrors(config):
        return bool(states - {GOOD})
    return record.verified and UNTRIED in states


def _pin_offline(config: Config, archive: Archive) -> PinnedArchive:
    if not archive.sha256:
        message = f"{archive.name} must be downloaded to be pinned"
        fix = f"run again without --offline, or declare its sha256 in [tool.updater.archives.{archive.name}]"
        raise EnvironmentFailure(message, path=config.name, line=archive.line, fix=fix)
    states = {mirror.url: UNTRIED for mirror in archive.mirrors}
    record = ArchiveRecord(name=archive.name, url=archive.url, sha256=archive.sha256, mirrors=states)
    return PinnedArchive(archive, record)


def _drift(config: Config, archive: Archive, record: ArchiveRecord | None) -> Finding:
    subject = _subject(config, archive)
    if record is None:
        summary = f"{archive.name} is not locked at this URL"
    elif record.sealed:
        summary = f"{archive.name} is locked with sha256 {record.sha256}, which is not the declared one"
    else:
        subject = Subject(archive.name, ARCHIVE_LOCK)
        summary = f"the record of {archive.name} was edited: its seal is broken"
    return subject.finding(Code.ARCHIVE_DRIFT, summary, fix=RELOCK)


def _configured_archives(config: Config) -> tuple[Archive, ...]:
    return config.bazel.archives if config.bazel else ()


def _requires_mirrors(config: Config) -> bool:
    return bool(config.bazel and config.bazel.require_mirrors)


def _subject(config: Config, archive: Archive) -> Subject:
    return Subject(archive.name, config.name, archive.line)
