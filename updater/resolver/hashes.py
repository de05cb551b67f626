"""Which files a pin lists, so that pip and uv accept the file that they choose on any host of the target."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from packaging.version import Version

from updater.index.pages import Link
from updater.model.filenames import name_and_version
from updater.model.graph import Graph
from updater.model.markers import supports_python
from updater.model.release import File, Release, files_for, wheels_for
from updater.model.target import Target, TargetId
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import TargetIndex
from updater.system.threads import parallel_map

# Stand for every later release of glibc, musl and macOS.
_LATEST_RUNTIMES = {"glibc": (2, 99), "musl": (1, 9), "macos": (99, 0)}


def add_hashes(problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph]) -> dict[TargetId, Graph]:
    """Return copies of the graphs in which each release has the files of its pin, with their hashes."""
    hashed = {target_id: replace(graph, releases=dict(graph.releases)) for target_id, graph in graphs.items()}
    to_download = []
    for problem in problems:
        for name, release in graphs[problem.target_id].releases.items():
            if all(file.sha256 for file in release.files):
                hashed[problem.target_id].releases[name] = _with_hashes(problem, release)
            else:
                to_download.append((problem, release))
    downloaded = parallel_map(lambda pair: _with_hashes(*pair), to_download)
    for (problem, _), release in zip(to_download, downloaded, strict=True):
        hashed[problem.target_id].releases[release.name] = release
    return hashed


def unlisted_hashes(graph: Graph) -> frozenset[str]:
    """Return the packages, of a graph from before `add_hashes`, that have a file for which the index lists no hash."""
    from_indexes = [
        release for release in graph.releases.values() if not release.source.url and not release.source.folder
    ]
    return frozenset(release.name for release in from_indexes if not all(file.sha256 for file in release.files))


def _with_hashes(problem: ResolutionProblem, release: Release) -> Release:
    index = problem.index
    lists_all = index.policy.lock_set.all_hashes and not release.source.url and not release.source.folder
    if problem.is_recorded(release):
        if lists_all:
            return release
        # The record has the files of the lock's other platforms too.
        files = files_for(problem.target, release.files) + wheels_for(_latest_host(problem.target), release.files)
        return replace(release, files=tuple(dict.fromkeys(files)))

    listed = index.project_page(release.name).versions[release.version]
    links = _all_files(index, release, listed) if lists_all else _target_files(index, release, listed)
    release = replace(release, files=tuple(File(link.name, index.client.sha256(link)) for link in links))
    if not _has_local_rival(index, release):
        return replace(release, exact=False)
    # PEP 440: `===` compares text, so 1.0 must be spelled as the file spells it, which may be 1.0.0.
    parsed = name_and_version(files_for(index.target, release.files)[0].name)
    return replace(release, version=parsed[1] if parsed else release.version, exact=True)


def _has_local_rival(index: TargetIndex, release: Release) -> bool:
    """Whether an installer could take a local version such as 1.0+cpu for `==1.0`, which it would prefer."""
    if release.version.local or release.source.url or release.source.folder:
        return False
    listed = index.project_page(release.name).versions
    rivals = [version for version in listed if version.local and Version(version.public) == release.version]
    return any(files_for(_latest_host(index.target), listed[version]) for version in rivals)


def _all_files(index: TargetIndex, release: Release, listed: list[Link]) -> list[Link]:
    if index.policy.inputs.source_only(release.name):
        listed = [link for link in listed if not link.tags]
    return index.with_input_hashes(release.name, listed)


def _target_files(index: TargetIndex, release: Release, listed: list[Link]) -> list[Link]:
    """An installer prefers a file whose hash the lock has, but only if it can see the hash before it downloads.

    Otherwise it takes the best tag for its host, which may be newer than the target's oldest. So those count too.
    """

    def from_same_source(links: Iterable[Link]) -> list[Link]:
        return [link for link in links if index.source_of(release.name, link) == release.source]

    names = {file.name for file in release.files}
    links = from_same_source(link for link in listed if link.name in names)
    if all(link.sha256 for link in links) or index.policy.inputs.source_only(release.name):
        return links
    for_newer_hosts = [
        link
        for link in _wheels_for_any_host(index.target, from_same_source(listed))
        if index.target.rank(link.tags) is None and (release.yanked or not link.yanked)
    ]
    return links + index.with_input_hashes(release.name, for_newer_hosts)


def _wheels_for_any_host(target: Target, links: Iterable[Link]) -> list[Link]:
    wheels = wheels_for(_latest_host(target), links)
    return [link for link in wheels if supports_python(link.requires_python, target.python)]


@cache
def _latest_host(target: Target) -> Target:
    platform = target.platform
    min_version = _LATEST_RUNTIMES.get(platform.runtime, platform.min_version)
    return Target(target.python, replace(platform, min_version=min_version))
