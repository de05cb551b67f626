"""The Pythons and platforms that an existing lock is for, as far as the project's files say."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from updater.commands.init.evidence import Origin
from updater.commands.init.lock_names import python_in_name
from updater.commands.init.readers.bazel_calls import origin_of
from updater.commands.init.readers.bazel_hubs import COMMON_PLATFORMS
from updater.commands.init.readers.existing_lock import ExistingLock
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.pyproject import supported_pythons
from updater.commands.init.readers.recipe import Recipe, parse_platform, parse_python
from updater.commands.init.set_inputs import SetInputs
from updater.model.target import OLDEST_MINOR, Python
from updater.system.interpreters import current_python

RELEASED_PYTHONS = [Python(minor) for minor in range(8, 16)]


@dataclass(frozen=True)
class PythonChoice:
    """The fields of `DraftSet` that are about Pythons."""

    certain: list[Python]
    possible: list[Python] = field(default_factory=list)
    """Those to add if the pins install on them."""
    others: list[Python] = field(default_factory=list)
    """If the one of `certain` is only a guess, the next best guesses."""


@dataclass(frozen=True)
class PlatformChoice:
    """The fields of `DraftSet` that are about platforms."""

    certain: list[str]
    possible: list[str] = field(default_factory=list)
    """Those to add if the pins install on them, likeliest first."""
    named: list[str] = field(default_factory=list)


def project_pythons(project: Project, allowed: SpecifierSet) -> PythonChoice:
    """Return the Pythons of Bazel's toolchains, or else of .python-version, or else the running one.

    Each is one that `allowed`, the project's requires-python, allows.
    """
    pythons = _toolchain_pythons(project, allowed)
    if pythons:
        return PythonChoice(pythons)
    python = parse_python(project.tree.text(".python-version"))
    if python and _allows(allowed, python):
        project.evidence.fact(Origin(".python-version", 1), f"the project uses Python {python}")
        return PythonChoice([python])
    running = Python(current_python().minor)
    nearest_first = sorted(_range(allowed), key=lambda python: abs(python.minor - running.minor))
    python = running if _allows(allowed, running) or not nearest_first else nearest_first[0]
    source = "the interpreter that runs updater" if python == running else "requires-python"
    project.evidence.guess(f"Python {python}, from {source}")
    return PythonChoice([python], others=[other for other in nearest_first if other != python])


def describe(pythons: list[Python]) -> str:
    """Return "3.11, 3.12"."""
    return ", ".join(map(str, pythons))


def _distinct(pythons: list[Python]) -> list[Python]:
    """A set has each version once. Of 3.12 and 3.12.8, the first that is named stays."""
    by_version = {python.sort_key: python for python in reversed(pythons)}
    return [by_version[version] for version in sorted(by_version)]


def _allows(specifier: SpecifierSet, python: Python) -> bool:
    patches = [python.patch] if python.patch is not None else range(100)
    return any(f"{python.short}.{patch}" in specifier for patch in patches)


def _toolchain_pythons(project: Project, allowed: SpecifierSet) -> list[Python]:
    toolchains = [toolchain for toolchain in project.toolchains if _allows(allowed, toolchain.python)]
    for toolchain in toolchains:
        project.evidence.fact(origin_of(toolchain.call), "Bazel has a toolchain for Python", str(toolchain.python))
    return _distinct([toolchain.python for toolchain in toolchains])


def find_pythons(project: Project, lock: ExistingLock, recipe: Recipe, inputs: SetInputs) -> PythonChoice:
    """Return the Pythons that a lock is for. At least one is certain."""
    evidence = project.evidence
    from_hubs = _hub_pythons(project, lock, recipe)
    if from_hubs:
        return PythonChoice(from_hubs)
    allowed = lock.requires_python or inputs.requires_python or supported_pythons(project.tree, lock.path)
    if not lock.is_taken_over:
        return _project_lock_pythons(project, lock, allowed)
    if lock.header:
        return PythonChoice(list(lock.header.pythons))

    in_name = python_in_name(lock.path)
    stated = recipe.python
    if in_name and (stated is None or stated.minor != in_name.python.minor):
        evidence.guess(f"{lock.path} is for Python {in_name.python}, going by its name")
        return PythonChoice([in_name.python])
    if stated:
        # A header does not say whether its interpreter was free-threaded.
        python = in_name.python if in_name and in_name.python.free_threaded else stated
        origin = next(source.origin for source in reversed(lock.recipes) if source.python == stated)
        if recipe.universal and not in_name:
            evidence.fact(origin, f"{lock.path} is for Python {python} and later")
            return PythonChoice([python], _later_pythons(python, allowed))
        evidence.fact(origin, f"{lock.path} is for Python {python}")
        return PythonChoice([python])
    return _guess_pythons(project, lock, recipe, allowed)


def _later_pythons(python: Python, allowed: SpecifierSet) -> list[Python]:
    return [other for other in RELEASED_PYTHONS if other.minor > python.minor and _allows(allowed, other)]


def _guess_pythons(project: Project, lock: ExistingLock, recipe: Recipe, allowed: SpecifierSet) -> PythonChoice:
    """For a lock that names no Python."""
    default = project.default_python
    if default and default.python and _allows(allowed, default.python) and not recipe.universal:
        project.evidence.guess(f"{lock.path} is for Python {default.python}, which is Bazel's default")
        return PythonChoice([default.python])
    supported = _range(allowed) if allowed else []
    if recipe.universal and supported and not project.toolchains:
        return PythonChoice(supported[:1], supported[1:])
    return project_pythons(project, allowed)


def _hub_pythons(project: Project, lock: ExistingLock, recipe: Recipe) -> list[Python]:
    pythons = []
    for use in *lock.uses, *(use for use in project.other_mode_uses if use.lock_path == lock.path):
        if use.python:
            pythons.append(use.python)
            project.evidence.fact(use.origin, f"@{use.hub} reads {lock.path} for Python", str(use.python))
        else:
            project.evidence.fact(use.origin, f"@{use.hub} reads {lock.path}")
    pythons = _distinct(pythons)
    if pythons and recipe.python and recipe.python.minor not in [python.minor for python in pythons]:
        summary = (
            f"this was made for Python {recipe.python}, but Bazel reads it for {describe(pythons)}, which is followed"
        )
        project.evidence.disagreement(Origin(lock.path), summary)
    return pythons


def _project_lock_pythons(project: Project, lock: ExistingLock, allowed: SpecifierSet) -> PythonChoice:
    from_toolchains = _toolchain_pythons(project, allowed)
    if from_toolchains:
        return PythonChoice(from_toolchains)
    pythons = _range(allowed) if allowed else []
    if not pythons:
        return project_pythons(project, allowed)
    project.evidence.fact(Origin(lock.path), f"it is for Python {allowed}")
    return PythonChoice(pythons[:1], pythons[1:])


def _range(allowed: SpecifierSet) -> list[Python]:
    """The oldest Python that can be locked is taken only if no other will do."""
    pythons = [python for python in (Python(OLDEST_MINOR), *RELEASED_PYTHONS) if _allows(allowed, python)]
    return [python for python in pythons if python in RELEASED_PYTHONS] or pythons


def find_platforms(project: Project, lock: ExistingLock, recipe: Recipe) -> PlatformChoice:
    """Return the platforms that a lock is for. A hub may name one on which its lock never installed."""
    evidence = project.evidence
    if lock.uses:
        read_on = list(dict.fromkeys(platform for use in lock.uses for platform in use.platforms))
        named = []
        for use in lock.uses:
            for platform in use.named_platforms:
                evidence.fact(use.origin, f"@{use.hub} reads {lock.path} on", platform)
                named.append(platform)
        if recipe.platform in read_on:
            named.insert(0, recipe.platform)
        return PlatformChoice([], list(dict.fromkeys([*named, *read_on])), list(dict.fromkeys(named)))
    if lock.header:
        return PlatformChoice([platform.name for platform in lock.header.platforms])
    if recipe.platform:
        evidence.fact(recipe.origin, f"{lock.path} is for {recipe.platform}")
        return PlatformChoice([recipe.platform])
    in_name = parse_platform(posixpath.basename(lock.path))
    if in_name:
        evidence.guess(f"{lock.path} is for {in_name}, going by its name")
        return PlatformChoice([in_name])
    return PlatformChoice([], list(COMMON_PLATFORMS))
