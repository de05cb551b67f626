"""Working out what a lock is made from.

A Bazel target that writes the lock is believed first, then the command in the lock's header, then its `via` comments.
With none of these the input is guessed, and with no file to guess, one is written.
"""

from __future__ import annotations

import copy
import posixpath
import re

from updater.commands.init.evidence import Origin
from updater.commands.init.lock_names import input_stem
from updater.commands.init.new_inputs import input_from_lock
from updater.commands.init.pyproject_inputs import add_members, choose_lists, is_pinned, use_pyproject
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.pyproject import read_pyproject
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.requirement_locks import looks_like_a_lock
from updater.commands.init.readers.tree import Tree, folders_upward
from updater.commands.init.set_inputs import SetInputs
from updater.system.paths import workspace_path

_BUILD_SCRIPTS = ".py", ".cfg"
_HAS_REQUIREMENTS = re.compile(r"(?m)^((dependencies|conflicts)\s*=|\[tool\.(poetry\.dependencies|uv\.workspace)\])")


def find_recipe(project: Project, lock: ExistingLock) -> Recipe:
    """Return all that is said about how a lock is made, as one recipe."""
    sources = copy.deepcopy(lock.recipes)
    for source in sources:
        source.inputs = [path for path in source.inputs if path != lock.path]
    recipe = next((source for source in sources if source.inputs), sources[0])
    for other in sources:
        if other is not recipe:
            _complete(project, recipe, other)
    return recipe


def find_inputs(project: Project, lock: ExistingLock, recipe: Recipe, given: list[str]) -> SetInputs:
    """Return what to lock from. There is at least one file. Raises UsageError if a pyproject.toml is not valid."""
    tree = project.tree
    included = tree.includes(recipe.inputs)
    stated = [path for path in recipe.inputs if path not in included] or recipe.inputs
    inputs = SetInputs(paths=list(given or stated or _guess_inputs(tree, lock)), is_guessed=not (given or stated))
    included = tree.includes(inputs.paths)
    inputs.constraints = [path for path in recipe.constraints if path not in included and path != lock.path]
    if inputs.is_guessed and inputs.paths:
        project.evidence.guess(f"{lock.path} is locked from {', '.join(inputs.paths)}")
    elif stated and not given:
        project.evidence.fact(recipe.origin, f"{lock.path} is locked from {_describe(recipe, inputs)}")
    _make_inputs_readable(project, lock, recipe, inputs)
    return inputs


def _make_inputs_readable(project: Project, lock: ExistingLock, recipe: Recipe, inputs: SetInputs) -> None:
    """Replace each input that `lock` cannot read, such as a setup.py, and write one if there is none."""
    tree = project.tree
    computed = [path for path in inputs.paths if path.endswith(_BUILD_SCRIPTS)]
    for path in [path for path in inputs.paths if path.endswith(".toml")]:
        pyproject = read_pyproject(tree, path)
        use_pyproject(project, inputs, pyproject, choose_lists(project, lock, recipe, inputs, pyproject))
        if not pyproject.is_input and path in inputs.paths and lock.is_taken_over:
            computed.append(path)
    add_members(project, lock, inputs)
    named_files = _files_named_by(tree, lock, computed)
    inputs.paths = [path for path in inputs.paths if path not in computed] + named_files
    if named_files:
        project.evidence.guess(f"for {lock.path}, {computed[0]} takes its requirements from {', '.join(named_files)}")
    elif computed or not inputs.paths:
        _write_input(project, lock, inputs, computed)


def inputs_without_a_lock(tree: Tree) -> list[str]:
    """Return the files that could be the input of a project that has no lock yet."""
    files = _input_files(tree)
    candidates = [path for path in files if path.endswith(".in")]
    candidates = candidates or [path for path in files if re.search(r"requirements[^/]*\.txt$", path)]
    included = tree.includes(candidates)
    candidates = [path for path in candidates if path not in included]
    if not candidates and _HAS_REQUIREMENTS.search(tree.text("pyproject.toml")):
        return ["pyproject.toml"]
    return candidates


def input_of_the_same_name(tree: Tree, lock: ExistingLock) -> list[str]:
    """Return the one file that is named like a lock's input, as dev.in is for dev_lock_3_12.txt, or none."""
    stem = input_stem(lock.path)
    for path in f"{posixpath.splitext(lock.path)[0]}.in", f"{lock.path}.in", f"{stem}.in", f"{stem}.txt":
        if path != lock.path and tree.exists(path) and not looks_like_a_lock(tree, path):
            return [path]
    return []


