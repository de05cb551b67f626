"""Working out what a lock is made from.

A Bazel target that writes the lock is believed first, then the command in the lock's header, then its `via` comments.
With none of these the input is guessed, and with no file to guess, one is written.
"""

from __future__ import annotations

import copy
import posixpath
import re
from collections.abc import Iterator, Mapping

from packaging.utils import canonicalize_name

from updater.commands.init.evidence import Origin
from updater.commands.init.existing_locks import ExistingLock
from updater.commands.init.lock_names import input_stem
from updater.commands.init.new_inputs import input_from_lists, input_from_lock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.project_locks import ProjectLock
from updater.commands.init.readers.pyproject import Pyproject, read_pyproject
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.requirement_locks import RequirementLock, looks_like_a_lock
from updater.commands.init.readers.tree import Tree, folders_upward, requirement_name
from updater.system.paths import workspace_path

_BUILD_SCRIPTS = ".py", ".cfg"


def find_recipe(project: Project, lock: ExistingLock, given_inputs: list[str]) -> Recipe:
    """Return how a lock is made. It has at least one input. Raises UsageError if a pyproject.toml is not valid."""
    tree = project.tree
    sources = list(_sources(tree, lock))
    stated = next((source for source in sources if source.inputs), None)
    recipe = copy.deepcopy(stated or next(iter(sources), Recipe(origin=Origin(lock.path))))
    for other in sources:
        _complete(project, recipe, other)

    if given_inputs:
        recipe.inputs = list(given_inputs)
    elif stated:
        included = tree.includes(recipe.inputs)
        recipe.inputs = [path for path in recipe.inputs if path not in included] or recipe.inputs
    else:
        recipe.inputs = _guess_inputs(tree, lock)
        recipe.is_guessed = True
        if recipe.inputs:
            project.evidence.guess(f"{lock.path} is locked from {', '.join(recipe.inputs)}")

    included = tree.includes(recipe.inputs)
    recipe.constraints = [path for path in recipe.constraints if path not in included and path != lock.path]
    if stated and not given_inputs:
        project.evidence.fact(recipe.origin, f"{lock.path} is locked from {_describe(recipe)}")

    _make_inputs_readable(project, lock, recipe)
    if not any(path.endswith(".toml") for path in recipe.inputs):
        recipe.extras = []
        recipe.groups = []
    return recipe


def _make_inputs_readable(project: Project, lock: ExistingLock, recipe: Recipe) -> None:
    """Replace each input that `lock` cannot read, such as a setup.py, and write one if there is none."""
    tree = project.tree
    computed = [path for path in recipe.inputs if path.endswith(_BUILD_SCRIPTS)]
    for path in [path for path in recipe.inputs if path.endswith(".toml")]:
        pyproject = read_pyproject(tree, path)
        _use_pyproject(project, lock, recipe, pyproject)
        if not pyproject.is_input and path in recipe.inputs and isinstance(lock.content, RequirementLock):
            computed.append(path)
    if isinstance(lock.content, ProjectLock):
        _add_local_projects(project, lock.content, recipe)
    named_files = _files_named_by(tree, lock, computed)
    if named_files:
        recipe.inputs = [path for path in recipe.inputs if path not in computed] + named_files
        project.evidence.guess(f"for {lock.path}, {computed[0]} takes its requirements from {', '.join(named_files)}")
    elif computed or not recipe.inputs:
        _write_input(project, lock, recipe, computed)


def inputs_without_a_lock(tree: Tree) -> list[str]:
    """Return the files that could be the input of a project that has no lock yet."""
    files = _input_files(tree)
    candidates = [path for path in files if path.endswith(".in")]
    candidates = candidates or [path for path in files if re.search(r"requirements[^/]*\.txt$", path)]
    included = tree.includes(candidates)
    candidates = [path for path in candidates if path not in included]
    if not candidates and re.search(r"(?m)^dependencies\s*=", tree.text("pyproject.toml")):
        return ["pyproject.toml"]
    return candidates


def _sources(tree: Tree, lock: ExistingLock) -> Iterator[Recipe]:
    """What is said about the lock, most trusted first. A file is never its own input."""
    sources = [lock.rule.recipe] if lock.rule else []
    if isinstance(lock.content, RequirementLock):
        sources += filter(None, [lock.content.command, lock.content.comments])
    else:
        pyproject = posixpath.join(posixpath.dirname(lock.path), "pyproject.toml")
        inputs = [pyproject] if tree.exists(pyproject) else []
        sources.append(Recipe(origin=Origin(lock.path), inputs=inputs, universal=True))
    for source in copy.deepcopy(sources):
        source.inputs = [path for path in source.inputs if path != lock.path]
        yield source


