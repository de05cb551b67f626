"""A target: one Python, with its ABI, on one platform."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from packaging import tags

OLDEST_MINOR = 7
DEFAULT_FLOORS = {"glibc": (2, 28), "musl": (1, 2), "macos": (13, 0)}


@dataclass(frozen=True)
class Python:
    minor: int
    patch: int | None = None
    """None stands for every patch of the minor."""
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> Python:
        found = re.fullmatch(r"3\.([0-9]{1,2})(?:\.([0-9]{1,2}))?(t?)", text.strip())
        if not found:
            raise ValueError(f'{text!r} is not a Python version such as "3.12", "3.12.8" or "3.14t"')
        python = cls(int(found[1]), int(found[2]) if found[2] else None, bool(found[3]))
        if python.minor < OLDEST_MINOR:
            raise ValueError(f"Python {text} is too old: the oldest that can be locked is 3.{OLDEST_MINOR}")
        if python.free_threaded and python.minor < 13:
            raise ValueError(f"there is no Python {text}: free-threaded builds start at 3.13")
        return python

    def __str__(self) -> str:
        return self.version + "t" * self.free_threaded

    @property
    def version(self) -> str:
        """3.12 or 3.12.8, without the ABI."""
        return self.short if self.patch is None else f"{self.short}.{self.patch}"

    @property
    def short(self) -> str:
        return f"3.{self.minor}"

    @property
    def abi(self) -> str:
        return f"cp3{self.minor}" + ("t" if self.free_threaded else "m" if self.minor < 8 else "")

    @property
    def order(self) -> tuple[int, bool]:
        """Sorts Pythons, and is equal for two that would share a lock file."""
        return self.minor, self.free_threaded

    def slug(self, free_threaded_suffix: str = "_ft") -> str:
        return f"3_{self.minor}" + free_threaded_suffix * self.free_threaded


# name: (sys_platform, platform_machine, what its floor is a version of)
PLATFORMS = {
    "linux-x86_64": ("linux", "x86_64", "glibc"),
    "linux-aarch64": ("linux", "aarch64", "glibc"),
    "musl": ("linux", "x86_64", "musl"),
    "musl-x86_64": ("linux", "x86_64", "musl"),
    "musl-aarch64": ("linux", "aarch64", "musl"),
    "linux-x86_64-musl": ("linux", "x86_64", "musl"),
    "linux-aarch64-musl": ("linux", "aarch64", "musl"),
    "macos-arm64": ("darwin", "arm64", "macos"),
    "macos-x86_64": ("darwin", "x86_64", "macos"),
    "windows-x86_64": ("win32", "AMD64", ""),
    "windows-arm64": ("win32", "ARM64", ""),
}
_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Platform:
    name: str
    floor: tuple[int, int] = (0, 0)
    """The oldest glibc, musl or macOS that the locks must install on."""

    @classmethod
    def named(cls, name: str, floors: dict[str, tuple[int, int]] = DEFAULT_FLOORS) -> Platform:
        return cls(name, floors.get(PLATFORMS[name][2], (0, 0)))

    def __str__(self) -> str:
        return self.name

    @property
    def system(self) -> str:
        return PLATFORMS[self.name][0]

    @property
    def machine(self) -> str:
        return PLATFORMS[self.name][1]

    @property
    def runtime(self) -> str:
        """glibc, musl, macos, or nothing on Windows."""
        return PLATFORMS[self.name][2]

    @property
    def slug(self) -> str:
        return self.name.replace("-", "_")

    @property
    def order(self) -> int:
        return list(PLATFORMS).index(self.name)

    @property
    def description(self) -> str:
        return f"{self.name} ({self.runtime} {self.floor[0]}.{self.floor[1]})" if self.runtime else self.name

    def tags(self) -> Iterator[str]:
        """The platform tags of the wheels that install here, best first."""
        if self.system == "darwin":
            yield from tags.mac_platforms(self.floor, self.machine)
        elif self.system == "win32":
            yield f"win_{self.machine.lower()}"
        else:
            yield f"linux_{self.machine}"
            major, newest = self.floor
            for minor in range(newest, -1, -1):
                yield f"{'manylinux' if self.runtime == 'glibc' else 'musllinux'}_{major}_{minor}_{self.machine}"
                if self.runtime == "glibc" and minor in _LEGACY_MANYLINUX:
                    yield f"{_LEGACY_MANYLINUX[minor]}_{self.machine}"


@dataclass(frozen=True)
class Target:
    python: Python
    platform: Platform

    def __str__(self) -> str:
        return f"{self.python}/{self.platform}"

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # A target keys every hot cache.
        return hash((self.python, self.platform))

    @cached_property
    def environment(self) -> dict[str, str]:
        """Every marker variable, so that none is ever filled in from the host."""
        system = self.platform.system
        full = f"{self.python.short}.{self.python.patch or 0}"
        macos = self.platform.floor[0]
        darwin = macos - 1 if macos >= 26 else macos + 9 if macos >= 11 else self.platform.floor[1] + 4
        return {
            "implementation_name": "cpython",
            "implementation_version": full,
            "os_name": "nt" if system == "win32" else "posix",
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "platform_release": {"linux": "0", "win32": "10", "darwin": f"{darwin}.0.0"}[system],
            "platform_system": {"linux": "Linux", "win32": "Windows", "darwin": "Darwin"}[system],
            "platform_version": "",
            "python_full_version": full,
            "python_version": self.python.short,
            "sys_platform": system,
        }

    def rank(self, wheel_tags: str) -> int | None:
        """How much an installer likes a wheel with these compressed tags: 0 is best, None does not install."""
        return _rank(self, wheel_tags)

    def floor_needed(self, wheels: Iterable[str]) -> tuple[int, int] | None:
        """The lowest glibc or macOS above this target's floor at which one of these wheels would install."""
        wheels = list(wheels)
        named = re.findall(r"(?:manylinux|macosx)_([0-9]{1,2})_([0-9]{1,2})", " ".join(wheels))
        for floor in sorted({(int(major), int(minor)) for major, minor in named}):
            raised = Target(self.python, Platform(self.platform.name, floor))
            if floor > self.platform.floor and any(raised.rank(each) is not None for each in wheels):
                return floor
        return None


@cache
def _kinds(python: Python) -> dict[str, int]:
    """The supported tags, best first, with `each` for the platforms: installers try them all within each kind."""
    version = 3, python.minor
    supported = [
        *tags.cpython_tags(version, [python.abi], ["each"]),
        *tags.compatible_tags(version, f"cp3{python.minor}", ["each"]),
    ]
    return {str(tag): rank for rank, tag in reversed(list(enumerate(supported)))}


@cache
def _places(platform: Platform) -> dict[str, int]:
    return {tag: rank for rank, tag in reversed(list(enumerate(["any", *platform.tags()])))}


@cache
def _expand(wheel_tags: str) -> tuple[tuple[str, str], ...]:
    try:
        parsed = tags.parse_tag(wheel_tags)
    except ValueError:
        return ()
    return tuple(
        (f"{tag.interpreter}-{tag.abi}-{'any' if tag.platform == 'any' else 'each'}", tag.platform) for tag in parsed
    )


@cache
def _rank(target: Target, wheel_tags: str) -> int | None:
    kinds, places = _kinds(target.python), _places(target.platform)
    fitting = [(kind, place) for kind, place in _expand(wheel_tags) if place in places and kind in kinds]
    return min((kinds[kind] * len(places) + places[place] for kind, place in fitting), default=None)
