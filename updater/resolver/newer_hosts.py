"""A target names its oldest host. On one with a newer glibc, musl or macOS, an installer may prefer another wheel."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from updater.index.pages import Link
from updater.model.markers import supports_python
from updater.model.release import wheels_for
from updater.model.target import Target

# Stand for every later release of glibc, musl and macOS.
_LATEST_RUNTIMES = {"glibc": (2, 99), "musl": (1, 9), "macos": (99, 0)}


@cache
def latest_host(target: Target) -> Target:
    """Return the target as a host sees it that can install the wheels of every later release of its system."""
    platform = target.platform
    min_version = _LATEST_RUNTIMES.get(platform.runtime, platform.min_version)
    return Target(target.python, replace(platform, min_version=min_version))


def wheels_for_newer_hosts(target: Target, links: Iterable[Link]) -> list[Link]:
    """Return the wheels that some hosts of the target can install, and its oldest cannot."""
    return [
        link
        for link in wheels_for(latest_host(target), links)
        if target.rank(link.tags) is None and supports_python(link.requires_python, target.python)
    ]
