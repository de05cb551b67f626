"""Putting a dead end of a target's graph into words."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, islice

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.graph import Graph, Requirement
from updater.model.target import Target
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_READS = 30
_CHAINS = 3


@dataclass(frozen=True)
class Blocker:
    finding: Finding
    obstacle: Rejection | None = None
    version: Version | None = None
    """The release that has the obstacle."""
    lines: tuple[InputLine, ...] = ()
    """The lines of one package that, changed to admit `way_out`, would lift it."""
    way_out: Version | None = None


def dead_ends(offer: ResolutionProblem) -> list[Blocker]:
    """Take the newest of everything, and describe each package that no release can then satisfy."""
    graph = offer.guess(_READS)
    troubled = dict.fromkeys([*graph.missing, *(release.name for release, _ in graph.unmet_requirements())])
    asked = {name: [need.dependency for need in graph.requirements[name]] for name in troubled}
    return [_describe(offer, graph, name) for name in troubled if not offer.pick(name, asked[name], _READS)]


def _describe(offer: ResolutionProblem, graph: Graph, name: str) -> Blocker:
    listing, needs = offer.view.project_page(name), graph.requirements[name]
    bounding = [need for need in needs if need.dependency.specifier] or needs[:1]

    def matching(*some: Requirement) -> list[Version]:
        return [each for each in listing.versions if all(need.dependency.allows(each) for need in some)]

    def finding(code: Code, summary: str, about: list[Requirement], fix: str, *details: str) -> Finding:
        chains = [graph.shortest_chain(need) for need in about]
        line = chains[0][0].origin
        assert isinstance(line, InputLine)
        told = [", and ".join(map(str, chain)) for chain in chains if len(chains) > 1 or len(chain) > 1]
        return Finding(
            code=code,
            summary=summary,
            fix=fix or None,
            path=line.path,
            line=line.line or None,
            package=name,
            details=(*told, *details),
        )

    if not listing.found:
        fix = "check the name, or bind the package to its index under [tool.updater.indexes.NAME]"
        return Blocker(finding(Code.NOT_FOUND, f"{name} is not in {listing.where}", bounding[:1], fix))
    for need in bounding:
        if not matching(need):
            newest = [f"the newest is {version}" for version in islice(listing.versions, 1)]
            summary = f"no release in {listing.where} matches {need.dependency.without_marker}"
            return Blocker(finding(Code.NOT_FOUND, summary, [need], "", *newest))
    if not (versions := matching(*needs)):
        clash = next((list(pair) for pair in combinations(bounding, 2) if not matching(*pair)), bounding)
        return Blocker(
            finding(Code.CONFLICT, f"no version of {name} meets all that is asked of it", clash, "loosen one of these")
        )

    finals = [each for each in versions if not each.is_prerelease] or versions
    found = ((each, offer.release(name, each)) for each in finals[:_READS])
    obstacles = [(version, result) for version, result in found if isinstance(result, Rejection)]
    if not obstacles:
        return Blocker(finding(Code.CONFLICT, f"no usable release of {name} was found", bounding, ""))
    version, obstacle = next((each for each in obstacles if each[1].has_source), obstacles[0])
    hint, fix = advice(obstacle, graph.target)
    summary = f"{name} {version} {obstacle.reason}"
    # One chain shows why the package is needed. Another counts only if it rules out a release that would do.
    usable = list(offer.view.versions(name))
    telling = [need for need in bounding if not all(map(need.dependency.allows, usable))] or bounding[:1]
    return Blocker(finding(obstacle.code, summary, telling[:_CHAINS], fix, *hint), obstacle, version)


def advice(obstacle: Rejection, target: Target) -> tuple[list[str], str]:
    """What more there is to say of an obstacle, and the way around it."""
    if floor := target.min_version_needed(obstacle.wheels):
        runtime, needed = target.platform.runtime, "{}.{}".format(*floor)
        hint = "its wheels need {} {}, and the floor is {}.{}".format(runtime, needed, *target.platform.min_version)
        return [hint], f'set {runtime} = "{needed}"'
    return [], obstacle.fix
