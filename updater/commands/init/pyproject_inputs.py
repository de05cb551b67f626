"""A pyproject.toml among a set's inputs: its extras and groups, its members, and the lists in [tool] tables."""

from __future__ import annotations

import copy
import posixpath
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from updater.commands.init.evidence import Origin
from updater.commands.init.new_inputs import input_from_lists
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.pyproject import Pyproject, read_pyproject
from updater.commands.init.readers.recipe import ListChoice, Recipe
from updater.commands.init.readers.tree import requirement_name
from updater.commands.init.set_inputs import SetInputs
from updater.system.paths import workspace_path


def choose_lists(
    project: Project, lock: ExistingLock, recipe: Recipe, inputs: SetInputs, pyproject: Pyproject
) -> ListChoice:
    """Return the extras and groups of a project that a lock has."""
    choice = lock.locked_lists()
    if choice:
        return choice
    choice = copy.deepcopy(recipe.lists)
    if inputs.is_guessed or recipe.is_from_comments or not lock.is_taken_over:
        _guess_lists(project, lock, inputs, pyproject, choice)
    return choice


def use_pyproject(project: Project, inputs: SetInputs, pyproject: Pyproject, choice: ListChoice) -> None:
    """Add the chosen extras and groups, and replace what `lock` cannot read in the file with something that it can."""
    all_groups = pyproject.groups | pyproject.tool_groups
    # PDM and Poetry use one option for both kinds of list.
    extras = [*choice.extras, *(name for name in _select(pyproject.extras, choice.groups) if name not in all_groups)]
    extras = _select(pyproject.extras, pyproject.extras if choice.all_extras else extras, choice.without)
    groups = _select(all_groups, all_groups if choice.all_groups else choice.groups, choice.without)
    inputs.requires_python &= pyproject.requires_python
    inputs.pyprojects.append(pyproject.path)

    tool_lists = {"": pyproject.tool_dependencies} | {name: pyproject.tool_groups.get(name, []) for name in groups}
    if any(tool_lists.values()):
        stem = posixpath.join(posixpath.dirname(pyproject.path), "requirements")
        text = input_from_lists(f"the [tool] tables of {pyproject.path}", tool_lists)
        path = inputs.add_new_file(project.tree, stem, text)
        summary = f"the requirements in this file's [tool] tables are copied to {path}, which is the input from now on"
        project.evidence.not_adopted(Origin(pyproject.path), summary)
    if pyproject.is_input:
        inputs.extras += [name for name in extras if name not in inputs.extras]
        inputs.groups += [name for name in groups if name in pyproject.groups and name not in inputs.groups]
    elif pyproject.dependency_files or pyproject.tool_dependencies:
        inputs.paths.remove(pyproject.path)
        inputs.paths += pyproject.dependency_files


def add_members(project: Project, lock: ExistingLock, inputs: SetInputs) -> None:
    """`lock` finds the members of a workspace by itself, but reads the extras and groups only of its inputs."""
    tree = project.tree
    for folder in lock.member_folders():
        path = workspace_path(tree.root, f"{folder}/pyproject.toml", posixpath.dirname(lock.path))
        member = read_pyproject(tree, path)
        lists = [*member.extras.values(), *member.groups.values(), *member.tool_groups.values()]
        if member.is_input and any(lists) and path not in inputs.paths:
            inputs.paths.append(path)
            use_pyproject(project, inputs, member, ListChoice(all_extras=True, all_groups=True))
            project.evidence.fact(Origin(lock.path), "it has the extras and groups of the member", folder)


def is_pinned(requirements: list[str], pinned: set[str]) -> bool:
    """Return whether a lock has some of these requirements, and all of those that have no marker."""
    names = {requirement_name(text) for text in requirements}
    unconditional = {requirement_name(text) for text in requirements if ";" not in text}
    return bool(names & pinned) and unconditional <= pinned


def _select(lists: Iterable[str], names: Iterable[str], without: Iterable[str] = ()) -> list[str]:
    wanted = set(map(canonicalize_name, names)) - set(map(canonicalize_name, without))
    return [name for name in lists if canonicalize_name(name) in wanted]


def _guess_lists(
    project: Project, lock: ExistingLock, inputs: SetInputs, pyproject: Pyproject, choice: ListChoice
) -> None:
    """`via` comments do not name extras. Take those that the lock has, and that alone explain some pin."""
    pinned = {pin.name for pin in lock.pins} | lock.direct_urls.keys()
    named = [*pyproject.dependencies, *(text for name in choice.groups for text in pyproject.groups.get(name, []))]
    explained = lock.with_dependencies(set(map(requirement_name, named)) | project.tree.required_names(inputs.paths))
    groups = pyproject.groups | pyproject.tool_groups
    for noun, chosen, lists in ("extra", choice.extras, pyproject.extras), ("group", choice.groups, groups):
        for name, requirements in lists.items():
            names = set(map(requirement_name, requirements)) & pinned
            if is_pinned(requirements, pinned) and not names <= explained:
                chosen.append(name)
                explained |= lock.with_dependencies(names)
                project.evidence.guess(f"{lock.path} has the {noun} {name} of {pyproject.path}, going by its pins")
