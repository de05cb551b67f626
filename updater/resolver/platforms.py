"""Solving the platforms of one Python, which share a version wherever they can."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from updater.model.graph import Graph
from updater.model.target import TargetId
from updater.resolver.diagnose.blockers import Blocker
from updater.resolver.diagnose.lost_pins import find_lost_pins
from updater.resolver.pins.align import align, kept_pins
from updater.resolver.pins.keep import resolve_keeping_pins, restore_pins
from updater.resolver.pins.prerelease import resolve_with_prerelease
from updater.resolver.pins.upgrade import upgrade_packages
from updater.resolver.problem import ResolutionProblem
from updater.resolver.search.walks import search
from updater.resolver.solver import Solver
from updater.system.threads import parallel_map


@dataclass
class MatrixResult:
    """A graph for every target, unless there are blockers."""

    graphs: dict[TargetId, Graph] = field(default_factory=dict)
    blockers: list[Blocker] = field(default_factory=list)
    unsolvable: list[ResolutionProblem] = field(default_factory=list)
    """The problems that have no solution. `solve_matrix` adds the reasons to `blockers`."""


def solve_platforms(solver: Solver, platforms: Sequence[ResolutionProblem], upgraded: Sequence[str]) -> MatrixResult:
    """Solve one target after another.

    Later platforms start from what the earlier ones chose, which usually leaves an engine nothing to do.
    """
    attempts: list[_Attempt] = []
    for position, platform in enumerate(platforms):
        graphs = [attempt.graph for attempt in attempts if attempt.graph]
        attempts.append(_solve(solver, _following(platform, graphs), upgraded))
        if attempts[-1].graph is None:
            # No lock will be written, so the others need not wait for each other. They mostly fail alike.
            suspected = attempts[-1].problem.suspected
            rest = [replace(_following(other, graphs), suspected=suspected) for other in platforms[position + 1 :]]
            attempts += parallel_map(lambda problem: _solve(solver, problem, upgraded), rest)
            break

    result = MatrixResult()
    for problem, graph in attempts:
        if graph is None:
            result.unsolvable.append(problem)
        else:
            result.graphs[problem.target_id] = graph
            result.blockers += find_lost_pins(problem, graph)
    if len(platforms) > 1 and not result.blockers and not result.unsolvable:
        result.graphs = _align_platforms(solver, [attempt.problem for attempt in attempts], result.graphs, upgraded)
    return result


class _Attempt(NamedTuple):
    """A target's problem and its solution. With none, the problem's `suspected` conflicts say why."""

    problem: ResolutionProblem
    graph: Graph | None


def _solve(solver: Solver, problem: ResolutionProblem, upgraded: Sequence[str]) -> _Attempt:
    all_movable = replace(problem, movable=None)
    outcome = search(all_movable) if problem.suspected else None
    graph = None if outcome and outcome.conflict else resolve_keeping_pins(solver, problem)
    if graph is None:
        outcome = outcome or search(all_movable)
        if outcome.conflict:
            problem = replace(problem, suspected=tuple(outcome.conflict.steps()))
        graph = resolve_with_prerelease(solver, problem, outcome)
    return _Attempt(problem, graph and upgrade_packages(solver, problem, graph, upgraded))


def _following(problem: ResolutionProblem, earlier: Sequence[Graph]) -> ResolutionProblem:
    """Prefer the versions of the earlier platforms to everything but the target's own pins."""
    preferred = dict(problem.preferred)
    for graph in reversed(earlier):
        for name, version in graph.versions.items():
            versions = list(preferred.get(name, ()))
            versions.insert(1 if name in problem.pinned else 0, version)
            preferred[name] = tuple(dict.fromkeys(versions))
    return replace(problem, preferred=preferred)


def _align_platforms(
    solver: Solver, problems: Sequence[ResolutionProblem], graphs: dict[TargetId, Graph], upgraded: Sequence[str]
) -> dict[TargetId, Graph]:
    """The platforms of one Python share a version where they can, but no pin moves for that."""
    keeping = [problem.forcing(kept_pins(problem, graphs[problem.target_id])) for problem in problems]
    aligned = align(solver, keeping, graphs, upgraded)
    for problem in problems:
        graph = aligned[problem.target_id]
        if graph is not graphs[problem.target_id]:
            # A pin may have moved for the sake of a version that aligning has since given up.
            not_pins = {name: version for name, version in graph.versions.items() if name not in problem.pinned}
            aligned[problem.target_id] = restore_pins(solver, problem.forcing(not_pins), graph)
    return aligned
