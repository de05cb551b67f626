"""What a release needs and cannot get, when a solution has another release of its package."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UpdaterError
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.diagnose.dead_ends import Chain, DeadEnd
from updater.resolver.diagnose.proof_walk import dead_ends
from updater.resolver.problem import ResolutionProblem
from updater.resolver.provider import NeedsBuild
from updater.resolver.solution import Solution
from updater.resolver.solver import Outcome, search
from updater.resolver.version_masks import masks_of_page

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
    # What keeps the release out even with no other package is the best answer, since no other pin changes it.
    dead_end = _dead_end(_try(_alone(problem)))
    return (dead_end and _explain(name, dead_end)) or _need_beside_others(problem, graph, name, lower_bounds)


def contradicts_a_requirement(solution: Solution, release: Release) -> bool:
    """Return whether a release needs a version of some package that another release of a solution rules out."""
    graph = solution.graph
    index = solution.problem.index
    for dependency in index.dependencies_of(release, graph.active_extras(release.name), graph.overrides):
        chosen = graph.releases.get(dependency.name)
        if chosen and not dependency.allows(chosen.version):
            masks = masks_of_page(index.project_page(dependency.name))
            for other, origin in graph.requirements[chosen.name]:
                is_own = isinstance(origin, Release) and origin.name == release.name
                if not is_own and not masks.matching(dependency.specifier) & masks.matching(other.specifier):
                    return True
    return False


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


def _dead_end(outcome: Outcome) -> DeadEnd | None:
    return next(dead_ends(outcome.proof, newest_first=False), None) if outcome.proof else None


def _alone(problem: ResolutionProblem) -> ResolutionProblem:
    """Only the first line is a requirement."""
    line, *others = problem.lines
    return replace(problem, lines=[line, *(replace(other, constraint=True) for other in others)])


def _try_beside(problem: ResolutionProblem, graph: Graph) -> Outcome:
    """Mostly, what the first line needs can take its place in the graph, and the rest need not be solved again."""
    outcome = _try(_alone(problem))
    if not outcome.graph:
        return outcome
    part = outcome.graph
    changed = {name for name, _ in part.versions.items() - graph.versions.items()}.intersection(graph.releases)
    for name in changed:
        rejecting = graph.requirements_rejecting(name, part.releases[name].version)
        is_rejected = any(isinstance(origin, InputLine) or origin.name not in changed for _, origin in rejecting)
        if is_rejected or not graph.extras[name] <= part.extras[name]:
            return _try(problem)
    return outcome


def _need_beside_others(
    problem: ResolutionProblem, graph: Graph, name: str, lower_bounds: dict[str, Version]
) -> UnmetNeed | None:
    first_downgrade = None
    for _ in range(_MAX_DOWNGRADES):
        dead_end = _dead_end(_try_beside(replace(problem, lower_bounds=dict(lower_bounds)), graph))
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
