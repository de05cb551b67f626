"""The fixes that may remove a dead end, other than allowing another version. None of them has been tried yet."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.release import Release
from updater.model.target import Target, TargetScope
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose import fixes
from updater.resolver.diagnose.dead_ends import DeadEnd, Rejected, host_marker, min_version_fix
from updater.resolver.diagnose.fixes import Fix
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_SYSTEMS_BY_TAG = {"linux": "linux", "macosx": "darwin", "-win": "win32"}
_BIND = "check the name, or bind the package to its index under [tool.updater.indexes.NAME]"


class Remedies(NamedTuple):
    """The ways around one dead end."""

    options: list[Fix]
    """Best first."""
    most_revealing: list[Fix]
    """For finding what else is in the way: first those that hide the least of the graph. The last always helps."""


def remedies_for(dead_end: DeadEnd, candidates: Candidates) -> Remedies:
    """Return the fixes that are worth trying for a dead end."""
    problem = candidates.problem
    rejected = dead_end.rejected
    remedies = _for_rejection(dead_end, rejected, candidates) if rejected else _for_requirements(dead_end, problem)
    for_newer = [fix for newer in dead_end.passed_over for fix in _settings(newer, problem.target)[:1]]
    leave_out = fixes.Supply(dead_end.name, "")
    return Remedies([*for_newer, *remedies.options], [*remedies.most_revealing, leave_out])


def has_editable_bounds(line: InputLine) -> bool:
    """Return whether a line limits versions, and could allow another without any further change."""
    return bool(line.dependency.specifier) and _is_plain(line) and not line.dependency.overrides


def _is_plain(line: InputLine) -> bool:
    return not (line.local_path or line.hashes or line.dependency.url)


def _for_requirements(dead_end: DeadEnd, problem: ResolutionProblem) -> Remedies:
    """No release matches the requirements."""
    name = dead_end.name
    page = problem.index.project_page(name)
    options: list[Fix]
    if page.status == "quarantined":
        options = [fixes.Supply(name, f"do not install {name}: remove whatever asks for it")]
    elif not page.found or not page.versions:
        options = [fixes.Supply(name, page.hint or _BIND)]
    elif all(len(chain) == 1 for chain in dead_end.chains):
        lines = [chain[0].origin for chain in dead_end.chains]
        bounds = [line for line in lines if isinstance(line, InputLine) and has_editable_bounds(line)]
        written = [line for line in bounds if not line.from_lock]
        options = [*_patch_releases(dead_end, problem.target), *(fixes.RemoveBounds((line,)) for line in written)]
        return Remedies(options, options + [fixes.RemoveBounds((line,)) for line in bounds if line.from_lock])
    else:
        options = [*_patch_releases(dead_end, problem.target), *_override(dead_end, problem)]
    return Remedies(options, options)


def _for_rejection(dead_end: DeadEnd, rejected: Rejected, candidates: Candidates) -> Remedies:
    """Some releases match, and the target can use none of them."""
    problem = candidates.problem
    rejection = rejected.rejection
    settings = _settings(rejected, problem.target)
    if rejection.code not in (Code.NO_WHEEL, Code.REQUIRES_PYTHON):
        settings = settings or [fixes.Supply(dead_end.name, rejection.fix)]
        return Remedies(settings, settings)

    blocked, elsewhere = _markers(rejection, problem.target)
    is_direct = all(len(chain) == 1 for chain in dead_end.chains)
    lacks_platform = "python_version" not in blocked
    lines = _requirement_lines(dead_end, problem)
    markers: list[Fix] = [fixes.RemoveLines(lines, elsewhere)] if lines and (is_direct or lacks_platform) else []
    last_resort: list[Fix] = [fixes.Exclude(dead_end.name, blocked)] if problem.request.obeys_overrides else []
    # A marker on the input's own line says the same more plainly.
    exclusions = [] if is_direct else last_resort

    prereleases = _installable_prerelease(dead_end, rejected, candidates)
    if not lacks_platform or not rejection.wheels or min_version_fix(rejection, problem.target):
        # Leaving out what may soon have a wheel is no fix to offer beside a better one.
        options = [*prereleases, *settings] or [*markers, *exclusions]
    elif is_direct:
        options = [*prereleases, *markers, *settings]
    else:
        options = [*prereleases, *settings, *markers, *exclusions]
    return Remedies(options, [*settings, *prereleases, *exclusions, *markers, *last_resort])


def _settings(rejected: Rejected, target: Target) -> list[Fix]:
    name, version, rejection = rejected
    if rejection.code == Code.YANKED:
        return [fixes.AllowYanked(name)]
    if rejection.code == Code.TOO_NEW:
        return [fixes.ExemptFromCooldown(name)]
    if rejection.code == Code.PRE_RELEASE:
        return [fixes.AllowPrerelease(name, version)]
    min_version = min_version_fix(rejection, target)
    settings: list[Fix] = [min_version] if min_version else []
    if rejection.has_source:
        settings.append(fixes.AllowSdist(name))
    return settings


def _installable_prerelease(dead_end: DeadEnd, rejected: Rejected, candidates: Candidates) -> list[Fix]:
    name = dead_end.name
    with_prereleases = Candidates(replace(candidates.problem, assumed_prereleases=frozenset([name])))
    versions = with_prereleases.versions(name, [chain[-1].dependency for chain in dead_end.chains])
    newer = [version for version in versions if version.is_prerelease and version > rejected.version]
    return [fixes.AllowPrerelease(name, max(newer))] if newer else []


def _requirement_lines(dead_end: DeadEnd, problem: ResolutionProblem) -> tuple[InputLine, ...]:
    """The user's lines that ask for the package at the start of the first chain that is more than a constraint."""
    roots = [chain[0] for chain in dead_end.chains if not chain[0].is_constraint]
    name = roots[0].dependency.name if roots else dead_end.name
    lines = tuple(line for line in problem.lines if line.dependency.name == name and not line.constraint)
    return lines if all(line.line and not line.from_lock for line in lines) else ()


