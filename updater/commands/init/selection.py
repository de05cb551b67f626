"""Which of a project's locks `init` adopts."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple

from updater.commands.init.evidence import Origin
from updater.commands.init.inputs import input_of_the_same_name
from updater.commands.init.lock_names import python_in_name
from updater.commands.init.options import InitOptions
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.project_locks import read_project_lock
from updater.commands.init.readers.requirement_locks import looks_like_a_lock, read_requirement_lock
from updater.commands.init.readers.tree import Tree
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


def find_locks(project: Project) -> list[ExistingLock]:
    """Return the locks that Bazel reads, then those that it writes, then any other file that looks like one."""
    tree = project.tree
    rules = {rule.lock_path: rule for rule in reversed(project.compile_rules)}
    paths = [use.lock_path for use in project.lock_uses]
    paths += [rule.lock_path for rule in project.compile_rules]
    paths += [path for path in tree.requirement_files if looks_like_a_lock(tree, path)]
    paths += tree.project_locks

    locks: list[ExistingLock] = []
    for path in dict.fromkeys(path for path in paths if path not in project.foreign_locks):
        uses = [use for use in project.lock_uses if use.lock_path == path]
        if not tree.exists(path) and not (uses and path in rules):
            origin = uses[0].origin if uses else rules[path].recipe.origin
            project.evidence.not_adopted(origin, f"there is no file {path}")
            continue
        try:
            lock = read_project_lock(tree, path) if path in tree.project_locks else read_requirement_lock(tree, path)
        except UsageError as error:
            project.evidence.unreadable(error.findings)
            continue
        if path not in tree.unreadable:
            locks.append(replace(lock, uses=uses, rule=rules.get(path)))
    return locks


def select_locks(project: Project, locks: list[ExistingLock], options: InitOptions) -> list[Selected]:
    """Return the locks that Bazel reads or writes and their relatives or, if it names none, all of them."""
    locks = [lock for lock in locks if lock.path not in options.inputs]
    locks = [lock for lock in locks if not _is_an_input(project, lock, locks)]
    locks = [lock for lock in locks if not _is_superseded(project, lock, locks)]
    if options.output:
        required = _locks_for_output(locks, options.output)
        chosen = required
    else:
        required = [lock for lock in locks if lock.uses] or [lock for lock in locks if lock.rule]
        chosen = _with_relatives(project, required, locks) if required else locks
        required = required or _main_locks(locks, options)
    chosen = _with_bases(project.tree, chosen, locks)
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


def _is_superseded(project: Project, lock: ExistingLock, locks: list[ExistingLock]) -> bool:
    """Whether it is a uv.lock or the like, and a better source has the pins of the same pyproject.toml."""
    if lock.is_taken_over or lock.uses:
        return False
    folder = posixpath.dirname(lock.path)
    for other in locks:
        if not other.is_taken_over:
            is_better = posixpath.dirname(other.path) == folder and _format_rank(other) < _format_rank(lock)
        else:
            is_export = other.uses and not other.stated_inputs and posixpath.dirname(other.path) == folder
            is_better = bool(is_export or lock.stated_inputs & other.stated_inputs)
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


def _is_an_input(project: Project, lock: ExistingLock, locks: list[ExistingLock]) -> bool:
    """Whether a person writes the file, and another lock is made from it. A hub may read such a file all the same."""
    if not lock.is_hand_written or lock.rule or (lock.pins and _has_input(project.tree, lock)):
        return False
    for other in locks:
        if other is not lock and lock.path in _files_read_for(project.tree, other):
            if lock.uses:
                summary = f"@{lock.hub} reads {lock.path}, which is an input of {other.path}, so it is not locked"
                project.evidence.note(lock.uses[0].origin, summary)
            return True
    return False


def _has_input(tree: Tree, lock: ExistingLock) -> bool:
    return bool(lock.stated_inputs or input_of_the_same_name(tree, lock))


def _files_read_for(tree: Tree, lock: ExistingLock) -> set[str]:
    """Its inputs and constraints, with all that they include."""
    files = lock.stated_inputs or set(input_of_the_same_name(tree, lock))
    files.update(path for recipe in lock.recipes for path in recipe.constraints)
    return files | tree.includes(sorted(files))


def _with_relatives(project: Project, required: list[ExistingLock], locks: list[ExistingLock]) -> list[ExistingLock]:
    """Add the locks that Bazel writes, and those that share an input or a name with a required one."""
    inputs = {path for lock in required for path in lock.stated_inputs}
    templates = set(map(_template, required))
    own_project_locks = [path for path in project.tree.project_locks if not _FOREIGN_FOLDER.search(path)]

    def is_relative(lock: ExistingLock) -> bool:
        if not lock.is_taken_over:
            return own_project_locks == [lock.path] or "/" not in lock.path
        return bool(lock.rule or _template(lock) in templates or lock.stated_inputs & inputs)

    return [lock for lock in locks if lock in required or is_relative(lock)]


def _with_bases(tree: Tree, chosen: list[ExistingLock], locks: list[ExistingLock]) -> list[ExistingLock]:
    """Add the locks that the chosen ones build on, directly or not. One with no input is only a list of pins."""
    reached = list(chosen)
    for dependent in reached:
        files = _files_read_for(tree, dependent)
        reached += [lock for lock in locks if lock.path in files and lock not in reached and _has_input(tree, lock)]
    return [lock for lock in locks if lock in reached]


def _main_locks(locks: list[ExistingLock], options: InitOptions) -> list[ExistingLock]:
    """With no word from Bazel, the locks nearest to the root must be adopted, and the others are if they can be."""
    if options.inputs:
        folder = posixpath.dirname(options.inputs[0])
        near = [lock for lock in locks if lock.stated_inputs & set(options.inputs)]
        near = near or [lock for lock in locks if posixpath.dirname(lock.path) == folder]
        if near:
            return near
    depth = min((lock.path.count("/") for lock in locks), default=0)
    nearest = [lock for lock in locks if lock.path.count("/") == depth]
    folders = {posixpath.dirname(_template(lock)) for lock in nearest}
    if len(folders) > 1 and not any(lock.stated_inputs for lock in nearest):
        outputs = list(dict.fromkeys(map(_template, nearest)))
        raise ambiguous("there are locks in several folders, and none names its input", outputs, "--output")
    return nearest


def _locks_for_output(locks: list[ExistingLock], output: str) -> list[ExistingLock]:
    """`--output` names existing locks, or else the new file for the pins of the root's uv.lock or the like."""
    named = [lock for lock in locks if output in (lock.path, _template(lock))]
    return named or [lock for lock in locks if not lock.is_taken_over and "/" not in lock.path]


def _locks_for_inputs(required: list[ExistingLock], options: InitOptions) -> list[ExistingLock]:
    """`--input` is for the locks that name one of its files, or else for those that name none."""
    if not options.inputs:
        return []
    naming = [lock for lock in required if lock.stated_inputs & set(options.inputs)]
    return naming or [lock for lock in required if not lock.stated_inputs] or required


def _report_left_out(project: Project, locks: list[ExistingLock]) -> None:
    unread = [lock.path for lock in locks if not lock.uses]
    if unread:
        summary = "\n".join([f"left alone, since no hub reads them: {count(len(unread), 'lock')}", *_shortened(unread)])
        project.evidence.note(Origin(""), summary, "to manage one, add a set for it")
