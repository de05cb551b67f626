"""Asking the index which targets a set's existing pins install on, and what that takes."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.version import Version

from updater.bazel import rules_python
from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.project import Project
from updater.index.client import IndexClient
from updater.lockfile.format import read_lock
from updater.locking.options import LockOptions
from updater.model.codes import Code
from updater.model.lock import Pin
from updater.model.patterns import NamePatterns
from updater.model.target import Platform, Python, Target
from updater.project.policy import Policy
from updater.resolver.candidates import Candidates
from updater.resolver.diagnose.proof_walk import dead_ends
from updater.resolver.problem import ResolutionProblem, initial_problem
from updater.resolver.proof import Proof
from updater.resolver.request import Reuse, TargetRequest
from updater.resolver.solver import search
from updater.resolver.target_index import Rejection
from updater.system.threads import parallel_map

_PARALLEL_PAGES = 16

log = logging.getLogger(__name__)


@dataclass
class Support:
    """What it takes to install a lock's pins on some targets."""

    min_versions: dict[str, tuple[tuple[int, int], str]] = field(default_factory=dict)
    """For glibc and macos: the version that is needed, and a package that needs it."""
    source: set[str] = field(default_factory=set)
    yanked: set[str] = field(default_factory=set)
    unavailable: dict[str, str] = field(default_factory=dict)
    """The packages that no setting makes installable, each with a sentence that says why."""
    kept: set[tuple[str, Version]] = field(default_factory=set)
    """The pins that the inputs lead to."""
    added: set[str] = field(default_factory=set)
    """The packages that the inputs lead to, and that the lock lacks."""
    used_hashes: set[str] = field(default_factory=set)
    wheel_hashes: set[str] = field(default_factory=set)
    """Those that the lock has of any wheel of the kept pins."""

    def include(self, other: Support) -> None:
        """Add the needs of more targets."""
        for runtime, needed in other.min_versions.items():
            self.min_versions[runtime] = max(needed, self.min_versions.get(runtime, needed))
        self.source |= other.source
        self.yanked |= other.yanked
        self.unavailable = other.unavailable | self.unavailable
        self.kept |= other.kept
        self.added |= other.added
        self.used_hashes |= other.used_hashes
        self.wheel_hashes |= other.wheel_hashes


def choose_targets(project: Project, draft: Draft, draft_set: DraftSet, policy: Policy, client: IndexClient) -> None:
    """Keep those of a set's possible targets that its pins install on, and add the settings that they need."""
    base_locks = {base.path: read_lock(draft.root, base.path) for base in policy.inputs.base_locks}
    policy = replace(policy, base_locks={path: lock for path, lock in base_locks.items() if lock})
    checker = _SupportChecker(draft_set, policy, client)
    if not draft_set.has_pins and not draft_set.hub:
        draft_set.possible_platforms = draft_set.possible_platforms[:1]
    if not draft_set.platforms:
        possible = draft_set.possible_platforms
        installable = (name for name in possible if not checker.support(draft_set.pythons, [name]).unavailable)
        draft_set.platforms = [next(installable, possible[0])]

    total = checker.support(draft_set.pythons, draft_set.platforms)
    forbids_markers = _forbids_markers(project, draft_set)
    left_out = []

    def accept(label: str, support: Support) -> bool:
        obstacle = _obstacle(draft_set, support, total, forbids_markers)
        if obstacle:
            log.debug("%s is not locked for %s: %s", draft_set.output, label, obstacle)
            left_out.append(f"{label}: {obstacle}")
        else:
            total.include(support)
        return not obstacle

    for python in draft_set.possible_pythons:
        if accept(f"Python {python}", checker.support([python], draft_set.platforms)):
            draft_set.pythons.append(python)
    for platform in draft_set.possible_platforms:
        if platform not in draft_set.platforms and accept(platform, checker.support(draft_set.pythons, [platform])):
            draft_set.platforms.append(platform)

    if draft_set.possible_platforms and draft_set.has_pins:
        draft_set.evidence.guess("the platforms are those that the pins install on")
    if left_out and (draft_set.hub or draft_set.recipe.universal):
        summary = "\n".join(["these targets are left out", *left_out])
        fix = "if you build for one, add it to the configuration; lock then says what it needs"
        draft_set.evidence.not_adopted(Origin(draft_set.existing_locks[0].path), summary, fix)
    draft_set.possible_pythons = []
    draft_set.possible_platforms = []
    _add_settings(draft_set, total)


