"""The steps `imports` and `entry-points`: each public module imports, and each entry point loads."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.model.wording import abbreviate, count
from updater.project.config.wheel import split_extra
from updater.wheeltest.context import VenvSession
from updater.wheeltest.importing.excuses import Excuses
from updater.wheeltest.importing.importer import Importer
from updater.wheeltest.importing.modules import is_test_code, matches_module, select_modules
from updater.wheeltest.probe import ProbeResult, Raised
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.wheel import EntryPoint

_REFERENCE = re.compile(r"\w+(\.\w+)*(:\w+(\.\w+)*)?")


@dataclass
class _Outcomes:
    """The names that were loaded, sorted by what came of each."""

    passed: list[str] = field(default_factory=list)
    excused: dict[str, list[str]] = field(default_factory=dict)
    """By the reason."""
    failed: dict[str, ProbeResult] = field(default_factory=dict)
    failed_parent: dict[str, str] = field(default_factory=dict)
    """For a failed name that was not tried, the package above it that failed."""

    def summary(self, noun: str) -> str:
        excused = sum(map(len, self.excused.values()))
        text = count(len(self.passed), noun)
        return f"{text}, and {excused} skipped" if excused else text

    def verdict(self, findings: list[Finding], noun: str, describe: Callable[[str], str] = str) -> Verdict:
        """A step in which every name was excused has proved nothing, so it is skipped."""
        rows = tuple(
            (abbreviate([describe(name) for name in names], 2), f"skipped: {reason}")
            for reason, names in sorted(self.excused.items())
        )
        if not self.passed and not findings:
            return Verdict("skipped", f"no {noun} can be loaded in this venv", rows=rows)
        return Verdict.from_findings(findings, self.summary(noun), rows)


def check_imports(session: VenvSession) -> Verdict:
    """Import every public module, or those that the settings list."""
    excuses = _excuses(session)
    modules, listed = select_modules(session.wheel, excuses.own, session.settings, session.context.root)
    if session.only_names is not None:
        modules &= session.only_names
    if not modules:
        return skipped("there is no module to import")

    def excuse(module: str, failed_module: str, raised: Raised) -> str:
        if module in listed or excuses.own.is_top_level(failed_module):
            return excuses.for_required_module(raised)
        return excuses.for_optional_module(failed_module, raised)

    outcomes = _load(session, modules, excuse)
    by_cause: dict[tuple[str, Severity], list[str]] = {}
    for module, result in outcomes.failed.items():
        lacks_own_module = result.raised is not None and bool(excuses.missing_own_module(result.raised))
        is_tolerated = is_test_code(outcomes.failed_parent.get(module, module)) and not lacks_own_module
        severity: Severity = "warning" if is_tolerated and module not in listed else "error"
        by_cause.setdefault((result.failure, severity), []).append(module)
    findings = [_import_failure(names, outcomes, severity) for (_, severity), names in by_cause.items()]
    return outcomes.verdict(findings, "module")


def check_entry_points(session: VenvSession) -> Verdict:
    """Load every entry point, without calling it."""
    findings = []
    by_reference: dict[str, list[EntryPoint]] = {}
    for entry_point in session.wheel.entry_points:
        reference = entry_point.reference
        if not _REFERENCE.fullmatch(reference) or (entry_point.is_script and ":" not in reference):
            findings.append(_invalid_reference(entry_point))
        elif not matches_module(reference.partition(":")[0], session.settings.skip_imports):
            by_reference.setdefault(f"{reference}()" if entry_point.is_script else reference, []).append(entry_point)
    references = by_reference.keys() if session.only_names is None else by_reference.keys() & session.only_names
    if not references and not findings:
        return skipped("there is no entry point")
    excuses = _excuses(session)

    def excuse(reference: str, _: str, raised: Raised) -> str:
        entry_point = by_reference[reference][0]
        return excuses.for_required_module(raised, "" if entry_point.is_script else entry_point.group)

    outcomes = _load(session, references, excuse)
    for reference, result in outcomes.failed.items():
        names = abbreviate([str(entry_point) for entry_point in by_reference[reference]])
        summary = f"the entry point {names} cannot load {reference.removesuffix('()')}: {result.failure}"
        findings.append(Finding(code=Code.BAD_ENTRY_POINT, summary=summary, details=result.details))
    return outcomes.verdict(findings, "entry point", lambda reference: by_reference[reference][0].name)


def _excuses(session: VenvSession) -> Excuses:
    return Excuses(
        wheel=session.wheel,
        installed=list(session.wheels),
        extras=split_extra(session.extra),
        extra_contents=session.parent.extra_contents(session.host.target),
        external_libraries=session.settings.external_libraries,
        released=session.context.locker.wheels,
    )


def _load(session: VenvSession, names: Collection[str], excuse: Callable[[str, str, Raised], str]) -> _Outcomes:
    """`excuse` is given a name, the module that failed, which may be a package above it, and the exception."""
    importer = Importer(session.venv, names, session.settings.import_timeout, trace=session.checks_libraries)
    importer.run()
    outcomes = _Outcomes()
    for name in sorted(names):
        deciding = importer.deciding(name)
        result = importer.results[deciding]
        if not result.failure:
            outcomes.passed.append(name)
            continue
        # What loads with the newest dependencies is not optional with the oldest.
        loaded_before = session.highest is not None and name in session.highest.loaded_names
        reason = excuse(name, deciding, result.raised) if result.raised and not loaded_before else ""
        if reason:
            outcomes.excused.setdefault(reason, []).append(name)
            continue
        outcomes.failed[name] = result
        if deciding != name and deciding in names:
            outcomes.failed_parent[name] = deciding
    session.loaded_files |= importer.loaded_files
    session.loaded_names.update(outcomes.passed)
    session.failed_names.update(outcomes.failed)
    return outcomes


def _import_failure(modules: Sequence[str], outcomes: _Outcomes, severity: Severity) -> Finding:
    untried = [module for module in modules if outcomes.failed_parent.get(module) in modules]
    tried = [module for module in modules if module not in untried]
    result = outcomes.failed[tried[0]]
    details = []
    if len(tried) > 3:
        details.append(f"all that fail like this: {', '.join(tried)}")
    if untried:
        details.append(f"not tried, since a parent failed: {abbreviate(untried)}")
    return Finding(
        code=Code.IMPORT_FAILED,
        summary=f"import {abbreviate(tried)} failed: {result.failure}",
        fix="if it is not meant to be imported on its own, list it in skip-imports" if severity == "error" else None,
        severity=severity,
        details=(*details, *result.details),
    )


def _invalid_reference(entry_point: EntryPoint) -> Finding:
    """The host of a plugin may give the value a meaning of its own."""
    return Finding(
        code=Code.BAD_ENTRY_POINT,
        summary=f"the entry point {entry_point} is {entry_point.value[:80]!r}, which is not module:function",
        severity="error" if entry_point.is_script else "warning",
    )
