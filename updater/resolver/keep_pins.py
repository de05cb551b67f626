"""Solving one target so that as little as possible moves, whichever engine does the choosing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from updater.model.graph import Graph
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver

# Each try is a run of the engine.
_TRIES = 12


def settle(solver: Solver, offer: ResolutionProblem) -> Graph | None:
    """First with every held version frozen. Failing that, thaw them all, then put back each that can go back."""
    graph = solver.solve(offer)
    if graph or not (offer.held or offer.view.policy.inputs.prefer_binary):
        return graph
    graph = solver.solve(replace(offer, thawed=None))
    if graph is None:
        return None
    settled = dict(offer.fixed)
    while moved := [name for name in _moved(offer, graph) if name not in settled]:
        name = moved[0]
        for version in islice(_ways_back(offer, graph, name), _TRIES):
            if better := solver.solve(replace(offer, fixed={**settled, name: version}, thawed=frozenset(moved))):
                graph = better
                break
        stays = graph.versions.get(name) or offer.favourite(name)
        assert stays
        settled[name] = stays
    return graph


def _moved(offer: ResolutionProblem, graph: Graph) -> list[str]:
    return [name for name in graph.parents_first() if offer.favourite(name) not in (None, graph.releases[name].version)]


def _ways_back(offer: ResolutionProblem, graph: Graph, name: str) -> list[Version]:
    favourite, current = offer.favourite(name), graph.releases[name].version
    assert favourite
    between = list(offer.view.versions(name, lambda each: favourite < each < current)) if name in offer.climbing else []
    return [version for version in (favourite, *reversed(between)) if not graph.requirements_rejecting(name, version)]


def raise_packages(solver: Solver, offer: ResolutionProblem, graph: Graph, names: Collection[str]) -> Graph:
    """Take each named package as high as the inputs and the parents that stay allow, moving what it needs."""
    fixed = dict(offer.fixed)
    for name in graph.parents_first():
        if name not in names or name not in graph.releases:
            continue
        current = graph.releases[name].version
        higher = (
            each
            for each in offer.view.versions(name)
            if each > current and not graph.requirements_rejecting(name, each)
        )
        if offer.view.prefers_wheel(name):
            higher = (each for each in higher if not offer.view.needs_build(name, each))
        for version in islice(higher, _TRIES):
            if better := settle(solver, replace(offer, fixed={**fixed, name: version})):
                graph = better
                break
        fixed[name] = graph.versions.get(name, current)
    return graph
