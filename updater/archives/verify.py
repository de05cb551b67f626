"""`updater archive verify`: trying every URL, where Bazel stops at the first that works."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from updater.archives import records as archives
from updater.archives.lock import GOOD, MISMATCHED, UNREACHABLE, UNTRIED
from updater.archives.probe import Probe, probe
from updater.model.codes import Code
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding, Severity, has_errors
from updater.project.config.loader import Config
from updater.starlark.reader import read_stanzas
from updater.starlark.stanzas import Stanza
from updater.system.http import HttpClient
from updater.system.paths import workspace_path
from updater.system.text import read_text
from updater.system.threads import parallel_map

MAX_STARLARK_SIZE = 2 * 2**20
UNEVALUATED = "unevaluated"
UNPINNED = "unpinned"
_ROOT_FILES = "MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "WORKSPACE.bzlmod", "REPO.bazel"


@dataclass(frozen=True)
class Row:
    stanza: Stanza
    url: str
    state: str
    detail: str = ""


def configured_stanzas(config: Config) -> tuple[list[Stanza], set[str]]:
    """Our archives with every configured mirror, and the URLs among them that the Bazel files leave out."""
    pinned, findings = archives.read_pinned_archives(config)
    if stale := [finding for finding in findings if finding.code == Code.ARCHIVE_DRIFT]:
        raise Refusal.from_findings(stale, "The archives must be locked first.")
    stanzas, left_out = [], set()
    for each in pinned:
        archive = each.archive
        urls = (*(mirror.url_of(archive.url) for mirror in archive.mirrors), archive.url)
        stanzas.append(Stanza(config.name, archive.line or 0, archive.name, urls, digest=each.record.sha256))
        left_out |= set() if config.bazel and config.bazel.require_mirrors else set(urls) - set(each.urls)
    return stanzas, left_out


def written_stanzas(base: Path, paths: Sequence[str]) -> list[Stanza]:
    """From files, and from the Starlark files under folders. Places are relative to `base`."""

    @cache
    def load(label: str, importer: str) -> tuple[str, str] | None:
        path = _resolve(base, label, importer)
        text = read_text(base, path, MAX_STARLARK_SIZE) if path and (base / path).is_file() else None
        return None if path is None or text is None else (path, text)

    def read(path: str) -> str:
        if (text := read_text(base, path, MAX_STARLARK_SIZE)) is None:
            raise UsageError("there is no such file", path=path)
        return text

    files = dict.fromkeys(file for each in paths for file in _files(base, workspace_path(base, each)))
    return sorted(read_stanzas(files, read, load), key=lambda stanza: (stanza.path, stanza.line))


def _files(base: Path, path: str) -> Iterator[str]:
    if not (base / path).is_dir():
        yield path
    for folder, folders, names in os.walk(base / path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.endswith((".bzl", ".MODULE.bazel")) or name in _ROOT_FILES:
                yield workspace_path(base, str(Path(folder, name)))


def _resolve(base: Path, label: str, importer: str) -> str | None:
    """The path of a file in the importer's own repository."""
    repository, slashes, target = label.partition("//")
    if not slashes:
        return posixpath.normpath(posixpath.join(posixpath.dirname(importer), label.lstrip(":")))
    if repository.strip("@"):
        return None
    folders = Path(os.path.normpath(base / importer)).parents
    root = next((each for each in folders if any((each / name).is_file() for name in _ROOT_FILES)), base)
    return workspace_path(base, str(root / target.replace(":", "/").lstrip("/")))


def try_urls(stanzas: Sequence[Stanza], *, offline: bool) -> list[Row]:
    """A row for each URL, and one for each stanza that is not wholly known. A URL is downloaded once."""
    http = HttpClient()
    wanted = list(dict.fromkeys((url, each.algorithm) for each in stanzas for url in each.urls))

    def fetch(item: tuple[str, str]) -> Probe:
        return Probe(item[0], UNTRIED) if offline else probe(http, item[0], "", algorithm=item[1])

    probes = dict(zip(wanted, parallel_map(fetch, wanted), strict=True))
    rows = []
    for stanza in stanzas:
        found = [probes[url, stanza.algorithm] for url in stanza.urls]
        # With no checksum, the URLs must still agree. The origin comes last.
        expected = stanza.digest or next((each.digest for each in reversed(found) if each.digest), "")
        rows += [_row(stanza, each, expected) for each in found]
        rows += [Row(stanza, "", UNEVALUATED, stanza.unevaluated)] * bool(stanza.unevaluated)
    return rows


def _row(stanza: Stanza, found: Probe, expected: str) -> Row:
    row = Row(stanza, found.url, found.state, found.detail)
    if found.state == GOOD and found.digest != expected:
        return replace(row, state=MISMATCHED, detail=f"has {stanza.algorithm} {found.digest}, not {expected}")
    return replace(row, state=UNPINNED) if found.state == GOOD and not stanza.digest else row


def judge(rows: Sequence[Row], left_out: set[str]) -> list[Finding]:
    def finding(stanza: Stanza, code: Code, summary: str, severity: Severity, fix: str | None = None) -> Finding:
        return Finding(
            code=code,
            summary=summary,
            fix=fix,
            path=stanza.path,
            line=stanza.line or None,
            package=stanza.name,
            severity=severity,
        )

    findings: list[Finding] = []
    for stanza in dict.fromkeys(row.stanza for row in rows):
        findings += archives.generated_tarball(stanza.name, stanza.urls, stanza.path, stanza.line)
        if stanza.invalid:
            findings.append(
                finding(stanza, Code.BAD_CHECKSUM, f"Bazel refuses {stanza.name}: {stanza.invalid}", "error")
            )
        elif stanza.unevaluated:
            summary = f"{stanza.name} could not be evaluated: {stanza.unevaluated}"
            findings.append(finding(stanza, Code.UNEVALUATED, summary, "warning"))
        elif not stanza.digest:
            findings.append(
                finding(stanza, Code.NO_CHECKSUM, f"{stanza.name} has no checksum", "warning", "add sha256")
            )
    for row in rows:
        if row.state not in (GOOD, UNPINNED, UNTRIED, UNEVALUATED):
            severity: Severity = "warning" if row.url in left_out and row.state != MISMATCHED else "error"
            findings.append(finding(row.stanza, Code(f"url-{row.state}"), f"{row.url} {row.detail}", severity))
    return findings


def only_the_network_failed(findings: Sequence[Finding]) -> bool:
    return has_errors(findings) and not has_errors(each for each in findings if each.code != f"url-{UNREACHABLE}")
