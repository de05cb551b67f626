"""Loading modules, exported names or entry points in a venv, and judging what came of each."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate, count
from updater.project.config.wheel import split_extra
from updater.system.threads import parallel_map
from updater.wheeltest.checks.baseline import baseline_of, fail_alike
from updater.wheeltest.context import VenvSession
from updater.wheeltest.importing.excuses import Excuse, Excuses
from updater.wheeltest.importing.importer import Importer
from updater.wheeltest.modules import ModuleTree, matches_module, reference_of
from updater.wheeltest.probe import WORKERS, Attempt, ProbeResult, Raised
from updater.wheeltest.steps import Row

_NAMES_IN_DETAILS = 20

FindExcuse = Callable[[str, str, Raised], Excuse | None]
"""Is given a name, the module that failed, which may be a package above it, and the exception."""


@dataclass
class Outcomes:
    """The names that were tried, sorted by what came of each."""

    passed: list[str] = field(default_factory=list)
    excused: dict[str, Excuse] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    results: dict[str, ProbeResult] = field(default_factory=dict)
    """For each name, its own result or that of the package above it that failed."""
    failed_parent: dict[str, str] = field(default_factory=dict)
    """For a name that was not tried, the package above it that failed."""
    failed_before: set[str] = field(default_factory=set)
    """Those of `failed` that fail alike in the earlier release."""
    loaded_before: set[str] = field(default_factory=set)
    """Those of `failed` that load in the earlier release."""
    newly_optional: set[str] = field(default_factory=set)
    """Those of `loaded_before` that would have been skipped with no baseline."""
    predecessors: dict[str, str] = field(default_factory=dict)
    """For each module that fails only by the order of imports, one after which it imports."""
    attempts: dict[Attempt, str] = field(default_factory=dict)
    """What no import may do, with the first name whose loading tried it."""

    def summary(self, noun: str) -> str:
        """Return words such as "5 modules, and 2 skipped"."""
        others = {"skipped": len(self.excused), "failing as before": len(self.failed_before)}
        parts = [f"{number} {word}" for word, number in others.items() if number]
        loaded = count(len(self.passed), noun)
        return f"{loaded}, and {' and '.join(parts)}" if parts else loaded

    def rows(self, describe: Callable[[str], str] = str) -> list[Row]:
        """Return a row for each reason to skip."""
        by_reason: dict[str, list[str]] = {}
        for name, excuse in self.excused.items():
            by_reason.setdefault(excuse.reason, []).append(describe(name))
        return [(abbreviate(names, 2), f"skipped: {reason}") for reason, names in sorted(by_reason.items())]

    def warnings(self, session: VenvSession) -> Iterator[Finding]:
        """Yield those on undeclared packages, and on imports that try to leave their process."""
        by_package: dict[str, list[str]] = {}
        for name, excuse in self.excused.items():
            if excuse.undeclared and self.failed_parent.get(name) not in self.excused:
                by_package.setdefault(excuse.undeclared, []).append(name.replace(":", "."))
        if by_package:
            lines = [f"{package}: for {abbreviate(names, 2)}" for package, names in sorted(by_package.items())]
            lines = lines[:_NAMES_IN_DETAILS]
            unresolved = session.parent.extra_contents(session.host.target).unresolved
            if unresolved:
                lines.append(f"not looked into, since they cannot be locked: the extras {abbreviate(unresolved)}")
            yield Finding(
                code=Code.UNDECLARED_IMPORT,
                summary=f"it imports {abbreviate(sorted(by_package))}, which neither it nor an extra for users brings",
                fix="require the package, add an extra that does, or list the module in skip-imports",
                severity="warning",
                details=tuple(lines),
            )
        own = ModuleTree.from_paths(session.wheel.files)
        for (module, action), name in sorted(self.attempts.items()):
            is_own = own.owns(module or name)
            yield Finding(
                code=Code.SIDE_EFFECT,
                summary=f"import {module or name} tries to {action}, which the test refused",
                fix="do that in a function and not on import, or list the module in skip-imports" if is_own else None,
                severity="warning",
                details=() if is_own else (f"it is in a dependency, and {name} imports it",),
            )


def excuses_in(session: VenvSession) -> Excuses:
    """Return the judge of a venv's import failures."""
    return Excuses(
        wheel=session.wheel,
        installed=list(session.wheels),
        extras=split_extra(session.extra),
        extra_contents=session.parent.extra_contents(session.host.target),
        external_libraries=session.settings.external_libraries,
        released=session.context.locker.wheels,
    )


