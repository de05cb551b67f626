"""Turning what is wrong for each hub and Python into one warning for each cause."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from updater.bazel.context import Context
from updater.model.codes import Code
from updater.model.finding import Finding

HERMETIC = "set hermetic = true"

_MAX_LISTED = 3


@dataclass(frozen=True)
class Problem:
    """A cause, and what it affects. With no subjects, there is nothing to report."""

    code: Code
    summary: str
    """`{}` stands for the list of subjects."""
    subjects: Collection[str]
    fix: str
    key: str = "bazel"
    """The key of [tool.updater] at which it is reported."""
    are_packages: bool = True


def set_release(release: str) -> str:
    """Return the fix of changing to another rules_python."""
    return f'set rules-python = "{release}"'


def report(context: Context, problems: Iterable[Problem]) -> list[Finding]:
    """Return a warning for each cause that affects anything."""
    subjects_by_cause: dict[Problem, set[str]] = {}
    for problem in problems:
        if problem.subjects:
            subjects_by_cause.setdefault(replace(problem, subjects=()), set()).update(problem.subjects)
    return [_warning(context, cause, sorted(subjects)) for cause, subjects in subjects_by_cause.items()]


def _warning(context: Context, cause: Problem, subjects: list[str]) -> Finding:
    listed = ", ".join(subjects[:_MAX_LISTED])
    if len(subjects) > _MAX_LISTED:
        listed += f" and {len(subjects) - _MAX_LISTED} more"
    return Finding(
        code=cause.code,
        summary=cause.summary.replace("{}", listed),
        fix=cause.fix,
        path=context.config.name,
        line=context.config.table.line(cause.key),
        package=subjects[0] if cause.are_packages and len(subjects) == 1 else None,
        severity="warning",
    )
