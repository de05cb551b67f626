"""Running an engine on pages that leave out the old versions of most packages.

Listing every version of every package is most of the cost of a run, and an engine rarely goes far back. So each page
ends a few versions below a known solution. An answer counts only if the engine never came to the end of a page, since
it would then have done the same with whole pages.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from updater.resolver.candidates import Candidates
from updater.resolver.engine.run import Answer

_OLDER_VERSIONS = 4

log = logging.getLogger(__name__)


def run_on_short_pages(
    run: Callable[[Candidates], Answer], candidates: Candidates, likely: Mapping[str, Version]
) -> Answer:
    """Return what `run` answers for the candidates. `likely` are versions that it will probably choose."""
    problem = candidates.problem
    oldest = {name: end for name, version in likely.items() if (end := _end_of_page(candidates, name, version))}
    while True:
        answer = run(Candidates(replace(problem, lower_bounds={**problem.lower_bounds, **oldest})))
        too_short = _pages_too_short(candidates, oldest, answer)
        if not too_short:
            return answer
        log.debug("%s: the engine needs older versions of %s", problem.target_id, ", ".join(sorted(too_short)))
        oldest = {name: end for name, end in oldest.items() if name not in too_short}


def _end_of_page(candidates: Candidates, name: str, likely: Version) -> Version | None:
    """The oldest version to list, or None to list them all."""
    if candidates.problem.request.takes_lowest(name):
        return None
    start = min(likely, candidates.preferred_version(name) or likely)
    older = (version for version in candidates.versions(name) if version < start)
    return next(islice(older, _OLDER_VERSIONS - 1, None), None)


def _pages_too_short(candidates: Candidates, oldest: Mapping[str, Version], answer: Answer) -> set[str]:
    """The packages whose oldest listed version the engine tried, or for which a dependency looks past that version."""
    too_short = {name for name, version in answer.releases_seen if oldest.get(name) == version}
    for dependency in answer.dependencies_seen:
        name = dependency.name
        if name in oldest and not dependency.allows(oldest[name]):
            listed = candidates.problem.index.project_page(name).versions
            if any(version < oldest[name] and dependency.allows(version) for version in listed):
                too_short.add(name)
    return too_short
