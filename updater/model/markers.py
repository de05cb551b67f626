"""Environment markers (PEP 508) and Requires-Python, evaluated for a target and never for the host."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from updater.model.target import Platform, Python, Target

# These stand for every later patch release of a Python, and every later release of an operating system.
_LATEST_PATCH = 99
_LATEST_OS_RELEASE = "999"

_parse_marker = cache(Marker)


@cache
def marker_matches(marker: str, target: Target, extra: str = "") -> bool:
    """Return whether a marker is true on any host of the target.

    A target covers many hosts: Python 3.12 is every 3.12.x, and macOS 13 is that release and all later ones.
    """
    if not marker:
        return True
    environment = {**target.environment, "extra": extra}
    os_releases = [environment["platform_release"]]
    if "platform_release" in marker:
        os_releases.append(_LATEST_OS_RELEASE)
    full_versions = [environment["python_full_version"]]
    if "python_full_version" in marker or "implementation_version" in marker:
        full_versions = _patches_to_try(marker, target.python)

    for full_version in full_versions:
        environment["python_full_version"] = environment["implementation_version"] = full_version
        for os_release in os_releases:
            environment["platform_release"] = os_release
            if _parse_marker(marker).evaluate_prepared(environment):
                return True
    return False


def _patches_to_try(comparisons: str, python: Python) -> list[str]:
    """A comparison changes its answer only at a patch release that it names, so a few versions stand for all."""
    if python.patch is not None:
        return [python.version]
    named = [int(patch) for patch in re.findall(rf"\b3\.{python.minor}\.([0-9]{{1,2}})", comparisons)]
    patches = {0, _LATEST_PATCH, *named, *(patch + 1 for patch in named)}
    return [f"{python.short}.{patch}" for patch in sorted(patches)]


@cache
def _parse_requires_python(requires_python: str) -> SpecifierSet:
    try:
        return SpecifierSet(requires_python)
    except InvalidSpecifier:
        # pip installs a release whose Requires-Python it cannot read.
        return SpecifierSet()


@cache
def normalize_requires_python(requires_python: str) -> str:
    """Return a Requires-Python value in its normal spelling, or nothing if it is not valid."""
    return str(_parse_requires_python(requires_python))


@cache
def supports_python(requires_python: str, python: Python) -> bool:
    """Return whether Requires-Python allows a Python. With no patch number, its latest patch release decides."""
    patch = _LATEST_PATCH if python.patch is None else python.patch
    return _parse_requires_python(requires_python).contains(f"{python.short}.{patch}")


@cache
def excludes_patch_releases(requires_python: str, python: Python) -> bool:
    """Return whether Requires-Python rejects any patch release of a Python, as `>=3.9.2` does for 3.9."""
    allowed = _parse_requires_python(requires_python)
    return not all(allowed.contains(version) for version in _patches_to_try(requires_python, python))


def marker_for(chosen: Collection[Platform], among: Collection[Platform]) -> str:
    """Return the shortest marker that matches the platforms in `chosen` and no others in `among`."""
    if set(chosen) == set(among):
        return ""
    clauses = []
    for system in sorted({platform.system for platform in chosen}):
        machines = {platform.machine for platform in chosen if platform.system == system}
        if machines == {platform.machine for platform in among if platform.system == system}:
            clauses.append(f'sys_platform == "{system}"')
        else:
            for machine in sorted(machines):
                clauses.append(f'sys_platform == "{system}" and platform_machine == "{machine}"')
    if len(clauses) == 1:
        return clauses[0]
    return " or ".join(f"({clause})" if " and " in clause else clause for clause in clauses)
