"""`updater diff`: the working tree's pins against those of a git revision."""

from __future__ import annotations

from collections.abc import Iterable

from updater.lockfile.diff import Change, Comparison, compare
from updater.lockfile.format import parse_lock, read_lock
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.model.target import Target, TargetId
from updater.project.config.loader import Config, parse_config
from updater.project.config.sets import LockSpec
from updater.project.config.table import parse_toml
from updater.system import git


def diff(config: Config, revision: str) -> tuple[list[Change], list[Finding]]:
    """Targets are matched through each side's own configuration, so a renamed lock is no change."""
    commit = git.resolve_revision(config.root, revision)
    text = git.text_at(config.root, commit, config.name) or ""
    label = f"{revision}:{config.name}"
    was = parse_config(text, config.root, label) if "updater" in parse_toml(text, label).table("tool") else config
    texts = ((spec, git.text_at(config.root, commit, spec.path)) for spec in was.locks)
    before = _by_target((spec, None if each is None else parse_lock(each, spec.path)) for spec, each in texts)
    after = _by_target((spec, read_lock(config.root, spec.path)) for spec in config.locks)
    comparisons = [
        Comparison(label, target, before[key][2].pins_for(before[key][1]), lock.pins_for(target))
        for key, (label, target, lock) in after.items()
        if key in before
    ]
    findings = [
        Finding(code=code, summary=summary, targets=labels, severity="note")
        for code, summary, one, other in (
            (Code.NEW_TARGET, f"these targets had no lock at {revision}", after, before),
            (Code.GONE_TARGET, "these targets no longer have a lock", before, after),
        )
        if (labels := tuple(one[key][0] for key in one if key not in other))
    ]
    return compare(comparisons), findings


def _by_target(locks: Iterable[tuple[LockSpec, Lock | None]]) -> dict[object, tuple[TargetId, Target, Lock]]:
    return {
        (spec.set_name, target.python.sort_key, target.platform.name): (label, target, lock)
        for spec, lock in locks
        if lock
        for target, label in zip(spec.targets, spec.target_ids, strict=True)
    }
