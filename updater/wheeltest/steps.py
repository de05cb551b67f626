"""A step of a wheel test: what it ran on, and its verdict."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from updater.model.finding import Finding

Status = Literal["passed", "failed", "skipped", "error"]
"""`error` is a failure of the host, and says nothing about the wheel."""

Row = tuple[str, str]

SKIPPABLE_STEPS = (
    *("size", "platform-tag", "contents", "binaries", "stable-abi", "kernels", "against"),
    *("lock", "overlap", "linking", "runpath", "install", "consistency", "compile"),
    *("imports", "entry-points", "smoke", "libraries", "gpu-smoke", "pytest"),
)
"""What `--skip` takes. Every step relies on `record`, `metadata` and `extras`, so they always run."""


@dataclass(frozen=True)
class Verdict:
    """The result of one step."""

    status: Status
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    rows: tuple[Row, ...] = ()
    """A table that is worth reading even after a pass."""
    blocks_later_steps: bool = True
    """Whether, after a failure, the steps that need this one are skipped."""

    @classmethod
    def from_findings(cls, findings: Iterable[Finding], summary: str = "", rows: Iterable[Row] = ()) -> Verdict:
        """Return a failure, summarized by its first error, or else a pass with this summary."""
        findings = tuple(findings)
        errors = [finding for finding in findings if finding.severity == "error"]
        if not errors:
            return cls("passed", summary, findings, tuple(rows))
        summary = errors[0].summary
        if len(errors) > 1:
            summary += f" (and {len(errors) - 1} more)"
        return cls("failed", summary, findings, tuple(rows))


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What a step ran on. The steps on the file itself have no Python. The fields are keys of the JSON report."""

    wheel: str
    package: str
    python: str = ""
    extra: str = ""
    bazel_layout: bool = False
    lowest: bool = False

    @property
    def variant(self) -> str:
        """What tells this venv from the others of its Python, such as "[and-cuda] bazel-layout"."""
        words = []
        if self.extra:
            words.append(f"[{self.extra}]")
        if self.bazel_layout:
            words.append("bazel-layout")
        if self.lowest:
            words.append("lowest")
        return " ".join(words)

    @property
    def venv_name(self) -> str:
        """The Python and the variant. Empty for the steps on the file itself."""
        return f"{self.python} {self.variant}".strip()


@dataclass(frozen=True)
class Step:
    """One check, run or skipped in one scope."""

    name: str
    scope: Scope
    verdict: Verdict
    seconds: float = field(default=0, compare=False)


def skipped(reason: str) -> Verdict:
    """Return the verdict of a step that did not run."""
    return Verdict("skipped", reason)
