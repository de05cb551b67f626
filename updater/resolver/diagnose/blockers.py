"""Everything that keeps a target from being locked. An engine stops at its first conflict, so: relax one, ask again."""

from __future__ import annotations

import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import Version

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.finding import Finding
from updater.model.target import Python
from updater.resolver.diagnose.dead_ends import Blocker, dead_ends
from updater.resolver.problem import ResolutionProblem
from updater.resolver.solver import Solver

MAX_BLOCKERS = 50
_ONE_BY_ONE = 8

log = logging.getLogger(__name__)


def find_blockers(solver: Solver, question: ResolutionProblem) -> tuple[list[Blocker], ResolutionProblem]:
    """The blockers of an offer that has no solution, and the offer with all of them relaxed."""
    offer = ResolutionProblem(question.view, question.lines, thawed=None)
    written = {(line.path, line.line, line.dependency.name): line for line in question.lines}
    blockers: list[Blocker] = []
    for _ in range(MAX_BLOCKERS):
        if not (core := _core(solver, offer)):
            break
        log.info("finding what blocks %s", offer.view.target)
        failing = replace(offer, lines=core)
        ends = dead_ends(failing) or [_clash(core)]
        name, version = _way_out(solver, failing, ends)
        lines = tuple(written[each.path, each.line, name] for each in core if each.dependency.name == name)
        if earlier := [index for index, each in enumerate(blockers) if lines and each.lines == lines]:
            # The release proposed before does not get on with these lines, and a later one does.
            for index in earlier:
                blockers[index] = replace(blockers[index], way_out=version)
        else:
            blockers += [replace(end, lines=lines, way_out=version) for end in ends]
        offer = _relax(offer, core, ends, name, version)
    return [_with_way_out(offer, each) for each in blockers], replace(question, lines=offer.lines, waived=offer.waived)


def _core(solver: Solver, offer: ResolutionProblem) -> list[InputLine]:
    """A smallest group of lines with no solution, or none where the offer has one."""
    for name in dict.fromkeys(line.dependency.name for line in offer.lines if not line.constraint):
        if next(offer.versions(name), None) is None:
            return [line for line in offer.lines if line.dependency.name == name]

    def fails(lines: list[InputLine]) -> bool:
        return not solver.solvable(replace(offer, lines=[line for line in offer.lines if line in lines]))

    core: list[InputLine] = []
    rest = list(offer.lines)
    if not fails(rest):
        return []
    # The shortest failing prefix ends with a line of the core.
    while rest and not fails(core):
        last = bisect_left(range(len(rest) - 1), True, key=lambda index: fails(core + rest[: index + 1]))
        core, rest = [rest[last], *core], rest[:last]
    return core


def _clash(core: list[InputLine]) -> Blocker:
    first = core[0]
    details = tuple(f"{line.location} asks for {line.dependency.without_marker}" for line in core)
    summary = "no choice of versions meets these lines together"
    return Blocker(
        Finding(
            code=Code.CONFLICT,
            summary=summary,
            fix="loosen one of these",
            path=first.path,
            line=first.line,
            package=first.dependency.name,
            details=details,
        )
    )


def _way_out(solver: Solver, failing: ResolutionProblem, ends: list[Blocker]) -> tuple[str, Version | None]:
    """A package whose lines, loosened, make the core work, and the nearest version that does it."""
    if any(end.finding.code in (Code.WRONG_HASH, Code.PRE_RELEASE, Code.TOO_NEW) for end in ends):
        return "", None
    bounded = [line for line in failing.lines if line.dependency.specifier and not (line.local_path or line.hashes)]
    downward: tuple[str, Version | None] = "", None
    for name in dict.fromkeys(line.dependency.name for line in bounded):
        admitted = [each for each in failing.view.project_page(name).versions if failing.allows(name, each)]
        loose = replace(failing, lines=_bounded(failing.lines, name, ""))
        if not admitted or not solver.solvable(loose):
            continue

        def works(version: Version, loose: ResolutionProblem = loose, name: str = name) -> bool:
            return solver.solvable(replace(loose, fixed={name: version}))

        shown = list(loose.versions(name))
        if version := _first([each for each in reversed(shown) if each > admitted[0]], works):
            return name, version
        older = [each for each in shown if each < admitted[-1]]
        may_go_down = all(_older_may_help(end, name, failing.view.target.python) for end in ends)
        if may_go_down and not downward[1] and (version := _first(older, works)):
            downward = name, version
    return downward


