"""The pins that the first `lock` would remove, and the likely cause."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from updater.commands.init.draft import DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.targets import RELEASED_PYTHONS
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock, Pin
from updater.model.markers import marker_matches
from updater.model.target import PLATFORMS, Platform, Python, Target
from updater.model.wording import count
from updater.project.config.sets import LockSpec

_WRAP_WIDTH = 100


def dropped_by_lock(draft_set: DraftSet, new_locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    """Return an error for each existing lock that has pins which the new locks lack on every target."""
    findings = []
    for lock in draft_set.existing_locks:
        specs = [spec for spec in new_locks if spec.set_name == draft_set.name]
        specs = [spec for spec in specs if draft_set.locks.get(spec.python) is lock]
        applying: set[Pin] = set()
        kept: set[Pin] = set()
        for spec in specs:
            for target in spec.targets:
                old_pins = lock.pins_for(target)
                applying.update(old_pins.values())
                kept.update(old_pins[name] for name in new_locks[spec].pins_for(target) if name in old_pins)
        dropped = applying - kept
        # A uv.lock or the like stays as it is, so what it has for other targets is not lost.
        if lock.is_taken_over:
            elsewhere = [pin for pin in lock.pins if pin.marker and pin not in applying]
            dropped.update(_pins_of_other_targets(draft_set, lock, elsewhere, [spec.python for spec in specs]))
        if dropped:
            findings.append(_finding(draft_set, lock, dropped))
    return findings


def dropped_by_comments(draft_set: DraftSet, workspace: Workspace) -> list[Finding]:
    """Return the same errors as far as `via` comments tell. A pin with no such comment may be needed by any other."""
    inputs = workspace.policies[draft_set.name].inputs
    required = {line.dependency.name for line in inputs.lines if not line.constraint}
    for member in workspace.policies[draft_set.name].members.values():
        required.update(line.dependency.name for lines in member.requirements.values() for line in lines)
    for base in workspace.policies[draft_set.name].base_locks.values():
        required.update(pin.name for pin in base.pins)
    findings = []
    for lock in draft_set.existing_locks:
        if lock.is_taken_over:
            unexplained = {pin.name for pin in lock.pins if not lock.via(pin.name)}
            needed = lock.with_dependencies(required | unexplained)
            dropped = {pin for pin in lock.pins if pin.name not in needed}
            if dropped:
                findings.append(_finding(draft_set, lock, dropped))
    return findings


def _pins_of_other_targets(
    draft_set: DraftSet, lock: ExistingLock, pins: list[Pin], pythons: list[Python]
) -> Iterator[Pin]:
    """Yield those whose markers match a target that may be in use, and report the others."""
    platforms = [platform for use in lock.uses for platform in use.platforms] or draft_set.considered_platforms
    platforms = [platform for platform in platforms if platform not in draft_set.unusable_platforms]
    is_named_for_its_python = "{python}" in draft_set.output
    if not lock.uses and not draft_set.has_given_pythons and not is_named_for_its_python:
        pythons = [*pythons, *RELEASED_PYTHONS]
    targets = [Target(python, Platform.named(name)) for python in pythons for name in PLATFORMS if name in platforms]
    unused = []
    for pin in pins:
        if any(marker_matches(pin.marker, target) for target in targets):
            yield pin
        else:
            unused.append(pin)
    if unused:
        summary = f"lock will remove the pins that none of this file's targets installs: {_listed(unused)}"
        draft_set.evidence.not_adopted(Origin(lock.path, unused[0].line), summary)


def _finding(draft_set: DraftSet, lock: ExistingLock, dropped: set[Pin]) -> Finding:
    pins = sorted(dropped, key=lambda pin: (pin.name, pin.version))
    names = {pin.name for pin in pins}
    # The others come back with these.
    roots = [pin for pin in pins if names.isdisjoint(lock.parents(pin.name))] or pins
    text_inputs = [path for path in draft_set.inputs.paths if not path.endswith(".toml")]
    root_names = ", ".join(dict.fromkeys(pin.name for pin in roots))
    fix = f"add {root_names} to {(text_inputs or draft_set.inputs.paths)[0]}"
    if any(pin.marker for pin in roots):
        fix = f"name the targets with --python and --platform, or {fix}"
    causes = dict.fromkeys(_likely_cause(draft_set, lock, pin) for pin in roots)
    return Finding(
        code=Code.DROPPED_PIN,
        summary=f"the first lock would drop {count(len(pins), 'pin')}",
        details=(*textwrap.wrap(_listed(pins), _WRAP_WIDTH, break_on_hyphens=False), *causes),
        fix=fix,
        path=lock.path,
        line=roots[0].line or None,
    )


def _likely_cause(draft_set: DraftSet, lock: ExistingLock, pin: Pin) -> str:
    recipe = draft_set.recipe
    parents = lock.parents(pin.name)
    if pin.marker and not any(pin == other for other in draft_set.pins_on(draft_set.platforms)):
        return f"{pin.name} is only for {pin.marker}, which no target matches"
    if parents:
        made_for = recipe.python if recipe.python and recipe.python not in draft_set.pythons else None
        suffix = f"; the lock was made for Python {made_for}" if made_for else ""
        return f"{pin.name} is there for {parents[0]}, which does not need it on these targets{suffix}"
    unread = [mention for mention in recipe.missing_files if f"-r {mention}" in lock.via(pin.name)]
    if unread:
        return f"the lock was also made from {unread[0]}, which is not in the project"
    if draft_set.unknown_dependencies:
        unbuilt = sorted(draft_set.unknown_dependencies)
        return f"{', '.join(unbuilt)} may need them, which only a source build can tell"
    inputs = ", ".join(draft_set.inputs.paths)
    if draft_set.inputs.is_guessed:
        return f"nothing in {inputs} leads to them; that input is a guess, and --input names others"
    return f"nothing in {inputs} leads to them; it may have changed since the lock was made"


def _listed(pins: list[Pin]) -> str:
    return ", ".join(dict.fromkeys(f"{pin.name}=={pin.version}" for pin in pins))
