"""Verifying a file's copies on its mirrors, and uploading those that are missing. For archives and wheels alike."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TypeVar

from updater.archives import buckets
from updater.archives.findings import MIRROR_CODES, Subject
from updater.archives.probe import Probe, probe
from updater.archives.states import GOOD, MISMATCHED, MISSING, UNREACHABLE
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding
from updater.project.config.archives import Mirror
from updater.system.http import HttpClient
from updater.system.threads import parallel_map

_FILES_AT_ONCE = 4
# After this many files in a row a mirror counts as down, since waiting for each of hundreds would take hours.
_MAX_UNANSWERED = 4

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class MirroredFile:
    """A file whose sha256 is known, and where its copies should be."""

    subject: Subject
    sha256: str
    mirrors: Sequence[Mirror]
    mirror_path: str
    """Its path below each mirror's URL."""
    verified_before: Collection[str] = ()
    """The URLs of the mirrors on which an earlier run verified this sha256."""


@dataclass
class MirrorReport:
    """What a file's mirrors answered."""

    states: dict[str, str] = field(default_factory=dict)
    """By the mirror's URL."""
    findings: list[Finding] = field(default_factory=list)
    """Warnings and notes. An error is raised instead."""
    uploaded: list[str] = field(default_factory=list)
    """The URLs of the mirrors that got the file in this run."""
    kept: list[str] = field(default_factory=list)
    """The URLs of the mirrors that were unreachable, and count as good because they were verified before."""


@dataclass(frozen=True, kw_only=True)
class MirrorClient:
    """Reads from mirrors and uploads to them, from any thread."""

    root: Path
    """The folder that a relative `upload` starts from."""
    required: bool
    """Whether `require-mirrors` is set."""
    upload: bool
    """Whether to upload a file to the mirrors that do not have it."""
    http: HttpClient
    _silent: dict[str, list[Probe]] = field(default_factory=dict)
    """The requests to which each mirror has given no answer since it last gave one."""

    def download(self, file: MirroredFile, into: IO[bytes]) -> Probe | None:
        """Download the file from the first mirror that has the right bytes. Return None if no mirror does."""
        for mirror in file.mirrors:
            result = probe(self.http, mirror.url_of(file.mirror_path), file.sha256, into=into)
            if result.state == GOOD:
                return result
        return None

    def verify(
        self, file: MirroredFile, content: Callable[[], IO[bytes]], *, already_tried: Probe | None = None
    ) -> MirrorReport:
        """Download and hash the copy on every mirror. Raises Refusal or EnvironmentFailure.

        `content` returns the verified bytes, and is called only for an upload.
        """

        def try_mirror(mirror: Mirror) -> Probe:
            url = mirror.url_of(file.mirror_path)
            if already_tried and already_tried.url == url:
                return already_tried
            silent = self._silent.setdefault(mirror.url, [])
            if len(silent) >= _MAX_UNANSWERED:
                return replace(silent[-1], url=url)
            result = probe(self.http, url, file.sha256)
            self._silent[mirror.url] = [] if result.answered else [*self._silent[mirror.url], result]
            return result

        results = parallel_map(try_mirror, file.mirrors)
        _refuse_mismatches(file, results)
        report = MirrorReport()
        for mirror, result in zip(file.mirrors, results, strict=True):
            # A bucket often answers 403 for a file that it does not have, so an unreachable mirror gets the upload too.
            if result.state != GOOD and self.upload and mirror.upload:
                report.findings.append(self._upload(file, mirror, content()))
                report.states[mirror.url] = GOOD
                report.uploaded.append(mirror.url)
            elif result.state == MISSING and self.upload:
                raise _nowhere_to_upload(file, mirror)
            elif result.state == UNREACHABLE:
                self._record_unreachable(file, mirror, result, report)
            else:
                report.states[mirror.url] = result.state
        return report

    def _record_unreachable(self, file: MirroredFile, mirror: Mirror, result: Probe, report: MirrorReport) -> None:
        summary = f"{result.url} {result.detail}"
        if self.upload or self.required:
            raise file.subject.failure(summary, fix="try again later")
        if mirror.url in file.verified_before:
            # A short outage should not rewrite the Bazel files.
            summary += "; it stays, as it was verified before"
            report.findings.append(file.subject.finding(Code.MIRROR_UNREACHABLE, summary, severity="warning"))
            report.kept.append(mirror.url)
            report.states[mirror.url] = GOOD
        else:
            report.findings.append(file.subject.finding(Code.MIRROR_UNREACHABLE, summary, severity="note"))
            report.states[mirror.url] = UNREACHABLE

    def _upload(self, file: MirroredFile, mirror: Mirror, content: IO[bytes]) -> Finding:
        """An upload counts only when the same bytes come back from the mirror's public URL."""
        if buckets.upload(self.root, mirror, file.mirror_path, content):
            outcome = f"{file.subject.name} was uploaded to {mirror.upload}"
        else:
            outcome = f"{file.subject.name} is already in {mirror.upload}"
        result = probe(self.http, mirror.url_of(file.mirror_path), file.sha256)
        if result.state == GOOD:
            summary = f"{outcome}, and was read back from {result.url}"
            return file.subject.finding(Code.UPLOADED, summary, severity="note")

        summary = f"{outcome}, but {result.url} {result.detail}"
        fix = "check that the mirror's url serves the files that are uploaded there"
        if result.state == UNREACHABLE:
            raise file.subject.failure(summary, fix=fix)
        raise file.subject.refusal(MIRROR_CODES[result.state], summary, fix=fix)


def try_all(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> tuple[list[_Result], list[Finding]]:
    """Call a function for every file, so that all problems are reported at once. Return the results and the errors.

    Raises EnvironmentFailure if all errors are of that kind. A wrong hash matters more than a server that is down.
    """

    def attempt(item: _Item) -> _Result | Refusal | EnvironmentFailure:
        try:
            return function(item)
        except (Refusal, EnvironmentFailure) as error:
            return error

    results: list[_Result] = []
    errors: list[Finding] = []
    is_refused = False
    for outcome in parallel_map(attempt, items, _FILES_AT_ONCE):
        if isinstance(outcome, Refusal | EnvironmentFailure):
            errors += outcome.findings
            is_refused = is_refused or isinstance(outcome, Refusal)
        else:
            results.append(outcome)
    if errors and not is_refused:
        raise EnvironmentFailure.from_findings(dict.fromkeys(errors), "No file in the workspace was changed.")
    return results, errors


def _refuse_mismatches(file: MirroredFile, results: Sequence[Probe]) -> None:
    details = [f"{result.url} {result.detail}" for result in results if result.state == MISMATCHED]
    if details:
        summary = f"hash mismatch: a mirror has a different file for {file.subject.name}, whose sha256 is {file.sha256}"
        fix = "replace the mirror's copy, or remove the mirror"
        raise file.subject.refusal(Code.MIRROR_MISMATCHED, summary, fix=fix, details=details)


def _nowhere_to_upload(file: MirroredFile, mirror: Mirror) -> Refusal:
    summary = f"the mirror {mirror.url} does not have {file.subject.name}, and no upload location is set"
    fix = f'write it as {{ url = "{mirror.url}", upload = "s3://BUCKET" }}'
    return file.subject.refusal(Code.NO_UPLOAD, summary, fix=fix)
