"""Reading, on other threads, the pages and metadata that are likely to be needed. This only fills caches.

One walk serves all targets. It takes the best release of each dependency as soon as the dependency is seen.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.errors import UpdaterError
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_Wanted = Mapping[Dependency, Sequence[Candidates]]
"""Dependencies, each with the targets that have it."""


def prefetch_problems(problems: Sequence[ResolutionProblem]) -> None:
    """Start following the requirements of some problems, and the pins that they are about to read again."""
    wanted: dict[Dependency, list[Candidates]] = {}
    pages: dict[str, Candidates] = {}
    for problem in problems:
        candidates = Candidates(problem)
        for line in problem.lines:
            if not line.constraint:
                wanted.setdefault(line.dependency, []).append(candidates)
        pages.update(dict.fromkeys(problem.request.locked.keys() - problem.records.keys(), candidates))
    _follow(wanted)
    for name, candidates in sorted(pages.items()):
        if _keeps_its_index(candidates.problem, name):
            candidates.problem.index.client.ahead.submit(partial(_read_page, candidates, name))


def prefetch(candidates: Candidates, dependencies: Iterable[Dependency]) -> None:
    """Start following the best release of each dependency, and of its dependencies in turn."""
    _follow(dict.fromkeys(dependencies, (candidates,)))


def prefetch_versions(candidates: Candidates, name: str, versions: Iterable[Version]) -> None:
    """Start reading some releases, and those that they pin with `==`, which change along with them."""
    index = candidates.problem.index
    for version in versions:
        if not index.has_read(name, version) and (name, version) not in index.prefetched:
            index.prefetched.add((name, version))
            index.client.ahead.submit(partial(_read_release, Dependency(name), version, [candidates], only_pins=True))


def _follow(wanted: _Wanted, *, only_pins: bool = False) -> None:
    for dependency, targets in wanted.items():
        if only_pins and not dependency.is_pin:
            continue
        new = [candidates for candidates in targets if _is_new(candidates.problem, dependency)]
        if new:
            new[0].problem.index.client.ahead.submit(partial(_choose_releases, dependency, new, only_pins=only_pins))


def _keeps_its_index(problem: ResolutionProblem, name: str) -> bool:
    """Nothing may need the package any more, so only the index that it was locked from is asked for it on a guess."""
    request = problem.request
    pin = request.locked[name]
    if not pin.sealed or pin.source.url or pin.source.folder or problem.overrides.excludes(name, request.target):
        return False
    return pin.source in request.policy.sources(name, request.lines_for(name), request.target)


def _is_new(problem: ResolutionProblem, dependency: Dependency) -> bool:
    if dependency in problem.index.prefetched:
        return False
    problem.index.prefetched.add(dependency)
    record = problem.records.get(dependency.name)
    return not (record and dependency.name in problem.pinned and dependency.allows(record.version))


# An error is cached, and is raised again if the solution really needs the package.
def _read_page(candidates: Candidates, name: str) -> None:
    with contextlib.suppress(UpdaterError):
        candidates.problem.index.project_page(name)


def _choose_releases(dependency: Dependency, targets: Sequence[Candidates], *, only_pins: bool) -> None:
    """Targets that install the same file wait for it together, and different files are read side by side."""
    by_file: dict[tuple[Version, str], list[Candidates]] = {}
    for candidates in targets:
        with contextlib.suppress(UpdaterError):
            version = candidates.likely_version(dependency)
            prefetched = candidates.problem.index.prefetched
            if version is None or (dependency.name, version, dependency.extras) in prefetched:
                continue
            prefetched.add((dependency.name, version, dependency.extras))
            links = candidates.installable_files(dependency.name, version)
            if not isinstance(links, Rejection):
                by_file.setdefault((version, links[0].name), []).append(candidates)
    for (version, _), users in by_file.items():
        ahead = users[0].problem.index.client.ahead
        ahead.submit(partial(_read_release, dependency, version, users, only_pins=only_pins))


def _read_release(dependency: Dependency, version: Version, targets: Sequence[Candidates], *, only_pins: bool) -> None:
    children: dict[Dependency, list[Candidates]] = {}
    for candidates in targets:
        problem = candidates.problem
        with contextlib.suppress(UpdaterError):
            # No package's code is run on a guess.
            if candidates.needs_build(dependency.name, version):
                continue
            release = candidates.release(dependency.name, version)
            if isinstance(release, Release):
                for child in problem.index.dependencies_of(release, dependency.extras, problem.overrides):
                    children.setdefault(child, []).append(candidates)
    _follow(children, only_pins=only_pins)
