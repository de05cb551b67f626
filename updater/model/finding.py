"""A finding: something that the user should know about or fix."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from updater.model.codes import Code
from updater.model.target import TargetId
from updater.model.values import dataclass
from updater.model.wording import summarize_targets

Severity = Literal["error", "warning", "note"]

_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}
_MAX_ONE_LINE_MESSAGE = 80


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One error, warning or note, with where it arises and how to fix it."""

    code: Code
    summary: str
    fix: str | None = None
    path: str | None = None
    """Relative to the workspace root, with forward slashes."""
    line: int | None = None
    package: str | None = None
    targets: tuple[TargetId | str, ...] = ()
    """What it affects. A wheel test has no configured target, so it names its venv or wheel instead."""
    severity: Severity = "error"
    details: tuple[str, ...] = ()
    """More lines of the message. Unlike the summary, they may differ between the targets that share a cause."""
    in_lock: bool = False
    """Whether `path` is a lock. The same finding in several locks is reported once."""

    @property
    def message(self) -> str:
        """The summary and the details: on one line if they are short, else one below the other."""
        if len(self.details) == 1 and len(self.summary) + len(self.details[0]) < _MAX_ONE_LINE_MESSAGE:
            return f"{self.summary}: {self.details[0]}"
        return "\n".join([self.summary, *self.details])

    @property
    def location(self) -> str:
        """`path:line`, or as much of it as is known."""
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or ""

    @property
    def cause(self) -> object:
        """Equal for findings that are reported as one."""
        return self.code, self.package, self.summary, None if self.in_lock else self.location


def has_errors(findings: Iterable[Finding]) -> bool:
    """Return whether any finding is an error, rather than a warning or a note."""
    return any(finding.severity == "error" for finding in findings)


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return one finding for each cause, listing all the targets that it affects. Errors come first."""
    by_cause: dict[object, list[Finding]] = {}
    for finding in findings:
        by_cause.setdefault(finding.cause, []).append(finding)
    return sorted(map(_merge_same_cause, by_cause.values()), key=_report_order)


def _merge_same_cause(findings: list[Finding]) -> Finding:
    all_targets = tuple(dict.fromkeys(target for finding in findings for target in finding.targets))
    targets_by_detail: dict[str, list[TargetId | str]] = {}
    for finding in findings:
        for detail in finding.details:
            targets_by_detail.setdefault(detail, []).extend(finding.targets)

    details = []
    for detail, targets in targets_by_detail.items():
        if set(targets) == set(all_targets):
            details.append(detail)
        else:
            details.append(f"{detail} ({summarize_targets(targets)})")
    return replace(findings[0], targets=all_targets, details=tuple(details))


def _report_order(finding: Finding) -> tuple[int, bool, bool, str, int]:
    """By severity, then the user's own files before the locks, then by location."""
    return _SEVERITY_ORDER[finding.severity], finding.in_lock, not finding.path, finding.path or "", finding.line or 0
