"""`updater diff`: the working tree's pins against those of a git revision."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.format import parse_lock, read_lock
from updater.lockfile.verify import is_new_target
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock, Pin
from updater.model.target import Target, TargetId
from updater.project.config.loader import Config, parse_config
from updater.project.config.sets import LockSpec
from updater.project.config.table import parse_toml
from updater.system import git


class _LockedTarget(NamedTuple):
    target_id: TargetId
    target: Target
    pins: Mapping[str, Pin]


def diff(config: Config, revision: str) -> tuple[list[Change], list[Finding]]:
    """Return how the pins changed since a revision, and notes on the targets that only one side has.

    Each side's own configuration says which lock a target has, so a renamed lock is no change.
    """
    before = _locked_targets(_locks_at(config, revision))
    after = _locked_targets(_locks_on_disk(config))
    comparisons = [
        Comparison(now.target_id, now.target, before[key].pins, now.pins) for key, now in after.items() if key in before
    ]

    findings = []
    added = tuple(now.target_id for key, now in after.items() if key not in before)
    if added:
        summary = f"these targets had no lock at {revision}"
        findings.append(Finding(code=Code.NEW_TARGET, summary=summary, targets=added, severity="note"))
    removed = tuple(then.target_id for key, then in before.items() if key not in after)
    if removed:
        summary = "these targets no longer have a lock"
        findings.append(Finding(code=Code.GONE_TARGET, summary=summary, targets=removed, severity="note"))
    return compare(comparisons), findings


def _locks_at(config: Config, revision: str) -> dict[LockSpec, Lock | None]:
    commit = git.resolve_revision(config.root, revision)
    config_text = git.text_at(config.root, commit, config.name) or ""
    config_name = f"{revision}:{config.name}"
    # From before the project used this tool, today's paths are the best guess.
    if "updater" in parse_toml(config_text, config_name).table("tool"):
        config = parse_config(config_text, config.root, config_name)

    locks = {}
    for path in _lock_paths(config):
        text = git.text_at(config.root, commit, path)
        locks[path] = None if text is None else parse_lock(text, path)
    return {spec: locks[spec.path] for spec in config.locks}


def _locks_on_disk(config: Config) -> dict[LockSpec, Lock | None]:
    locks = {path: read_lock(config.root, path) for path in _lock_paths(config)}
    return {spec: locks[spec.path] for spec in config.locks}


def _lock_paths(config: Config) -> list[str]:
    """Several Pythons may share a file."""
    return list(dict.fromkeys(spec.path for spec in config.locks))


def _locked_targets(locks: Mapping[LockSpec, Lock | None]) -> dict[object, _LockedTarget]:
    """The keys leave out the patch number and the minimum glibc or macOS, so that changing those keeps the target."""
    locked: dict[object, _LockedTarget] = {}
    for spec, lock in locks.items():
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            if lock is None or is_new_target(target, lock, spec):
                continue
            key = spec.set_name, target.python.sort_key, target.platform.name
            locked[key] = _LockedTarget(target_id, target, lock.pins_for(target))
    return locked
