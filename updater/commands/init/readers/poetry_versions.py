"""Poetry's constraints on versions, in the form of PEP 440."""

from __future__ import annotations

import re
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_MAX_EXCLUSIONS = 100


class _Edge(NamedTuple):
    """The place just before a version, or just after it."""

    version: Version
    is_after: bool = False


class _Range(NamedTuple):
    start: _Edge
    end: _Edge


_ALL_VERSIONS = _Range(_Edge(Version("0.dev0")), _Edge(Version("999999!0")))


def poetry_alternatives(constraint: str) -> list[str]:
    """Return the PEP 440 form of each side of `||`."""
    alternatives = []
    for alternative in re.split(r"\|\|?", constraint):
        clauses = re.split(r"[,\s]+", re.sub(r"(?<=[=<>^~])\s+", "", alternative))
        alternatives.append(",".join(_poetry_clause(clause) for clause in clauses if clause not in ("", "*")))
    return alternatives


def poetry_specifier(constraint: str, *, exact: bool = True) -> str:
    """Return one specifier for a constraint. Alternatives become a range, without the gaps between them.

    If `!=` cannot express a gap, this raises ValueError or, without `exact`, allows the versions in it.
    """
    texts = poetry_alternatives(constraint)
    if len(texts) == 1:
        return texts[0]
    alternatives = [SpecifierSet(text) for text in texts]
    ranges = sorted(map(_range_of, alternatives))
    start, end = ranges[0]
    excluded = []
    for following in ranges[1:]:
        if end < following.start:
            gap = _versions_between(end, following.start)
            if exact and not gap:
                raise ValueError(f"no standard specifier allows just {constraint}")
            excluded += gap
        end = max(end, following.end)
    for version in sorted(clause.version for each in alternatives for clause in each if clause.operator == "!="):
        if not any(each.contains(version.removesuffix(".*"), prereleases=True) for each in alternatives):
            excluded.append(version)

    clauses = [] if start == _ALL_VERSIONS.start else [f"{'>' if start.is_after else '>='}{start.version}"]
    clauses += [] if end == _ALL_VERSIONS.end else [f"{'<=' if end.is_after else '<'}{end.version}"]
    return ",".join([*clauses, *(f"!={version}" for version in dict.fromkeys(excluded))])


def poetry_pythons(constraint: str) -> str:
    """Return the specifier for a constraint on Python. An alternative for Python 2 is left out."""
    pairs = zip(re.split(r"\|\|?", constraint), poetry_alternatives(constraint), strict=True)
    for_python_3 = [text for text, specifier in pairs if _range_of(SpecifierSet(specifier)).end > _Edge(Version("3"))]
    return poetry_specifier("||".join(for_python_3) or constraint, exact=False)


def _range_of(specifier: SpecifierSet) -> _Range:
    start, end = _ALL_VERSIONS
    for clause in specifier:
        version = Version(clause.version.removesuffix(".*"))
        if clause.operator in (">", ">=", "==", "===", "~="):
            start = max(start, _Edge(version, clause.operator == ">"))
        if clause.operator == "~=":
            end = min(end, _Edge(_following(version.release[:-1])))
        elif clause.operator == "==" and clause.version.endswith(".*"):
            end = min(end, _Edge(_following(version.release)))
        elif clause.operator in ("<", "<=", "==", "==="):
            end = min(end, _Edge(version, clause.operator != "<"))
    return _Range(start, end)


def _following(prefix: tuple[int, ...]) -> Version:
    """The first release that no longer starts with these numbers."""
    return Version(".".join(map(str, [*prefix[:-1], prefix[-1] + 1])))


def _versions_between(start: _Edge, end: _Edge) -> list[str]:
    """As operands of `!=`: from 2.0 to 3.1 they are 2.* and 3.0.*. Empty if no short list covers just those."""
    if start.version == end.version:
        return [str(start.version)]
    if any(edge.is_after or not re.fullmatch("[0-9.]+", str(edge.version)) for edge in (start, end)):
        return []
    first, last = start.version.release, end.version.release
    while len(first) > 1 and first[-1] == 0:
        first = first[:-1]
    shared = len(first) - 1
    if first[:shared] != last[:shared] or sum(last[shared:]) - first[-1] > _MAX_EXCLUSIONS:
        return []
    return [
        ".".join(map(str, [*last[:depth], number, "*"]))
        for depth in range(shared, len(last))
        for number in range(first[-1] if depth == shared else 0, last[depth])
    ]


def _poetry_clause(clause: str) -> str:
    if clause[0].isdigit():
        return f"=={clause}"
    if re.match("=[0-9]", clause):
        return f"={clause}"
    if clause[0] not in "^~" or clause.startswith("~="):
        return clause
    release = Version(clause[1:]).release
    if clause[0] == "^":
        kept = next((position for position, number in enumerate(release) if number), len(release) - 1)
    else:
        kept = min(1, len(release) - 1)
    return f">={clause[1:]},<{_following(release[: kept + 1])}"
