"""Running an engine on pages that leave out the old versions of most packages.

Listing every version of every package is most of the cost of a run, and an engine rarely goes far back. So each page
ends a few versions below a known solution. An answer counts only if the engine never came to the end of a page, since
it would then have done the same with whole pages. Otherwise it runs again, with whole pages.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from updater.model.dependency import Dependency
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.engine.run import Answer
from updater.resolver.target_index import Rejection

_OLDER_VERSIONS = 4

log = logging.getLogger(__name__)


class _EndOfPage(Exception):
    """The engine has come to the end of a package's page."""


def run_on_short_pages(
    run: Callable[[Candidates], Answer], candidates: Candidates, likely: Mapping[str, Version]
) -> Answer:
    """Return what `run` answers for the candidates. `likely` are versions that it will probably choose."""
    newer = _NewerCandidates(candidates, likely)
    try:
        answer = run(newer)
        for dependency in answer.dependencies_seen:
            newer.require_enough_versions_for(dependency)
    except _EndOfPage as name:
        log.debug("%s: the engine needs older versions of %s", candidates.problem.target_id, name)
        return run(candidates)
    return answer


class _NewerCandidates(Candidates):
    """The candidates down to a few versions below the likely ones."""

    def __init__(self, whole: Candidates, likely: Mapping[str, Version]) -> None:
        self._oldest = {name: end for name, version in likely.items() if (end := _end_of_page(whole, name, version))}
        super().__init__(replace(whole.problem, lower_bounds={**whole.problem.lower_bounds, **self._oldest}))

    def release(self, name: str, version: Version) -> Release | Rejection:
        """Raises _EndOfPage for a package's oldest version, which stops the engine."""
        if self._oldest.get(name) == version:
            raise _EndOfPage(name)
        return super().release(name, version)

    def require_enough_versions_for(self, dependency: Dependency) -> None:
        """Raise _EndOfPage if a dependency skips a package's oldest version, and allows one that was left out."""
        oldest = self._oldest.get(dependency.name)
        if oldest and not dependency.allows(oldest):
            listed = self.problem.index.project_page(dependency.name).versions
            if any(version < oldest and dependency.allows(version) for version in listed):
                raise _EndOfPage(dependency.name)


def _end_of_page(candidates: Candidates, name: str, likely: Version) -> Version | None:
    """The oldest version to list, or None to list them all."""
    if candidates.problem.request.takes_lowest(name):
        return None
    start = min(likely, candidates.preferred_version(name) or likely)
    older = (version for version in candidates.versions(name) if version < start)
    return next(islice(older, _OLDER_VERSIONS - 1, None), None)
