"""`updater archive verify`: trying every URL, where Bazel stops at the first that works."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from updater.archives.findings import URL_CODES, Subject, generated_tarball_findings
from updater.archives.pinned import PinnedArchive
from updater.archives.probe import Probe, bazel_client, probe
from updater.archives.states import GOOD, MISMATCHED, UNTRIED
from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.project.config.archives import parse_checksum
from updater.starlark.downloads import Download
from updater.system.threads import parallel_map

UNEVALUATED = "unevaluated"
"""The state of a download whose URLs or checksum are not all known."""
UNPINNED = "unpinned"
"""The state of a URL that works, where no checksum is declared."""


@dataclass(frozen=True)
class UrlResult:
    """What one URL of a download answered."""

    download: Download
    url: str
    state: str
    detail: str = ""


def archive_downloads(pinned: PinnedArchive, config_name: str) -> list[Download]:
    """Return a configured archive with all its mirrors, verified or not, then its remote patches and files."""
    archive = pinned.archive
    mirror_urls = [mirror.url_of(archive.mirror_path) for mirror in archive.mirrors]
    declared = Download(config_name, archive.line or 0, archive.name)
    downloads = [replace(declared, urls=(*mirror_urls, archive.url), digest=pinned.record.sha256)]
    for urls, integrity in archive.remote_files:
        try:
            algorithm, digest = parse_checksum(integrity) if integrity else ("sha256", "")
            downloads.append(replace(declared, urls=urls, algorithm=algorithm, digest=digest))
        except ValueError:
            downloads.append(replace(declared, urls=urls, invalid="an integrity is not like sha256-BASE64"))
    return downloads


def try_urls(root: Path, downloads: Sequence[Download], *, offline: bool) -> list[UrlResult]:
    """Return a result for each URL, and one for each download that is not wholly known. Each URL is fetched once."""
    http = bazel_client(root)

    def fetch(request: tuple[str, str]) -> Probe:
        url, algorithm = request
        return Probe(url, UNTRIED) if offline else probe(http, url, "", algorithm=algorithm)

    requests = list(dict.fromkeys((url, download.algorithm) for download in downloads for url in download.urls))
    probe_of = dict(zip(requests, parallel_map(fetch, requests), strict=True))
    results = []
    for download in downloads:
        probes = [probe_of[url, download.algorithm] for url in download.urls]
        # With no checksum, the URLs must still agree with the origin, which comes last.
        digests = [answer.digest for answer in probes if answer.digest]
        expected = download.digest or (digests[-1] if digests else "")
        results += [_compare(download, answer, expected) for answer in probes]
        if download.unevaluated:
            results.append(UrlResult(download, "", UNEVALUATED, download.unevaluated))
    return results


def verify_findings(results: Sequence[UrlResult], unused_urls: Collection[str]) -> list[Finding]:
    """Return the problems in the results. A URL that the Bazel files leave out may be down with only a warning."""
    findings = []
    for download in dict.fromkeys(result.download for result in results):
        findings += generated_tarball_findings(_subject(download), download.urls)
        findings += _declaration_findings(download)
    for result in results:
        if result.state in URL_CODES:
            is_harmless = result.url in unused_urls and result.state != MISMATCHED
            severity: Severity = "warning" if is_harmless else "error"
            summary = f"{result.url} {result.detail}"
            findings.append(_subject(result.download).finding(URL_CODES[result.state], summary, severity=severity))
    return findings


def only_the_network_failed(findings: Sequence[Finding]) -> bool:
    """Return whether there are errors, and each is an unreachable URL."""
    return {finding.code for finding in findings if finding.severity == "error"} == {Code.URL_UNREACHABLE}


def _compare(download: Download, answer: Probe, expected: str) -> UrlResult:
    if answer.state != GOOD:
        return UrlResult(download, answer.url, answer.state, answer.detail)
    if answer.digest != expected:
        return UrlResult(download, answer.url, MISMATCHED, f"has {download.algorithm} {answer.digest}, not {expected}")
    return UrlResult(download, answer.url, GOOD if download.digest else UNPINNED)


def _declaration_findings(download: Download) -> list[Finding]:
    subject = _subject(download)
    if download.invalid:
        return [subject.finding(Code.BAD_CHECKSUM, f"Bazel refuses {download.name}: {download.invalid}")]
    if download.unevaluated:
        summary = f"{download.name} could not be evaluated: {download.unevaluated}"
        return [subject.finding(Code.UNEVALUATED, summary, severity="warning")]
    if not download.digest:
        summary = f"{download.name} has no checksum"
        return [subject.finding(Code.NO_CHECKSUM, summary, fix="add sha256", severity="warning")]
    return []


def _subject(download: Download) -> Subject:
    return Subject(download.name, download.path, download.line or None)
