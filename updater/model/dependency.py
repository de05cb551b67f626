"""A requirement on a package, from an input line or from another package's metadata."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.markers import holds
from updater.model.target import Platform, Python, Target

MAX_LENGTH = 8192
MAX_NESTING = 32
_ANY_TARGET = Target(Python(12), Platform.named("linux-x86_64"))


@dataclass(frozen=True)
class Dependency:
    name: str
    extras: frozenset[str] = frozenset()
    specifier: str = ""
    marker: str = ""
    url: str = ""

    def __str__(self) -> str:
        if not self.marker:
            return self.unconditional
        return f"{self.unconditional}{' ' * bool(self.url)}; {self.marker}"

    @property
    def unconditional(self) -> str:
        return with_extras(self.name, self.extras) + (f" @ {self.url}" if self.url else self.specifier)

    def admits(self, version: Version) -> bool:
        """Pre-releases pass: whether to offer them is decided elsewhere."""
        return not self.specifier or _admits(self.specifier, version)

    @property
    def names_prerelease(self) -> bool:
        return bool(_specifier(self.specifier).prereleases)

    def applies(self, target: Target, extras: Iterable[str] = ()) -> bool:
        return holds(self.marker, target) or any(holds(self.marker, target, extra) for extra in extras)

    @cached_property
    def conditions(self) -> frozenset[str]:
        """The extras that the marker mentions."""
        pairs = re.findall(r'extra == "([^"]+)"|"([^"]+)" == extra', self.marker)
        return frozenset(left or right for left, right in pairs)


@dataclass(frozen=True)
class InputLine:
    """A requirement or constraint that someone wrote."""

    dependency: Dependency
    path: str
    line: int
    constraint: bool = False
    hashes: frozenset[str] = frozenset()
    local_path: str = ""
    """A local file, relative to the workspace root."""
    last_line: int = field(default=0, compare=False)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


def with_extras(name: str, extras: Iterable[str]) -> str:
    listed = ",".join(sorted(extras))
    return f"{name}[{listed}]" if listed else name


_specifier = cache(SpecifierSet)


@cache
def _admits(specifier: str, version: Version) -> bool:
    return _specifier(specifier).contains(version, prereleases=True)


@cache
def parse_dependency(text: str) -> Dependency:
    """Parse PEP 508 text into one canonical spelling. Raises ValueError."""
    if len(text) > MAX_LENGTH or _nesting(text) > MAX_NESTING:
        raise ValueError(f"it is over the limit of {MAX_LENGTH} characters or {MAX_NESTING} nested brackets")
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise ValueError(str(error).splitlines()[0]) from None
    dependency = Dependency(
        canonicalize_name(requirement.name),
        frozenset(map(canonicalize_name, requirement.extras)),
        str(requirement.specifier),
        str(requirement.marker or ""),
        requirement.url or "",
    )
    # A marker's string may hold escapes, and a line break would end the comment that records it in a lock.
    if not str(dependency).isprintable():
        raise ValueError("it holds a control character")
    try:
        holds(dependency.marker, _ANY_TARGET)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise ValueError(f"its marker cannot be evaluated: {error}") from None
    return dependency


def _nesting(text: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[()]", text):
        depth += 1 if bracket == "(" else -1
        deepest = max(depth, deepest)
    return deepest