def _older_may_help(end: Blocker, name: str, python: Python) -> bool:
    """A wheel that is yet to be built is no reason to go back to a release from before the compiled code."""
    if not end.obstacle or end.obstacle.code != Code.NO_WHEEL:
        return True
    abis = re.findall(r"-cp3([0-9]{1,2})(t?)m?-", " ".join(end.obstacle.wheels))
    was_dropped = any(int(minor) >= python.minor and bool(mark) == python.free_threaded for minor, mark in abis)
    return end.finding.package == name and (was_dropped or (bool(end.obstacle.wheels) and not abis))


def _first(versions: Sequence[Version], works: Callable[[Version], bool]) -> Version | None:
    """Past the first few, this assumes that once a release works the later ones do too."""
    if found := next(filter(works, versions[:_ONE_BY_ONE]), None):
        return found
    rest = versions[_ONE_BY_ONE:]
    index = bisect_left(rest, True, key=works)
    return rest[index] if index < len(rest) else None


def _bounded(lines: Sequence[InputLine], name: str, specifier: str) -> list[InputLine]:
    return [
        replace(line, dependency=replace(line.dependency, specifier=specifier))
        if line.dependency.name == name and line.dependency.specifier
        else line
        for line in lines
    ]


def _relax(
    offer: ResolutionProblem, core: list[InputLine], ends: list[Blocker], name: str, version: Version | None
) -> ResolutionProblem:
    blocked = {end.finding.package or "" for end in ends if end.finding.code != Code.CONFLICT}
    source_only = {
        end.finding.package or ""
        for end in ends
        if end.obstacle and end.obstacle.has_source and not end.obstacle.wheels
    }
    if source_only - offer.view.assumed_source:
        offer.view.assumed_source |= source_only
        return replace(offer)
    if version:
        return replace(offer, lines=_bounded(offer.lines, name, f"=={version}"))
    if blocked - offer.waived:
        lines = [line for line in offer.lines if line.dependency.name not in blocked]
        return replace(offer, lines=lines, waived=offer.waived | blocked)
    return replace(offer, lines=[line for line in offer.lines if line != core[-1]])


def _with_way_out(offer: ResolutionProblem, blocker: Blocker) -> Blocker:
    finding, name = blocker.finding, blocker.finding.package or ""
    details, fix = list(finding.details), finding.fix
    is_own_line = bool(blocker.lines) and blocker.lines[0].dependency.name == name
    if (
        blocker.version
        and finding.code in (Code.NO_WHEEL, Code.REQUIRES_PYTHON)
        and not (is_own_line and blocker.way_out)
    ):
        details.append(_first_installable(offer, name, blocker.version))
    if blocker.way_out:
        line = next(each for each in blocker.lines if each.dependency.specifier)
        details.append(f"the nearest release that works is {line.dependency.name} {blocker.way_out}")
        change = f"let {line.location} admit {line.dependency.name} {blocker.way_out}"
        fix = f"{change}, or {fix}" if fix and blocker.obstacle else change
    return replace(blocker, finding=replace(finding, details=tuple(details), fix=fix))


def _first_installable(offer: ResolutionProblem, name: str, blocked: Version) -> str:
    view = offer.view
    shown = [each for each in view.versions(name) if not view.needs_build(name, each) or view.policy.allows_sdist(name)]
    if later := [each for each in shown if each > blocked]:
        return f"the first {name} that installs is {later[-1]}"
    return f"the last {name} that installs is {shown[0]}" if shown else f"no release of {name} installs there yet"
