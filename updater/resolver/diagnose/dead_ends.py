"""Describing a dead end: a package of which no release meets the requirements that lead to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, islice
from operator import and_
from typing import NamedTuple

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.graph import Requirement
from updater.model.release import Release
from updater.model.target import Target
from updater.model.values import dataclass
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.fixes import RaiseMinVersion
from updater.resolver.prereleases import needs_asking
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection
from updater.resolver.version_masks import bits_of, masks_of_page

_MAX_CHAINS = 3
# A target covers many values of these, so dependencies that were never meant to meet can both count.
_HOST_VARIABLES = ("python_full_version", "implementation_version", "platform_release", "platform_version")

Chain = Sequence[Requirement]
"""Starts at an input line. Each further requirement comes from a release of the package before it."""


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


def conflicting_lines(lines: Sequence[InputLine]) -> DeadEnd:
    """Describe lines that have no solution together, when no one package is to blame."""
    return DeadEnd(
        name=lines[0].dependency.name,
        code=Code.CONFLICT,
        summary="no choice of versions meets these lines together",
        chains=[[Requirement(line.dependency, line)] for line in lines],
    )


def describe_dead_end(
    candidates: Candidates, name: str, chains: Sequence[Chain], rejections: Mapping[Version, Rejection]
) -> DeadEnd:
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
        masks = masks_of_page(page)
        mask = reduce(and_, [masks.matching(chain[-1].dependency.specifier) for chain in some_chains])
        return [masks.version(bit) for bit in bits_of(mask)]

    for chain in bounds:
        if not matching([chain]):
            summary = f"no release in {page.where} matches {chain[-1].dependency.without_marker}"
            details = tuple(f"the newest is {version}" for version in islice(page.versions, 1))
            return DeadEnd(name=name, code=Code.NOT_FOUND, summary=summary, chains=[chain], details=details)
    versions = matching(bounds)
    if versions:
        return _describe_rejection(candidates, name, versions, bounds, rejections)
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


def _describe_rejection(
    candidates: Candidates,
    name: str,
    versions: list[Version],
    bounds: list[Chain],
    rejections: Mapping[Version, Rejection],
) -> DeadEnd:
    """Report the newest of the matching releases that a setting would let in, or else the newest."""
    target = candidates.problem.target
    finals = [version for version in versions if not version.is_prerelease] or versions
    rejected = [Rejected(name, version, rejections[version]) for version in finals if version in rejections]
    others = (candidates.installable_files(name, version) for version in finals if version not in rejections)
    if not rejected or not all(isinstance(files, Rejection) for files in others):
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


def passed_over(candidates: Candidates, release: Release, requirements: Sequence[Dependency]) -> Rejected | None:
    """Return the newest release above this one that meets the requirements, and that a setting would let in."""
    name = release.name
    for version in candidates.problem.index.project_page(name).versions:
        if version <= release.version:
            break
        if needs_asking(candidates.problem, name, version):
            continue
        if candidates.allows(name, version) and all(dependency.allows(version) for dependency in requirements):
            links = candidates.installable_files(name, version)
            if isinstance(links, Rejection) and _has_setting(links, candidates.problem.target):
                return Rejected(name, version, links)
    return None


def _has_setting(rejection: Rejection, target: Target) -> bool:
    if rejection.has_source or rejection.code == Code.TOO_NEW:
        return True
    return min_version_fix(rejection, target) is not None
