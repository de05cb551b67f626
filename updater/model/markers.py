"""Environment markers (PEP 508) and Requires-Python, evaluated for a target and never for the host."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from functools import cache

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from updater.model.target import Platform, Python, Target

# These stand for every later patch release of a Python, and every later release of an operating system.
_LATEST_PATCH = 99
_LATEST_OS_RELEASE = "999"
_MAX_VALUES_TRIED = 8
_VARIABLES_OF_THE_HOST = ("python_full_version", "implementation_version", "platform_release", "platform_version")

_parse_marker = cache(Marker)


@cache
def marker_matches(marker: str, target: Target, extra: str = "") -> bool:
    """Return whether a marker is true on any host of the target.

    A target covers many hosts: Python 3.12 is every 3.12.x, and macOS 13 is that release and all later ones.
    """
    if not marker:
        return True
    environment = {**target.environment, "extra": extra}
    if not any(variable in marker for variable in _VARIABLES_OF_THE_HOST):
        return _parse_marker(marker).evaluate_prepared(environment)
    full_versions = [environment["python_full_version"]]
    if "python_full_version" in marker or "implementation_version" in marker:
        full_versions = _patches_to_try(marker, target.python)
    os_releases = _os_releases_to_try(marker, oldest=environment["platform_release"])
    # `platform_version` is free text, so a host may have any value that the marker names.
    os_versions = ["", *_values_to_try(marker, "platform_version")]

    for full_version, os_release, os_version in itertools.product(full_versions, os_releases, os_versions):
        environment["python_full_version"] = environment["implementation_version"] = full_version
        environment["platform_release"] = os_release
        environment["platform_version"] = os_version
        if _parse_marker(marker).evaluate_prepared(environment):
            return True
    return False


def _values_to_try(marker: str, variable: str) -> list[str]:
    """The strings that a marker compares a variable with, and one value that contains them all."""
    if variable not in marker:
        return []
    operator = r"(?:[<>=!~]{1,3}|in|not in)"
    matches = re.findall(rf'{variable} {operator} "([^"]*)"|"([^"]*)" {operator} {variable}', marker)
    values = [on_right or on_left for on_right, on_left in matches[:_MAX_VALUES_TRIED]]
    return list(dict.fromkeys([*values, " ".join(values)]))


def _os_releases_to_try(marker: str, oldest: str) -> list[str]:
    """The oldest and the latest release, each one in between that the marker names, and one just after that."""
    values = _values_to_try(marker, "platform_release")
    if not values:
        return [oldest]
    releases = [oldest, _LATEST_OS_RELEASE, *values]
    for word in values[-1].replace(",", " ").split()[:_MAX_VALUES_TRIED]:
        release = word.removesuffix(".*")
        releases += [release, f"{release}.0.1"]
    return [release for release in dict.fromkeys(releases) if _leading_numbers(release) >= _leading_numbers(oldest)]


def _leading_numbers(release: str) -> list[int]:
    """Text such as "microsoft" counts as release 0, which only Linux targets go back to."""
    found = re.match(r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,2}", release)
    numbers = [int(part) for part in found[0].split(".")] if found else []
    return [*numbers, 0, 0, 0][:3]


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


def marker_for_pythons(requires_python: SpecifierSet) -> str:
    """Return the marker that matches the Pythons which a specifier allows."""
    clauses = sorted(requires_python, key=str)
    return " and ".join(f'python_full_version {clause.operator} "{clause.version}"' for clause in clauses)


def marker_for(chosen: Collection[Target], among: Collection[Target]) -> str:
    """Return a short marker that matches the targets in `chosen` and no others in `among`."""
    all_minors = sorted({target.python.minor for target in among})
    all_platforms = {target.platform for target in among}
    minors_by_platform_clauses: dict[tuple[str, ...], list[int]] = {}
    for minor in all_minors:
        platforms = {target.platform for target in chosen if target.python.minor == minor}
        if platforms:
            minors_by_platform_clauses.setdefault(_platform_clauses(platforms, all_platforms), []).append(minor)

    clauses = []
    for platform_clauses, minors in minors_by_platform_clauses.items():
        for parts in itertools.product(_python_clauses(minors, all_minors), platform_clauses):
            clauses.append(" and ".join(filter(None, parts)))
    if len(clauses) == 1:
        return clauses[0]
    return " or ".join(f"({clause})" if " and " in clause else clause for clause in clauses)


def _platform_clauses(chosen: set[Platform], among: set[Platform]) -> tuple[str, ...]:
    """Alternatives that together match the chosen platforms. An empty one matches all."""
    if chosen == among:
        return ("",)
    clauses = []
    for system in sorted({platform.system for platform in chosen}):
        machines = {platform.machine for platform in chosen if platform.system == system}
        if machines == {platform.machine for platform in among if platform.system == system}:
            clauses.append(f'sys_platform == "{system}"')
        else:
            for machine in sorted(machines):
                clauses.append(f'sys_platform == "{system}" and platform_machine == "{machine}"')
    return tuple(clauses)


def _python_clauses(chosen: list[int], among: list[int]) -> list[str]:
    """The same for minor versions of Python, which must be sorted."""
    if chosen == among:
        return [""]
    if chosen == among[: len(chosen)]:
        return [f'python_version < "3.{chosen[-1] + 1}"']
    if chosen == among[-len(chosen) :]:
        return [f'python_version >= "3.{chosen[0]}"']
    return [f'python_version == "3.{minor}"' for minor in chosen]
