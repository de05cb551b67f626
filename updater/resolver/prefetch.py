"""Reading, on other threads, the pages and metadata that are likely to be needed. This only fills caches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from functools import partial

from updater.model.active import active_dependencies
from updater.model.dependency import Dependency
from updater.model.errors import UpdaterError
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem


def prefetch_lines(problem: ResolutionProblem) -> None:
    """Start following the requirements of a problem."""
    prefetch(Candidates(problem), [line.dependency for line in problem.lines if not line.constraint])


def prefetch(candidates: Candidates, dependencies: Iterable[Dependency], *, only_pins: bool = False) -> None:
    """Start following the best release of each dependency, and of its dependencies in turn.

    With `only_pins`, only a dependency with `==` is followed: such releases change along with their parent.
    """
    index = candidates.problem.index
    for dependency in dependencies:
        if dependency in index.prefetched or (only_pins and not dependency.is_pin):
            continue
        if not _is_met_by_record(candidates, dependency):
            index.prefetched.add(dependency)
            index.client.ahead.submit(partial(_follow, candidates, dependency, only_pins))


def _is_met_by_record(candidates: Candidates, dependency: Dependency) -> bool:
    problem = candidates.problem
    record = problem.records.get(dependency.name)
    return record is not None and dependency.name in problem.pinned and dependency.allows(record.version)


def _follow(candidates: Candidates, dependency: Dependency, only_pins: bool) -> None:
    problem = candidates.problem
    # The error is cached, and is raised again if the solution really needs this package.
    with contextlib.suppress(UpdaterError):
        release = _likely_release(candidates, dependency)
        if release:
            children = active_dependencies(release.requires, problem.target, dependency.extras, problem.overrides)
            prefetch(candidates, children, only_pins=only_pins)


def _likely_release(candidates: Candidates, dependency: Dependency) -> Release | None:
    """None if it may take a source build to tell: no package's code is run on a guess."""
    name = dependency.name
    preferred = filter(dependency.allows, candidates.problem.preferred.get(name, ()))
    if any(candidates.needs_build(name, version) for version in preferred):
        return None
    version = next(candidates.best_versions(name, [dependency]), None)
    if version is None or candidates.needs_build(name, version):
        return None
    release = candidates.release(name, version)
    return release if isinstance(release, Release) else None
