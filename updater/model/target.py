"""A target: one Python, with its ABI, on one platform."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field
from functools import cache, cached_property
from typing import NamedTuple

from packaging import tags

from updater.model.values import dataclass

DEFAULT_SET = "default"
"""The name of the set that [tool.updater] itself configures."""
OLDEST_MINOR = 7
DEFAULT_MIN_VERSIONS = {"glibc": (2, 28), "musl": (1, 2), "macos": (13, 0)}

_FIRST_FREE_THREADED_MINOR = 13
# PEP 600: the older names of some glibc 2.x versions.
_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
# Stands for all of a target's platform tags, so that packaging need not list each of them for each ABI.
_NATIVE = "native"


@dataclass(frozen=True)
class Python:
    """A version of CPython 3."""

    minor: int
    patch: int | None = None
    """None stands for every patch release."""
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> Python:
        """Parse "3.12", "3.12.8" or "3.14t". Raises ValueError."""
        found = re.fullmatch(r"3\.([0-9]{1,2})(?:\.([0-9]{1,2}))?(t?)", text.strip())
        if not found:
            raise ValueError(f'{text!r} is not a Python version such as "3.12", "3.12.8" or "3.14t"')
        python = cls(minor=int(found[1]), patch=int(found[2]) if found[2] else None, free_threaded=bool(found[3]))
        if python.minor < OLDEST_MINOR:
            raise ValueError(f"Python {text} is too old: the oldest that can be locked is 3.{OLDEST_MINOR}")
        if python.free_threaded and python.minor < _FIRST_FREE_THREADED_MINOR:
            raise ValueError(f"there is no Python {text}: free-threaded builds start at 3.13")
        return python

    def __str__(self) -> str:
        return f"{self.version}t" if self.free_threaded else self.version

    def __hash__(self) -> int:
        return self.minor

    @property
    def version(self) -> str:
        """3.12 or 3.12.8, without the `t` of a free-threaded build."""
        return self.short if self.patch is None else f"{self.short}.{self.patch}"

    @property
    def short(self) -> str:
        """3.12, without the patch number."""
        return f"3.{self.minor}"

    @property
    def abi(self) -> str:
        """The ABI tag of its wheels, such as cp312."""
        if self.free_threaded:
            return f"cp3{self.minor}t"
        return f"cp3{self.minor}m" if self.minor < 8 else f"cp3{self.minor}"

    @property
    def sort_key(self) -> tuple[int, bool]:
        """Orders Pythons. It is equal for two that differ only in the patch number."""
        return self.minor, self.free_threaded

    def slug(self, free_threaded_suffix: str = "_ft") -> str:
        """Return its spelling in file names, such as 3_12."""
        return f"3_{self.minor}{free_threaded_suffix}" if self.free_threaded else f"3_{self.minor}"


class PlatformFacts(NamedTuple):
    """What a platform's name stands for."""

    system: str
    machine: str
    runtime: str


PLATFORMS = {
    "linux-x86_64": PlatformFacts("linux", "x86_64", "glibc"),
    "linux-aarch64": PlatformFacts("linux", "aarch64", "glibc"),
    "musl": PlatformFacts("linux", "x86_64", "musl"),
    "musl-aarch64": PlatformFacts("linux", "aarch64", "musl"),
    "macos-arm64": PlatformFacts("darwin", "arm64", "macos"),
    "macos-x86_64": PlatformFacts("darwin", "x86_64", "macos"),
    "windows-x86_64": PlatformFacts("win32", "AMD64", ""),
    "windows-arm64": PlatformFacts("win32", "ARM64", ""),
}
PLATFORM_NAMES = {name: name for name in PLATFORMS} | {
    "musl-x86_64": "musl",
    "linux-x86_64-musl": "musl",
    "linux-aarch64-musl": "musl-aarch64",
}
"""The name in `PLATFORMS` for each spelling that a configuration or a lock may have."""


@dataclass(frozen=True)
class Platform:
    """An operating system and CPU, from some version of glibc, musl or macOS on."""

    name: str
    min_version: tuple[int, int] = (0, 0)
    """The oldest glibc, musl or macOS that the locks must install on."""
    alias: str = field(default="", compare=False)
    """Another spelling of `name` that the user chose. File names and seals are made from it."""

    @classmethod
    def named(cls, spelling: str, min_versions: Mapping[str, tuple[int, int]] = DEFAULT_MIN_VERSIONS) -> Platform:
        """Return a platform of `PLATFORM_NAMES`, with the minimum version that `min_versions` gives its runtime."""
        name = PLATFORM_NAMES[spelling]
        return cls(name, min_versions.get(PLATFORMS[name].runtime, (0, 0)), "" if spelling == name else spelling)

    def __str__(self) -> str:
        return self.alias or self.name

    @property
    def system(self) -> str:
        """The value of the `sys_platform` marker."""
        return PLATFORMS[self.name].system

    @property
    def machine(self) -> str:
        """The value of the `platform_machine` marker."""
        return PLATFORMS[self.name].machine

    @property
    def runtime(self) -> str:
        """What `min_version` is a version of: glibc, musl, macos, or nothing on Windows."""
        return PLATFORMS[self.name].runtime

    @property
    def slug(self) -> str:
        """Its spelling in file names, such as linux_x86_64."""
        return str(self).replace("-", "_")

    @property
    def sort_key(self) -> int:
        """Orders platforms as `PLATFORMS` lists them."""
        return list(PLATFORMS).index(self.name)

    @property
    def description(self) -> str:
        """The name with the minimum version, such as "linux-x86_64 (glibc 2.28)"."""
        major, minor = self.min_version
        return f"{self} ({self.runtime} {major}.{minor})" if self.runtime else str(self)

    def tags(self) -> Iterator[str]:
        """Yield the platform tags of the wheels that install here, best first."""
        if self.system == "darwin":
            yield from tags.mac_platforms(self.min_version, self.machine)
            return
        if self.system == "win32":
            yield f"win_{self.machine.lower()}"
            return
        yield f"linux_{self.machine}"
        family = "manylinux" if self.runtime == "glibc" else "musllinux"
        major, newest_minor = self.min_version
        for minor in range(newest_minor, -1, -1):
            yield f"{family}_{major}_{minor}_{self.machine}"
            if family == "manylinux" and minor in _LEGACY_MANYLINUX:
                yield f"{_LEGACY_MANYLINUX[minor]}_{self.machine}"


