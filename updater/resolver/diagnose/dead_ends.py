"""Describing a dead end: a package of which no release meets the requirements that lead to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import NamedTuple

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.codes import Code
from updater.model.conflict import Conflict
from updater.model.dependency import Dependency, InputLine
from updater.model.graph import Requirement
from updater.model.release import Release
from updater.model.target import Target
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.fixes import RaiseMinVersion
from updater.resolver.greedy import greedy_resolve, unsatisfiable_packages
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_MAX_READS = 30
_MAX_CHAINS = 3
# A target covers many values of these, so dependencies that were never meant to meet can both count.
_HOST_VARIABLES = ("python_full_version", "implementation_version", "platform_release", "platform_version")

Chain = Sequence[Requirement]
"""Starts at an input line. Each further requirement comes from a release of the package before it."""
_Path = Sequence[tuple[Release, Conflict]]
"""A way down from a conflict: one of its `causes`, then one of that cause's, and so on."""


class Rejected(NamedTuple):
    """A version that the target cannot use."""

    name: str
    version: Version
    rejection: Rejection

    def __str__(self) -> str:
        return f"{self.name} {self.version} {self.rejection.reason}"


@dataclass(frozen=True, kw_only=True)
class DeadEnd:
    """A package that cannot be had, and why."""

    name: str
    code: Code
    summary: str
    chains: Sequence[Chain]
    """How each requirement that matters is reached."""
    details: tuple[str, ...] = ()
    rejected: Rejected | None = None
    """The release that would do if the target could use it. None for a conflict, or if no release matches."""
    is_bounded_out: bool = False
    """Whether a release would do, and only a limit that the problem itself sets keeps it out."""
    passed_over: tuple[Rejected, ...] = ()
    """Newer releases of packages in the chains, which a setting would let the target use."""


def trace(conflict: Conflict, candidates: Candidates, *, newest_first: bool = True) -> DeadEnd:
    """Follow a conflict down to a dead end, through the newest release of each package or else the preferred one."""
    path = []
    step = conflict
    while step.causes:
        release, step = max(step.causes, key=lambda pair: pair[0].version) if newest_first else step.causes[0]
        path.append((release, step))
    return _describe_path(conflict, path, candidates)


def dead_ends_on(name: str, conflict: Conflict, candidates: Candidates) -> Iterator[DeadEnd]:
    """Yield each dead end on one package that a conflict follows from. Those below newer releases come first."""
    seen = set()
    stack: list[tuple[Conflict, _Path]] = [(conflict, [])]
    while stack:
        step, path = stack.pop()
        if step in seen:
            continue
        seen.add(step)
        if step.name == name and not step.causes:
            yield _describe_path(conflict, path, candidates)
        for release, cause in sorted(step.causes, key=lambda pair: pair[0].version):
            stack.append((cause, [*path, (release, cause)]))


def _describe_path(conflict: Conflict, path: _Path, candidates: Candidates) -> DeadEnd:
    problem = candidates.problem
    chains = _chains_of_lines(problem)
    passed_over = []
    for release, cause in path:
        passed_over += _passed_over(candidates, release, conflict.requirements)
        extras = {extra for dependency in conflict.requirements for extra in dependency.extras} & release.extras
        for dependency in active_dependencies(release.requires, problem.target, extras, problem.overrides):
            # A dependency of an extra is there because of whoever requested that extra.
            requesters = [other for other in conflict.requirements if other.extras & dependency.marker_extras]
            chain = chains[(requesters or conflict.requirements)[0]]
            chains.setdefault(dependency, [*chain, Requirement(dependency, release)])
        conflict = cause

    from_lines = [
        [Requirement(line.dependency, line)] for line in problem.lines if line.dependency.name == conflict.name
    ]
    from_releases = [chains[dependency] for dependency in conflict.requirements if len(chains[dependency]) > 1]
    dead_end = describe_dead_end(candidates, conflict.name, [*from_lines, *from_releases])
    return replace(dead_end, passed_over=tuple(passed_over))


def _chains_of_lines(problem: ResolutionProblem) -> dict[Dependency, Chain]:
    """Of two lines for the same thing, the one with bounds is shown: it says why no other release was taken."""
    lines = [line for line in problem.lines if not line.constraint]
    shown: dict[tuple[str, frozenset[str]], InputLine] = {}
    for line in sorted(lines, key=lambda line: not line.dependency.specifier):
        shown.setdefault((line.dependency.name, line.dependency.extras), line)
    chains: dict[Dependency, Chain] = {}
    for line in lines:
        start = line if line.dependency.specifier else shown[line.dependency.name, line.dependency.extras]
        chains.setdefault(line.dependency, [Requirement(start.dependency, start)])
    return chains


def first_dead_end(problem: ResolutionProblem) -> DeadEnd | None:
    """Take the best release of everything, and describe a package that no release can then satisfy.

    Backtracking may get around it, so this is only a guess at what is in the way.
    """
    graph, candidates = greedy_resolve(problem, _MAX_READS)
    for name in unsatisfiable_packages(candidates, graph, _MAX_READS):
        return describe_dead_end(candidates, name, list(map(graph.shortest_chain, graph.requirements[name])))
    return None


def conflicting_lines(lines: Sequence[InputLine]) -> DeadEnd:
    """Describe lines that have no solution together, when no one package is to blame."""
    return DeadEnd(
        name=lines[0].dependency.name,
        code=Code.CONFLICT,
        summary="no choice of versions meets these lines together",
        chains=[[Requirement(line.dependency, line)] for line in lines],
    )


