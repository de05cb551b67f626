"""Choosing the locks to adopt, and grouping them into sets."""

from __future__ import annotations

import posixpath
import re

from updater.commands.init.conflicts import split_conflicts
from updater.commands.init.draft import DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.inputs import find_inputs, find_recipe, inputs_without_a_lock
from updater.commands.init.layers import link_layers
from updater.commands.init.lock_names import DEFAULT_SUFFIX, distinctive_words, lock_templates, python_in_name
from updater.commands.init.new_inputs import STARTER
from updater.commands.init.options import InitOptions
from updater.commands.init.pyproject_inputs import use_pyproject
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.pyproject import read_pyproject, supported_pythons
from updater.commands.init.readers.recipe import ListChoice, Recipe
from updater.commands.init.selection import ambiguous, find_locks, select_locks
from updater.commands.init.set_inputs import SetInputs
from updater.commands.init.targets import find_platforms, find_pythons, project_pythons
from updater.model.errors import UsageError
from updater.model.target import DEFAULT_SET, Python
from updater.project.config.loader import DEFAULT_INPUT, DEFAULT_OUTPUT


def draft_sets(project: Project, options: InitOptions) -> list[DraftSet]:
    """Return the sets, with the default one first. Raises UsageError if the layout is ambiguous."""
    chosen = select_locks(project, find_locks(project), options)
    sets: list[DraftSet] = []
    for lock, is_required, given_inputs in chosen:
        recipe = find_recipe(project, lock)
        try:
            inputs = find_inputs(project, lock, recipe, given_inputs)
        except UsageError as error:
            if is_required:
                raise
            project.evidence.left_alone(lock.path, error.findings)
            continue
        sets.append(_set_of_lock(project, lock, recipe, inputs, is_required))

    sets = _merge(sets) or [_set_without_a_lock(project, options)]
    sets.sort(key=_importance)
    _leave_claimed_platforms(sets)
    _apply_options(sets, options)
    sets += [side_set for draft_set in sets for side_set in split_conflicts(project.tree, draft_set)]
    link_layers(project.tree, sets)
    name_sets(sets)
    for draft_set in sets:
        draft_set.considered_platforms = [*draft_set.platforms, *draft_set.possible_platforms]
    return sets


def name_sets(sets: list[DraftSet]) -> None:
    """Name each set after its hub, or after what tells its lock from that of the first set."""
    main = sets[0]
    main.name = DEFAULT_SET
    taken = {DEFAULT_SET}
    for draft_set in sets[1:]:
        stem = "_".join(_telling_words(draft_set, main)) or f"py{draft_set.pythons[0].slug()}"
        spellings = [stem, f"{stem}_py{draft_set.pythons[0].slug()}", *(f"{stem}{n}" for n in range(2, len(sets) + 1))]
        draft_set.name = next(name for name in spellings if name not in taken)
        taken.add(draft_set.name)


def _telling_words(draft_set: DraftSet, main: DraftSet) -> list[str]:
    if draft_set.side:
        return re.findall("[a-z0-9]+", draft_set.side)
    if draft_set.hub and draft_set.hub != main.hub:
        return re.findall("[a-z0-9]+", draft_set.hub.lower())
    path = draft_set.existing_locks[0].path
    words = distinctive_words(path, main.output)
    if not words and all(python.free_threaded for python in draft_set.pythons):
        return ["freethreaded"]
    return words if words or python_in_name(path) else ["base"]


def _set_of_lock(
    project: Project, lock: ExistingLock, recipe: Recipe, inputs: SetInputs, is_required: bool
) -> DraftSet:
    pythons = find_pythons(project, lock, recipe, inputs)
    platforms = find_platforms(project, lock, recipe)
    output = lock.path
    suffix = DEFAULT_SUFFIX
    in_name = python_in_name(lock.path)
    if not lock.is_taken_over:
        output = _new_output(project, lock.path)
    elif in_name and [python.sort_key for python in pythons.certain] == [in_name.python.sort_key]:
        output = in_name.template
        suffix = in_name.free_threaded_suffix
        if output != lock.path and not inputs.new_files:
            inputs.paths = [_as_template(path, in_name.python) for path in inputs.paths]
            inputs.constraints = [_as_template(path, in_name.python) for path in inputs.constraints]
    return DraftSet(
        recipe=recipe,
        inputs=inputs,
        output=output,
        free_threaded_suffix=suffix,
        pythons=pythons.certain,
        possible_pythons=pythons.possible,
        other_pythons=pythons.others,
        platforms=platforms.certain,
        possible_platforms=platforms.possible,
        named_platforms=platforms.named,
        locks=dict.fromkeys([*pythons.certain, *pythons.possible], lock),
        hub=lock.hub,
        is_required=is_required,
    )


def _as_template(path: str, python: Python) -> str:
    in_name = python_in_name(path)
    return in_name.template if in_name and in_name.python.sort_key == python.sort_key else path


def _new_output(project: Project, lock_path: str) -> str:
    """Where the locks go that take over from a uv.lock or the like. No file of the project's is overwritten."""
    folder = posixpath.dirname(lock_path)
    output = f"{folder}/requirements_lock_{{python}}.txt" if folder else DEFAULT_OUTPUT
    if output in lock_templates(project.tree):
        return output.replace("requirements_lock", posixpath.basename(lock_path).replace(".", "_"))
    return output