def _complete(project: Project, recipe: Recipe, other: Recipe) -> None:
    """Take from a less trusted source what the recipe does not say, and report the inputs that only it names."""
    if other.origin == recipe.origin:
        return
    recipe.python = recipe.python or other.python
    recipe.constraints = list(dict.fromkeys(recipe.constraints + other.constraints))
    recipe.overrides = recipe.overrides or other.overrides
    recipe.missing_files = list(dict.fromkeys(recipe.missing_files + other.missing_files))
    if not other.is_from_comments:
        recipe.universal = recipe.universal or other.universal
        recipe.index = recipe.index or other.index
        recipe.extra_indexes = recipe.extra_indexes or other.extra_indexes
    read = {*recipe.inputs, *project.tree.includes(recipe.inputs)}
    unread = [path for path in other.inputs if path not in read]
    if unread:
        summary = f"this says that {', '.join(unread)} is an input. {recipe.origin} does not, and is followed"
        project.evidence.disagreement(other.origin, summary)


def _describe(recipe: Recipe) -> str:
    parts = [", ".join(recipe.inputs)]
    for noun, names in ("extras", recipe.extras), ("overrides", recipe.overrides), ("constraints", recipe.constraints):
        if names:
            parts.append(f"the {noun} {', '.join(names)}")
    return ", with ".join(parts)


def _input_files(tree: Tree) -> list[str]:
    files = [path for path in tree.requirement_files if "constraint" not in posixpath.basename(path)]
    return [path for path in files if not path.endswith(".lock") and not looks_like_a_lock(tree, path)]


def _guess_inputs(tree: Tree, lock: ExistingLock) -> list[str]:
    """The file with the lock's name, or else the nearest ones that ask only for packages that the lock has."""
    stem = input_stem(lock.path)
    for path in f"{posixpath.splitext(lock.path)[0]}.in", f"{lock.path}.in", f"{stem}.in", f"{stem}.txt":
        if path != lock.path and tree.exists(path) and not looks_like_a_lock(tree, path):
            return [path]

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
    return [path] if any(_is_pinned(requirements, pinned) for requirements in lists) else []


def _is_pinned(requirements: list[str], pinned: set[str]) -> bool:
    """Whether a lock has some of these requirements, and all of those that have no marker."""
    names = {requirement_name(text) for text in requirements}
    unconditional = {requirement_name(text) for text in requirements if ";" not in text}
    return bool(names & pinned) and unconditional <= pinned


def _use_pyproject(project: Project, lock: ExistingLock, recipe: Recipe, pyproject: Pyproject) -> None:
    """Choose the extras and groups, and replace what `lock` cannot read in the file with something that it can."""
    all_groups = pyproject.groups | pyproject.tool_groups
    if isinstance(lock.content, ProjectLock):
        recipe.extras = _locked_lists(lock, pyproject.extras)
        recipe.groups = _locked_lists(lock, all_groups)
    elif recipe.is_guessed or recipe.is_from_comments:
        _guess_lists(project, lock, recipe, pyproject)
    if recipe.all_extras:
        recipe.extras = list(pyproject.extras)
    if recipe.all_groups:
        recipe.groups = list(all_groups)

    # The exports of PDM and Poetry use one option for both kinds of list.
    recipe.extras += [name for name in _select(pyproject.extras, recipe.groups) if name not in all_groups]
    recipe.extras = [name for name in dict.fromkeys(recipe.extras) if name not in recipe.without]
    groups = [name for name in _select(all_groups, recipe.groups) if name not in recipe.without]
    recipe.groups = [name for name in groups if name in pyproject.groups]
    recipe.requires_python = pyproject.requires_python
    recipe.pyprojects.append(pyproject.path)

    tool_lists = {"": pyproject.tool_dependencies} | {name: pyproject.tool_groups.get(name, []) for name in groups}
    if any(tool_lists.values()):
        path = _free_path(project.tree, posixpath.join(posixpath.dirname(pyproject.path), "requirements"))
        recipe.new_inputs[path] = input_from_lists(f"the [tool] tables of {pyproject.path}", tool_lists)
        recipe.inputs.append(path)
        summary = f"the requirements in this file's [tool] tables are copied to {path}, which is the input from now on"
        project.evidence.not_adopted(Origin(pyproject.path), summary)
    if not pyproject.is_input and (pyproject.dependency_files or pyproject.tool_dependencies):
        recipe.inputs.remove(pyproject.path)
        recipe.inputs += pyproject.dependency_files
        recipe.extras = []
        recipe.groups = []


