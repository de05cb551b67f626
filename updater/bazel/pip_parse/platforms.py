"""rules_python's names for platforms, and the wheel tags that it accepts on each."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.syntax import Extension, call, document
from updater.model.lock import Pin
from updater.model.release import wheel_tags, wheels_for
from updater.model.target import Platform, Target

_SYSTEMS = {"linux": "linux", "darwin": "osx", "win32": "windows"}
_LIBCS = "glibc", "musl"
_LIBC_PACKAGE = "libc"
_CPUS = {"x86_64": "x86_64", "AMD64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64", "ARM64": "aarch64"}


def known_platforms(context: Context, python_locks: PythonLocks) -> dict[Platform, str]:
    """Return the locked platforms that rules_python can tell apart, with its name for each.

    It has one name for glibc and musl on a CPU. If both are locked and no name can be added, glibc gets it.
    """
    has_windows_arm = context.is_bzlmod and context.release.since(rules_python.WINDOWS_ARM)
    by_name: dict[str, Platform] = {}
    platforms = [target.platform for target in python_locks.pins_by_target]
    for platform in sorted(platforms, key=lambda platform: platform.sort_key):
        name = f"{_SYSTEMS[platform.system]}_{_CPUS[platform.machine]}"
        if platform.runtime == "musl" and platform.machine in _cpus_split_by_libc(context):
            name += "_musl"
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


def needs_musl(context: Context, python_locks: PythonLocks) -> dict[Platform, set[str]]:
    """Return the musl platforms that rules_python is given, with the packages that need a musl wheel on each."""
    known = known_platforms(context, python_locks)
    return {platform: names for platform, names in musl_wheels(python_locks).items() if platform in known}


def musl_wheels(python_locks: PythonLocks) -> dict[Platform, set[str]]:
    """Return the packages that install a musllinux wheel on each platform. One with none is left out."""
    packages: dict[Platform, set[str]] = {}
    for target, pins in python_locks.pins_by_target.items():
        if target.platform.runtime == "musl":
            names = _best_wheel_has(target, pins.values(), "musllinux")
            if names:
                packages[target.platform] = names
    return packages


def needs_abi3t(python_locks: PythonLocks) -> set[str]:
    """Return the packages whose best wheel has the stable ABI of free-threaded Python (PEP 803)."""
    packages: set[str] = set()
    if python_locks.python.free_threaded:
        for target, pins in python_locks.pins_by_target.items():
            packages |= _best_wheel_has(target, pins.values(), "abi3t")
    return packages


def can_change_wheel_tags(context: Context) -> bool:
    """Return whether `pip.default` can add to a platform's tags. It counts only in the root module."""
    return context.is_bzlmod and not context.settings.library and context.release.since(rules_python.PARTIAL_PLATFORMS)


def wheel_tag_defaults(context: Context, pip: Extension) -> list[str]:
    """Return the `pip.default` tags that make the downloader accept the locked musl and abi3t wheels."""
    if not can_change_wheel_tags(context):
        return []
    changes = _platforms_by_libc(context)
    for python_locks in context.all_locks:
        names = platform_names(context, python_locks)
        for platform in needs_musl(context, python_locks):
            changes.setdefault(names[platform], {}).setdefault("whl_platform_tags", _tags_with_musl(context, platform))
        if needs_abi3t(python_locks):
            for name in names.values():
                changes.setdefault(name, {})["whl_abi_tags"] = ["abi3t", "cp{major}{minor}t"]
    return [pip.tag("default", platform=name, **changes[name]) for name in sorted(changes)]


def libc_settings(context: Context) -> dict[str, str]:
    """Return the BUILD file with the conditions that `wheel_tag_defaults` names, by its path in bazel/."""
    if not _cpus_split_by_libc(context):
        return {}
    flag = "@rules_python//python/config_settings:"
    settings = [
        call(
            "config_setting",
            name=libc + suffix,
            flag_values={f"{flag}py_freethreaded": "yes" if suffix else "no", f"{flag}py_linux_libc": libc},
            visibility=["//visibility:public"],
        )
        for libc, suffix in product(_LIBCS, _abi_suffixes(context))
    ]
    return {f"{_LIBC_PACKAGE}/BUILD.bazel": document(*settings)}


def _cpus_split_by_libc(context: Context) -> set[str]:
    return context.cpus_with_both_libcs if can_change_wheel_tags(context) else set()


def _abi_suffixes(context: Context) -> list[str]:
    return ["", "_freethreaded"] if any(python.free_threaded for python in context.pythons) else [""]


def _platforms_by_libc(context: Context) -> dict[str, dict[str, object]]:
    """Declare a platform for musl, and narrow rules_python's own to glibc, since only one may match a build."""
    platforms = {}
    for cpu, libc, suffix in product(_cpus_split_by_libc(context), _LIBCS, _abi_suffixes(context)):
        conditions = [f"//bazel/{_LIBC_PACKAGE}:{libc}{suffix}", f"@bazel_tools//src/conditions:linux_{cpu}"]
        attributes: dict[str, object] = {"config_settings": conditions}
        if libc == "glibc":
            platforms[f"linux_{cpu}{suffix}"] = attributes
        else:
            platforms[f"linux_{cpu}_musl{suffix}"] = attributes | {
                "arch_name": cpu,
                "os_name": "linux",
                "whl_abi_tags": ["cp{major}{minor}t"] if suffix else ["abi3", "cp{major}{minor}"],
                "whl_platform_tags": [f"linux_{cpu}", f"musllinux_*_{cpu}"],
            }
    return platforms


def _best_wheel_has(target: Target, pins: Iterable[Pin], tag: str) -> set[str]:
    names = set()
    for pin in pins:
        if any(tag in file.name for file in pin.files):
            wheels = wheels_for(target, pin.files)
            if wheels and tag in wheel_tags(wheels[0].name):
                names.add(pin.name)
    return names


def _tags_with_musl(context: Context, platform: Platform) -> list[str]:
    """The last tag wins. The list serves every hub, so glibc keeps that place if any set needs it on this CPU."""
    glibc = [f"linux_{platform.machine}", f"manylinux_*_{platform.machine}"]
    musl = [f"musllinux_*_{platform.machine}"]
    for lock_set in context.sets:
        if any(other.runtime == "glibc" and other.machine == platform.machine for other in lock_set.platforms):
            return musl + glibc
    return glibc + musl