def _complete(project: Project, recipe: Recipe, other: Recipe) -> None:
    """Take from a less trusted source what the recipe does not say, and report the inputs that only it names."""
    recipe.python = recipe.python or other.python
    recipe.constraints = list(dict.fromkeys(recipe.constraints + other.constraints))
    recipe.overrides = recipe.overrides or other.overrides
    recipe.missing_files = list(dict.fromkeys(recipe.missing_files + other.missing_files))
    if not other.is_from_comments:
        recipe.universal = recipe.universal or other.universal
        recipe.indexes.index = recipe.indexes.index or other.indexes.index
        recipe.indexes.extra_indexes = recipe.indexes.extra_indexes or other.indexes.extra_indexes
        named = {option for option, _ in recipe.options}
        recipe.options += [(option, value) for option, value in other.options if option not in named]
    read = {*recipe.inputs, *project.tree.includes(recipe.inputs)}
    unread = [path for path in other.inputs if path not in read]
    if unread:
        summary = f"this says that {', '.join(unread)} is an input. {recipe.origin} does not, and is followed"
        project.evidence.disagreement(other.origin, summary)


def _describe(recipe: Recipe, inputs: SetInputs) -> str:
    parts = [", ".join(inputs.paths)]
    others = {"extras": recipe.lists.extras, "overrides": recipe.overrides, "constraints": inputs.constraints}
    for noun, names in others.items():
        if names:
            parts.append(f"the {noun} {', '.join(names)}")
    return ", with ".join(parts)


def _input_files(tree: Tree) -> list[str]:
    files = [path for path in tree.requirement_files if "constraint" not in posixpath.basename(path)]
    return [path for path in files if not path.endswith(".lock") and not looks_like_a_lock(tree, path)]


def _guess_inputs(tree: Tree, lock: ExistingLock) -> list[str]:
    """The file with the lock's name, or else the nearest ones that ask only for packages that the lock has."""
    same_name = input_of_the_same_name(tree, lock)
    if same_name:
        return same_name

    pinned = {pin.name for pin in lock.pins}
    folder = posixpath.dirname(lock.path)
    files = [path for path in _input_files(tree) if path != lock.path]
    in_files = [path for path in files if path.endswith(".in")]
    if len(in_files) == 1 and (not pinned or pinned & tree.required_names(in_files)) and not lock.uses:
        return in_files
    beside = [path for path in files if posixpath.dirname(path) == folder]
    return _fitting_inputs(tree, beside, pinned) or _nearest_pyproject(tree, folder, pinned)


def _fitting_inputs(tree: Tree, files: list[str], pinned: set[str]) -> list[str]:
    """The files that ask only for pinned packages. If any of them is an .in file, only those count."""
    fitting = [path for path in files if set() < tree.required_names([path], unconditional=True) <= pinned]
    fitting = [path for path in fitting if path.endswith(".in")] or fitting
    included = tree.includes(fitting)
    return [path for path in fitting if path not in included]


def _nearest_pyproject(tree: Tree, folder: str, pinned: set[str]) -> list[str]:
    paths = [posixpath.join(parent, "pyproject.toml") for parent in folders_upward(folder)]
    path = next(filter(tree.exists, paths), None)
    if path is None:
        return []
    pyproject = read_pyproject(tree, path)
    lists = [
        pyproject.dependencies + pyproject.tool_dependencies,
        *pyproject.extras.values(),
        *pyproject.groups.values(),
    ]
    return [path] if any(is_pinned(requirements, pinned) for requirements in lists) else []


def _files_named_by(tree: Tree, lock: ExistingLock, scripts: list[str]) -> list[str]:
    """The requirements files that build scripts mention and that the lock has, if they explain all its pins."""
    pinned = {pin.name for pin in lock.pins}
    candidates = set(_input_files(tree)) - {lock.path}
    paths = []
    for script in scripts:
        mentions = re.findall(r"[\w./-]+\.(?:in|txt)\b", tree.text(script))
        paths += [workspace_path(tree.root, mention, posixpath.dirname(script)) for mention in mentions]
    paths = sorted(
        path for path in candidates & set(paths) if tree.required_names([path], unconditional=True) <= pinned
    )
    return paths if pinned <= lock.with_dependencies(tree.required_names(paths)) else []


def _write_input(project: Project, lock: ExistingLock, inputs: SetInputs, scripts: list[str]) -> None:
    """`scripts` are the inputs whose requirements only a build can tell."""
    path = inputs.add_new_file(project.tree, posixpath.splitext(lock.path)[0], input_from_lock(project.tree, lock))
    inputs.has_text_of_lock = lock.is_hand_written and bool(lock.other_lines)
    for script in scripts:
        summary = f"only a build can tell this file's requirements, so {path} lists what {lock.path} took from it"
        project.evidence.not_adopted(Origin(script), summary, f"keep {path} in step with it")
    if inputs.has_text_of_lock:
        summary = f"not every line here is a pin, so the text moves to {path}, and this file becomes its lock"
        project.evidence.not_adopted(Origin(lock.path), summary)
    elif not scripts:
        project.evidence.guess(f"no input was found for {lock.path}, so {path} is made from its pins")
