"""The locks as rules_python sees them: a hub for each set, with an entry for each Python."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from updater.bazel import rules_python as releases
from updater.bazel.pip_parse.cycles import cycle_groups
from updater.bazel.syntax import call, comment
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock, Pin
from updater.model.target import DEFAULT_SET, Platform, Python
from updater.project.config.bazel import BazelSettings, RulesRelease
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet, LockSpec
from updater.system.secrets import VARIABLE, without_credentials

LOCK_COPIES = "updater_locks"
FREE_THREADED_FLAG = "--@rules_python//python/config_settings:py_freethreaded=yes"

_SYSTEMS = {"linux": "linux", "darwin": "osx", "win32": "windows"}
_ATTRIBUTES = {"linux": "requirements_linux", "darwin": "requirements_darwin", "win32": "requirements_windows"}


@dataclass(frozen=True)
class Entry:
    """One Python of one set."""

    lock_set: LockSet
    python: Python
    locks: Mapping[LockSpec, Lock]

    @property
    def pins(self) -> list[Pin]:
        return [pin for lock in self.locks.values() for pin in lock.pins]


@dataclass(frozen=True)
class Layout:
    """All that the files for rules_python are made from."""

    config: Config
    settings: BazelSettings
    locks: Mapping[LockSpec, Lock]
    labels: Mapping[str, str]
    """Of each lock, by its path."""
    test_files: tuple[str, ...] = ()
    """The files and folders that a wheel test takes to another host. Empty where it must run in the workspace."""

    @property
    def release(self) -> RulesRelease:
        return self.settings.rules_python

    @property
    def pythons(self) -> list[Python]:
        every = {python for lock_set in self.config.sets.values() for python in lock_set.pythons}
        return sorted(every, key=lambda python: (python.sort_key, -1 if python.patch is None else python.patch))

    @property
    def default_python(self) -> Python:
        """The oldest unless one is named, so that adding a newer Python changes no build."""
        pythons = self.config.sets[DEFAULT_SET].pythons
        return self.settings.default_python or min(pythons, key=lambda python: python.free_threaded)

    def hub(self, lock_set: LockSet) -> str:
        """The set's name goes first, since a WORKSPACE has a repository HUB_PACKAGE for each package."""
        if lock_set.name == DEFAULT_SET:
            return self.settings.hub
        stem = re.sub(r"[.-]", "_", lock_set.name.lower())
        return f"{'set_' * stem[0].isdigit()}{stem}_{self.settings.hub}"

    def entries(self, lock_set: LockSet) -> list[Entry]:
        """A Python that has no lock yet has no entry: one missing file would fail the whole hub."""
        specs = [spec for spec in lock_set.locks if spec in self.locks]
        return [
            Entry(lock_set, python, {spec: self.locks[spec] for spec in specs if spec.python == python})
            for python in dict.fromkeys(spec.python for spec in specs)
        ]

    def platforms(self, lock_set: LockSet) -> dict[Platform, str]:
        """The platforms that rules_python can tell apart, by its names for them. glibc goes before musl."""
        named: dict[str, Platform] = {}
        for platform in lock_set.platforms:
            name = f"{_SYSTEMS[platform.system]}_{'x86_64' if platform.machine[-3:] in ('_64', 'D64') else 'aarch64'}"
            if name != "windows_aarch64" or (self.is_module and self.release.since(releases.WINDOWS_ARM)):
                named.setdefault(name, platform)
        return {platform: name for name, platform in named.items()}

    @property
    def is_module(self) -> bool:
        return self.settings.mode == "bzlmod"


def toolchain_arguments(layout: Layout, python: Python) -> dict[str, object]:
    # Older releases refuse to run as root, as most containers do.
    as_root = None if layout.release.since(releases.ROOT_USER) else True
    return {"python_version": python.version, "ignore_root_user_error": as_root}


