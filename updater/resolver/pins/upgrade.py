"""`-P`: taking a package to the newest release that fits or, if `resolution` says so, to the oldest."""

from __future__ import annotations

import logging
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver, search

log = logging.getLogger(__name__)


def upgrade_packages(solver: Solver, problem: ResolutionProblem, graph: Graph, names: Collection[str]) -> Graph:
    """Take each named package as far as the inputs and its parents allow, and move the pins that it needs moved."""
    if not names:
        return graph
    for name in graph.parents_first():
        if name in names and name in graph.releases:
            graph = _upgrade(solver, problem.adapted_to(graph), graph, name)
            problem = problem.forcing({name: graph.releases[name].version})
    return graph


def _keeping_parents(problem: ResolutionProblem, graph: Graph, name: str) -> ResolutionProblem:
    """Return a problem in which nothing that leads to a package is downgraded.

    Otherwise a version that does not fit could be "reached" by going back to a parent that does not need the package.
    """
    above = _graph_above(problem, graph, name)
    lower_bounds = dict(problem.lower_bounds)
    seen = {name}
    children = [name]
    while children:
        for requirement in above.requirements[children.pop()]:
            parent = requirement.origin
            if isinstance(parent, Release) and parent.name not in seen:
                seen.add(parent.name)
                children.append(parent.name)
                lower_bounds[parent.name] = parent.version
    return replace(problem, lower_bounds=lower_bounds)


def _graph_above(problem: ResolutionProblem, graph: Graph, name: str) -> Graph:
    """The part of a graph that is there whichever release a package has."""
    return problem.graph_of({other: release for other, release in graph.releases.items() if other != name})


def _upgrade(solver: Solver, problem: ResolutionProblem, graph: Graph, name: str) -> Graph:
    candidates = Candidates(problem)
    current = graph.releases[name].version
    # A pattern can name every pin, and most of them have no better version by now.
    above = cache(lambda: _graph_above(problem, graph, name))

    def is_wanted(version: Version) -> bool:
        is_better = version < current if problem.request.takes_lowest(name) else version > current
        return is_better and not above().requirements_rejecting(name, version)

    better = list(candidates.installable_versions(name, is_wanted))
    if candidates.prefers_wheel(name):
        better = [version for version in better if not candidates.is_source_only(name, version)]
    if not better:
        return graph
    return _first_that_fits(solver, _keeping_parents(problem, graph, name), name, better) or graph


def _first_that_fits(solver: Solver, problem: ResolutionProblem, name: str, versions: list[Version]) -> Graph | None:
    """A solution that has the package, at the earliest of these versions that can be part of one."""
    while versions:
        log.debug("%s: trying %s %s", problem.target_id, name, versions[0])
        graph = resolve_keeping_pins(solver, problem.forcing({name: versions[0]})).graph
        if graph and name in graph.releases:
            return graph
        versions = _skip_impossible(problem, name, versions[1:])
    return None


def _skip_impossible(problem: ResolutionProblem, name: str, versions: list[Version]) -> list[Version]:
    """Drop the versions before the first that is part of any solution."""
    lines = [*problem.lines, InputLine(Dependency(name), "-P", 0)]

    def any_fits(count: int) -> bool:
        choices = {**problem.choices, name: dict.fromkeys(versions[:count])}
        return search(replace(problem, lines=lines, choices=choices, movable=None)).graph is not None

    if not versions or not any_fits(len(versions)):
        return []
    first = bisect_left(range(1, len(versions)), True, key=any_fits)
    return versions[first:]
