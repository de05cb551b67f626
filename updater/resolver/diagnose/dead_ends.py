"""Putting a dead end of a target's graph into words."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, islice

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Need
from updater.model.target import Target
from updater.resolver.problem import Offer
from updater.resolver.target_index import Obstacle

_READS = 30
_CHAINS = 3


@dataclass(frozen=True)
class Blocker:
    finding: Finding
    obstacle: Obstacle | None = None
    version: Version | None = None
    """The release that has the obstacle."""
    lines: tuple[InputLine, ...] = ()
    """The lines of one package that, changed to admit `way_out`, would lift it."""
    way_out: Version | None = None


def dead_ends(offer: Offer) -> list[Blocker]:
    """Take the newest of everything, and describe each package that no release can then satisfy."""
    graph = offer.guess(_READS)
    troubled = dict.fromkeys([*graph.missing, *(release.name for release, _ in graph.unmet())])
    asked = {name: [need.dependency for need in graph.needs[name]] for name in troubled}
    return [_describe(offer, graph, name) for name in troubled if not offer.pick(name, asked[name], _READS)]


def _describe(offer: Offer, graph: Graph, name: str) -> Blocker:
    listing, needs = offer.view.listing(name), graph.needs[name]
    bounding = [need for need in needs if need.dependency.specifier] or needs[:1]

    def matching(*some: Need) -> list[Version]:
        return [each for each in listing.versions if all(need.dependency.admits(each) for need in some)]

    def finding(code: str, summary: str, about: list[Need], fix: str, *details: str) -> Finding:
        chains = [graph.chain(need) for need in about]
        line = chains[0][0].origin
        assert isinstance(line, InputLine)
        told = [", and ".join(map(str, chain)) for chain in chains if len(chains) > 1 or len(chain) > 1]
        return Finding(code, summary, fix or None, line.path, line.line or None, name, details=(*told, *details))

    if not listing.found:
        fix = "check the name, or bind the package to its index under [tool.updater.indexes.NAME]"
        return Blocker(finding("not-found", f"{name} is not in {listing.where}", bounding[:1], fix))
    for need in bounding:
        if not matching(need):
            newest = [f"the newest is {version}" for version in islice(listing.versions, 1)]
            summary = f"no release in {listing.where} matches {need.dependency.unconditional}"
            return Blocker(finding("not-found", summary, [need], "", *newest))
    if not (versions := matching(*needs)):
        clash = next((list(pair) for pair in combinations(bounding, 2) if not matching(*pair)), bounding)
        return Blocker(
            finding("conflict", f"no version of {name} meets all that is asked of it", clash, "loosen one of these")
        )

    finals = [each for each in versions if not each.is_prerelease] or versions
    found = ((each, offer.release(name, each)) for each in finals[:_READS])
    obstacles = [(version, result) for version, result in found if isinstance(result, Obstacle)]
    if not obstacles:
        return Blocker(finding("conflict", f"no usable release of {name} was found", bounding, ""))
    version, obstacle = next((each for each in obstacles if each[1].has_source), obstacles[0])
    hint, fix = advice(obstacle, graph.target)
    summary = f"{name} {version} {obstacle.reason}"
    # One chain shows why the package is needed. Another counts only if it rules out a release that would do.
    usable = list(offer.view.versions(name))
    telling = [need for need in bounding if not all(map(need.dependency.admits, usable))] or bounding[:1]
    return Blocker(finding(obstacle.code, summary, telling[:_CHAINS], fix, *hint), obstacle, version)


def advice(obstacle: Obstacle, target: Target) -> tuple[list[str], str]:
    """What more there is to say of an obstacle, and the way around it."""
    if floor := target.floor_needed(obstacle.wheels):
        runtime, needed = target.platform.runtime, "{}.{}".format(*floor)
        hint = "its wheels need {} {}, and the floor is {}.{}".format(runtime, needed, *target.platform.floor)
        return [hint], f'set {runtime} = "{needed}"'
    return [], obstacle.fix
