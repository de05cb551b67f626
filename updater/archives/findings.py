"""Findings that pinning, checking and verifying all report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from updater.archives.states import MISMATCHED, MISSING, UNREACHABLE, UNTRIED
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding, Severity

REFRESH = "updater lock --refresh"
SYNC = "updater archive sync"

# The code for each state in which a URL is not good.
MIRROR_CODES = {
    MISMATCHED: Code.MIRROR_MISMATCHED,
    MISSING: Code.MIRROR_MISSING,
    UNREACHABLE: Code.MIRROR_UNREACHABLE,
    UNTRIED: Code.MIRROR_UNTRIED,
}
ORIGIN_CODES = {MISSING: Code.ORIGIN_MISSING, UNREACHABLE: Code.ORIGIN_UNREACHABLE}
URL_CODES = {MISMATCHED: Code.URL_MISMATCHED, MISSING: Code.URL_MISSING, UNREACHABLE: Code.URL_UNREACHABLE}

_GENERATED_BY_GITHUB = re.compile(
    r"https?://(codeload\.github\.com/|(www\.)?github\.com/[^/]+/[^/]+/(archive|tarball|zipball)/"
    r"|api\.github\.com/repos/[^/]+/[^/]+/(tarball|zipball))"
)


@dataclass(frozen=True)
class Subject:
    """The download that a finding is about, and the place where the user declared it."""

    name: str
    path: str
    line: int | None = None

    def finding(
        self,
        code: Code,
        summary: str,
        *,
        fix: str | None = None,
        severity: Severity = "error",
        details: Sequence[str] = (),
    ) -> Finding:
        """Return a finding at the place of the declaration."""
        return Finding(
            code=code,
            summary=summary,
            fix=fix,
            path=self.path,
            line=self.line,
            package=self.name,
            severity=severity,
            details=tuple(details),
        )

    def refusal(self, code: Code, summary: str, *, fix: str | None = None, details: Sequence[str] = ()) -> Refusal:
        """Return the error for a problem that trying again will not solve."""
        return Refusal.from_findings([self.finding(code, summary, fix=fix, details=details)])

    def failure(self, summary: str, *, fix: str | None = None) -> EnvironmentFailure:
        """Return the error for a server that failed."""
        return EnvironmentFailure.from_findings([self.finding(EnvironmentFailure.code, summary, fix=fix)])


def generated_tarball_findings(subject: Subject, urls: Sequence[str]) -> list[Finding]:
    """Return a warning if one of the URLs is a tarball that GitHub generates on request."""
    if not any(_GENERATED_BY_GITHUB.match(url) for url in urls):
        return []
    summary = f"{subject.name} is a tarball that GitHub generates, and those have changed their checksum before"
    fix = "prefer a release asset, or keep a copy on a mirror"
    return [subject.finding(Code.GENERATED_TARBALL, summary, fix=fix, severity="warning")]


def describe_mirror_state(state: str, files: str) -> str:
    """Return the words that follow "the mirror URL" for files that are not verified there."""
    if state == MISSING:
        return f"does not have {files}"
    if state == UNTRIED:
        return f"has not been tried for {files}"
    return f"was {state} for {files}"
