"""`updater archive add` and `updater archive sync`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from updater.archives import records as archives
from updater.archives.pin import pin_all
from updater.archives.pinned import PinnedArchive
from updater.bazel import generate as bazel
from updater.lockfile.format import read_lock
from updater.model.errors import UsageError
from updater.model.finding import Finding, has_errors, merge_findings
from updater.project.config.edit import config_change, edit_config
from updater.project.config.loader import Config


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    """With an error among them, nothing may be written."""
    files: bazel.Files = field(default_factory=dict)
    pinned: list[PinnedArchive] = field(default_factory=list)
    """The archives that the command was about."""


def add(config: Config, name: str, values: dict[str, str], *, fill_mirrors: bool) -> Outcome:
    """`values` are keys of the archive's table. A name that is there already keeps its other keys."""
    old = config.table.table("archives").table(name)
    if old.string("sha256") and old.string("url") != values["url"] and "sha256" not in values:
        message = f"{name} declares the sha256 of its old URL"
        raise old.error("sha256", message, "pass --sha256 with the new one, or remove this line")

    def change(tool: Any) -> None:
        if "archives" not in tool:
            tool["archives"] = _table_in(tool, holds_tables=True)
        if name in tool["archives"]:
            table = tool["archives"][name]
            table.update({_spelling(table, key): value for key, value in values.items()})
        else:
            table = _table_in(tool["archives"])
            table.update(values)
            tool["archives"][name] = table

    edited = edit_config(config, change)
    outcome = _pin(edited, [name], fill_mirrors)
    return replace(outcome, files={**outcome.files, **(config_change(edited) if edited.text != config.text else {})})


def sync(config: Config) -> Outcome:
    """It starts from the configuration, so that it can fill a required mirror before the first lock."""
    mirrored = [archive.name for archive in config.bazel.archives if archive.mirrors] if config.bazel else []
    if not mirrored:
        fix = "set mirrors in [tool.updater.bazel], then: updater archive add NAME URL"
        raise UsageError("no archive has a mirror", path=config.name, fix=fix)
    return _pin(config, mirrored, True)


def _table_in(parent: object, *, holds_tables: bool = False) -> Any:
    return tomlkit.inline_table() if isinstance(parent, InlineTable) else tomlkit.table(holds_tables)


def _spelling(table: Any, key: str) -> str:
    return key.replace("-", "_") if key.replace("-", "_") in table else key


def _pin(config: Config, names: list[str], fill_mirrors: bool) -> Outcome:
    assert config.bazel
    locks = {spec: lock for spec in config.locks if (lock := read_lock(config.root, spec.path))}
    if has_errors(findings := bazel.config_errors(config) or bazel.lock_findings(config, locks)):
        return Outcome(findings)
    chosen = [archive for archive in config.bazel.archives if archive.name in names]
    pinned, findings = pin_all(config, chosen, archives.read_records(config), fill_mirrors=fill_mirrors)
    findings += [problem for each in pinned for problem in archives.record_findings(config, each)]
    if has_errors(findings):
        return Outcome(merge_findings(findings))
    rest = replace(config.bazel, archives=tuple(each for each in config.bazel.archives if each not in chosen))
    others, more = archives.update_records(replace(config, bazel=rest), offline=False, refresh=False, accept_changed=())
    files, notes = bazel.plan_files(config, locks, sorted([*pinned, *others], key=lambda each: each.archive.name))
    return Outcome(merge_findings([*findings, *more, *notes]), files, pinned)
