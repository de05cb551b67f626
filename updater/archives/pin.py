"""Pinning an archive: downloading it, finding its type and prefix, and verifying its mirrors."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from updater.archives.contents import Contents, NotAnArchive, TooLarge, has_folder, inspect
from updater.archives.findings import Subject, generated_tarball_findings
from updater.archives.lock import ArchiveRecord
from updater.archives.mirrors import MirrorClient, MirroredFile, try_all
from updater.archives.pinned import PinnedArchive
from updater.archives.probe import Probe, bazel_client, probe
from updater.archives.states import GOOD, MISMATCHED, MISSING
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.project.config.archives import Archive
from updater.project.config.loader import Config


def pin_archives(
    config: Config,
    archives: Sequence[Archive],
    records: Mapping[str, ArchiveRecord],
    *,
    accept_changed: Collection[str] = (),
    upload: bool = False,
) -> tuple[list[PinnedArchive], list[Finding]]:
    """Download the archives, and return those that could be pinned, with the findings of all."""
    required = bool(config.bazel and config.bazel.require_mirrors)
    client = MirrorClient(root=config.root, required=required, upload=upload, http=bazel_client(config.root))
    pinners = [
        _ArchivePinner(
            client=client,
            archive=archive,
            subject=Subject(archive.name, config.name, archive.line),
            previous=records.get(archive.name),
            accept_changed=archive.name in accept_changed,
        )
        for archive in archives
    ]
    pinned, findings = try_all(_ArchivePinner.run, pinners)
    for pinner in pinners:
        findings += pinner.findings
    return pinned, findings


@dataclass(kw_only=True)
class _ArchivePinner:
    client: MirrorClient
    archive: Archive
    subject: Subject
    previous: ArchiveRecord | None
    accept_changed: bool
    findings: list[Finding] = field(default_factory=list)
    """Warnings and notes. An error is raised instead."""

    @property
    def locked_sha256(self) -> str:
        """The sha256 on record, which someone may have reviewed. Empty if there is none, or a change is accepted."""
        return self.previous.sha256 if self.previous and not self.accept_changed else ""

    @property
    def expected_sha256(self) -> str:
        return self.archive.sha256 or self.locked_sha256

    def run(self) -> PinnedArchive:
        with tempfile.TemporaryFile() as file:
            origin = probe(self.client.http, self.archive.url, self.expected_sha256, into=file)
            download = origin if origin.state in (GOOD, MISMATCHED) else self._download_from_mirror(origin, file)
            # This comes first, because "it is a web page" says more than "hash mismatch".
            contents = self._inspect(download, file)
            if download.state == MISMATCHED:
                raise self._hash_mismatch(download)
            self._compare_with_previous(download.digest)
            report = self.client.verify(self._mirrored_file(download.digest), lambda: file, already_tried=download)
        self.findings += report.findings
        record = ArchiveRecord(
            name=self.archive.name,
            url=self.archive.url,
            sha256=download.digest,
            origin=origin.state,
            type=contents.type,
            strip_prefix=contents.prefix or "",
            mirrors=report.states,
        )
        return PinnedArchive(self.archive, record)

    def _mirrored_file(self, sha256: str) -> MirroredFile:
        verified_before = []
        if self.previous and self.previous.sealed and self.locked_sha256 == sha256:
            verified_before = [url for url, state in self.previous.mirrors.items() if state == GOOD]
        return MirroredFile(
            subject=self.subject,
            sha256=sha256,
            mirrors=self.archive.mirrors,
            mirror_path=self.archive.mirror_path,
            verified_before=verified_before,
        )

    def _download_from_mirror(self, origin: Probe, file: IO[bytes]) -> Probe:
        """A mirror can stand in for the origin only if the sha256 is already known."""
        if self.expected_sha256:
            download = self.client.download(self._mirrored_file(self.expected_sha256), file)
            if download:
                return download
        summary = f"{self.archive.name}: {origin.url.partition('?')[0]} {origin.detail}"
        if origin.state == MISSING:
            raise self.subject.refusal(Code.ORIGIN_MISSING, summary, fix="correct the URL")
        raise self.subject.failure(summary, fix="try again later; a login goes in netrc")

    def _inspect(self, download: Probe, file: IO[bytes]) -> Contents:
        name = self.archive.name
        declared_prefix = self.archive.strip_prefix
        try:
            contents = inspect(file)
            is_other_prefix = declared_prefix and contents.prefix not in (None, declared_prefix)
            if is_other_prefix and download.state == GOOD and not has_folder(file, declared_prefix or ""):
                fix = "remove strip-prefix, so that it is detected"
                raise self.subject.refusal(Code.WRONG_PREFIX, f"{name} has no folder {declared_prefix}", fix=fix)
        except NotAnArchive as error:
            expectation = "" if download.state == GOOD else f", where sha256 {self.expected_sha256} was expected"
            summary = f"{download.url} is not an archive{expectation}: {error}"
            fix = "check the URL; a login goes in netrc"
            raise self.subject.refusal(Code.NOT_AN_ARCHIVE, summary, fix=fix) from None
        except TooLarge as error:
            raise self.subject.refusal(Code.ARCHIVE_TOO_LARGE, f"{download.url} is refused: {error}") from None
        if contents.prefix is None and declared_prefix is None:
            summary = f"the members of a {contents.type} cannot be listed, so {name} has no strip_prefix"
            self._warn(Code.UNKNOWN_PREFIX, summary, fix="declare strip-prefix")
        return contents

    def _hash_mismatch(self, download: Probe) -> Refusal:
        archive = self.archive
        if archive.sha256:
            summary = f"hash mismatch: {archive.url} does not have the sha256 that is declared for {archive.name}"
            fix = "find out why; if you trust the file, declare its sha256"
            details = [f"declared: {archive.sha256}", f"found:    {download.digest}"]
        else:
            summary = f"hash mismatch: {archive.url} changed after {archive.name} was locked"
            fix = f"find out why; if you trust the new file, updater lock --accept-changed {archive.name}"
            details = [f"locked: {self.locked_sha256}", f"now:    {download.digest}"]
        return self.subject.refusal(Code.CHANGED_ARCHIVE, summary, fix=fix, details=details)

    def _compare_with_previous(self, sha256: str) -> None:
        if self.previous is None:
            self.findings += generated_tarball_findings(self.subject, [self.archive.url])
        elif self.previous.sha256 != sha256:
            summary = f"{self.archive.name} had sha256 {self.previous.sha256}, and now has {sha256}"
            self._warn(Code.ARCHIVE_REPINNED, summary)

    def _warn(self, code: Code, summary: str, fix: str | None = None) -> None:
        self.findings.append(self.subject.finding(code, summary, fix=fix, severity="warning"))
