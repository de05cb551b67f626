"""The results of wheel tests, for people and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby

from updater.cli import output
from updater.model.finding import Finding, merge_findings
from updater.wheeltest.results import Results
from updater.wheeltest.steps import Step

_MARKS = {"passed": "passed", "skipped": "skipped", "failed": "FAILED", "error": "ERROR"}
_TALLY_WORDS = {"passed": "passed", "failed": "failed", "error": "could not run", "skipped": "skipped"}
_MAX_SUMMARY_LENGTH = 160
_SECONDS_WORTH_SHOWING = 5


def show(results: Results, output_format: str) -> None:
    """Print the steps, the findings and a tally."""
    findings = [*results.findings, *_findings(results.steps)]
    kept = [f"kept {scope.package} on {scope.venv_name}: {python}" for scope, python in results.kept.items()]
    gaps = ["Not judged:", *(f"- {gap}" for gap in results.gaps)] if results.gaps else []
    ending = "\n".join([*kept, *gaps, _tally(results.steps)])
    listing = "\n".join(_listing(results.steps))
    if output_format == "text":
        # The failures come after the long listing, where a reader of a log looks first.
        output.show(f"{listing}\n")
        text = ending
    else:
        text = output.paragraphs(listing, ending)
    data = {
        "steps": [_as_dict(step) for step in results.steps],
        "not_judged": results.gaps,
        "kept": [{**asdict(scope), "path": str(python)} for scope, python in results.kept.items()],
    }
    markdown = output.paragraphs(_markdown_table(results.steps), output.escape_markdown(ending))
    output.report(findings, output_format, text=text, markdown=markdown, data=data)


def _findings(steps: Sequence[Step]) -> list[Finding]:
    """One for each cause. Its details are those of the first venv, since a traceback differs with each Python."""
    first_details: dict[tuple[str, str], tuple[str, ...]] = {}
    findings = []
    for step in steps:
        scope = step.scope
        # A failure of the host is the same for every wheel.
        package = None if step.verdict.status == "error" else scope.package
        for finding in step.verdict.findings:
            details = first_details.setdefault((scope.package, finding.summary), finding.details)
            targets = (scope.venv_name or scope.wheel,)
            findings.append(replace(finding, package=finding.package or package, targets=targets, details=details))
    return merge_findings(findings)


def _listing(steps: Sequence[Step]) -> Iterator[str]:
    for scope, group in groupby(steps, key=lambda step: step.scope):
        if scope.python:
            yield f"  Python {scope.venv_name}"
            yield from _step_lines(list(group), "    ")
        else:
            yield scope.wheel
            yield from _step_lines(list(group), "  ")


def _step_lines(steps: Sequence[Step], indent: str) -> Iterator[str]:
    first = steps[0].verdict
    if len(steps) > 1 and first.status == "skipped" and all(step.verdict == first for step in steps):
        yield f"{indent}skipped  {', '.join(step.name for step in steps)}: {first.summary}"
        return
    for step in steps:
        summary = step.verdict.summary.partition("\n")[0]
        if len(summary) > _MAX_SUMMARY_LENGTH:
            summary = f"{summary[:_MAX_SUMMARY_LENGTH]}..."
        if step.seconds >= _SECONDS_WORTH_SHOWING:
            summary += f" ({step.seconds:.0f} s)"
        yield f"{indent}{_MARKS[step.verdict.status]:<8} {step.name:<13} {summary}".rstrip()
        if step.verdict.rows:
            yield output.table(step.verdict.rows, indent + " " * 11)


def _markdown_table(steps: Sequence[Step]) -> str:
    rows = [
        (step.scope.wheel, step.scope.venv_name, step.name, _MARKS[step.verdict.status], step.verdict.summary)
        for step in steps
    ]
    return output.markdown_table(("Wheel", "On", "Step", "Result", "Detail"), rows)


def _tally(steps: Sequence[Step]) -> str:
    counts = Counter[str](step.verdict.status for step in steps)
    parts = [f"{counts[status]} {word}" for status, word in _TALLY_WORDS.items() if counts[status]]
    return f"Steps: {', '.join(parts)}."


def _as_dict(step: Step) -> dict[str, object]:
    verdict = step.verdict
    result = {"status": verdict.status, "summary": verdict.summary, "rows": verdict.rows}
    return {"name": step.name, **asdict(step.scope), **result, "seconds": round(step.seconds, 3)}