def load_names(
    session: VenvSession, names: Collection[str], find_excuse: FindExcuse, *, apart: bool = True
) -> Outcomes:
    """Load each name, and try those that do not load in the earlier release too. `apart` is as for `Importer`."""
    importer = _run(session, names, apart=apart, trace=session.checks_libraries)
    outcomes = Outcomes()
    for name in sorted(names):
        deciding = importer.deciding(name)
        result = outcomes.results[name] = importer.results[deciding]
        if not result.failure:
            outcomes.passed.append(name)
            continue
        if deciding != name:
            outcomes.failed_parent[name] = deciding
        excuse = find_excuse(name, deciding, result.raised) if result.raised else None
        if not excuse and result.failed_by_refusal:
            excuse = Excuse(f"tries to {result.attempts[-1].action}")
        # What loads with the newest dependencies is not optional with the oldest.
        if excuse and not (session.highest and name in session.highest.loaded_names):
            outcomes.excused[name] = excuse
        else:
            outcomes.failed.append(name)
    for name, result in importer.results.items():
        for attempt in result.attempts:
            outcomes.attempts.setdefault(attempt, name.replace(":", ".").removesuffix("()"))

    _compare_with_baseline(session, outcomes, apart=apart)
    outcomes.predecessors = _predecessors(importer, outcomes)
    session.loaded_files |= importer.loaded_files
    session.loaded_names.update(outcomes.passed)
    session.failed_names.update(outcomes.failed)
    session.failed_before |= outcomes.failed_before
    return outcomes


def history_of(session: VenvSession, outcomes: Outcomes, name: str) -> tuple[str, ...]:
    """Return the details of a failure: how the earlier release did and, unless it failed alike, the traceback."""
    if name in outcomes.failed_before:
        return (f"it failed alike in {session.parent.earlier}",)
    history = [f"it loaded in {session.parent.earlier}"] if name in outcomes.loaded_before else []
    return (*history, *outcomes.results[name].details)


def _compare_with_baseline(session: VenvSession, outcomes: Outcomes, *, apart: bool) -> None:
    if session.highest:
        outcomes.failed_before = session.highest.failed_before.intersection(outcomes.failed)
        return
    allowed = session.settings.allow_removed
    excused = [name for name in outcomes.excused if not matches_module(name.replace(":", ".").rstrip("()"), allowed)]
    for name, before in _earlier_results(session, [*outcomes.failed, *excused], apart=apart).items():
        if not before.failure:
            outcomes.loaded_before.add(name)
            if outcomes.excused.pop(name, None):
                outcomes.failed.append(name)
                outcomes.newly_optional.add(name)
        elif name not in outcomes.excused and fail_alike(before.failure, outcomes.results[name].failure):
            outcomes.failed_before.add(name)
    outcomes.failed.sort()


def _predecessors(importer: Importer, outcomes: Outcomes) -> dict[str, str]:
    """Only for modules that the baseline has not decided on. Nothing can be imported before a top-level package."""
    undecided = set(outcomes.failed) - outcomes.failed_before - outcomes.loaded_before - outcomes.failed_parent.keys()
    modules = sorted(name for name in undecided if "." in name and ":" not in name)
    found = zip(modules, parallel_map(importer.predecessor, modules, WORKERS), strict=True)
    return {name: first for name, first in found if first}


def _earlier_results(session: VenvSession, names: Collection[str], *, apart: bool) -> Mapping[str, ProbeResult]:
    earlier = session.parent.earlier
    if not names or earlier is None:
        return {}
    tree = ModuleTree.from_paths(earlier.files)
    shared = [name for name in names if name.partition(":")[0] in tree.modules]
    baseline = baseline_of(session) if shared else None
    if baseline is None:
        return {}
    importer = _run(baseline, shared, apart=apart, trace=False)
    # A name that is newly declared is at fault itself, though the earlier release could not load it either.
    declared = {reference_of(entry_point, tree) for entry_point in earlier.entry_points}
    declared |= {f"{module}:{name}" for module, result in importer.results.items() for name in result.unloaded_exports}
    results = {name: importer.results[importer.deciding(name)] for name in shared}
    return {
        name: result for name, result in results.items() if not result.failure or ":" not in name or name in declared
    }


def _run(session: VenvSession, names: Collection[str], *, apart: bool, trace: bool) -> Importer:
    importer = Importer(session.venv, names, session.settings.import_timeout, apart=apart, trace=trace)
    importer.run()
    return importer
