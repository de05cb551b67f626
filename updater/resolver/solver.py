"""Solving one problem. An engine only chooses versions: its answer is accepted once our own graph verifies it."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from packaging.version import Version

from updater.model.conflict import Conflict
from updater.model.errors import EnvironmentFailure
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.engine.run import Answer, Engines
from updater.resolver.engine.short_pages import run_on_short_pages
from updater.resolver.greedy import MAX_READS, greedy_resolve, takes_first_choices
from updater.resolver.problem import ResolutionProblem
from updater.resolver.search.walks import search

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    """Whether a problem has a solution."""

    versions: Mapping[str, Version] | None
    """Those of any solution, and not the ones to lock."""
    candidates: Candidates
    conflict: Conflict | None = None
    """Why there is none, unless only an engine could tell."""

    @property
    def is_solvable(self) -> bool:
        """Whether there is a solution."""
        return self.versions is not None


class Solver:
    """Solves problems, on any number of threads. The result of one does not depend on any other."""

    def __init__(self, engine: str | None = None) -> None:
        """`engine` is used in place of the one that each set configures."""
        self._engine = engine
        self._engines = Engines()

    def close(self) -> None:
        """Stop the engines' index and delete their files."""
        self._engines.close()

    def solve(self, problem: ResolutionProblem) -> Graph | None:
        """Return a solution, or None if there is none."""
        graph = self._search(problem)
        # A pre-release that one dependency asks for becomes a candidate for all, even if that dependency goes away.
        tried: set[str] = set()
        while graph:
            unrequested = _unrequested_prereleases(problem, graph)
            doubtful = unrequested or [name for name in _avoidable_prereleases(problem, graph) if name not in tried]
            if not doubtful:
                break
            tried.add(doubtful[0])
            stricter = replace(problem, final_only=problem.final_only | {doubtful[0]})
            with_final = self._search(stricter)
            if with_final or unrequested:
                problem = stricter
                graph = with_final
        return graph

    def judge(self, problem: ResolutionProblem) -> Verdict:
        """Return whether there is any solution. This needs an engine far less often than `solve` does."""
        candidates, solution, conflict = search(problem)
        if conflict:
            return Verdict(None, candidates, conflict)
        if not solution or _unrequested_prereleases(problem, solution):
            solution = self.solve(problem)
        return Verdict(solution.versions if solution else None, candidates)

    def _search(self, problem: ResolutionProblem) -> Graph | None:
        """Each round but the last ends with a wider problem: more pre-releases, or fewer records."""
        while True:
            guess, candidates = greedy_resolve(problem)
            problem = candidates.problem
            if guess.is_solution and takes_first_choices(candidates, guess):
                log.debug("%s: the best releases fit together, so no engine is needed", problem.target_id)
                return guess
            if not all(candidates.has_versions(line.dependency.name) for line in problem.lines if not line.constraint):
                return None
            solution = None
            if not guess.is_solution:
                _, solution, conflict = search(problem)
                if conflict:
                    return None

            answer = self._ask_engine(candidates, guess, solution)
            if answer.versions is not None:
                graph = _graph_of(candidates, answer.versions)
                widened = problem.knowing_extras(graph.extras)
                if widened is problem:
                    return _verified(graph)
            elif guess.is_solution:
                # An engine passes over some releases that pip installs, such as one with a number past 2**64.
                return guess
            elif problem.movable is None or not problem.preferred:
                widened = problem.allowing_prereleases(answer.dependencies_seen)
            else:
                # Moving a pin is better than taking a pre-release, and the caller has yet to try that.
                return None
            if widened is problem:
                return None
            problem = widened

    def _ask_engine(self, candidates: Candidates, guess: Graph, solution: Graph | None) -> Answer:
        problem = candidates.problem
        engine = self._engine or problem.index.policy.lock_set.engine
        run = partial(self._engines.run, engine, preferred=_engine_preferences(candidates, guess))
        log.info("solving %s with %s", problem.target, engine)
        if guess.is_solution:
            # Hiding everything older than a known solution spares reading the long history of each package.
            known = {
                name: version for name, version in guess.versions.items() if not problem.request.takes_lowest(name)
            }
            return run(Candidates(replace(problem, lower_bounds={**problem.lower_bounds, **known})))
        likely = dict(guess.versions.items() & solution.versions.items()) if solution else {}
        return run_on_short_pages(run, candidates, likely)


def _engine_preferences(candidates: Candidates, guess: Graph) -> dict[str, Version]:
    """An engine sees one version of a package that cannot move, so only the movable ones need a preference."""
    problem = candidates.problem
    preferences = {}
    for name, versions in problem.preferred.items():
        if problem.movable is not None and name not in problem.movable:
            continue
        # Outside the guess, checking that a version is usable would fetch packages that nothing may need.
        version = candidates.preferred_version(name) if name in guess.requirements else versions[0]
        if version:
            preferences[name] = version
    return preferences


def _graph_of(candidates: Candidates, versions: Mapping[str, Version]) -> Graph:
    def choose(name: str, _: Sequence[Requirement]) -> Release | None:
        if name not in versions or not candidates.allows(name, versions[name]):
            return None
        release = candidates.release(name, versions[name])
        return release if isinstance(release, Release) else None

    problem = candidates.problem
    return build_graph(problem.target, problem.lines, choose, problem.overrides)


def _verified(graph: Graph) -> Graph:
    if graph.is_solution:
        return graph
    errors = [f"{name} is missing" for name in graph.missing]
    errors += [str(requirement) for _, requirement in graph.unmet_requirements()]
    raise EnvironmentFailure(
        f"the engine's answer for {graph.target} fails verification: {'; '.join(errors)}",
        fix="try the other engine, with --engine",
    )


def _prereleases_for_dependencies(candidates: Candidates, graph: Graph) -> list[str]:
    """The packages that are at a pre-release which the inputs alone would not allow."""
    return [
        name
        for name, version in graph.versions.items()
        if version.is_prerelease and not candidates.inputs_allow_prerelease(name, version)
    ]


def _unrequested_prereleases(problem: ResolutionProblem, graph: Graph) -> list[str]:
    """The packages that are at a pre-release which nothing in the graph asks for."""
    return [
        name
        for name in _prereleases_for_dependencies(Candidates(problem), graph)
        if not any(
            problem.index.asks_for_prerelease(requirement.dependency) for requirement in graph.requirements[name]
        )
    ]


def _avoidable_prereleases(problem: ResolutionProblem, graph: Graph) -> list[str]:
    """The packages that are at a pre-release although a final release meets their requirements too."""
    avoidable = []
    for name in _prereleases_for_dependencies(Candidates(problem), graph):
        finals = Candidates(replace(problem, final_only=frozenset([name])))
        if finals.best_release(name, [requirement.dependency for requirement in graph.requirements[name]], MAX_READS):
            avoidable.append(name)
    return avoidable
