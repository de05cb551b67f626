"""Something that a user should know or mend."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from updater.model.wording import summarize

Severity = Literal["error", "warning", "note"]
_ONE_LINE = 80


@dataclass(frozen=True)
class Finding:
    code: str
    summary: str
    fix: str | None = None
    path: str | None = None
    """Relative to the workspace root, with forward slashes."""
    line: int | None = None
    package: str | None = None
    targets: tuple[str, ...] = ()
    severity: Severity = "error"
    details: tuple[str, ...] = ()
    """What may differ between the targets that share this cause."""
    in_lock: bool = False
    """The place is in a generated file, so the same cause may stand in its siblings too."""

    @property
    def message(self) -> str:
        parts = [self.summary, *self.details]
        return (": " if len(parts) == 2 and len("".join(parts)) < _ONE_LINE else "\n").join(parts)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""


def fold(findings: Iterable[Finding]) -> list[Finding]:
    """Make one finding of each cause, however many targets it touches. Errors come first."""
    causes: dict[object, list[Finding]] = {}
    for finding in findings:
        place = None if finding.in_lock else finding.place
        causes.setdefault((finding.code, finding.package, finding.summary, place), []).append(finding)
    folded = [_merge(group) for group in causes.values()]
    rank = {"error": 0, "warning": 1, "note": 2}
    return sorted(folded, key=lambda each: (rank[each.severity], each.in_lock, each.path or "~", each.line or 0))


def _merge(group: list[Finding]) -> Finding:
    targets = tuple(dict.fromkeys(target for each in group for target in each.targets))
    where: dict[str, list[str]] = {}
    for each in group:
        for detail in each.details:
            where.setdefault(detail, []).extend(each.targets)
    details = [detail if set(on) == set(targets) else f"{detail} ({summarize(on)})" for detail, on in where.items()]
    return replace(group[0], targets=targets, details=tuple(details))


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
