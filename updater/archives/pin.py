"""Downloading an archive, trying its mirrors, and filling those that lack it."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO

from updater.archives import buckets
from updater.archives import contents as archive_contents
from updater.archives.lock import GOOD, MISMATCHED, MISSING, UNREACHABLE, ArchiveRecord
from updater.archives.pinned import PinnedArchive
from updater.archives.probe import Probe, probe
from updater.archives.records import finding, generated_tarball
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding, Severity
from updater.project.config.archives import Archive, Mirror
from updater.project.config.loader import Config
from updater.system.http import HttpClient
from updater.system.threads import parallel_map

ARCHIVES_AT_ONCE = 4


@dataclass
class _Job:
    config: Config
    http: HttpClient
    archive: Archive
    old: ArchiveRecord | None
    is_accepted: bool
    fill_mirrors: bool
    findings: list[Finding] = field(default_factory=list)
    """Warnings and notes. An error is raised."""

    @property
    def locked(self) -> str:
        """The sha256 that the bytes had before, where the user has not let go of it."""
        is_trusted = self.old and self.old.sealed and self.old.verified
        return self.old.sha256 if self.old and is_trusted and not self.is_accepted else ""

    def note(self, code: Code, summary: str, fix: str | None = None, severity: Severity = "warning") -> None:
        self.findings.append(finding(self.config, self.archive, code, summary, fix, severity))

    def refuse(self, code: Code, summary: str, fix: str | None, *details: str) -> Refusal:
        return Refusal.from_findings([replace(finding(self.config, self.archive, code, summary, fix), details=details)])

    def fail(self, summary: str, fix: str | None = None) -> EnvironmentFailure:
        return EnvironmentFailure.from_findings(
            [finding(self.config, self.archive, EnvironmentFailure.code, summary, fix)]
        )


def pin_all(
    config: Config,
    archives: Sequence[Archive],
    records: Mapping[str, ArchiveRecord],
    *,
    accept_changed: Collection[str] = (),
    fill_mirrors: bool = False,
) -> tuple[list[PinnedArchive], list[Finding]]:
    """Every archive is tried, so that all problems are reported at once. Wrong bytes outrank a failed network."""

    def attempt(job: _Job) -> PinnedArchive | Refusal | EnvironmentFailure:
        try:
            with tempfile.TemporaryFile() as file:
                return PinnedArchive(job.archive, _pin(job, file))
        except (Refusal, EnvironmentFailure) as error:
            return error

    http = HttpClient()
    jobs = [
        _Job(config, http, archive, records.get(archive.name), archive.name in accept_changed, fill_mirrors)
        for archive in archives
    ]
    results = parallel_map(attempt, jobs, ARCHIVES_AT_ONCE)
    findings = [each for job in jobs for each in job.findings]
    errors = [result for result in results if not isinstance(result, PinnedArchive)]
    problems = [each for error in errors for each in error.findings]
    if errors and not any(isinstance(error, Refusal) for error in errors):
        raise EnvironmentFailure.from_findings(problems + findings, "No file in the workspace was changed.")
    return [result for result in results if isinstance(result, PinnedArchive)], problems + findings


def _pin(job: _Job, file: IO[bytes]) -> ArchiveRecord:
    archive = job.archive
    expected = archive.sha256 or job.locked
    origin = probe(job.http, archive.url, expected, into=file)
    source = _mirror_with(job, origin, expected, file) if origin.state in (MISSING, UNREACHABLE) else origin
    contents = _contents(job, source, file)
    _refuse_change(job, source)
    if job.old and job.old.sha256 != source.digest:
        job.note(Code.ARCHIVE_REPINNED, f"{archive.name} had sha256 {job.old.sha256}, and now has {source.digest}")
    if not job.old:
        job.findings += generated_tarball(archive.name, [archive.url], job.config.name, archive.line)

    def try_mirror(mirror: Mirror) -> Probe:
        url = mirror.url_of(archive.url)
        return source if url == source.url else probe(job.http, url, source.digest)

    probes = dict(zip(archive.mirrors, parallel_map(try_mirror, archive.mirrors), strict=True))
    if wrong := [f"{each.url} {each.detail}" for each in probes.values() if each.state == MISMATCHED]:
        summary = f"a mirror has other bytes for {archive.name}, whose sha256 is {source.digest}"
        raise job.refuse(Code.MIRROR_MISMATCHED, summary, "mend the mirror's copy, or remove the mirror", *wrong)
    states = {mirror.url: _mirror_state(job, mirror, each, source.digest, file) for mirror, each in probes.items()}
    return ArchiveRecord(
        archive.name, archive.url, source.digest, origin.state, contents.type, contents.prefix or "", states
    )


def _mirror_with(job: _Job, origin: Probe, expected: str, file: IO[bytes]) -> Probe:
    """A mirror can stand in for the origin only where the sha256 is known already."""
    for mirror in job.archive.mirrors if expected else ():
        if (found := probe(job.http, mirror.url_of(origin.url), expected, into=file)).state == GOOD:
            return found
    summary = f"{job.archive.name}: {origin.url.partition('?')[0]} {origin.detail}"
    if origin.state == MISSING:
        raise job.refuse(Code.ORIGIN_MISSING, summary, "correct the URL")
    raise job.fail(summary, "try again later; a login goes in netrc")


def _refuse_change(job: _Job, source: Probe) -> None:
    archive = job.archive
    if source.state == GOOD:
        return
    if archive.sha256:
        summary = f"{archive.url} does not have the sha256 that is declared for {archive.name}"
        fix = "find out why; if you trust the file, declare its sha256"
        details = f"declared: {archive.sha256}", f"found:    {source.digest}"
    else:
        summary = f"{archive.url} has other bytes than when {archive.name} was locked"
        fix = f"find out why; if you trust the new file, updater lock --accept-changed {archive.name}"
        details = f"locked: {job.locked}", f"now:    {source.digest}"
    raise job.refuse(Code.CHANGED_ARCHIVE, summary, fix, *details)


def _contents(job: _Job, source: Probe, file: IO[bytes]) -> archive_contents.Contents:
    archive = job.archive
    try:
        contents = archive_contents.inspect(file)
        declared = archive.strip_prefix
        is_checked = declared and contents.prefix not in (None, declared) and source.state == GOOD
        if is_checked and not archive_contents.inspect(file, declared).prefix:
            fix = "remove strip-prefix, so that it is found"
            raise job.refuse(Code.WRONG_PREFIX, f"{archive.name} has no folder {declared}", fix)
    except archive_contents.NotAnArchive as error:
        expected = f", where sha256 {archive.sha256 or job.locked} was expected" * (source.state != GOOD)
        summary = f"{source.url} is not an archive{expected}: {error}"
        raise job.refuse(Code.NOT_AN_ARCHIVE, summary, "check the URL; a login goes in netrc") from None
    except archive_contents.TooLarge as error:
        raise job.refuse(Code.ARCHIVE_TOO_LARGE, f"{source.url} is refused: {error}", None) from None
    if contents.prefix is None and archive.strip_prefix is None:
        summary = f"the members of a {contents.type} cannot be listed, so {archive.name} has no strip_prefix"
        job.note(Code.UNKNOWN_PREFIX, summary, "declare strip-prefix")
    return contents


def _mirror_state(job: _Job, mirror: Mirror, found: Probe, sha256: str, file: IO[bytes]) -> str:
    if found.state != GOOD and job.fill_mirrors and mirror.upload:
        return _fill(job, mirror, sha256, file)
    if found.state == MISSING and job.fill_mirrors:
        summary = f"the mirror {mirror.url} lacks {job.archive.name}, and has nowhere to upload to"
        raise job.refuse(Code.NO_UPLOAD, summary, f'write it as {{ url = "{mirror.url}", upload = "s3://BUCKET" }}')
    if found.state != UNREACHABLE:
        return found.state
    summary = f"{found.url} {found.detail}"
    if job.fill_mirrors or (job.config.bazel and job.config.bazel.require_mirrors):
        raise job.fail(summary, "try again later")
    if job.old and job.locked == sha256 and job.old.mirrors.get(mirror.url) == GOOD:
        # One bad minute should not rewrite the Bazel files.
        job.note(Code.MIRROR_UNREACHABLE, f"{summary}; it stays, as it was verified before")
        return GOOD
    job.note(Code.MIRROR_UNREACHABLE, summary, severity="note")
    return UNREACHABLE


def _fill(job: _Job, mirror: Mirror, sha256: str, file: IO[bytes]) -> str:
    """A bucket often answers 403 for what it lacks, so an unreachable mirror gets the upload too."""
    origin = job.archive.url
    is_new = buckets.upload(job.config.root, mirror.upload, mirror.key_of(origin), file)
    found = probe(job.http, mirror.url_of(origin), sha256)
    done = f"{job.archive.name} {'was uploaded to' if is_new else 'is already in'} {mirror.upload}"
    if found.state == GOOD:
        job.note(Code.UPLOADED, f"{done}, and was read back from {found.url}", severity="note")
        return GOOD
    summary, fix = f"{done}, but {found.url} {found.detail}", "check that the mirror's url serves that place in public"
    raise (
        job.fail(summary, fix)
        if found.state == UNREACHABLE
        else job.refuse(Code(f"mirror-{found.state}"), summary, fix)
    )
