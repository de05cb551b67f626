"""Solving one target so that as little as possible moves. A solver prefers pins, but does not move the fewest."""

from __future__ import annotations

import logging
from dataclasses import replace

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.graph import Graph
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Outcome, Solver

_MAX_MINIMAL_UPGRADES = 12
"""How many versions of one package to try in search of a minimal upgrade."""

log = logging.getLogger(__name__)


def resolve_keeping_pins(solver: Solver, problem: ResolutionProblem) -> Outcome:
    """Return a solution in which no pin could move back, and then no other preference could."""
    outcome = solver.solve(problem)
    if not outcome.proof or not any(map(outcome.proof.candidates.preferred_version, outcome.proof.packages)):
        return outcome
    log.debug("%s: no solution keeps every preferred version", problem.target_id)
    outcome = solver.solve(replace(problem, movable=None))
    if not outcome.graph:
        return outcome
    graph = _restore_pins(solver, problem, outcome.graph)
    return Outcome(_restore_other_preferences(solver, problem.adapted_to(graph), graph))


def _restore_pins(solver: Solver, problem: ResolutionProblem, graph: Graph) -> Graph:
    """Move back each pin that a solution has moved, if that moves no other pin. Parents go first."""
    problem = problem.adapted_to(graph)
    candidates = Candidates(problem)
    tried: set[str] = set()
    while True:
        moved = [name for name in _moved(candidates, graph) if _is_pin(candidates, name)]
        name = next((name for name in moved if name not in tried), None)
        if name is None:
            return graph
        tried.add(name)
        # Only the pins that this solution has kept must stay. Under --prefer-binary, any package may have a preference.
        kept = {other for other in graph.releases if _is_pin(candidates, other) and other not in moved}
        movable = {*problem.preferred, *graph.releases} - kept - {name}
        attempt = replace(problem, movable=frozenset(movable))
        if not _is_ruled_out(Candidates(attempt), graph, name, problem.preferred[name][0]):
            graph = solver.solve(attempt).graph or graph


def _restore_other_preferences(solver: Solver, problem: ResolutionProblem, graph: Graph) -> Graph:
    """Move each package that is no pin to its preferred version, or as near as it can get. Parents go first."""
    candidates = Candidates(problem)
    decided = {name: version for name, version in graph.versions.items() if _is_pin(candidates, name)}
    decided.update(problem.forced)
    while True:
        moved = [name for name in _moved(candidates, graph) if name not in decided]
        if not moved:
            return graph
        name = moved[0]
        decided[name] = graph.releases[name].version
        for version in _nearer_versions(candidates, graph, name):
            attempt = replace(problem, forced={**decided, name: version}, movable=frozenset(moved))
            nearer = solver.solve(attempt).graph
            if nearer:
                graph = nearer
                decided[name] = version
                break


def _is_pin(candidates: Candidates, name: str) -> bool:
    """Whether a package has a pin that the inputs still allow."""
    problem = candidates.problem
    return name in problem.pinned and candidates.preferred_version(name) == problem.preferred[name][0]


def _moved(candidates: Candidates, graph: Graph) -> list[str]:
    versions = graph.versions
    return [name for name in graph.parents_first() if candidates.preferred_version(name) not in (None, versions[name])]


def _is_ruled_out(candidates: Candidates, graph: Graph, name: str, version: Version) -> bool:
    """Whether an input, or a release that cannot move, rejects a version. This spares a search."""
    for requirement in graph.requirements_rejecting(name, version):
        origin = requirement.origin
        if isinstance(origin, InputLine):
            return True
        # A dependency of an extra goes away with whatever asked for the extra.
        if candidates.only_version(origin.name) and not requirement.dependency.marker_extras:
            return True
    return False


def _nearer_versions(candidates: Candidates, graph: Graph, name: str) -> list[Version]:
    """The preferred version and, for a minimal upgrade, those between it and the graph's. Parents must allow them."""
    preferred = candidates.preferred_version(name)
    assert preferred
    current = graph.releases[name].version
    versions = [preferred]
    if name in candidates.problem.minimal_upgrade:
        versions += sorted(candidates.installable_versions(name, lambda version: preferred < version < current))
    allowed = [version for version in versions if not graph.requirements_rejecting(name, version)]
    return allowed[:_MAX_MINIMAL_UPGRADES]
