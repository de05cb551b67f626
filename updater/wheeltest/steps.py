"""The named steps of a wheel test, and what came of each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from updater.model.finding import Finding, has_errors

FILE_STEPS = ("record", "metadata", "size", "platform-tag", "extras")
VENV_STEPS = (
    *("lock", "overlap", "runpath", "install", "consistency"),
    *("imports", "smoke", "libraries", "gpu-smoke", "pytest"),
)

Status = Literal["passed", "failed", "skipped", "error"]
"""`error` is the host's fault and says nothing of the wheel."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    rows: tuple[tuple[str, str], ...] = ()
    """A table that is worth reading even after a pass."""


@dataclass(frozen=True)
class Scope:
    """What a step ran on. The steps on the file itself have no Python."""

    wheel: str
    package: str
    python: str = ""
    extra: str = ""
    bazel_layout: bool = False

    @property
    def variant(self) -> str:
        return " ".join([*[f"[{self.extra}]"] * bool(self.extra), *["bazel-layout"] * self.bazel_layout])


@dataclass(frozen=True)
class Step:
    name: str
    scope: Scope
    verdict: Verdict
    seconds: float = field(default=0, compare=False)


def skipped(reason: str) -> Verdict:
    return Verdict("skipped", reason)


def judge(findings: Iterable[Finding], summary: str, rows: Iterable[tuple[str, str]] = ()) -> Verdict:
    """`summary` is for a pass. A failure is summed up by its first error."""
    findings = tuple(findings)
    if not has_errors(findings):
        return Verdict("passed", summary, findings, tuple(rows))
    first, *more = (finding for finding in findings if finding.severity == "error")
    return Verdict("failed", first.summary + f" (and {len(more)} more)" * bool(more), findings, tuple(rows))


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