def _markers(rejection: Rejection, target: Target) -> tuple[str, str]:
    """A marker for the targets that a release lacks a wheel for, and its opposite."""
    system = target.platform.system
    python = target.python.short
    tags = " ".join(rejection.wheels)
    systems = [name for tag, name in _SYSTEMS_BY_TAG.items() if tag in tags]
    if systems and system not in systems:
        if len(systems) == 1:
            return f"sys_platform != '{systems[0]}'", f"sys_platform == '{systems[0]}'"
        return f"sys_platform == '{system}'", f"sys_platform != '{system}'"
    if systems and not any(tag in tags for tag in target.platform.tags()):
        machine = target.platform.machine
        blocked = f"sys_platform == '{system}' and platform_machine == '{machine}'"
        return blocked, f"sys_platform != '{system}' or platform_machine != '{machine}'"
    if f"-{target.python.abi}-" in tags:
        blocked = f"python_version == '{python}' and sys_platform == '{system}'"
        return blocked, f"python_version != '{python}' or sys_platform != '{system}'"
    return f"python_version == '{python}'", f"python_version != '{python}'"


def _patch_releases(dead_end: DeadEnd, target: Target) -> Iterator[Fix]:
    """A Python with no patch number takes the dependencies of every patch release, and those may conflict."""
    markers = [host_marker(requirement.dependency) for chain in dead_end.chains for requirement in chain]
    named = re.findall(rf"\b3\.{target.python.minor}\.([0-9]{{1,2}})", " ".join(markers))
    if named and target.python.patch is None:
        yield fixes.NamePatch(replace(target.python, patch=max(map(int, named))))


def _override(dead_end: DeadEnd, problem: ResolutionProblem) -> Sequence[Fix]:
    """An override replaces the input's requirement too, so it repeats what that says."""
    name = dead_end.name
    lines = [line for line in problem.lines if line.dependency.name == name and line.can_be_overridden]
    if name in problem.index.policy.overrides.replacements:
        return [fixes.Supply(name, f"change the entry for {name} in override-dependencies")]
    if not all(map(_is_plain, lines)):
        return []
    dependencies = [line.dependency for line in lines]
    specifier = ",".join(dict.fromkeys(dependency.specifier for dependency in dependencies if dependency.specifier))
    extras = {extra for chain in dead_end.chains for extra in chain[-1].dependency.extras}
    if lines and extras:
        # In an input, an extra that the release lacks is an error.
        extras -= _undeclared(extras, name, problem)
    extras.update(extra for dependency in dependencies for extra in dependency.extras)
    override = Dependency(name, frozenset(extras), specifier)
    return [fixes.Override(override, problem.request.obeys_overrides and not _bounds_differ_by_target(name, problem))]


def _bounds_differ_by_target(name: str, problem: ResolutionProblem) -> bool:
    """One override would then replace the lines of other targets with those of this one."""
    written = problem.index.policy.written_lines(problem.target)
    lines = [line for line in written if line.dependency.name == name and line.can_be_overridden]
    return any(line.dependency.specifier and (line.dependency.marker or line.scope != TargetScope()) for line in lines)


def _undeclared(extras: set[str], name: str, problem: ResolutionProblem) -> set[str]:
    """The extras that the best release which the inputs allow is known to lack. No package's code is run."""
    # A source build may be the next fix.
    with_source = fixes.AllowSdist(name).apply(problem)
    candidates = Candidates(with_source.knowing_extras({name: extras}))
    version = next(candidates.versions(name), None)
    if version is None:
        return extras
    release = candidates.release_without_build(name, version)
    return extras - release.extras if isinstance(release, Release) else set()
