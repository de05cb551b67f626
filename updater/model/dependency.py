"""A PEP 508 dependency, from an input file or from a package's metadata."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import field
from functools import cache, cached_property

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.markers import marker_matches
from updater.model.target import Platform, Python, Target, TargetScope
from updater.model.values import dataclass

MAX_LENGTH = 8192
MAX_NESTING = 32
MAX_DIGITS = 100

_LONG_NUMBER = re.compile(rf"[0-9]{{{MAX_DIGITS + 1}}}")
# A name, perhaps some comparisons, perhaps a marker. Extras, URLs and rare spellings are not plain.
_PLAIN_LINE = re.compile(
    r"""
    (?P<name> [A-Za-z0-9][A-Za-z0-9._-]* (?<![._-]) ) [ ]? (?P<bracket> \( )?
    (?P<specifier> (?: [<>=!~]=? [ ]? [0-9][0-9a-z.*]{0,40} (?: ,[ ]? | (?=[ );]|$) ) )* )
    (?(bracket) \) ) [ ]? (?P<marker> ;.* | )
    """,
    re.VERBOSE,
)
_ONE_COMPARISON = re.compile(r"(?:==|>=)[0-9]+(?:\.[0-9]+)*")
_LAST_EXTRA = re.compile(r"""extra == (?P<quote>["'])(?P<name>[A-Za-z0-9._-]{1,40})(?P=quote)\Z""")
_ENDS_WITH_EXTRA = re.compile(r'(.* and )?extra == "([a-z0-9-]+)"')
_SAMPLE_TARGET = Target(Python(12), Platform.named("linux-x86_64"))


@dataclass(frozen=True)
class Dependency:
    """A parsed dependency with normalized names. Unlike packaging's `Requirement`, it is immutable."""

    name: str
    extras: frozenset[str] = frozenset()
    specifier: str = ""
    marker: str = ""
    url: str = ""
    overrides: Dependency | None = None
    """If this comes from `override-dependencies`, the declared dependency that it replaces."""
    through: Dependency | None = None
    """If a member needs this, the dependency on that member."""

    def __hash__(self) -> int:
        # A walk over a graph does little else than look dependencies up, and the other fields seldom differ.
        return hash((self.name, self.specifier, self.marker))

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        if not self.marker:
            return self.without_marker
        # PEP 508: a space must follow a URL, or the semicolon would be part of it.
        separator = " ; " if self.url else "; "
        return self.without_marker + separator + self.marker

    @property
    def without_marker(self) -> str:
        """The name, the extras and the specifier or URL, as in `requests[socks]>=2`."""
        name = with_extras(self.name, self.extras)
        return f"{name} @ {self.url}" if self.url else name + self.specifier

    def allows(self, version: Version) -> bool:
        """Return whether the specifier matches a version. The resolver decides whether pre-releases are wanted."""
        if "===" in self.specifier:
            # `===` compares text, and the cache cannot tell 1.0 from 1.0.0.
            return parse_specifier(self.specifier).contains(version, prereleases=True)
        return not self.specifier or _specifier_contains(self.specifier, version)

    @property
    def has_lower_bound(self) -> bool:
        """Whether the specifier rules out all versions below some version."""
        return any(clause.operator not in ("<", "<=", "!=") for clause in parse_specifier(self.specifier))

    @cached_property
    def is_pin(self) -> bool:
        """Whether the specifier names one version, as `==1.0` does."""
        return self.specifier.startswith("==") and "*" not in self.specifier

    @property
    def names_prerelease(self) -> bool:
        """Whether the specifier mentions a pre-release, as `>=2.0rc1` does."""
        return bool(parse_specifier(self.specifier).prereleases)

    def applies_to(self, target: Target, extras: Collection[str] = ()) -> bool:
        """Return whether the marker matches on a target, with no extra or with any of `extras`."""
        if not self.marker:
            return True
        if "extra" not in self.marker:
            return marker_matches(self.marker, target)
        needed = only_extra(self.marker)
        if needed:
            has_more_conditions = " and " in self.marker
            return needed in extras and (not has_more_conditions or marker_matches(self.marker, target, needed))
        return any(marker_matches(self.marker, target, extra) for extra in ("", *extras))

    @property
    def marker_extras(self) -> frozenset[str]:
        """The extras of the parent package that the marker mentions."""
        declared = self.through or self.overrides
        return declared.marker_extras if declared else _extras_in_marker(self.marker)


@dataclass(frozen=True)
class InputLine:
    """A requirement or constraint that the user wrote, and where it is."""

    dependency: Dependency
    path: str
    line: int
    """0 for one that is in no file, such as an argument of `-P`."""
    constraint: bool = False
    hashes: frozenset[str] = frozenset()
    """The sha256 values of its `--hash` options."""
    local_path: str = ""
    """The wheel or source archive that it names, relative to the workspace root."""
    member_folder: str = ""
    """The folder of the project that it names, likewise."""
    last_line: int = field(default=0, compare=False)
    scope: TargetScope = field(default_factory=TargetScope)
    from_lock: bool = False
    """Whether it is a pin of another set's lock, which the user should not edit."""

    def applies_to(self, target: Target) -> bool:
        """Return whether the line counts on a target."""
        return self.scope.includes(target) and self.dependency.applies_to(target)

    @property
    def can_be_overridden(self) -> bool:
        """Whether `override-dependencies` replaces it. As in uv, it replaces no constraint."""
        return not self.constraint and not self.from_lock

    @property
    def location(self) -> str:
        """`path:line`, for messages."""
        return f"{self.path}:{self.line}" if self.line else self.path


def with_extras(name: str, extras: Iterable[str]) -> str:
    """Return `name[a,b]`, or the name alone if there are no extras."""
    extra_list = ",".join(sorted(extras))
    return f"{name}[{extra_list}]" if extra_list else name


@cache
def parse_specifier(specifier: str) -> SpecifierSet:
    """Parse the `specifier` of a `Dependency`. The result is shared, so do not change it."""
    return SpecifierSet(specifier)


@cache
def _specifier_contains(specifier: str, version: Version) -> bool:
    return parse_specifier(specifier).contains(version, prereleases=True)


@cache
def only_extra(marker: str) -> str:
    """Return the one extra without which a marker cannot match, if that is plain to see. Most markers are such."""
    match = _ENDS_WITH_EXTRA.fullmatch(marker)
    return match[2] if match and " or " not in marker else ""


@cache
def _extras_in_marker(marker: str) -> frozenset[str]:
    matches = re.findall(r'extra == "([^"]+)"|"([^"]+)" == extra', marker)
    return frozenset(on_right or on_left for on_right, on_left in matches)


@cache
def _normalize_extras(*extras: str) -> frozenset[str]:
    """Thousands of dependencies share the result for no extras, since even an empty set takes 200 bytes."""
    return frozenset(map(canonicalize_name, extras))


@cache
def parse_dependency(text: str) -> Dependency:
    """Parse and normalize a PEP 508 string. Raises ValueError with the reason if it is not valid."""
    plain = len(text) <= MAX_LENGTH and _PLAIN_LINE.fullmatch(text)
    if not plain:
        return _parse_whole(text)
    # Thousands of lines share a few specifiers and markers, so each of those is parsed once.
    name, specifier, marker = plain.group("name", "specifier", "marker")
    try:
        return Dependency(
            canonicalize_name(name), specifier=_normal_specifier(specifier), marker=_normal_marker(marker)
        )
    except ValueError:
        # The reason must be about the whole line.
        return _parse_whole(text)


@cache
def _normal_specifier(specifier: str) -> str:
    return specifier if _ONE_COMPARISON.fullmatch(specifier) else str(parse_specifier(specifier))


@cache
def _normal_marker(semicolon_and_marker: str) -> str:
    """Most markers differ only in the extra that they end with, so they are parsed with "x" in its place."""
    extra = _LAST_EXTRA.search(semicolon_and_marker)
    if not extra or extra["name"] == "x":
        return _parse_whole(f"x{semicolon_and_marker}").marker
    with_placeholder = _normal_marker(f"{semicolon_and_marker[: extra.start('name')]}x{extra['quote']}")
    return with_placeholder.removesuffix('x"') + canonicalize_name(extra["name"]) + '"'


def _parse_whole(text: str) -> Dependency:
    if len(text) > MAX_LENGTH or _deepest_nesting(text) > MAX_NESTING:
        raise ValueError(f"it is over the limit of {MAX_LENGTH} characters or {MAX_NESTING} nested brackets")
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise ValueError(str(error).splitlines()[0]) from None
    dependency = Dependency(
        name=canonicalize_name(requirement.name),
        extras=_normalize_extras(*requirement.extras),
        specifier=str(requirement.specifier),
        marker=str(requirement.marker or ""),
        url=requirement.url or "",
    )
    # packaging converts a version's numbers only when it compares them, and Python refuses a very long one.
    if _LONG_NUMBER.search(dependency.specifier) or _LONG_NUMBER.search(dependency.marker):
        raise ValueError(f"it has a number that is over the limit of {MAX_DIGITS} digits")
    # A marker's string may contain escapes, and a line break would end the comment that records it in a lock.
    if not str(dependency).isprintable():
        raise ValueError("it contains a control character")
    try:
        marker_matches(dependency.marker, _SAMPLE_TARGET)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise ValueError(f"its marker cannot be evaluated: {error}") from None
    return dependency


def _deepest_nesting(text: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[()]", text):
        depth += 1 if bracket == "(" else -1
        deepest = max(depth, deepest)
    return deepest
