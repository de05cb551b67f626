"""The results of wheel tests, for people and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import TYPE_CHECKING

from updater.cli import output
from updater.model.finding import Finding, merge_findings
from updater.wheeltest.steps import Scope, Step

if TYPE_CHECKING:
    from updater.wheeltest.run import Results

_MARKS = {"passed": "passed", "skipped": "skipped", "failed": "FAILED", "error": "ERROR"}
_WIDEST = 160


def show(results: Results, form: str) -> None:
    findings = [*results.findings, *findings_of(results.steps)]
    kept = [f"kept {scope.package} on {_label(scope)}: {python}" for scope, python in results.kept.items()]
    ending = "\n".join([*kept, _tally(results.steps)])
    steps = "\n".join(_listing(results.steps))
    if form == "text":
        # The failures come after the long listing, where a reader of a log looks first.
        output.show(f"{steps}\n")
    data = {
        "steps": [_as_dict(step) for step in results.steps],
        "kept": [{**asdict(scope), "path": str(python)} for scope, python in results.kept.items()],
    }
    rows = [
        (s.scope.wheel, _label(s.scope), s.name, _MARKS[s.verdict.status], s.verdict.summary) for s in results.steps
    ]
    markdown = f"{output.markdown_table(('Wheel', 'On', 'Step', 'Result', 'Detail'), rows)}\n\n"
    text = ending if form == "text" else f"{steps}\n\n{ending}"
    output.report(findings, form, text=text, markdown=markdown + output.escape_markdown(ending), data=data)


def findings_of(steps: Sequence[Step]) -> list[Finding]:
    """One for each cause. Its details are those of the first venv, since a traceback differs with each Python."""
    details: dict[tuple[str, str], tuple[str, ...]] = {}
    findings = []
    for step in steps:
        scope = step.scope
        for finding in step.verdict.findings:
            first = details.setdefault((scope.package, finding.summary), finding.details)
            # The host's faults are the same for every wheel.
            package = finding.package or (None if step.verdict.status == "error" else scope.package)
            findings.append(replace(finding, package=package, targets=(_label(scope) or scope.wheel,), details=first))
    return merge_findings(findings)


def table_of(step: Step, indent: str = "") -> str:
    return output.table(step.verdict.rows, indent)


def _label(scope: Scope) -> str:
    return f"{scope.python} {scope.variant}".strip()


def _listing(steps: Sequence[Step]) -> Iterator[str]:
    for scope, group in groupby(steps, key=lambda step: step.scope):
        own, indent = list(group), "    " if scope.python else "  "
        yield f"  Python {_label(scope)}" if scope.python else scope.wheel
        if len(own) > 1 and all(step.verdict == own[0].verdict and step.verdict.status == "skipped" for step in own):
            yield f"{indent}skipped  {', '.join(step.name for step in own)}: {own[0].verdict.summary}"
            continue
        for step in own:
            summary = step.verdict.summary.partition("\n")[0]
            summary = summary if len(summary) <= _WIDEST else f"{summary[:_WIDEST]}..."
            took = f" ({step.seconds:.0f} s)" * (step.seconds >= 5)
            yield f"{indent}{_MARKS[step.verdict.status]:<8} {step.name:<13} {summary}{took}".rstrip()
            if step.verdict.rows:
                yield table_of(step, indent + " " * 11)


def _tally(steps: Sequence[Step]) -> str:
    counts = Counter[str](step.verdict.status for step in steps)
    words = {"passed": "passed", "failed": "failed", "error": "could not run", "skipped": "skipped"}
    return f"Steps: {', '.join(f'{counts[status]} {word}' for status, word in words.items() if counts[status])}."


def _as_dict(step: Step) -> dict[str, object]:
    verdict = step.verdict
    result = {"status": verdict.status, "summary": verdict.summary, "rows": verdict.rows}
    return {"name": step.name, **asdict(step.scope), **result, "seconds": round(step.seconds, 3)}
