"""What a release needs and cannot get, when a solution has another release of its package."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.resolver.diagnose.dead_ends import Chain, DeadEnd, trace
from updater.resolver.problem import ResolutionProblem
from updater.resolver.search.walks import search
from updater.resolver.solution import Solution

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

    None if it can without a downgrade of anything else, or if the search cannot tell.
    """
    graph = solution.graph
    # As a line, the package cannot be avoided by changing whatever asks for it.
    line = InputLine(Dependency(name, graph.active_extras(name)), name, 0)
    lower_bounds = {other: current for other, current in graph.versions.items() if other != name}
    if version < graph.releases[name].version:
        lower_bounds = {}
    problem = replace(
        solution.problem.forcing({name: version}),
        lines=[*solution.problem.lines, line],
        preferred={other: (current,) for other, current in graph.versions.items()},
        minimal_upgrade=frozenset(),
        movable=None,
    )

    return _need_of_its_own(problem, line) or _need_beside_others(problem, name, lower_bounds)


def _need_of_its_own(problem: ResolutionProblem, line: InputLine) -> UnmetNeed | None:
    """What keeps the release out even with no other package. This is the best answer, since no other pin changes it."""
    constraints = [replace(other, constraint=True) for other in problem.lines if other is not line]
    candidates, _, conflict = search(replace(problem, lines=[*constraints, line]))
    return _explain(line.dependency.name, trace(conflict, candidates, newest_first=False)) if conflict else None


def _need_beside_others(problem: ResolutionProblem, name: str, lower_bounds: dict[str, Version]) -> UnmetNeed | None:
    first_downgrade = None
    for _ in range(_MAX_DOWNGRADES):
        candidates, _, conflict = search(replace(problem, lower_bounds=dict(lower_bounds)))
        if conflict is None:
            break
        dead_end = trace(conflict, candidates, newest_first=False)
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
