"""rules_python's names for platforms."""

from __future__ import annotations

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.model.target import Platform

_SYSTEMS = {"linux": "linux", "darwin": "osx", "win32": "windows"}
_CPUS = {"x86_64": "x86_64", "AMD64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64", "ARM64": "aarch64"}


def known_platforms(context: Context, python_locks: PythonLocks) -> dict[Platform, str]:
    """Return the locked platforms that rules_python can tell apart, with its name for each.

    It has one name for glibc and musl on a CPU. If both are locked, glibc gets it.
    """
    has_windows_arm = context.is_bzlmod and context.release.since(rules_python.WINDOWS_ARM)
    by_name: dict[str, Platform] = {}
    platforms = [target.platform for target in python_locks.pins_by_target]
    for platform in sorted(platforms, key=lambda platform: platform.sort_key):
        name = f"{_SYSTEMS[platform.system]}_{_CPUS[platform.machine]}"
        if name != "windows_aarch64" or has_windows_arm:
            by_name.setdefault(name, platform)
    return {platform: name for name, platform in by_name.items()}


def platform_names(context: Context, python_locks: PythonLocks) -> dict[Platform, str]:
    """Return `known_platforms` as they are named for one Python. Newer releases name free-threaded ones apart."""
    names = known_platforms(context, python_locks)
    names_abi = context.is_bzlmod and context.release.since(rules_python.FREE_THREADED_PLATFORMS)
    if names_abi and python_locks.python.free_threaded:
        return {platform: f"{name}_freethreaded" for platform, name in names.items()}
    return names