def assume_targets(draft_set: DraftSet) -> None:
    """Settle a set's possible targets with no word from the index: keep the platforms that have pins of their own."""
    if not draft_set.possible_platforms and not draft_set.possible_pythons:
        return
    draft_set.pythons += draft_set.possible_pythons
    draft_set.platforms = draft_set.platforms or draft_set.possible_platforms[:1]
    for platform in draft_set.possible_platforms:
        if not draft_set.pins_on([platform]) <= draft_set.pins_on(draft_set.platforms):
            draft_set.platforms.append(platform)
    if any(len(pin.files) > 1 for lock in draft_set.existing_locks for pin in lock.pins):
        draft_set.settings["hashes"] = "all"
    draft_set.possible_pythons = []
    draft_set.possible_platforms = []


def _forbids_markers(project: Project, draft_set: DraftSet) -> bool:
    """Whether a rules_python that may not understand markers reads the locks."""
    if not draft_set.hub or any(pin.marker for lock in draft_set.existing_locks for pin in lock.pins):
        return False
    release = project.rules_python.release if project.rules_python else None
    return release is None or not release.since(rules_python.MARKERS)


def _obstacle(draft_set: DraftSet, support: Support, total: Support, forbids_markers: bool) -> str:
    """Why more targets should not join those that need `total`, or nothing if they should."""
    for name, reason in support.unavailable.items():
        if name not in total.unavailable:
            return reason
    if not support.kept <= total.kept:
        # Leaving the targets out would drop a pin.
        return ""
    for name in sorted(support.source - total.source):
        return f"{name} has no wheel"
    for name in sorted(support.yanked - total.yanked):
        return f"its file of {name} was yanked"
    if forbids_markers and (support.kept != total.kept or support.added != total.added):
        return "it needs other packages, and this rules_python may not read markers"
    if draft_set.hub or draft_set.recipe.universal:
        return ""

    # Nothing says that the lock was ever used there, so the targets must come at no cost.
    for name in sorted(support.added - total.added):
        return f"it needs {name}, which the lock does not have"
    needed = support.min_versions.get("glibc")
    if needed and needed[0] > total.min_versions.get("glibc", ((0, 0), ""))[0]:
        return f"{needed[1]} needs a newer glibc there"
    return ""


def _add_settings(draft_set: DraftSet, support: Support) -> None:
    evidence = draft_set.evidence
    for runtime, ((major, minor), package) in support.min_versions.items():
        draft_set.settings[runtime] = f"{major}.{minor}"
        evidence.guess(f"{package} needs {runtime} {major}.{minor}")
    if support.source:
        draft_set.add_names("allow-sdist", support.source)
        evidence.guess(f"built from source (no wheel available): {', '.join(sorted(support.source))}")
    if support.yanked:
        draft_set.add_names("allow-yanked", support.yanked)
        evidence.guess(f"pinned, although yanked: {', '.join(sorted(support.yanked))}")
    if support.wheel_hashes - support.used_hashes:
        draft_set.settings["hashes"] = "all"
        evidence.guess('hashes = "all" keeps the hashes that the locks have for other Pythons and platforms')


