"""Environment markers and Requires-Python, judged for a target and never for the host."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from updater.model.target import Platform, Python, Target

_LATE_PATCH = 99
_parse = cache(Marker)


@cache
def holds(marker: str, target: Target, extra: str = "") -> bool:
    """Whether a marker is true on any host of the target: a bare minor spans patches, a floor spans releases."""
    if not marker:
        return True
    environment = {**target.environment, "extra": extra}
    releases = [environment["platform_release"]]
    if "platform_release" in marker:
        releases.append("999")
    versions = [environment["python_full_version"]]
    if "python_full_version" in marker or "implementation_version" in marker:
        versions = _telling_patches(marker, target.python)
    return any(
        _parse(marker).evaluate_prepared(
            {**environment, "python_full_version": full, "implementation_version": full, "platform_release": release}
        )
        for full in versions
        for release in releases
    )


def _telling_patches(text: str, python: Python) -> list[str]:
    """A comparison changes its answer only at a patch that it names, so these few stand for all."""
    if python.patch is not None:
        return [python.version]
    named = [int(patch) for patch in re.findall(rf"\b3\.{python.minor}\.([0-9]{{1,2}})", text)]
    patches = {0, _LATE_PATCH, *named, *(patch + 1 for patch in named)}
    return [f"{python.short}.{patch}" for patch in sorted(patches)]


@cache
def _supported(requires_python: str) -> SpecifierSet:
    try:
        return SpecifierSet(requires_python)
    except InvalidSpecifier:
        # pip installs a release whose Requires-Python it cannot read.
        return SpecifierSet()


@cache
def spell_requires_python(text: str) -> str:
    return str(_supported(text))


@cache
def supports(requires_python: str, python: Python) -> bool:
    """A bare minor is judged by its late patches."""
    patch = _LATE_PATCH if python.patch is None else python.patch
    return _supported(requires_python).contains(f"{python.short}.{patch}")


@cache
def shuts_out_patches(requires_python: str, python: Python) -> bool:
    return not all(map(_supported(requires_python).contains, _telling_patches(requires_python, python)))


def marker_for(chosen: Collection[Platform], among: Collection[Platform]) -> str:
    """The shortest marker that picks `chosen` out of `among`."""
    if set(chosen) == set(among):
        return ""
    clauses = []
    for system in sorted({platform.system for platform in chosen}):
        machines = {platform.machine for platform in chosen if platform.system == system}
        if machines == {platform.machine for platform in among if platform.system == system}:
            clauses.append(f'sys_platform == "{system}"')
        else:
            clauses += [f'sys_platform == "{system}" and platform_machine == "{each}"' for each in sorted(machines)]
    return " or ".join(f"({each})" if " and " in each and len(clauses) > 1 else each for each in clauses)
