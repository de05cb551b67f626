"""When a solution may have a pre-release.

The inputs may allow it outright. Otherwise a release in the solution must ask for it, and it is taken only if no final
release fits. Pre-releases that only ask for each other do not count.
"""

from __future__ import annotations

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.graph import Graph, Requirement
from updater.model.release import Release
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection, TargetIndex

NOT_ASKED_FOR = Rejection(Code.PRE_RELEASE, "is a pre-release", "name it in an input, or lock with --pre")


def needs_asking(problem: ResolutionProblem, name: str, version: Version) -> bool:
    """Return whether a version is a pre-release that the inputs alone do not allow."""
    if not version.is_prerelease:
        return False
    request = problem.request
    inputs = request.policy.inputs
    dependencies = [line.dependency for line in request.lines_for(name)]
    if version in request.known_versions.get(name, ()) or any(dependency.url for dependency in dependencies):
        return False
    if inputs.refuses_prereleases(name):
        return True
    if problem.all_prereleases or name in problem.assumed_prereleases or inputs.takes_prereleases(name):
        return False
    return not any(asks_for_prerelease(problem.index, dependency) for dependency in [*dependencies, Dependency(name)])


def asks_for_prerelease(index: TargetIndex, dependency: Dependency) -> bool:
    """Return whether a dependency names a pre-release, or matches no final release (PEP 440).

    Every release that is not yanked counts. If only installable ones did, a missing wheel would let one in.
    """
    if index.policy.inputs.refuses_prereleases(dependency.name):
        return False
    return dependency.names_prerelease or not index.has_final_release(dependency.name, dependency.specifier)


def unrequested_prereleases(problem: ResolutionProblem, graph: Graph) -> list[str]:
    """Return the packages of a graph that are at a pre-release which nothing asks for."""
    doubtful = {name for name, release in graph.releases.items() if release.version.is_prerelease}
    need_asking = {name for name in doubtful if needs_asking(problem, name, graph.releases[name].version)}

    def is_ground(requirement: Requirement) -> bool:
        dependency, origin = requirement
        if requirement.is_constraint or (isinstance(origin, Release) and origin.name in doubtful):
            return False
        return dependency.name not in need_asking or asks_for_prerelease(problem.index, dependency)

    while grounded := {name for name in doubtful if any(map(is_ground, graph.requirements[name]))}:
        doubtful -= grounded
    return sorted(doubtful & need_asking)