def _select(lists: Mapping[str, list[str]], names: list[str]) -> list[str]:
    wanted = set(map(canonicalize_name, names))
    return [name for name in lists if canonicalize_name(name) in wanted]


def _locked_lists(lock: ExistingLock, lists: Mapping[str, list[str]]) -> list[str]:
    """uv and Poetry lock every extra and group. The other formats say which they have."""
    assert isinstance(lock.content, ProjectLock)
    if posixpath.basename(lock.path) in ("uv.lock", "poetry.lock"):
        return list(lists)
    if lock.content.groups is not None:
        return _select(lists, lock.content.groups)
    pinned = {pin.name for pin in lock.pins}
    return [name for name, requirements in lists.items() if _is_pinned(requirements, pinned)]


def _guess_lists(project: Project, lock: ExistingLock, recipe: Recipe, pyproject: Pyproject) -> None:
    """`via` comments do not name extras. Take those that the lock has, and that alone explain some pin."""
    pinned = {pin.name for pin in lock.pins}
    named = [*pyproject.dependencies, *(text for name in recipe.groups for text in pyproject.groups.get(name, []))]
    explained = lock.with_dependencies(set(map(requirement_name, named)) | project.tree.required_names(recipe.inputs))
    for noun, chosen, lists in ("extra", recipe.extras, pyproject.extras), ("group", recipe.groups, pyproject.groups):
        for name, requirements in lists.items():
            names = set(map(requirement_name, requirements)) & pinned
            if _is_pinned(requirements, pinned) and not names <= explained:
                chosen.append(name)
                explained |= lock.with_dependencies(names)
                project.evidence.guess(f"{lock.path} has the {noun} {name} of {pyproject.path}, going by its pins")


def _add_local_projects(project: Project, lock: ProjectLock, recipe: Recipe) -> None:
    """A uv.lock also has the dependencies of its workspace's members, and of other projects in folders."""
    tree = project.tree
    lists = {}
    for position, package in enumerate(lock.packages):
        path = workspace_path(tree.root, f"{package.folder}/pyproject.toml", posixpath.dirname(lock.path))
        if package.folder in ("", ".") or not tree.exists(path):
            continue
        member = read_pyproject(tree, path)
        optional = [*member.extras.values(), *member.groups.values()] if position in lock.roots else []
        recipe.pyprojects.append(path)
        # `extras` and `groups` are asked of every input.
        if member.is_input and not (optional or recipe.extras or recipe.groups):
            recipe.inputs.append(path)
        else:
            lists[path] = [text for requirements in (member.dependencies, *optional) for text in requirements]
    if any(lists.values()):
        path = _free_path(tree, posixpath.join(posixpath.dirname(lock.path), "members"))
        recipe.new_inputs[path] = input_from_lists("the pyproject.toml of each project", lists)
        recipe.inputs.append(path)
        summary = f"the requirements of the other projects in this lock are copied to {path}"
        project.evidence.not_adopted(Origin(lock.path), summary, f"keep {path} in step with them")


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


def _write_input(project: Project, lock: ExistingLock, recipe: Recipe, scripts: list[str]) -> None:
    """`scripts` are the inputs whose requirements only a build can tell."""
    path = _free_path(project.tree, posixpath.splitext(lock.path)[0])
    recipe.new_inputs[path] = input_from_lock(project.tree, lock)
    recipe.is_copy_of_lock = True
    recipe.inputs = [*(path for path in recipe.inputs if path not in scripts), path]
    for script in scripts:
        summary = f"only a build can tell this file's requirements, so {path} lists what {lock.path} took from it"
        project.evidence.not_adopted(Origin(script), summary, f"keep {path} in step with it")
    if lock.is_copied_to(recipe):
        summary = f"not every line here is a pin, so the text moves to {path}, and this file becomes its lock"
        project.evidence.not_adopted(Origin(lock.path), summary)
    elif not scripts:
        project.evidence.guess(f"no input was found for {lock.path}, so {path} is made from its pins")


def _free_path(tree: Tree, stem: str) -> str:
    while (tree.root / f"{stem}.in").exists():
        stem += "_new"
    return f"{stem}.in"
