"""Which files a pin lists, so that pip and uv accept the file that they choose on any host of the target."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from updater.index.pages import Link
from updater.model.filenames import name_and_version
from updater.model.graph import Graph
from updater.model.release import File, Release, files_for, public_version, wheels_for
from updater.model.target import TargetId
from updater.resolver.newer_hosts import latest_host, wheels_for_newer_hosts
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import TargetIndex
from updater.system.threads import parallel_map


def add_hashes(problems: Sequence[ResolutionProblem], graphs: Mapping[TargetId, Graph]) -> dict[TargetId, Graph]:
    """Return copies of the graphs in which each release has the files of its pin, with their hashes."""
    hashed = {target_id: replace(graph, releases=dict(graph.releases)) for target_id, graph in graphs.items()}
    to_download = []
    for problem in problems:
        releases = hashed[problem.target_id].releases
        for name, release in releases.items():
            if "" in [file.sha256 for file in release.files]:
                to_download.append((problem, release))
            elif not _is_complete(problem, release):
                releases[name] = _with_hashes(problem, release)
    downloaded = parallel_map(lambda pair: _with_hashes(*pair), to_download)
    for (problem, _), release in zip(to_download, downloaded, strict=True):
        hashed[problem.target_id].releases[release.name] = release
    return hashed


def _is_complete(problem: ResolutionProblem, release: Release) -> bool:
    """Whether a release whose files all have hashes is already as its pin will have it. Nearly all are."""
    if problem.is_recorded(release):
        return len(release.files) == 1
    if problem.index.policy.lock_set.all_hashes or release.exact or release.has_unlisted_hash:
        return False
    return not problem.index.project_page(release.name).local_versions


def _with_hashes(problem: ResolutionProblem, release: Release) -> Release:
    index = problem.index
    lists_all = index.policy.lock_set.all_hashes and not release.source.url and not release.source.folder
    if problem.is_recorded(release):
        if lists_all:
            return release
        # The record has the files of the lock's other platforms too.
        files = files_for(problem.target, release.files) + wheels_for(latest_host(problem.target), release.files)
        return replace(release, files=tuple(dict.fromkeys(files)))

    listed = list(index.project_page(release.name).versions[release.version])
    links = _all_files(index, release, listed) if lists_all else _target_files(index, release, listed)
    native_wheels = [link for link in wheels_for(problem.target, links) if not link.tags.endswith("-any")]
    release = replace(
        release,
        files=tuple(dict.fromkeys(File(link.name, index.client.sha256(link)) for link in links)),
        has_unlisted_hash=any(link.base and not link.sha256 for link in native_wheels),
    )
    if not _has_local_rival(index, release):
        return replace(release, exact=False)
    # PEP 440: `===` compares text, so 1.0 must be spelled as the file spells it, which may be 1.0.0.
    parsed = name_and_version(files_for(index.target, release.files)[0].name)
    return replace(release, version=parsed[1] if parsed else release.version, exact=True)


def _has_local_rival(index: TargetIndex, release: Release) -> bool:
    """Whether an installer could take a local version such as 1.0+cpu for `==1.0`, which it would prefer."""
    if release.version.local or release.source.url or release.source.folder:
        return False
    page = index.project_page(release.name)
    rivals = [version for version in page.local_versions if public_version(version) == release.version]
    return any(files_for(latest_host(index.target), page.versions[version]) for version in rivals)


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
    links = index.with_input_hashes(release.name, from_same_source(link for link in listed if link.name in names))
    if all(link.sha256 for link in links) or index.policy.inputs.source_only(release.name):
        return links
    newer = wheels_for_newer_hosts(index.target, from_same_source(listed))
    for_newer_hosts = [link for link in newer if release.yanked or not link.yanked]
    return links + index.with_input_hashes(release.name, for_newer_hosts)
