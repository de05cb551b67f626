"""The three ways in which a command stops, each with its exit code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, TypeVar

from updater.model.finding import Finding

_Error = TypeVar("_Error", bound="UpdaterError")


class UpdaterError(Exception):
    exit_code: ClassVar[int]
    code: ClassVar[str]

    def __init__(self, message: str, *, fix: str | None = None, path: str | None = None, line: int | None = None):
        super().__init__(message)
        self.findings = [Finding(self.code, message, fix, path, line)]
        self.headline = ""

    @classmethod
    def of(cls: type[_Error], findings: Iterable[Finding], headline: str = "") -> _Error:
        """One error that reports several problems at once."""
        findings = list(findings)
        error = cls("\n".join(f"{each.place}: {each.message}".removeprefix(": ") for each in findings))
        error.findings, error.headline = findings, headline
        return error


class Refusal(UpdaterError):
    """The request was understood and cannot be met: no solution, wrong bytes."""

    exit_code = 1
    code = "refused"


class UsageError(UpdaterError):
    """Bad arguments, configuration or input syntax."""

    exit_code = 2
    code = "bad-input"


class EnvironmentFailure(UpdaterError):
    """Something outside the workspace failed: an index, a disk, an interpreter."""

    exit_code = 3
    code = "environment"
