"""Which of a project's locks `init` adopts."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from updater.commands.init.evidence import Origin
from updater.commands.init.existing_locks import ExistingLock
from updater.commands.init.lock_names import python_in_name
from updater.commands.init.options import InitOptions
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.project_locks import ProjectLock
from updater.model.errors import UsageError
from updater.model.wording import count

_MAX_LISTED = 8
_FOREIGN_FOLDER = re.compile(r"(^|/)(vendor|third_party|examples?|tests?|testdata)/")


class Selected(NamedTuple):
    """A lock to adopt."""

    lock: ExistingLock
    is_required: bool
    """Whether `init` must stop if it cannot be adopted."""
    given_inputs: list[str]
    """The arguments of `--input`, if they are for this lock."""


def select_locks(project: Project, locks: list[ExistingLock], options: InitOptions) -> list[Selected]:
    """Return the locks that Bazel reads or writes and their relatives or, if it names none, all of them."""
    locks = [lock for lock in locks if lock.path not in options.inputs]
    locks = [lock for lock in locks if not _is_superseded(project, lock, locks)]
    if options.output:
        required = _locks_for_output(locks, options.output)
        chosen = required
    else:
        required = [lock for lock in locks if lock.uses] or [lock for lock in locks if lock.rule]
        chosen = _with_relatives(project, required, locks) if required else locks
        required = required or _main_locks(locks, options)
    _report_left_out(project, [lock for lock in locks if lock not in chosen])

    takes_inputs = _locks_for_inputs(required, options)
    return [Selected(lock, lock in required, list(options.inputs) if lock in takes_inputs else []) for lock in chosen]


def ambiguous(summary: str, choices: list[str], flag: str) -> UsageError:
    """Return the error for a choice that only the user can make."""
    lines = [f"the layout is ambiguous: {summary}", *_shortened(choices)]
    return UsageError("\n".join(lines), fix=f"updater init {flag} '{choices[0]}'")


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= _MAX_LISTED:
        return items
    return [*items[:_MAX_LISTED], f"and {len(items) - _MAX_LISTED} more"]


def _template(lock: ExistingLock) -> str:
    in_name = python_in_name(lock.path)
    return in_name.template if in_name else lock.path


def _stated_inputs(lock: ExistingLock) -> set[str]:
    recipes = [lock.rule.recipe] if lock.rule else []
    if isinstance(lock.content, ProjectLock):
        return {posixpath.join(posixpath.dirname(lock.path), "pyproject.toml")}
    recipes += filter(None, [lock.content.command, lock.content.comments])
    return {path for recipe in recipes for path in recipe.inputs}


def _is_superseded(project: Project, lock: ExistingLock, locks: list[ExistingLock]) -> bool:
    """Whether it is a uv.lock or the like, and a better source has the pins of the same pyproject.toml."""
    if not isinstance(lock.content, ProjectLock) or lock.uses:
        return False
    folder = posixpath.dirname(lock.path)
    for other in locks:
        if isinstance(other.content, ProjectLock):
            is_better = posixpath.dirname(other.path) == folder and _format_rank(other) < _format_rank(lock)
        else:
            is_export = other.uses and not _stated_inputs(other) and posixpath.dirname(other.path) == folder
            is_better = bool(is_export or _stated_inputs(lock) & _stated_inputs(other))
        if is_better:
            pinned = {(pin.name, pin.version) for pin in lock.pins}
            differing = sorted({pin.name for pin in other.pins if (pin.name, pin.version) not in pinned})
            summary = f"the pins are taken from {other.path}, and this file is left as it is"
            if differing:
                summary += f". They differ in {', '.join(_shortened(differing))}"
            project.evidence.disagreement(Origin(lock.path), summary)
            return True
    return False


def _format_rank(lock: ExistingLock) -> tuple[bool, bool, str]:
    """A pylock.toml is usually exported from one of the others."""
    return not lock.uses, lock.path.endswith(".toml"), "" if lock.path.endswith("uv.lock") else lock.path


def _with_relatives(project: Project, required: list[ExistingLock], locks: list[ExistingLock]) -> list[ExistingLock]:
    """Add the locks that Bazel writes, that share an input or a name with a required one, or that one builds on."""
    inputs = {path for lock in required for path in _stated_inputs(lock)}
    included = inputs | project.tree.includes(sorted(inputs))
    templates = set(map(_template, required))
    own_project_locks = [path for path in project.tree.project_locks if not _FOREIGN_FOLDER.search(path)]

    def is_relative(lock: ExistingLock) -> bool:
        if isinstance(lock.content, ProjectLock):
            return own_project_locks == [lock.path] or "/" not in lock.path
        is_layer = lock.path in included and bool(_stated_inputs(lock))
        return bool(lock.rule or is_layer or _template(lock) in templates or _stated_inputs(lock) & inputs)

    return [lock for lock in locks if lock in required or is_relative(lock)]


def _main_locks(locks: list[ExistingLock], options: InitOptions) -> list[ExistingLock]:
    """With no word from Bazel, the locks nearest to the root must be adopted, and the others are if they can be."""
    if options.inputs:
        folder = posixpath.dirname(options.inputs[0])
        near = [lock for lock in locks if _stated_inputs(lock) & set(options.inputs)]
        near = near or [lock for lock in locks if posixpath.dirname(lock.path) == folder]
        if near:
            return near
    depth = min((lock.path.count("/") for lock in locks), default=0)
    nearest = [lock for lock in locks if lock.path.count("/") == depth]
    folders = {posixpath.dirname(_template(lock)) for lock in nearest}
    if len(folders) > 1 and not any(map(_stated_inputs, nearest)):
        outputs = list(dict.fromkeys(map(_template, nearest)))
        raise ambiguous("there are locks in several folders, and none names its input", outputs, "--output")
    return nearest


def _locks_for_output(locks: list[ExistingLock], output: str) -> list[ExistingLock]:
    """`--output` names existing locks, or else the new file for the pins of the root's uv.lock or the like."""
    named = [lock for lock in locks if output in (lock.path, _template(lock))]
    return named or [lock for lock in locks if isinstance(lock.content, ProjectLock) and "/" not in lock.path]


def _locks_for_inputs(required: list[ExistingLock], options: InitOptions) -> list[ExistingLock]:
    """`--input` is for the locks that name one of its files, or else for those that name none."""
    if not options.inputs:
        return []
    naming = [lock for lock in required if _stated_inputs(lock) & set(options.inputs)]
    return naming or [lock for lock in required if not _stated_inputs(lock)] or required


def _report_left_out(project: Project, locks: list[ExistingLock]) -> None:
    unread = [lock.path for lock in locks if not lock.uses]
    if unread:
        summary = "\n".join([f"left alone, since no hub reads them: {count(len(unread), 'lock')}", *_shortened(unread)])
        project.evidence.note(Origin(""), summary, "to manage one, add a set for it")
