"""One version of a package across several targets, wherever one fits them all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from updater.model.graph import Graph
from updater.model.target import Target
from updater.resolver.keep_pins import settle
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver

_TRIES = 8


def align(solver: Solver, offers: Sequence[ResolutionProblem], graphs: Mapping[Target, Graph]) -> dict[Target, Graph]:
    """What an offer has `fixed` stays. Parents go first, since aligning them often aligns what they need."""
    current = {offer.view.target: graphs[offer.view.target] for offer in offers}
    agreed: dict[str, Version] = {}
    tried: set[str] = set()
    while name := next((each for each in differing(current) if each not in tried), None):
        tried.add(name)
        users = [offer for offer in offers if name in current[offer.view.target].releases]
        for version in islice(_common_versions(name, users, current), _TRIES):
            moved = {}
            for offer in users:
                graph = current[offer.view.target]
                if graph.releases[name].version != version:
                    held = {**offer.held, **{each: (pinned,) for each, pinned in graph.versions.items()}}
                    fixed = {**agreed, **offer.fixed, name: version}
                    if not (solution := settle(solver, replace(offer, fixed=fixed, held=held, climbing=frozenset()))):
                        break
                    moved[offer.view.target] = solution
            else:
                current |= moved
                agreed[name] = version
                break
    return current


def differing(graphs: Mapping[Target, Graph]) -> list[str]:
    versions: dict[str, set[Version]] = {}
    for graph in graphs.values():
        for name, release in graph.releases.items():
            versions.setdefault(name, set()).add(release.version)
    if all(len(each) == 1 for each in versions.values()):
        return []
    order = dict.fromkeys(name for graph in graphs.values() for name in graph.parents_first())
    return [name for name in order if len(versions[name]) > 1]


def _common_versions(
    name: str, users: Sequence[ResolutionProblem], graphs: Mapping[Target, Graph]
) -> Iterator[Version]:
    """Those that some target has already, then the nearest above them, then those below."""

    def fits(version: Version) -> bool:
        return all(
            offer.fixed.get(name, version) == version
            and not graphs[offer.view.target].requirements_rejecting(name, version)
            and offer.works(name, version)
            for offer in users
        )

    in_use = sorted({graphs[offer.view.target].releases[name].version for offer in users}, reverse=True)
    yield from filter(fits, in_use)
    if not any(name in offer.fixed for offer in users):
        others = [version for version in users[0].view.versions(name) if version not in in_use]
        yield from filter(fits, [each for each in reversed(others) if each > in_use[0]])
        yield from filter(fits, [each for each in others if each < in_use[0]])
