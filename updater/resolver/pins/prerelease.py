"""The last way to a solution: a release that the search had no reason to read names a pre-release that would do.

A search learns of a dependency's pre-release bound only from the releases that it reads, and it stops reading once it
has ruled out every final release of a package.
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
from updater.resolver.search.walks import Outcome, search
from updater.resolver.solver import Solver

_MAX_RELEASES = 8
"""How many releases of each parent to read, and how many pre-releases of a package that has final releases too."""


def resolve_with_prerelease(solver: Solver, problem: ResolutionProblem, failure: Outcome) -> Graph | None:
    """Return a solution in which some release asks for the pre-release that it takes, or None.

    `failure` is the outcome of a search in which every package could move.
    """
    stuck = _stuck_packages(failure)
    if not stuck:
        return None
    hopeful, graph, _ = search(replace(problem, movable=None, assumed_prereleases=stuck))
    if graph is None:
        return None
    for name in sorted(name for name in stuck if name in graph.releases and graph.releases[name].version.is_prerelease):
        for parent, dependency in _asking_releases(hopeful, graph, name):
            attempt = problem.forcing({parent.name: parent.version}).allowing_prereleases([dependency])
            solution = resolve_keeping_pins(solver, attempt)
            if solution:
                return solution
    return None


def _stuck_packages(failure: Outcome) -> frozenset[str]:
    """The packages that have a part in the failure, and pre-releases that are worth reading."""
    candidates, _, conflict = failure
    names = {step.name for step in conflict.steps()} if conflict else set()
    required = [line.dependency.name for line in candidates.problem.lines if not line.constraint]
    names.update(name for name in required if not candidates.has_versions(name))

    with_prereleases = Candidates(replace(candidates.problem, assumed_prereleases=frozenset(names)))
    stuck = set()
    for name in names:
        allowed = set(candidates.versions(name))
        added = set(with_prereleases.versions(name)) - allowed
        if added and (not allowed or len(added) <= _MAX_RELEASES):
            stuck.add(name)
    return frozenset(stuck)


def _asking_releases(candidates: Candidates, graph: Graph, name: str) -> Iterator[tuple[Release, Dependency]]:
    """The releases of a package's parents that ask for a pre-release of it. No package's code is run."""
    problem = candidates.problem
    above = graph_above(graph, problem.lines, name)
    origins = [requirement.origin for requirement in graph.requirements[name]]
    for parent in dict.fromkeys(origin.name for origin in origins if isinstance(origin, Release)):
        for version in islice(candidates.best_versions(parent, ()), _MAX_RELEASES):
            # Packages that are released together pin each other, and their pre-releases must not be their own ground.
            if version.is_prerelease and parent not in above.releases:
                continue
            release = candidates.release_without_build(parent, version)
            if not isinstance(release, Release):
                continue
            extras = graph.extras[parent] & release.extras
            for dependency in active_dependencies(release.requires, problem.target, extras, problem.overrides):
                if dependency.name == name and problem.index.asks_for_prerelease(dependency):
                    yield release, dependency
