"""Solving many targets. Each is solved by itself, so none is held back by another unless they are aligned."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from updater.model.graph import Graph
from updater.model.target import TargetId
from updater.resolver.pins.align import align
from updater.resolver.pins.borrowed import without_held_back_preferences
from updater.resolver.pins.keep import resolve_keeping_pins
from updater.resolver.pins.upgrade import upgrade_packages
from updater.resolver.prefetch import with_prefetcher
from updater.resolver.problem import ResolutionProblem
from updater.resolver.proof import Proof
from updater.resolver.solver import Solver
from updater.system.cores import on_one_core
from updater.system.threads import parallel_map

TARGETS_AT_ONCE = 12

log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    """A target's problem, with either its solution or the proof that it has none."""

    problem: ResolutionProblem
    graph: Graph | None
    proof: Proof | None = None


def solve_targets(solver: Solver, problems: Sequence[ResolutionProblem], upgraded: Sequence[str]) -> list[Attempt]:
    """Solve each target, and take the packages of `-P` as high as they go."""
    with on_one_core():
        problems = with_prefetcher(problems)
        return parallel_map(partial(_solve_target, solver, upgraded=upgraded), problems, TARGETS_AT_ONCE)


def _solve_target(solver: Solver, problem: ResolutionProblem, upgraded: Sequence[str]) -> Attempt:
    log.info("solving %s", problem.target)
    graph, proof, _ = resolve_keeping_pins(solver, problem)
    if proof and (names := proof.prereleases_to_try()):
        graph = resolve_keeping_pins(solver, replace(problem, asked_prereleases=names)).graph
    if graph is None:
        return Attempt(problem, None, proof)
    if problem.request.borrowed_from:
        unbound = without_held_back_preferences(problem, graph)
        if unbound is not problem:
            problem = unbound
            graph = resolve_keeping_pins(solver, problem.adapted_to(graph)).graph or graph
    return Attempt(problem, upgrade_packages(solver, problem, graph, upgraded))


def align_targets(
    solver: Solver, problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph], upgraded: Sequence[str]
) -> dict[TargetId, Graph]:
    """Return the graphs with one version of each package, as far as it goes, in each group that asks for that."""
    groups: dict[str, list[ResolutionProblem]] = {}
    for problem in problems:
        if problem.request.align_group:
            groups.setdefault(problem.request.align_group, []).append(problem)
    aligned = dict(graphs)
    for group in groups.values():
        aligned |= align(solver, group, graphs, upgraded)
    return aligned
