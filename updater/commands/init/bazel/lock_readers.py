"""What else in a project's Bazel files reads the locks, and what adopting them means for it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from updater.commands.init.bazel.mentions import ProjectTexts
from updater.commands.init.bazel.replacement import CannotReplace
from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.readers.bazel_calls import GAZELLE_MANIFEST, origin_of, strings
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.other_rule_sets import rule_set_of
from updater.commands.init.readers.project import Project
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.project.config.indexes import is_same_index, public_index
from updater.project.config.sets import LockSpec
from updater.starlark.calls import Call

_ALL_REQUIREMENTS = r"\ball_(whl_|data_)?requirements"
_CHOOSE_A_LOCK = "to keep a lock that Bazel does not read, name it: updater init --output PATH"


def leave_foreign_locks(project: Project, *, has_given_output: bool) -> None:
    """Report the locks that other rule sets parse. Raises Refusal if Bazel reads no other lock."""
    paths_by_call: dict[Call, list[str]] = {}
    for path, call in project.foreign_locks.items():
        paths_by_call.setdefault(call, []).append(path)
    has_other_locks = any(use.lock_path not in project.foreign_locks for use in project.lock_uses)
    errors = []
    for call, paths in paths_by_call.items():
        summary = "\n".join([f"@{rule_set_of(call)} parses these locks itself, so they are left as they are", *paths])
        origin = origin_of(call)
        project.evidence.not_adopted(origin, summary)
        errors.append(
            Finding(code=Code.NOT_ADOPTED, summary=summary, fix=_CHOOSE_A_LOCK, path=origin.path, line=origin.line)
        )
    if errors and not has_other_locks and not has_given_output:
        raise Refusal.from_findings(errors, "Nothing was written, because Bazel reads no lock that can be adopted.")


def refuse_broken_hubs(draft: Draft, kept_hubs: Mapping[str, CannotReplace]) -> None:
    """Raise Refusal if a hub that stays as it is would not build from the new locks."""
    errors: list[Finding] = []
    for lock in (lock for draft_set in draft.sets for lock in draft_set.existing_locks if lock.hub in kept_hubs):
        if lock.is_taken_over:
            errors += _lost_indexes(lock)
            continue
        origin, reason = kept_hubs[lock.hub].origin, kept_hubs[lock.hub].reason
        summary = f"@{lock.hub} reads {lock.path}, and cannot be made to read another lock: {reason}"
        errors.append(Finding(code=Code.NOT_ADOPTED, summary=summary, path=origin.path, line=origin.line))
    if errors:
        raise Refusal.from_findings(errors, "Nothing was written, because Bazel would not build from the new locks.")


def _lost_indexes(lock: ExistingLock) -> Iterator[Finding]:
    """rules_python takes its indexes from a lock's own lines too, and `lock` writes none."""
    known = [public_index(), *(url for use in lock.uses for url in use.indexes.urls)]
    for line in lock.index_options:
        if not all(any(is_same_index(url, other) for other in known) for url in line.urls):
            yield Finding(
                code=Code.NOT_ADOPTED,
                summary=f"lock would remove this line, from which @{lock.hub} learns of an index",
                fix="add it to the hub's extra_pip_args",
                path=line.origin.path,
                line=line.origin.line,
            )


def manifest_updates(project: Project, draft: Draft) -> list[str]:
    """Return the command that updates each of gazelle's manifests that may have the hash of an adopted lock."""
    bazel = project.bazel
    assert bazel
    adopted = {lock.path for draft_set in draft.sets for lock in draft_set.existing_locks}
    commands = []
    for call in bazel.build_calls:
        requirements = call.keywords.get("requirements")
        if call.name != GAZELLE_MANIFEST or not requirements or not adopted:
            continue
        # A label that is not a file may be a target that lists the lock.
        files = {bazel.path_of(label, call) or "" for label in strings(requirements)}
        if not files or any(path in adopted or not project.tree.exists(path) for path in files):
            commands.append(f"bazel run //{posixpath.dirname(call.entry)}:{call.string('name') or 'NAME'}.update")
            project.evidence.fact(origin_of(call), "gazelle's manifest has a hash of the lock")
    return commands


def report_vendored_copies(project: Project, draft: Draft, texts: ProjectTexts) -> None:
    """Warn of each rule that takes a hub's requirements.bzl as a file. In a WORKSPACE that has the lock's hashes."""
    assert project.bazel
    if project.bazel.mode != "workspace":
        return
    for hub in dict.fromkeys(draft_set.hub for draft_set in draft.sets if draft_set.hub):
        for mention in texts.find(rf'[=\[:] ?"@{re.escape(hub)}//:requirements\.bzl"', {}, only_bazel=True):
            summary = f"this copies the requirements.bzl of @{hub}, in which the hashes will change"
            project.evidence.not_adopted(mention.origin, summary, "update your copy after the first lock")


def report_all_requirements(
    project: Project, draft: Draft, locks: Mapping[LockSpec, Lock], texts: ProjectTexts
) -> None:
    """Warn where a hub's `all_requirements` and its like get other members. They list what every target has."""
    for hub in dict.fromkeys(draft_set.hub for draft_set in draft.sets if draft_set.hub):
        before, after = _common_pins([draft_set for draft_set in draft.sets if draft_set.hub == hub], locks)
        changed = {"gains": after - before, "loses": before - after}
        changes = [f"{verb} {', '.join(sorted(names))}" for verb, names in changed.items() if names]
        use = next(texts.find(_ALL_REQUIREMENTS, {}, only_bazel=True), None) if changes else None
        if use:
            summary = f"{use.text} of @{hub} has what every platform needs, so it {' and '.join(changes)}"
            fix = "name a package that it loses in the deps that need it" if changed["loses"] else None
            project.evidence.not_adopted(use.origin, summary, fix)


def _common_pins(sets: list[DraftSet], locks: Mapping[LockSpec, Lock]) -> tuple[set[str], set[str]]:
    """The packages that all targets of some sets have, in the old locks and in the new."""
    before, after = [], []
    for draft_set in sets:
        for spec, lock in locks.items():
            if spec.set_name == draft_set.name and spec.python in draft_set.locks:
                before += [set(draft_set.locks[spec.python].pins_for(target)) for target in spec.targets]
                after += [set(lock.pins_for(target)) for target in spec.targets]
    return (set.intersection(*before), set.intersection(*after)) if before else (set(), set())