@dataclass(frozen=True)
class Target:
    """What a lock is resolved for: one Python on one platform."""

    python: Python
    platform: Platform

    def __str__(self) -> str:
        return f"{self.python}/{self.platform}"

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Targets are the keys of the busiest caches.
        return hash((self.python, self.platform))

    @cached_property
    def environment(self) -> dict[str, str]:
        """The value of every marker variable on the oldest host, so that none is ever taken from the real host."""
        system = self.platform.system
        full_version = f"{self.python.short}.{self.python.patch or 0}"
        return {
            "implementation_name": "cpython",
            "implementation_version": full_version,
            "os_name": "nt" if system == "win32" else "posix",
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "platform_release": _oldest_os_release(self.platform),
            "platform_system": {"linux": "Linux", "win32": "Windows", "darwin": "Darwin"}[system],
            "platform_version": "",
            "python_full_version": full_version,
            "python_version": self.python.short,
            "sys_platform": system,
        }

    @cached_property
    def rank(self) -> Callable[[str], int | None]:
        """Gives an installer's preference for a wheel with a tag set: lower is better, None is incompatible."""
        return _ranking(self)

    def min_version_needed(self, wheel_tag_sets: Iterable[str]) -> tuple[int, int] | None:
        """Return the lowest glibc or macOS above the target's at which one of these wheels would install, if any."""
        tag_sets = list(wheel_tag_sets)
        named = re.findall(r"(?:manylinux|macosx)_([0-9]{1,2})_([0-9]{1,2})", " ".join(tag_sets))
        for version in sorted({(int(major), int(minor)) for major, minor in named}):
            newer = Target(self.python, Platform(self.platform.name, version))
            if version > self.platform.min_version and any(newer.rank(tag_set) is not None for tag_set in tag_sets):
                return version
        return None


@dataclass(frozen=True)
class TargetScope:
    """The targets that an input file is for, when its path has `{python}` or `{platform}`. By default, all."""

    python: Python | None = None
    platform: Platform | None = None

    def includes(self, target: Target) -> bool:
        """Return whether a target is in scope, whatever its patch release and its glibc or macOS."""
        if self.python and self.python.sort_key != target.python.sort_key:
            return False
        return not self.platform or self.platform.name == target.platform.name


@dataclass(frozen=True)
class TargetId:
    """Identifies a target of a set in findings and reports. Users see it as `docs:3.12/linux-x86_64`."""

    set_name: str
    python: Python
    platform: str = ""
    """The platform's name, or nothing for something that concerns the Python on any platform."""

    def __str__(self) -> str:
        return f"{self.set_and_python}/{self.platform}" if self.platform else self.set_and_python

    @property
    def set_and_python(self) -> str:
        """`docs:3.12`, or `3.12` for the default set."""
        return str(self.python) if self.set_name == DEFAULT_SET else f"{self.set_name}:{self.python}"


def _oldest_os_release(platform: Platform) -> str:
    """The `platform_release` of the platform's oldest host. On macOS that is the version of the Darwin kernel."""
    if platform.system != "darwin":
        return "10" if platform.system == "win32" else "0"
    major, minor = platform.min_version
    if major >= 26:
        return f"{major - 1}.0.0"
    if major >= 11:
        return f"{major + 9}.0.0"
    return f"{minor + 4}.0.0"


@cache
def _ranking(target: Target) -> Callable[[str], int | None]:
    """Installers order tags by interpreter and ABI first, and within each of those by platform."""
    abi_ranks = _abi_ranks(target.python)
    platform_ranks = _platform_ranks(target.platform)

    @cache
    def rank(wheel_tags: str) -> int | None:
        best = None
        for abi, platform in _split_tags(wheel_tags):
            if platform in platform_ranks and abi in abi_ranks:
                position = abi_ranks[abi] * len(platform_ranks) + platform_ranks[platform]
                best = position if best is None else min(best, position)
        return best

    return rank


@cache
def _abi_ranks(python: Python) -> dict[str, int]:
    version = 3, python.minor
    supported = [
        *tags.cpython_tags(version, [python.abi], [_NATIVE]),
        *tags.compatible_tags(version, f"cp3{python.minor}", [_NATIVE]),
    ]
    return _first_positions(map(str, supported))


@cache
def _platform_ranks(platform: Platform) -> dict[str, int]:
    return _first_positions(["any", *platform.tags()])


def _first_positions(names: Iterable[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(dict.fromkeys(names))}


@cache
def _split_tags(wheel_tags: str) -> tuple[tuple[str, str], ...]:
    """Each tag of a compressed set, as its key in `_abi_ranks` and its key in `_platform_ranks`."""
    try:
        parsed = tags.parse_tag(wheel_tags)
    except ValueError:
        return ()
    keys = []
    for tag in parsed:
        kind = "any" if tag.platform == "any" else _NATIVE
        keys.append((f"{tag.interpreter}-{tag.abi}-{kind}", tag.platform))
    return tuple(keys)
