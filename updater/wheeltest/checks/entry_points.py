"""The step `entry-points`: each entry point loads, and the function of each script takes no argument."""

from __future__ import annotations

import re

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest.checks.loading import excuses_in, history_of, load_names
from updater.wheeltest.context import VenvSession
from updater.wheeltest.importing.excuses import Excuse
from updater.wheeltest.modules import matches_module, reference_of
from updater.wheeltest.probe import Raised
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.wheel import EntryPoint

_REFERENCE = re.compile(r"\w+(\.\w+)*(:\w+(\.\w+)*)?")


def check_entry_points(session: VenvSession) -> Verdict:
    """Load every entry point, without calling it."""
    excuses = excuses_in(session)
    findings = []
    by_reference: dict[str, list[EntryPoint]] = {}
    for entry_point in session.wheel.entry_points:
        reference = entry_point.reference
        if not _REFERENCE.fullmatch(reference) or (entry_point.is_script and ":" not in reference):
            findings.append(_invalid_reference(entry_point))
        elif not matches_module(reference.partition(":")[0], session.settings.skip_imports):
            by_reference.setdefault(reference_of(entry_point, excuses.own), []).append(entry_point)
    references = by_reference.keys() if session.only_names is None else by_reference.keys() & session.only_names
    if not references and not findings:
        return skipped("skip-imports covers them all" if session.wheel.entry_points else "there is no entry point")

    def find_excuse(reference: str, _: str, raised: Raised) -> Excuse | None:
        entry_point = by_reference[reference][0]
        return excuses.for_required_module(raised, "" if entry_point.is_script else entry_point.group)

    outcomes = load_names(session, references, find_excuse)
    for reference in outcomes.failed:
        result = outcomes.results[reference]
        names = abbreviate([str(entry_point) for entry_point in by_reference[reference]])
        finding = Finding(
            code=Code.BAD_ENTRY_POINT,
            summary=f"the entry point {names} cannot load {reference.removesuffix('()')}: {result.failure}",
            severity="warning" if reference in outcomes.failed_before else "error",
            details=history_of(session, outcomes, reference),
        )
        findings.append(finding)
    findings += outcomes.warnings(session)
    rows = outcomes.rows(lambda reference: by_reference[reference][0].name)
    verdict = Verdict.from_findings(findings, outcomes.summary("entry point"), rows)
    if verdict.status == "passed" and not outcomes.passed:
        return Verdict("skipped", "no entry point can be loaded in this venv", verdict.findings, verdict.rows)
    return verdict


def _invalid_reference(entry_point: EntryPoint) -> Finding:
    """The host of a plugin may give the value a meaning of its own."""
    return Finding(
        code=Code.BAD_ENTRY_POINT,
        summary=f"the entry point {entry_point} is {entry_point.value[:80]!r}, which is not module:function",
        severity="error" if entry_point.is_script else "warning",
    )