def describe_dead_end(candidates: Candidates, name: str, chains: Sequence[Chain]) -> DeadEnd:
    """Say why no release of a package meets the requirements at the ends of some chains."""
    page = candidates.problem.index.project_page(name)
    chains = [[_without_lifted_bounds(requirement, candidates.problem) for requirement in chain] for chain in chains]
    bounds: list[Chain] = [chain for chain in chains if chain[-1].dependency.specifier] or list(chains[:1])
    if not page.versions and page.status == "quarantined":
        summary = f"{name} is quarantined in {page.where}, which no longer serves its files"
        return DeadEnd(name=name, code=Code.NOT_FOUND, summary=summary, chains=bounds[:1])
    if not page.found:
        return DeadEnd(name=name, code=Code.NOT_FOUND, summary=f"{name} is not in {page.where}", chains=bounds[:1])

    def matching(some_chains: Sequence[Chain]) -> list[Version]:
        dependencies = [chain[-1].dependency for chain in some_chains]
        return [version for version in page.versions if all(other.allows(version) for other in dependencies)]

    for chain in bounds:
        if not matching([chain]):
            summary = f"no release in {page.where} matches {chain[-1].dependency.without_marker}"
            details = tuple(f"the newest is {version}" for version in islice(page.versions, 1))
            return DeadEnd(name=name, code=Code.NOT_FOUND, summary=summary, chains=[chain], details=details)
    versions = matching(bounds)
    if versions:
        return _describe_rejection(candidates, name, versions, bounds)
    conflicting = next((list(pair) for pair in combinations(bounds, 2) if not matching(pair)), bounds)
    return DeadEnd(name=name, code=Code.CONFLICT, summary=f"conflicting requirements for {name}", chains=conflicting)


def host_marker(dependency: Dependency) -> str:
    """Return the marker of a dependency if it tells patch releases or OS releases apart, or else nothing."""
    return dependency.marker if any(variable in dependency.marker for variable in _HOST_VARIABLES) else ""


def min_version_fix(rejection: Rejection, target: Target) -> RaiseMinVersion | None:
    """Return the `glibc` or `macos` setting with which one of a rejected release's wheels installs, if any."""
    min_version = target.min_version_needed(rejection.wheels)
    return RaiseMinVersion(target.platform.runtime, min_version) if min_version else None


def min_version_details(rejection: Rejection, target: Target) -> tuple[str, ...]:
    """Return a sentence on the `glibc` or `macos` setting, if that is what rejects a release."""
    fix = min_version_fix(rejection, target)
    if not fix:
        return ()
    needed = "{}.{}".format(*fix.version)
    configured = "{}.{}".format(*target.platform.min_version)
    return (f"its wheels need {fix.runtime} {needed}, but `{fix.runtime}` is set to {configured}",)


def _without_lifted_bounds(requirement: Requirement, problem: ResolutionProblem) -> Requirement:
    """An assumed override only repeats the bounds of the input, so a release's requirement is left with none."""
    dependency = requirement.dependency
    if not dependency.overrides or dependency.name not in problem.assumed_overrides:
        return requirement
    specifier = dependency.specifier if isinstance(requirement.origin, InputLine) else ""
    declared = dependency.overrides
    return requirement._replace(dependency=replace(declared, specifier=specifier, overrides=declared))


def _describe_rejection(candidates: Candidates, name: str, versions: list[Version], bounds: list[Chain]) -> DeadEnd:
    """Report the newest of the matching releases that a setting would let in, or else the newest."""
    target = candidates.problem.target
    finals = [version for version in versions if not version.is_prerelease] or versions
    rejected = []
    for version in finals[:_MAX_READS]:
        release = candidates.release_without_build(name, version)
        if isinstance(release, Rejection):
            rejected.append(Rejected(name, version, release))
        else:
            summary = f"no usable release of {name} was found"
            return DeadEnd(name=name, code=Code.CONFLICT, summary=summary, chains=bounds, is_bounded_out=True)
    best = next((entry for entry in rejected if _has_setting(entry.rejection, target)), rejected[0])

    # One chain shows why the package is needed. Another matters only if it rules out a release that would do.
    installable = list(candidates.installable_versions(name))
    relevant = [chain for chain in bounds if not all(map(chain[-1].dependency.allows, installable))]
    return DeadEnd(
        name=name,
        code=best.rejection.code,
        summary=str(best),
        chains=relevant[:_MAX_CHAINS] or bounds[:1],
        details=min_version_details(best.rejection, target),
        rejected=best,
    )


def _passed_over(candidates: Candidates, release: Release, requirements: Sequence[Dependency]) -> list[Rejected]:
    """The newest release above this one that meets the requirements, and that a setting would let in."""
    name = release.name
    for version in candidates.problem.index.project_page(name).versions:
        if version <= release.version:
            break
        if candidates.allows(name, version) and all(dependency.allows(version) for dependency in requirements):
            links = candidates.installable_files(name, version)
            if isinstance(links, Rejection) and _has_setting(links, candidates.problem.target):
                return [Rejected(name, version, links)]
    return []


def _has_setting(rejection: Rejection, target: Target) -> bool:
    if rejection.has_source or rejection.code == Code.TOO_NEW:
        return True
    return min_version_fix(rejection, target) is not None
