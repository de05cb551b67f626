"""Finding the smallest change to an input line that would remove a blocker."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.target import Python
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.dead_ends import Blocker
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver

_TRIED_ONE_BY_ONE = 8
# These have a fix of their own, which is better than another version.
_CODES_WITHOUT_SUGGESTION = (Code.WRONG_HASH, Code.PRE_RELEASE, Code.TOO_NEW)


class Suggestion(NamedTuple):
    """A version that the input lines of a package should be changed to allow."""

    name: str
    version: Version


def suggest_version(solver: Solver, failing: ResolutionProblem, blockers: Sequence[Blocker]) -> Suggestion | None:
    """Return the version nearest to what a line allows that makes a problem solvable. An upgrade is preferred."""
    if any(blocker.finding.code in _CODES_WITHOUT_SUGGESTION for blocker in blockers):
        return None
    candidates = Candidates(failing)
    bounds = [line for line in failing.lines if line.dependency.specifier and not (line.local_path or line.hashes)]
    bounds = [line for line in bounds if not line.from_lock]
    downgrade = None
    for name in dict.fromkeys(line.dependency.name for line in bounds):
        allowed = [version for version in failing.index.project_page(name).versions if candidates.allows(name, version)]
        unbounded = replace(failing, lines=with_specifier(failing.lines, name, ""))
        if not allowed or not solver.is_solvable(unbounded):
            continue
        versions = sorted(Candidates(unbounded).versions(name))
        upgrade = _first_solvable(solver, unbounded, name, [version for version in versions if version > allowed[0]])
        if upgrade:
            return upgrade
        if not downgrade and _downgrade_may_help(blockers, name, failing.target.python):
            older = [version for version in reversed(versions) if version < allowed[-1]]
            downgrade = _first_solvable(solver, unbounded, name, older)
    return downgrade


def with_specifier(lines: Sequence[InputLine], name: str, specifier: str) -> list[InputLine]:
    """Return the lines with each specifier of one package replaced."""
    changed = []
    for line in lines:
        if line.dependency.name == name and line.dependency.specifier:
            changed.append(replace(line, dependency=replace(line.dependency, specifier=specifier)))
        else:
            changed.append(line)
    return changed


def _first_solvable(
    solver: Solver, problem: ResolutionProblem, name: str, versions: Sequence[Version]
) -> Suggestion | None:
    """Past the first few, this assumes that once a version works the later ones do too."""

    def is_solvable(version: Version) -> bool:
        return solver.is_solvable(problem.forcing({name: version}))

    for version in versions[:_TRIED_ONE_BY_ONE]:
        if is_solvable(version):
            return Suggestion(name, version)
    rest = versions[_TRIED_ONE_BY_ONE:]
    position = bisect_left(rest, True, key=is_solvable)
    return Suggestion(name, rest[position]) if position < len(rest) else None


def _downgrade_may_help(blockers: Sequence[Blocker], name: str, python: Python) -> bool:
    """A wheel that has yet to be built is no reason to go back to a release from before the compiled code."""
    for blocker in blockers:
        rejection = blocker.rejection
        if not rejection or rejection.code != Code.NO_WHEEL:
            continue
        if blocker.finding.package != name or not _has_reached(rejection.wheels, python):
            return False
    return True


def _has_reached(wheel_tags: Sequence[str], python: Python) -> bool:
    """Whether a release has wheels for this Python or a later one, so that a missing one was dropped, not delayed."""
    abis = re.findall(r"-cp3([0-9]{1,2})(t?)m?-", " ".join(wheel_tags))
    if not abis:
        return bool(wheel_tags)
    return any(int(minor) >= python.minor and bool(suffix) == python.free_threaded for minor, suffix in abis)
