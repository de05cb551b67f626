"""What the platform tags of a wheel promise."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from updater.model.markers import supports_python
from updater.model.target import Python
from updater.wheeltest.binaries.binary import Format
from updater.wheeltest.wheel import Wheel

System = Literal["Linux", "macOS", "Windows"]

BINARY_FORMATS: dict[System, Format] = {"Linux": "ELF", "macOS": "Mach-O", "Windows": "PE"}

# PEP 600
_LEGACY_TAGS = {"manylinux1": "manylinux_2_5", "manylinux2010": "manylinux_2_12", "manylinux2014": "manylinux_2_17"}
_RUNTIMES = {"manylinux": "glibc", "musllinux": "musl", "macosx": "macOS"}
_ARCHITECTURES = {
    "amd64": ("x86_64",),
    "arm64": ("aarch64",),
    "armv6l": ("armv7l",),
    "i386": ("i686",),
    "intel": ("i686", "x86_64"),
    "universal2": ("x86_64", "aarch64"),
}


class PlatformTag(NamedTuple):
    """A tag such as manylinux_2_28_x86_64, taken apart."""

    system: System
    machine: str
    runtime: str = ""
    """glibc, musl or macOS. Empty for a tag that promises only the system and the CPU."""
    floor: tuple[int, int] = (0, 0)
    """The oldest version of the runtime that the wheel works with."""

    @property
    def architectures(self) -> tuple[str, ...]:
        """The CPUs, spelled as in `Binary.architectures`."""
        return _ARCHITECTURES.get(self.machine, (self.machine,))

    def implies(self, other: PlatformTag) -> bool:
        """Return whether a wheel for which this tag is true keeps the promise of another."""
        if (self.system, self.machine) != (other.system, other.machine):
            return False
        return not other.runtime or (self.runtime == other.runtime and self.floor <= other.floor)


def parse_platform(platform: str) -> PlatformTag | None:
    """Return None for `any`, and for a system other than these three."""
    first, _, rest = platform.partition("_")
    if first == "win32":
        return PlatformTag("Windows", "i686")
    if first in ("win", "linux"):
        return PlatformTag("Windows" if first == "win" else "Linux", rest)
    found = re.fullmatch(r"(manylinux|musllinux|macosx)_(\d+)_(\d+)_(\w+)", f"{_LEGACY_TAGS.get(first, first)}_{rest}")
    if not found:
        return None
    family, major, minor, machine = found.groups()
    return PlatformTag("macOS" if family == "macosx" else "Linux", machine, _RUNTIMES[family], (int(major), int(minor)))


def platforms_of(wheel: Wheel) -> list[PlatformTag]:
    """Return the platforms that a wheel is tagged for. There are none for a pure one."""
    return sorted(filter(None, {parse_platform(tag.platform) for tag in wheel.tags}))


def oldest_python(wheel: Wheel, *, by_tags: bool = True) -> int:
    """Return the oldest minor version of Python 3 that Requires-Python allows and, with `by_tags`, the tags too."""
    in_tags = [int(found[1] or 0) for tag in wheel.tags if (found := re.fullmatch(r"[a-z]+3(\d*)", tag.interpreter))]
    first = min(in_tags, default=0) if by_tags else 0
    allowed = (minor for minor in range(first, 40) if supports_python(wheel.metadata.requires_python, Python(minor)))
    return next(allowed, first)
