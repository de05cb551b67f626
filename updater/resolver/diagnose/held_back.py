"""Why a package is not at a newer release, or not at the version that other targets have."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from packaging.version import Version

from updater.model.dependency import InputLine
from updater.model.graph import Graph
from updater.resolver.problem import Offer
from updater.resolver.target_index import Obstacle

UNEXPLAINED = "it does not fit the other pins"


@dataclass(frozen=True)
class Held:
    package: str
    version: Version
    available: Version
    cause: str
    """input, parent, dependency, or the code of an obstacle, such as no-wheel or too-new."""
    reason: str
    targets: tuple[str, ...] = ()


def held_back(offer: Offer, graph: Graph, name: str) -> Held | None:
    """Judged by the newest release that the inputs and parents would take or, with none, by the newest of all."""
    current = graph.releases[name].version
    listed = offer.view.listing(name).versions
    newer = [
        version
        for version in takewhile(current.__lt__, listed)
        if current.is_prerelease or not version.is_prerelease
        if not all(link.yanked for link in listed[version])
        if getattr(offer.view.links(name, version), "code", "") != "pre-release"
    ]
    if not newer:
        return None
    return why_not(offer, graph, name, next((each for each in newer if not graph.against(name, each)), newer[0]))


def why_not(offer: Offer, graph: Graph, name: str, version: Version) -> Held:
    def held(cause: str, reason: str) -> Held:
        return Held(name, graph.releases[name].version, version, cause, reason)

    if needs := graph.against(name, version):
        return held("input" if isinstance(needs[0].origin, InputLine) else "parent", str(needs[0]))
    if offer.view.needs_build(name, version):
        return held("dependency", UNEXPLAINED)
    if isinstance(release := offer.release(name, version), Obstacle):
        return held(release.code, f"it {release.reason}")
    for edge in release.requires:
        other = graph.releases.get(edge.name)
        if (
            other
            and edge.name != name
            and edge.applies(graph.target, graph.extras[name])
            and not edge.admits(other.version)
        ):
            return held("dependency", f"it needs {edge.unconditional}, and {other.version} is pinned")
    return held("dependency", UNEXPLAINED)
