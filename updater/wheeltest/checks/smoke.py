"""The step `smoke`: the user's own lines of code, run against the installed wheel."""

from __future__ import annotations

from collections.abc import Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import count
from updater.wheeltest.context import VenvSession
from updater.wheeltest.probe import run_probe
from updater.wheeltest.steps import Verdict, skipped

_MAX_QUOTED_LENGTH = 100


def check_smoke(session: VenvSession) -> Verdict:
    """Run each `smoke` line."""
    lines = session.tests.smoke
    if not lines:
        return skipped("no smoke line is configured")
    findings, loaded_files = run_lines(session, lines, Code.SMOKE_FAILED)
    session.loaded_files |= loaded_files
    return Verdict.from_findings(findings, count(len(lines), "line"))


def run_lines(session: VenvSession, lines: Sequence[str], code: Code) -> tuple[list[Finding], set[str]]:
    """Run each line in a process of its own. Return an error for each that fails, and the files that they loaded."""
    findings = []
    loaded_files: set[str] = set()
    for line in lines:
        result = run_probe(session.venv, "code", line, session.settings.smoke_timeout, trace=session.checks_libraries)
        loaded_files |= result.loaded_files
        if result.failure:
            quoted = " ".join(line.split())
            if len(quoted) > _MAX_QUOTED_LENGTH:
                quoted = f"{quoted[:_MAX_QUOTED_LENGTH]}..."
            findings.append(Finding(code=code, summary=f"`{quoted}` failed: {result.failure}", details=result.details))
    return findings, loaded_files
