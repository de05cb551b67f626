"""The last way to a solution: an older release that names a pre-release of a package with no usable final one.

A search learns of a dependency's pre-release bound only from the releases that it reads. It does not read further
once an input line has left a package with no version at all.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from updater.model.active import active_dependencies
from updater.model.dependency import Dependency
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.pins.upgrade import graph_above
from updater.resolver.problem import ResolutionProblem
from updater.resolver.search.walks import search
from updater.resolver.solver import Solver

_MAX_RELEASES = 8
"""How many releases of each parent to read."""


def resolve_with_prerelease(solver: Solver, problem: ResolutionProblem) -> Graph | None:
    """Return a solution in which some release asks for the pre-release that an input line needs, or None."""
    candidates = Candidates(replace(problem, movable=None))
    required = {line.dependency.name for line in problem.lines if not line.constraint}
    stuck = frozenset(name for name in required if not candidates.has_versions(name))
    hopeful = Candidates(replace(candidates.problem, assumed_prereleases=stuck))
    if not stuck or not all(map(hopeful.has_versions, stuck)):
        return None
    graph = search(hopeful.problem).solution
    if graph is None:
        return None
    for parent, dependency in _asking_releases(hopeful, graph, min(stuck)):
        attempt = problem.forcing({parent.name: parent.version}).allowing_prereleases([dependency])
        solution = resolve_keeping_pins(solver, attempt)
        if solution:
            return solution
    return None


def _asking_releases(candidates: Candidates, graph: Graph, name: str) -> Iterator[tuple[Release, Dependency]]:
    """The releases of a package's parents that ask for a pre-release of it. No package's code is run."""
    problem = candidates.problem
    # A pre-release must not be its own ground, through a dependency that asks for it in turn.
    above = graph_above(graph, problem.lines, name)
    origins = [requirement.origin for requirement in above.requirements[name]]
    for parent in dict.fromkeys(origin.name for origin in origins if isinstance(origin, Release)):
        for version in islice(candidates.best_versions(parent, ()), _MAX_RELEASES):
            release = None if candidates.needs_new_build(parent, version) else candidates.release(parent, version)
            if not isinstance(release, Release):
                continue
            extras = graph.extras[parent] & release.extras
            for dependency in active_dependencies(release.requires, problem.target, extras, problem.overrides):
                if dependency.name == name and problem.index.asks_for_prerelease(dependency):
                    yield release, dependency
