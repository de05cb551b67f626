"""What a release needs and cannot get, when a solution has another release of its package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UpdaterError
from updater.resolver.diagnose.dead_ends import Chain, DeadEnd
from updater.resolver.diagnose.proof_walk import dead_ends
from updater.resolver.problem import ResolutionProblem
from updater.resolver.provider import NeedsBuild
from updater.resolver.solution import Solution
from updater.resolver.solver import Outcome, search

_MAX_DOWNGRADES = 8


class UnmetNeed(NamedTuple):
    """Why a solution cannot take a release."""

    text: str
    """Follows the release's name in a sentence."""
    details: tuple[str, ...] = ()
    is_downgrade: bool = False
    """Whether the release would fit if another package were downgraded."""


def unmet_need(solution: Solution, name: str, version: Version) -> UnmetNeed | None:
    """Return why a solution cannot take a release.

    None if it can without a downgrade of anything else, or if it would take a source build to tell.
    """
    graph = solution.graph
    lower_bounds = {other: current for other, current in graph.versions.items() if other != name}
    if version < graph.releases[name].version:
        lower_bounds = {}
    problem = _requiring(solution, name).forcing({name: version})
    return _need_of_its_own(problem) or _need_beside_others(problem, name, lower_bounds)


def first_that_fits(solution: Solution, name: str, versions: Sequence[Version]) -> Version | None:
    """Return one of these versions that could be taken, if other packages were downgraded. It is mostly the first."""
    problem = _requiring(solution, name)
    graph = _try(replace(problem, choices={name: dict.fromkeys(versions)})).graph
    return graph.releases[name].version if graph else None


def _requiring(solution: Solution, name: str) -> ResolutionProblem:
    """With a line for it, which comes first, the package cannot be avoided by changing whatever asks for it."""
    graph = solution.graph
    return replace(
        solution.problem,
        lines=[InputLine(Dependency(name, graph.active_extras(name)), name, 0), *solution.problem.lines],
        preferred={other: (current,) for other, current in graph.versions.items()},
        minimal_upgrade=frozenset(),
        movable=None,
    )


def _try(problem: ResolutionProblem) -> Outcome:
    """An explanation is worth neither running a package's code nor failing the run."""
    try:
        return search(problem, may_build=False)
    except (NeedsBuild, UpdaterError):
        return Outcome()


def _dead_end(problem: ResolutionProblem) -> DeadEnd | None:
    proof = _try(problem).proof
    return next(dead_ends(proof, newest_first=False), None) if proof else None


def _need_of_its_own(problem: ResolutionProblem) -> UnmetNeed | None:
    """What keeps the release out even with no other package. This is the best answer, since no other pin changes it."""
    line, *others = problem.lines
    dead_end = _dead_end(replace(problem, lines=[line, *(replace(other, constraint=True) for other in others)]))
    return _explain(line.dependency.name, dead_end) if dead_end else None


def _need_beside_others(problem: ResolutionProblem, name: str, lower_bounds: dict[str, Version]) -> UnmetNeed | None:
    first_downgrade = None
    for _ in range(_MAX_DOWNGRADES):
        dead_end = _dead_end(replace(problem, lower_bounds=dict(lower_bounds)))
        if dead_end is None:
            break
        if not dead_end.is_bounded_out:
            return _explain(name, dead_end)
        if dead_end.name not in lower_bounds:
            break
        # An obstacle that no downgrade removes is the better answer, if there is one.
        current = lower_bounds.pop(dead_end.name)
        needs = _needs_of(name, dead_end)
        if needs and not first_downgrade:
            first_downgrade = UnmetNeed(f"{needs}, which would downgrade {dead_end.name} {current}", is_downgrade=True)
    return first_downgrade


def _explain(name: str, dead_end: DeadEnd) -> UnmetNeed | None:
    needs = _needs_of(name, dead_end)
    if not needs or dead_end.is_bounded_out:
        return None
    return UnmetNeed(f"{needs}, but {_describe(dead_end, name)}", dead_end.details if dead_end.rejected else ())


def _chain_from(name: str, dead_end: DeadEnd) -> Chain | None:
    """The part below a package of the chain that passes through it."""
    for chain in dead_end.chains:
        for position, requirement in enumerate(chain[:-1]):
            if requirement.dependency.name == name:
                return chain[position + 1 :]
    return None


def _needs_of(name: str, dead_end: DeadEnd) -> str:
    chain = _chain_from(name, dead_end)
    if not chain:
        return ""
    return "needs " + ", which needs ".join(requirement.dependency.without_marker for requirement in chain)


def _describe(dead_end: DeadEnd, name: str) -> str:
    if dead_end.rejected:
        return dead_end.summary
    if dead_end.code == Code.NOT_FOUND:
        return "its index has no such release"
    own = _chain_from(name, dead_end) or ()
    return " and ".join(str(chain[-1]) for chain in dead_end.chains if chain[-1] not in own)
