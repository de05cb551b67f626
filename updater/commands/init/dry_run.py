"""Working out what the first `lock` would do to the existing pins."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.dropped_pins import dropped_by_comments, dropped_by_lock
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.tree import requirement_name
from updater.index.client import IndexClient
from updater.lockfile.format import parse_lock
from updater.lockfile.workspace import Workspace, load_workspace
from updater.locking.layers import relock_layers
from updater.locking.options import LockOptions
from updater.locking.plan import LockPlan
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.model.target import TargetId
from updater.model.wording import abbreviate, count, describe_subset
from updater.project.config.sets import LockSpec
from updater.system.excerpt import excerpt

_INDEX_OPTIONS = "-i ", "--index-url", "--extra-index-url", "--require-hashes"
# With one of these, a setting would be lost or a secret copied.
_ALWAYS_ERRORS = Code.NOT_ADOPTED, Code.SECRET_IN_URL, Code.UV_SETTING


@dataclass
class Outcome:
    """The result of the first `lock`."""

    errors: dict[DraftSet, list[Finding]] = field(default_factory=dict)
    """Why it would fail."""
    dropped: dict[DraftSet, list[Finding]] = field(default_factory=dict)
    """An error for each group of pins that it would remove."""
    changed: list[Finding] = field(default_factory=list)
    """A warning for each pin that it would move, and for those that it would add."""
    upgrades: list[Dependency] = field(default_factory=list)
    """The `-P` arguments that it needs, since it moves no pin unasked only because the pin does not install."""
    locks: dict[LockSpec, Lock] = field(default_factory=dict)

    def problems(self, draft_set: DraftSet) -> list[Finding]:
        """Return what keeps a set from being adopted."""
        return self.errors.get(draft_set, []) + self.dropped.get(draft_set, [])

    def findings(self, *, prune: bool) -> list[Finding]:
        """Return what to report. Most errors are only warnings where there is no pin to lose."""
        findings = list(self.changed)
        has_pins = any(draft_set.has_pins for draft_set in self.errors)
        for errors in self.errors.values():
            for error in errors:
                findings.append(
                    error if has_pins or error.code in _ALWAYS_ERRORS else replace(error, severity="warning")
                )
        for errors in self.dropped.values():
            findings += [replace(error, severity="warning") if prune else error for error in errors]
        return findings


def try_first_lock(draft: Draft, client: IndexClient | None, *, for_bazel: bool) -> Outcome:
    """Resolve the draft as `lock` would. With no client, go by the `via` comments of the locks.

    With no pins to lose this is needed only `for_bazel`, where the choice of a hub depends on the pins.
    """
    try:
        workspace = load_draft(draft)
        errors = {draft_set: list(_structural_errors(draft_set, workspace)) for draft_set in draft.sets}
        if any(errors.values()):
            return Outcome(errors=errors)
        if client is None or not (for_bazel or any(draft_set.has_pins for draft_set in draft.sets)):
            return Outcome(dropped={draft_set: dropped_by_comments(draft_set, workspace) for draft_set in draft.sets})
        return _resolve(draft, workspace, client)
    except (UsageError, Refusal) as error:
        return Outcome(errors=_errors_by_set(draft, error.findings))


def load_draft(draft: Draft) -> Workspace:
    """Return the workspace as it would be with a draft and its new files saved."""
    config = draft.config()
    texts = draft.starting_locks(config)
    locks = {spec: parse_lock(texts[spec.path], spec.path) for spec in config.locks if spec.path in texts}
    return load_workspace(config, draft.new_inputs).with_locks(locks)


def _structural_errors(draft_set: DraftSet, workspace: Workspace) -> Iterator[Finding]:
    """Yield the errors that need no index, and warn of the lines of a lock that `lock` would not write again."""
    yield from (finding for finding in workspace.policies[draft_set.name].findings if finding.severity == "error")
    for lock in draft_set.existing_locks:
        for line in () if draft_set.inputs.has_text_of_lock else lock.other_lines:
            if line.unreadable:
                summary = f"{excerpt(line.text)!r} cannot be read as a pin"
                fix = "correct or delete the line"
                yield Finding(code=Code.BAD_INPUT, summary=summary, fix=fix, path=lock.path, line=line.line)
            elif line.text.startswith("-e ") and "://" not in line.text and not draft_set.is_required:
                summary = f"whoever installs it with pip would no longer get {excerpt(line.text)!r}"
                yield Finding(code=Code.STRAY_LINE, summary=summary, path=lock.path, line=line.line)
            elif (
                not line.text.startswith(_INDEX_OPTIONS)
                and "git+" not in line.text
                and requirement_name(line.text) not in lock.direct_urls
            ):
                summary = f"{excerpt(line.text)!r} is not a pin, and lock will remove it"
                draft_set.evidence.not_adopted(Origin(lock.path, line.line), summary)


def _resolve(draft: Draft, workspace: Workspace, client: IndexClient) -> Outcome:
    drift = {spec: workspace.verify_lock(spec, workspace.locks.get(spec)) for spec in workspace.config.locks}
    plan = relock_layers(workspace, drift, LockOptions(), client)
    upgrades, reasons = _uninstallable_pins(plan)
    if upgrades:
        retried = relock_layers(workspace, drift, LockOptions(packages=tuple(upgrades)), client)
        plan = plan if has_errors(retried.findings) else retried
    if has_errors(plan.findings):
        return Outcome(errors=_errors_by_set(draft, plan.findings))
    locks = workspace.locks | plan.locks
    return Outcome(
        dropped={draft_set: dropped_by_lock(draft_set, locks) for draft_set in draft.sets},
        changed=[*_moved_pins(plan, reasons), *_added_pins(draft, locks)],
        upgrades=upgrades,
        locks=locks,
    )


def _uninstallable_pins(plan: LockPlan) -> tuple[list[Dependency], dict[str, str]]:
    """A `-P` for each pin that a target cannot install, and why. The bound lets the other targets keep the pin."""
    bounds = {}
    reasons = {}
    for blocker in sorted(
        (blocker for blocker in plan.blockers if blocker.version), key=lambda found: found.version or 0
    ):
        name = blocker.finding.package
        if name and blocker.finding.in_lock:
            bounds[name] = Dependency(name, specifier=f"<={blocker.version}".partition("+")[0])
            reasons[name] = blocker.finding.summary
    return [bounds[name] for name in sorted(bounds)], reasons


def _moved_pins(plan: LockPlan, reasons: Mapping[str, str]) -> Iterator[Finding]:
    for change in plan.changes:
        reason = reasons.get(change.package) or change.reason
        for move in change.moves:
            if move.kind in ("upgraded", "downgraded"):
                yield Finding(
                    code=Code.MOVED_PIN,
                    summary=f"{change.package} must move from {move.old} to {move.new}",
                    details=(reason,) if reason else (),
                    package=change.package,
                    targets=move.targets,
                    severity="warning",
                )


def _added_pins(draft: Draft, new_locks: Mapping[LockSpec, Lock]) -> Iterator[Finding]:
    """One warning for each existing lock. A lock with no pins at all is a new one, and has none."""
    added: dict[str, dict[str, list[TargetId]]] = {}
    all_targets: dict[str, list[TargetId]] = {}
    for spec, new_lock in new_locks.items():
        lock = draft.set_named(spec.set_name).locks.get(spec.python)
        if lock is None or not lock.pins:
            continue
        all_targets.setdefault(lock.path, []).extend(spec.target_ids)
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            pins = new_lock.pins_for(target)
            for name in pins.keys() - lock.names_for(target):
                needed_by = [entry.removeprefix("-r ") for entry in pins[name].via if not entry.startswith("-c ")]
                line = f"{name}=={pins[name].version}, for {abbreviate(needed_by)}"
                added.setdefault(lock.path, {}).setdefault(line, []).append(target_id)
    for path, lines in added.items():
        yield Finding(
            code=Code.ADDED_PIN,
            summary=f"the first lock will add {count(len(lines), 'pin')}",
            details=tuple(line + describe_subset(lines[line], all_targets[path]) for line in sorted(lines)),
            path=path,
            severity="warning",
        )


def _errors_by_set(draft: Draft, findings: list[Finding]) -> dict[DraftSet, list[Finding]]:
    """An error that names no target may be that of any set."""
    errors: dict[DraftSet, list[Finding]] = {draft_set: [] for draft_set in draft.sets}
    for finding in findings:
        names = {target.set_name for target in finding.targets if isinstance(target, TargetId)}
        for draft_set in draft.sets:
            if finding.severity == "error" and (draft_set.name in names or not names):
                errors[draft_set].append(finding)
    return errors
