"""Getting an offer answered, and accepting only an answer that our own walk proves."""

from __future__ import annotations

import logging
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.errors import EnvironmentFailure
from updater.model.graph import Graph, Requirement, build_graph
from updater.model.release import Release
from updater.resolver.engine.server import EngineIndexServer, plain
from updater.resolver.engine.run import run_engine
from updater.resolver.problem import ResolutionProblem

log = logging.getLogger(__name__)


class Solver:
    def __init__(self, engine: str | None = None) -> None:
        """`engine` overrides that of each set."""
        self._engine = engine
        self._mutex = threading.Lock()
        self._started: tuple[EngineIndexServer, tempfile.TemporaryDirectory[str]] | None = None

    def close(self) -> None:
        if self._started:
            self._started[0].close()
            self._started[1].cleanup()

    def solve(self, offer: ResolutionProblem) -> Graph | None:
        """None where there is no solution."""
        while True:
            graph = offer.guess()
            if self._learned(offer, graph, [need for _, need in graph.unmet_requirements()]):
                continue
            # Where every package can stay as it is, there is nothing to choose.
            if graph.is_solution and all(offer.favourite(name) == each for name, each in graph.versions.items()):
                return graph
            if any(
                next(offer.versions(line.dependency.name), None) is None for line in offer.lines if not line.constraint
            ):
                return None
            versions, served = self._ask(offer, graph)
            if versions is None:
                if any([offer.view.open_prereleases(dependency) for dependency in served]):  # noqa: C419 - open all
                    continue
                return None
            graph = _walk_versions(offer, versions)
            if self._learned(offer, graph, []):
                continue
            if not graph.is_solution:
                faults = [
                    *(f"{name} is missing" for name in graph.missing),
                    *(str(need) for _, need in graph.unmet_requirements()),
                ]
                message = f"the engine's answer for {graph.target} fails our proof: {'; '.join(faults)}"
                raise EnvironmentFailure(message, fix="try the other engine, with --engine")
            return graph

    def solvable(self, offer: ResolutionProblem) -> bool:
        """Like `solve`, where any solution will do."""
        graph = offer.guess()
        return (not self._learned(offer, graph, []) and graph.is_solution) or self.solve(offer) is not None

    @staticmethod
    def _learned(offer: ResolutionProblem, graph: Graph, unmet: list[Requirement]) -> bool:
        """Widen the view where a walk shows it to be too narrow. True if the walk must be repeated."""
        partial = [name for name, release in graph.releases.items() if not release.knows_extras(graph.extras[name])]
        for name in partial:
            offer.view.forget(name)
        unmet += [need for name in graph.missing for need in graph.requirements[name]]
        opened = [offer.view.open_prereleases(need.dependency) for need in unmet if need.dependency.names_prerelease]
        return bool(partial) or any(opened)

    def _ask(self, offer: ResolutionProblem, guess: Graph) -> tuple[dict[str, Version] | None, set[Dependency]]:
        with self._mutex:
            if not self._started:
                self._started = (
                    EngineIndexServer(),
                    tempfile.TemporaryDirectory(prefix="updater-", ignore_cleanup_errors=True),
                )
        server, scratch = self._started
        engine = self._engine or offer.view.policy.lock_set.engine
        preferred = {}
        if offer.thawed is None or offer.thawed:
            # Beyond the guess, asking for a favourite would fetch packages that nothing may need.
            wishes = {
                name: offer.favourite(name) if name in guess.requirements else held[0]
                for name, held in offer.held.items()
            }
            preferred = {name: version for name, version in wishes.items() if version}
        requirements = [plain(line.dependency) for line in offer.lines if not line.constraint]
        log.info("solving %s with %s", offer.view.target, engine)
        with server.serving(replace(offer, floors=guess.versions) if guess.is_solution else offer) as session:
            try:
                return run_engine(
                    engine, session.url, requirements, preferred, Path(scratch.name)
                ), session.served.copy()
            finally:
                if session.failure:
                    raise session.failure


def _walk_versions(offer: ResolutionProblem, versions: dict[str, Version]) -> Graph:
    def choose(name: str, _: Sequence[Requirement]) -> Release | None:
        release = offer.release(name, versions[name]) if name in versions else None
        return release if isinstance(release, Release) else None

    return build_graph(offer.view.target, offer.lines, choose, offer.view.policy.overrides)
