"""The three kinds of error that stop a command, each with its exit code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, TypeVar

from updater.model.codes import Code
from updater.model.finding import Finding

_Error = TypeVar("_Error", bound="UpdaterError")


class UpdaterError(Exception):
    """An error that the command line reports as findings, with no traceback."""

    exit_code: ClassVar[int]
    code: ClassVar[Code]

    def __init__(self, message: str, *, fix: str | None = None, path: str | None = None, line: int | None = None):
        super().__init__(message)
        self.findings = [Finding(code=self.code, summary=message, fix=fix, path=path, line=line)]
        self.headline = ""
        """A sentence that is printed after the findings."""

    @classmethod
    def from_findings(cls: type[_Error], findings: Iterable[Finding], headline: str = "") -> _Error:
        """Return one error that reports several problems at once."""
        findings = list(findings)
        error = cls("\n".join(map(_with_location, findings)))
        error.findings = findings
        error.headline = headline
        return error


class Refusal(UpdaterError):
    """The request is valid and cannot be met: there is no solution, or a hash does not match."""

    exit_code = 1
    code = Code.REFUSED


class UsageError(UpdaterError):
    """The arguments, the configuration or an input file are not valid."""

    exit_code = 2
    code = Code.BAD_INPUT


class EnvironmentFailure(UpdaterError):
    """Something outside the workspace failed: an index, a disk, an interpreter."""

    exit_code = 3
    code = Code.ENVIRONMENT


def _with_location(finding: Finding) -> str:
    return f"{finding.location}: {finding.message}" if finding.location else finding.message