def pip_arguments(layout: Layout, entry: Entry, cycles: Mapping[str, list[str]]) -> dict[str, object]:
    """What pip.parse and pip_parse have in common."""
    lock_set, python = entry.lock_set, entry.python
    used = {pin.source.index for pin in entry.pins}
    bound = {index.name: without_credentials(index.url) for index in lock_set.bound_indexes if index.name in used}
    options = [f"--index-url={without_credentials(lock_set.index.url)}"] * bool(lock_set.index.url)
    options += [f"--extra-index-url={url}" for url in bound.values()]
    arguments: dict[str, object] = {
        **_lock_arguments(layout, entry),
        "envsubst": sorted({name for option in options for name in VARIABLE.findall(option)}) or None,
        "experimental_requirement_cycles": cycles or None,
    }
    if python.free_threaded:
        # pip runs on the interpreter with the GIL, so it must be told which wheels to take.
        options.append(f"--abi={python.abi}")
        arguments["download_only"] = True
    if layout.is_module and layout.release.since(releases.TARGET_PLATFORMS):
        arguments["target_platforms"] = sorted(_platform_names(layout, entry).values()) or None
    if layout.is_module and layout.release.since(releases.DOWNLOADER):
        homes = {pin.name: bound[pin.source.index] for pin in entry.pins if pin.source.index in bound}
        arguments["experimental_index_url_overrides"] = homes or None
        arguments["simpleapi_skip"] = sorted({pin.name for pin in entry.pins if pin.source.folder}) or None
    return {**arguments, "extra_pip_args": options or None}


def _platform_names(layout: Layout, entry: Entry) -> dict[Platform, str]:
    apart = layout.is_module and layout.release.since(releases.FREE_THREADED_PLATFORMS)
    suffix = "_freethreaded" * (apart and entry.python.free_threaded)
    return {platform: name + suffix for platform, name in layout.platforms(entry.lock_set).items()}


def _lock_arguments(layout: Layout, entry: Entry) -> Mapping[str, object]:
    labels = {
        spec.header.platforms[0]: f"@{LOCK_COPIES}//:{spec.path}" if lock.folders else layout.labels[spec.path]
        for spec, lock in entry.locks.items()
    }
    names = {platform: name for platform, name in _platform_names(layout, entry).items() if platform in labels}
    if "{platform}" not in entry.lock_set.output or not names:
        return {"requirements_lock": next(iter(labels.values()))}
    if layout.release.since(releases.BY_PLATFORM):
        return {"requirements_by_platform": {labels[platform]: name for platform, name in names.items()}}
    return {_ATTRIBUTES[platform.system]: labels[platform] for platform in names}


def lock_copies(layout: Layout) -> str:
    """The call that makes the paths of local wheels absolute, where there are any."""
    locks = [lock for lock in layout.locks.values() if lock.folders]
    if not locks:
        return ""
    return call(
        "locks_with_local_wheels",
        name=LOCK_COPIES,
        folders=sorted({quote(folder) for lock in locks for folder in lock.folders}),
        locks={layout.labels[lock.path]: lock.path for lock in locks},
    )


def login_comment(layout: Layout) -> str:
    sets = layout.config.sets.values()
    urls = [index.url for lock_set in sets for index in (lock_set.index, *lock_set.bound_indexes)]
    has_login = any(url != without_credentials(url) for url in urls)
    return comment("Logins are left out of the indexes' addresses. Bazel and pip read them from netrc.") * has_login


def lock_needs(layout: Layout) -> Iterator[releases.Need]:
    """What the pins ask of rules_python, beyond what the configuration does."""
    if layout.release.since(releases.MARKERS):
        return
    if marked := [pin.name for lock in layout.locks.values() for pin in lock.pins if pin.marker]:
        yield releases.since(releases.MARKERS, f"cannot read a marker in a lock, as {min(marked)} has")
    for spec, lock in layout.locks.items():
        for members in cycle_groups([(spec, lock)]).values():
            yield releases.since(releases.CYCLES, f"cannot build the dependency cycle of {', '.join(members)}")


def remarks(layout: Layout) -> Iterator[Finding]:
    """Where Bazel will get less than the locks hold."""

    def warning(code: Code, summary: str, path: str, package: str | None = None) -> Finding:
        return Finding(code=code, summary=summary, path=path, package=package, severity="warning", in_lock=True)

    for spec, lock in layout.locks.items():
        lock_set = layout.config.sets[spec.set_name]
        if "{platform}" in lock_set.output and spec.header.platforms[0] not in layout.platforms(lock_set):
            summary = f"rules_python {layout.release} has no platform for {spec.header.platforms[0]}"
            yield warning(Code.BAZEL_UNUSED_LOCK, f"{summary}, so Bazel does not use its locks", spec.path)
        for pin in lock.pins if spec.python.free_threaded else ():
            if not any(file.name.endswith(".whl") for file in pin.files):
                summary = f"{pin} has no wheel, and Bazel cannot build one for a free-threaded Python"
                yield warning(Code.BAZEL_SDIST, summary, spec.path, pin.name)
        if spec.python.minor == releases.PRERELEASE_MINOR and releases.is_known(layout.release):
            summary = f"rules_python {layout.release} has only a pre-release of Python {spec.python.short}"
            yield warning(Code.BAZEL_PRERELEASE, summary, spec.path)
