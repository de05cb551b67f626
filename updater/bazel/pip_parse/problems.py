"""Turning what is wrong for each hub and Python into one finding for each cause."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from updater.bazel.context import Context, PythonLocks
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate

HERMETIC = "set hermetic = true in [tool.updater.bazel]"

_MAX_ACCEPTED_BY_NAME = 5


@dataclass(frozen=True)
class Problem:
    """A cause, and what it affects. With no subjects, there is nothing to report."""

    code: Code
    summary: str
    """`{}` stands for the list of subjects."""
    subjects: Collection[str]
    """Packages, each perhaps with more words after its name."""
    fix: str
    key: str = "bazel"
    """The key of [tool.updater] at which it is reported."""
    stops_the_build: bool = False
    """If so, Bazel names the cause and builds nothing wrong, so this is only a warning."""


def set_release(release: str) -> str:
    """Return the fix of changing to another rules_python."""
    return f'set rules-python = "{release}"'


def report(context: Context, problems: Iterable[Problem]) -> list[Finding]:
    """Return a finding for each cause that affects anything."""
    subjects_by_cause: dict[Problem, set[str]] = {}
    for problem in problems:
        if problem.subjects:
            subjects_by_cause.setdefault(replace(problem, subjects=()), set()).update(problem.subjects)
    return [_finding(context, cause, sorted(subjects)) for cause, subjects in subjects_by_cause.items()]


def unaccepted(context: Context, python_locks: PythonLocks, problem: Problem) -> Problem:
    """Return a problem of some locks without the subjects for which all their sets accept it."""
    settings = [context.config.sets[name].accept for name in python_locks.set_names]
    subjects = [
        subject
        for subject in problem.subjects
        if not all(accept.covers(problem.code, _package(subject)) for accept in settings)
    ]
    return replace(problem, subjects=subjects)


def _package(subject: str) -> str:
    return re.split(r"[ \[]", subject, maxsplit=1)[0]


def _line_of(context: Context, key: str) -> int | None:
    """A key that only a set has is in that set's table."""
    tables = map(context.config.table_of, context.config.sets)
    return next((table for table in tables if key in table), context.config.table).line(key)


def _finding(context: Context, cause: Problem, subjects: list[str]) -> Finding:
    finding = Finding(
        code=cause.code,
        summary=cause.summary.replace("{}", abbreviate(subjects)),
        fix=cause.fix if HERMETIC in cause.fix else f"{cause.fix}, or {HERMETIC}",
        path=context.config.name,
        line=_line_of(context, cause.key),
    )
    if cause.stops_the_build:
        return replace(finding, severity="warning")
    packages = set(map(_package, subjects))
    # A long list would have to grow with every new package.
    advice = context.config.accept.advice(cause.code, packages if len(packages) <= _MAX_ACCEPTED_BY_NAME else ())
    return replace(finding, fix=f"{finding.fix}\n{advice}", package=min(packages) if len(packages) == 1 else None)