class _SupportChecker:
    """Follows the inputs with every pin kept, and relaxes the policy wherever a pin does not install."""

    def __init__(self, draft_set: DraftSet, policy: Policy, client: IndexClient) -> None:
        self._draft_set = draft_set
        self._policy = policy
        self._client = client
        self._platforms = {platform.name: platform for platform in policy.lock_set.platforms}
        self._by_target: dict[Target, Support] = {}

    def support(self, pythons: Iterable[Python], platforms: list[str]) -> Support:
        total = Support()
        for target in [Target(python, self._platforms[name]) for python in pythons for name in platforms]:
            if target not in self._by_target:
                self._by_target[target] = self._check(target)
            total.include(self._by_target[target])
        return total

    def _check(self, target: Target) -> Support:
        lock = self._draft_set.locks.get(target.python)
        pins = lock.pins_for(target) if lock else {}
        support = Support()
        problem = self._problem(target, pins, support)
        parallel_map(problem.index.project_page, list(pins), _PARALLEL_PAGES)
        candidates = Candidates(problem)
        forced = {name: pin.version for name, pin in pins.items() if candidates.allows(name, pin.version)}
        left_out: set[str] = set()
        while True:
            problem = self._problem(target, pins, support).forcing(forced)
            lines = [line for line in problem.lines if line.dependency.name not in left_out]
            graph, proof, _ = search(replace(problem, lines=lines, ignored=frozenset(left_out)))
            if graph:
                break
            assert proof
            if not _relax(support, forced, proof):
                name = next((dead_end.name for dead_end in dead_ends(proof)), proof.lines[0].dependency.name)
                support.unavailable.setdefault(name, f"no release of {name} installs there")
                left_out.add(name)

        for name, release in graph.releases.items():
            if name not in pins:
                support.added.add(name)
            elif pins[name].version == release.version:
                links = problem.index.project_page(name).versions.get(release.version, ())
                locked_hashes = {file.sha256 for file in pins[name].files}
                support.kept.add((name, release.version))
                support.used_hashes |= {file.sha256 for file in release.files}
                support.wheel_hashes |= {link.sha256 for link in links if link.tags} & locked_hashes
        return support

    def _problem(self, target: Target, pins: dict[str, Pin], support: Support) -> ResolutionProblem:
        platform = target.platform
        if platform.runtime in support.min_versions:
            target = Target(target.python, Platform(platform.name, support.min_versions[platform.runtime][0]))
        lock_set = self._policy.lock_set
        relaxed = replace(
            lock_set,
            allow_sdist=NamePatterns((*lock_set.allow_sdist.patterns, *support.source)),
            allow_yanked=NamePatterns(tuple(support.yanked)),
        )
        policy = replace(self._policy, lock_set=relaxed)
        request = TargetRequest(
            target=target, policy=policy, requirements=policy.lines_for(target), locked=pins, reuse=Reuse.NOTHING
        )
        return initial_problem(request, self._client, LockOptions())


def _relax(support: Support, forced: dict[str, Version], proof: Proof) -> bool:
    """Change one thing that a proof relies on. Returns False if there is nothing left to change."""
    for name, rejections in proof.rejections.items():
        if name in forced:
            _relax_for_pin(support, forced, name, rejections[forced[name]], proof.candidates.problem.target)
            return True

    dead_end = next(dead_ends(proof), None)
    if dead_end and dead_end.name not in forced and dead_end.name not in support.source:
        rejections = proof.rejections.get(dead_end.name, {})
        if any(rejection.has_source and not rejection.wheels for rejection in rejections.values()):
            support.source.add(dead_end.name)
            return True
    if dead_end and dead_end.rejected:
        return False
    # A requirement moves a pin, as it would in `lock`.
    names = [dead_end.name] if dead_end and dead_end.name in forced else sorted(proof.packages & forced.keys())
    for name in names:
        del forced[name]
    return bool(names)


def _relax_for_pin(
    support: Support, forced: dict[str, Version], name: str, rejection: Rejection, target: Target
) -> None:
    min_version = target.min_version_needed(rejection.wheels)
    if min_version:
        support.include(Support(min_versions={target.platform.runtime: (min_version, name)}))
    elif rejection.has_source and name not in support.source:
        support.source.add(name)
    elif rejection.code == Code.YANKED and name not in support.yanked:
        support.yanked.add(name)
    else:
        support.unavailable[name] = f"{name} {forced.pop(name)} {rejection.reason}"
