"""All that a run of `wheel test` found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.model.finding import Finding, has_errors
from updater.wheeltest.steps import Scope, Step, Verdict


@dataclass
class Results:
    """The steps, and what belongs to none of them."""

    steps: list[Step] = field(default_factory=list)
    kept: dict[Scope, Path] = field(default_factory=dict)
    """The Python of each venv that `--keep` left."""
    findings: list[Finding] = field(default_factory=list)
    """Those about the run as a whole."""
    gaps: list[str] = field(default_factory=list)
    """What it could not judge."""

    @property
    def has_passed(self) -> bool:
        """Whether no step failed or could not run, and nothing else is an error."""
        return all(step.verdict.status in ("passed", "skipped") for step in self.steps) and not has_errors(
            self.findings
        )

    def make_strict(self) -> None:
        """Turn each warning into an error, which fails its step."""
        self.findings = _as_errors(self.findings)
        for position, step in enumerate(self.steps):
            verdict = step.verdict
            if verdict.status != "error" and any(finding.severity == "warning" for finding in verdict.findings):
                strict = Verdict.from_findings(_as_errors(verdict.findings), rows=verdict.rows)
                self.steps[position] = replace(step, verdict=strict)


def _as_errors(findings: Sequence[Finding]) -> list[Finding]:
    return [replace(finding, severity="error") if finding.severity == "warning" else finding for finding in findings]
