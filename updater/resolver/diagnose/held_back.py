"""Why a package is not at a newer release, or not at the version that other targets have."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.graph import Graph
from updater.model.target import TargetId
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

UNEXPLAINED = "it does not fit the other pins"


@dataclass(frozen=True)
class HeldBack:
    package: str
    version: Version
    available: Version
    cause: str
    """input, parent, dependency, or the code of an obstacle, such as no-wheel or too-new."""
    reason: str
    targets: tuple[TargetId, ...] = ()


def held_back(offer: ResolutionProblem, graph: Graph, name: str) -> HeldBack | None:
    """Judged by the newest release that the inputs and parents would take or, with none, by the newest of all."""
    current = graph.releases[name].version
    listed = offer.view.project_page(name).versions
    newer = [
        version
        for version in takewhile(current.__lt__, listed)
        if current.is_prerelease or not version.is_prerelease
        if not all(link.yanked for link in listed[version])
        if getattr(offer.view.links(name, version), "code", "") != "pre-release"
    ]
    if not newer:
        return None
    return why_not(
        offer, graph, name, next((each for each in newer if not graph.requirements_rejecting(name, each)), newer[0])
    )


def why_not(offer: ResolutionProblem, graph: Graph, name: str, version: Version) -> HeldBack:
    def held(cause: str, reason: str) -> HeldBack:
        return HeldBack(name, graph.releases[name].version, version, cause, reason)

    if needs := graph.requirements_rejecting(name, version):
        return held("input" if isinstance(needs[0].origin, InputLine) else "parent", str(needs[0]))
    if offer.view.needs_build(name, version):
        return held("dependency", UNEXPLAINED)
    if isinstance(release := offer.release(name, version), Rejection):
        return held(release.code, f"it {release.reason}")
    for edge in release.requires:
        other = graph.releases.get(edge.name)
        if (
            other
            and edge.name != name
            and edge.applies_to(graph.target, graph.extras[name])
            and not edge.allows(other.version)
        ):
            return held("dependency", f"it needs {edge.without_marker}, and {other.version} is pinned")
    return held("dependency", UNEXPLAINED)