def _merge(sets: list[DraftSet]) -> list[DraftSet]:
    """Join the locks that differ only in their Python."""
    # The comments of one lock miss an input that asks for nothing on its Python.
    from_comments = [draft_set for draft_set in sets if draft_set.recipe.is_from_comments]
    for draft_set in from_comments:
        for other in from_comments:
            if other.output == draft_set.output and _is_free_threaded(other) == _is_free_threaded(draft_set):
                draft_set.inputs.paths = sorted({*draft_set.inputs.paths, *other.inputs.paths})
                draft_set.inputs.constraints = sorted({*draft_set.inputs.constraints, *other.inputs.constraints})

    merged: list[DraftSet] = []
    for draft_set in sets:
        first = next((other for other in merged if _identity(other) == _identity(draft_set)), None)
        if first is None:
            merged.append(draft_set)
            continue
        first.pythons += draft_set.pythons
        first.locks |= draft_set.locks
        first.is_required = first.is_required or draft_set.is_required
        if _is_free_threaded(draft_set):
            first.free_threaded_suffix = draft_set.free_threaded_suffix
    return merged


def _is_free_threaded(draft_set: DraftSet) -> bool:
    return draft_set.pythons[0].free_threaded


def _identity(draft_set: DraftSet) -> tuple[object, ...]:
    recipe, inputs = draft_set.recipe, draft_set.inputs
    files = inputs.paths, inputs.constraints, recipe.overrides, recipe.excludes
    lists = [sorted(items) for items in (*files, inputs.extras, inputs.groups)]
    platforms = draft_set.platforms, draft_set.possible_platforms, draft_set.named_platforms
    return draft_set.output, draft_set.hub, platforms, lists, recipe.indexes.index, sorted(recipe.options)


def _importance(draft_set: DraftSet) -> tuple[bool, bool, bool, int, int]:
    platforms = [*draft_set.platforms, *draft_set.possible_platforms]
    pins = max((len(lock.pins) for lock in draft_set.existing_locks), default=0)
    is_for_linux = "linux-x86_64" in platforms
    return not draft_set.hub, not draft_set.is_required, not is_for_linux, -len(draft_set.pythons), -pins


def _leave_claimed_platforms(sets: list[DraftSet]) -> None:
    """A general lock is not for a platform that has a lock of its own from the same inputs."""
    for draft_set in sets:
        if draft_set.hub:
            continue
        siblings = [other for other in sets if other.inputs.paths == draft_set.inputs.paths]
        siblings = [other for other in siblings if _is_free_threaded(other) == _is_free_threaded(draft_set)]
        claimed = {platform for other in siblings for platform in (*other.platforms, *other.named_platforms)}
        unclaimed = [platform for platform in draft_set.possible_platforms if platform not in claimed]
        draft_set.possible_platforms = unclaimed or draft_set.possible_platforms


def _apply_options(sets: list[DraftSet], options: InitOptions) -> None:
    main = sets[0]
    if options.pythons:
        locks = {python.sort_key: lock for python, lock in main.locks.items()}
        shared = next((lock for lock in main.existing_locks if _serves_any_python(main, lock)), None)
        main.pythons = list(dict.fromkeys(options.pythons))
        main.possible_pythons = []
        main.other_pythons = []
        main.has_given_pythons = True
        found = {python: locks.get(python.sort_key, shared) for python in main.pythons}
        main.locks = {python: lock for python, lock in found.items() if lock}
    if options.platforms:
        main.platforms = list(options.platforms)
        main.possible_platforms = []
        main.named_platforms = []
    if options.output and any(not lock.is_taken_over for lock in main.existing_locks):
        main.output = options.output


def _serves_any_python(draft_set: DraftSet, lock: ExistingLock) -> bool:
    return not lock.is_taken_over or "{python}" not in draft_set.output


def _set_without_a_lock(project: Project, options: InitOptions) -> DraftSet:
    paths = list(options.inputs) or inputs_without_a_lock(project.tree)
    if len(paths) > 1 and not options.inputs:
        raise ambiguous("any of these could be the input", paths, "--input")
    inputs = SetInputs(paths=list(paths) or [DEFAULT_INPUT], new_files={} if paths else {DEFAULT_INPUT: STARTER})
    stem, extension = posixpath.splitext(inputs.paths[0])
    output = options.output or (DEFAULT_OUTPUT if extension == ".toml" else f"{stem}_lock_{{python}}.txt")
    if paths and not (options.inputs and options.output):
        project.evidence.guess(f"{output} is locked from {', '.join(paths)}")
    for path in paths:
        if path.endswith(".toml"):
            use_pyproject(project, inputs, read_pyproject(project.tree, path), ListChoice())

    allowed = inputs.requires_python or supported_pythons(project.tree, inputs.paths[0])
    pythons = list(options.pythons) or project_pythons(project, allowed).certain
    recipe = Recipe(origin=Origin(""))
    return DraftSet(recipe=recipe, inputs=inputs, output=output, pythons=pythons, platforms=["linux-x86_64"])
