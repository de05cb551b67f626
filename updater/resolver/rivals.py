"""Packages from the default index that the project's other tools would take from another.

pip and uv search an extra index for every name, and we take only the bound packages from there. So an in-house
package that nobody has bound would come from whoever has registered its name in public.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial

from updater.index.client import IndexClient
from updater.index.pages import ProjectPage
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import Release, Source
from updater.project.config.indexes import Index
from updater.resolver.problem import ResolutionProblem
from updater.system.http import CONNECTIONS, HttpError
from updater.system.threads import parallel_map


def rival_packages(problem: ResolutionProblem, releases: Sequence[Release]) -> Iterator[Finding]:
    """Yield an error for each searched index that has its own project under the name of one of these releases."""
    policy = problem.index.policy
    for index in policy.searched_indexes:
        names = [
            release.name
            for release in releases
            if release.source == Source() and not _was_chosen(problem, release)
            if not any(release.name in other.packages for other in policy.lock_set.bound_indexes)
        ]
        has_rival = parallel_map(partial(_has_rival, problem, index), names, CONNECTIONS)
        rivals = sorted(name for name, is_rival in zip(names, has_rival, strict=True) if is_rival)
        if rivals:
            packages = json.dumps([*index.packages.patterns, *rivals])
            yield Finding(
                code=Code.WRONG_SOURCE,
                summary=f"the index {index.name} has its own {', '.join(rivals)}, but the default one would be used",
                fix=f"in [tool.updater.indexes.{index.name}], set packages = {packages}",
                path=policy.lock_set.config_name,
                package=rivals[0] if len(rivals) == 1 else None,
            )


def has_own_project(client: IndexClient, name: str, index: Index, default_page: ProjectPage) -> bool:
    """Return whether an index has a package, and is not just a mirror of it: it shares no file with the default one."""
    try:
        page = client.project_page(name, index)
    except HttpError as error:
        # A bucket answers so for what it lacks.
        if error.status == 403:
            return False
        raise
    for version in page.versions:
        listed = {link.name: link for link in default_page.versions.get(version, ())}
        for link in page.versions[version]:
            if link.name in listed and client.sha256(link) == client.sha256(listed[link.name]):
                return False
    return bool(page.versions)


def _has_rival(problem: ResolutionProblem, index: Index, name: str) -> bool:
    return has_own_project(problem.index.client, name, index, problem.index.project_page(name))


def _was_chosen(problem: ResolutionProblem, release: Release) -> bool:
    """Whether the lock of the tool that searches both indexes has this very file."""
    pin = problem.request.locked.get(release.name)
    hashes = {file.sha256 for file in pin.files} if pin and not pin.sealed else set()
    return any(file.sha256 in hashes for file in release.files)
