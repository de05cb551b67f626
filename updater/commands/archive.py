"""`updater archive add`, `sync` and `verify`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from updater.archives.pin import pin_archives
from updater.archives.pinned import PinnedArchive
from updater.archives.records import read_pinned_archives, read_records, record_findings, update_records
from updater.archives.verify import archive_downloads
from updater.bazel import generate as bazel
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.generated_files import DOWNLOAD_LOCK, FileChanges
from updater.lockfile.format import read_lock
from updater.lockfile.verify import RELOCK
from updater.locking.options import LockOptions
from updater.model.codes import Code
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding, Severity, has_errors, merge_findings
from updater.model.lock import Lock
from updater.model.release import File
from updater.project.config.edit import config_change, edit_config
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.starlark.downloads import Download


@dataclass(frozen=True)
class Outcome:
    """The result of `add` or `sync`. If a finding is an error, nothing may be written."""

    findings: list[Finding]
    files: FileChanges = field(default_factory=dict)
    pinned: list[PinnedArchive] = field(default_factory=list)
    """The archives that the command was about."""
    downloads: dict[File, list[str]] = field(default_factory=dict)
    """The wheels, source archives and interpreters that it was about, each with its URLs."""


def add(config: Config, name: str, values: dict[str, str], *, upload: bool) -> Outcome:
    """Add an archive with these keys to the configuration, and pin it. An existing archive keeps its other keys."""
    existing = config.table.table("archives").table(name)
    if existing.string("sha256") and existing.string("url") != values["url"] and "sha256" not in values:
        message = f"{name} declares the sha256 of its old URL"
        raise existing.error("sha256", message, "pass --sha256 with the new one, or remove this line")

    edited = edit_config(config, lambda tool: _set_archive(tool, name, values))
    outcome = _pin(edited, [name], upload=upload, fill_downloads=False)
    if edited.text == config.text:
        return outcome
    return replace(outcome, files={**outcome.files, **config_change(edited)})


def sync(config: Config) -> Outcome:
    """Upload what the mirrors do not have. It needs no archive lock, so it can fill a required mirror first."""
    settings = config.bazel
    names = [archive.name for archive in settings.archives if archive.mirrors] if settings else []
    fill_downloads = bool(settings and settings.mirrors and settings.has_downloads)
    if not names and not fill_downloads:
        fix = "set mirrors in [tool.updater.bazel]"
        if not (settings and settings.has_downloads):
            fix += ", then: updater archive add NAME URL"
        raise UsageError("no mirror is configured", path=config.name, fix=fix)
    return _pin(config, names, upload=True, fill_downloads=fill_downloads)


def locked_downloads(config: Config) -> tuple[list[Download], set[str]]:
    """Return our downloads with every configured mirror, and the URLs among them that the Bazel files leave out."""
    pinned_archives, findings = read_pinned_archives(config)
    download_lock = DownloadLock()
    if config.bazel and config.bazel.has_downloads:
        download_lock, download_findings = bazel.recorded_downloads(config, _read_locks(config))
        findings += download_findings + _missing_locks(config, severity="error")
    drift_codes = Code.ARCHIVE_DRIFT, Code.BAZEL_DRIFT, Code.MISSING_LOCK
    drift = [finding for finding in findings if finding.code in drift_codes]
    if drift:
        raise Refusal.from_findings(drift, "The archives must be locked first.")
    downloads = []
    unused_urls: set[str] = set()
    for pinned in pinned_archives:
        archive, *remote_files = archive_downloads(pinned, config.name)
        downloads += [archive, *remote_files]
        unused_urls.update(url for url in archive.urls if url not in pinned.urls)
    mirrors = config.bazel.mirrors if config.bazel else ()
    for record in download_lock.files.values():
        urls = record.all_urls(mirrors)
        download = Download(DOWNLOAD_LOCK, 0, record.file.name, urls=tuple(urls), digest=record.file.sha256)
        downloads.append(download if urls else replace(download, unevaluated="it has no mirror and no origin"))
        unused_urls.update(set(urls).difference(record.urls(mirrors)))
    if config.bazel and config.bazel.require_mirrors:
        return downloads, set()
    return downloads, unused_urls


def _set_archive(tool: Any, name: str, values: dict[str, str]) -> None:
    if "archives" not in tool:
        tool["archives"] = _new_table(tool, is_super_table=True)
    archives = tool["archives"]
    if name not in archives:
        table = _new_table(archives)
        table.update(values)
        archives[name] = table
        return
    for key, value in values.items():
        bazel_spelling = key.replace("-", "_")
        archives[name][bazel_spelling if bazel_spelling in archives[name] else key] = value


def _new_table(parent: object, *, is_super_table: bool = False) -> Any:
    return tomlkit.inline_table() if isinstance(parent, InlineTable) else tomlkit.table(is_super_table)


def _read_locks(config: Config) -> dict[LockSpec, Lock]:
    locks = {spec: read_lock(config.root, spec.path) for spec in config.locks}
    return {spec: lock for spec, lock in locks.items() if lock}


def _missing_locks(config: Config, *, severity: Severity) -> list[Finding]:
    """The wheels of a lock that is not there cannot be handled, and must not be passed over in silence."""
    if not config.bazel or not config.bazel.hermetic:
        return []
    paths = dict.fromkeys(spec.path for spec in config.locks if spec.set_name in config.bazel.hubs)
    summary = "this lock is missing, so its wheels are not known"
    return [
        Finding(code=Code.MISSING_LOCK, summary=summary, fix=RELOCK, path=path, severity=severity)
        for path in paths
        if not (config.root / path).is_file()
    ]


def _pin(config: Config, names: Collection[str], *, upload: bool, fill_downloads: bool) -> Outcome:
    """Download the named archives, then update the others and the Bazel files as `lock` does."""
    assert config.bazel
    locks = _read_locks(config)
    findings = bazel.config_errors(config) or bazel.lock_findings(config, locks)
    if has_errors(findings):
        return Outcome(findings)

    chosen = [archive for archive in config.bazel.archives if archive.name in names]
    pinned_archives, findings = pin_archives(config, chosen, read_records(config), upload=upload)
    for pinned in pinned_archives:
        findings += record_findings(config, pinned)
    if has_errors(findings):
        return Outcome(merge_findings(findings))

    others = tuple(archive for archive in config.bazel.archives if archive.name not in names)
    others_only = replace(config, bazel=replace(config.bazel, archives=others))
    other_archives, other_findings = update_records(others_only, offline=False, refresh=False, accept_changed=())
    all_archives = sorted([*pinned_archives, *other_archives], key=lambda pinned: pinned.archive.name)
    downloads, download_findings = bazel.plan_downloads(config, locks, LockOptions(), upload=fill_downloads)
    files, file_findings = bazel.plan_files(config, locks, all_archives, downloads)
    findings += [*other_findings, *download_findings, *file_findings]
    if not fill_downloads:
        return Outcome(merge_findings(findings), files, pinned_archives)
    findings += _missing_locks(config, severity="warning")
    urls = {file: record.urls(config.bazel.mirrors) for file, record in sorted(downloads.files.items())}
    return Outcome(merge_findings(findings), files, pinned_archives, urls)
