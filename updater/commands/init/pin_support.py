"""Asking the index and the resolver what it takes to install a set's existing pins on a target."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from packaging.version import Version

from updater.commands.init.draft import DraftSet
from updater.index.client import IndexClient
from updater.model.codes import Code
from updater.model.lock import Pin
from updater.model.patterns import NamePatterns
from updater.model.release import wheels_for
from updater.model.target import Platform, Python, Target
from updater.project.policy import Policy
from updater.resolver.diagnose.blockers import Blocker
from updater.resolver.diagnose.lost_pins import find_lost_pins
from updater.resolver.options import ResolveOptions
from updater.resolver.request import Reuse, TargetRequest
from updater.resolver.resolve import resolve, solve_peers
from updater.resolver.solution import Solution
from updater.resolver.target_index import Rejection, TargetIndex
from updater.system.threads import parallel_map

_PARALLEL_PAGES = 16
_OPTIONS = ResolveOptions()


class MinVersion(NamedTuple):
    """A glibc or macOS that is newer than the configured one, and a package that needs it."""

    version: tuple[int, int]
    package: str


@dataclass
class Support:
    """What it takes to install a lock's pins on some targets."""

    min_versions: dict[str, MinVersion] = field(default_factory=dict)
    """By platform."""
    source: set[str] = field(default_factory=set)
    yanked: set[str] = field(default_factory=set)
    unavailable: dict[str, str] = field(default_factory=dict)
    """The packages that no setting makes installable, each with a sentence that says why."""
    has_solution: bool = True
    """False if moving those packages would not help either."""
    kept: set[tuple[str, Version]] = field(default_factory=set)
    """The pins that the inputs lead to."""
    added: set[str] = field(default_factory=set)
    """The packages that the inputs lead to, and that the lock lacks."""
    used_hashes: set[str] = field(default_factory=set)
    wheel_hashes: set[str] = field(default_factory=set)
    """Those that the lock has of any wheel of the kept pins."""

    @classmethod
    def of_all(cls, parts: Iterable[Support]) -> Support:
        """Return what several pins or targets need together."""
        total = cls()
        for part in parts:
            total.include(part)
        return total

    def include(self, other: Support) -> None:
        """Add the needs of more pins or targets."""
        for platform, needed in other.min_versions.items():
            self.min_versions[platform] = max(needed, self.min_versions.get(platform, needed))
        self.source |= other.source
        self.yanked |= other.yanked
        self.unavailable = other.unavailable | self.unavailable
        self.has_solution = self.has_solution and other.has_solution
        self.kept |= other.kept
        self.added |= other.added
        self.used_hashes |= other.used_hashes
        self.wheel_hashes |= other.wheel_hashes


class SupportChecker:
    """Resolves a target with the settings that all its pins need, and keeps those of the pins that it uses."""

    def __init__(self, draft_set: DraftSet, policy: Policy, client: IndexClient) -> None:
        self._draft_set = draft_set
        self._policy = policy
        self._client = client
        self._by_target: dict[Target, Support] = {}
        self.platforms = {platform.name: platform for platform in policy.lock_set.platforms}
        """As they are configured so far, by name."""

    def support(self, pythons: Iterable[Python], platforms: list[str]) -> Support:
        """Return what some Pythons need on some platforms."""
        targets = [Target(python, self.platforms[name]) for python in pythons for name in platforms]
        for target in targets:
            if target not in self._by_target:
                self._by_target[target] = self._check(target)
        return Support.of_all(self._by_target[target] for target in targets)

    def needs_of_pins(self, target: Target, pins: dict[str, Pin]) -> dict[str, Support]:
        """Return what each pin needs by itself, going only by the files that its index lists."""
        index = TargetIndex(self._client, self._request(target, pins, Support()))
        needs = parallel_map(partial(_needs_of_pin, index), list(pins.values()), _PARALLEL_PAGES)
        return dict(zip(pins, needs, strict=True))

    def _check(self, target: Target) -> Support:
        lock = self._draft_set.locks.get(target.python)
        pins = lock.pins_for(target) if lock else {}
        needs = self.needs_of_pins(target, pins)
        settings = Support.of_all(needs.values())
        request = self._request(target, pins, settings)
        solutions = solve_peers([request], self._client, _OPTIONS)
        builds: set[str] = set()
        if not solutions:
            blockers = resolve([request], self._client).blockers
            builds = {name for blocker in blockers for name in blocker.source_builds}
            settings.source |= builds
            solutions = solve_peers([self._request(target, pins, settings)], self._client, _OPTIONS) if builds else []
            if not solutions:
                return replace(settings, unavailable=_reasons(blockers), has_solution=False)

        support = _support_of(solutions[0], needs)
        support.source |= builds & solutions[0].graph.releases.keys()
        support.added -= lock.names_for(target) if lock else set()
        return support

    def _request(self, target: Target, pins: dict[str, Pin], settings: Support) -> TargetRequest:
        name = target.platform.name
        if name in settings.min_versions:
            target = Target(target.python, Platform(name, settings.min_versions[name].version))
        lock_set = self._policy.lock_set
        relaxed = replace(
            lock_set,
            allow_sdist=NamePatterns((*lock_set.allow_sdist.patterns, *sorted(settings.source))),
            allow_yanked=NamePatterns(tuple(sorted(settings.yanked))),
        )
        policy = replace(self._policy, lock_set=relaxed)
        return TargetRequest(
            target=target, policy=policy, requirements=policy.lines_for(target), locked=pins, reuse=Reuse.NOTHING
        )


def _needs_of_pin(index: TargetIndex, pin: Pin) -> Support:
    rejection = index.installable_files(pin.name, pin.version)
    if not isinstance(rejection, Rejection):
        return Support()
    links = index.project_page(pin.name).versions.get(pin.version, ())
    is_yanked = rejection.code == Code.YANKED or (links and all(link.yanked for link in links))
    support = Support(yanked={pin.name} if is_yanked else set())
    min_version = index.target.min_version_needed(rejection.wheels)
    if min_version:
        support.min_versions[index.target.platform.name] = MinVersion(min_version, pin.name)
    elif rejection.has_source:
        support.source.add(pin.name)
    elif rejection.code != Code.YANKED:
        support.unavailable[pin.name] = f"{pin} {rejection.reason}"
    return support


def _support_of(solution: Solution, needs: dict[str, Support]) -> Support:
    problem = solution.problem
    pins = problem.request.locked
    support = Support(unavailable=_reasons(find_lost_pins(problem, solution.graph)))
    for name, release in solution.graph.releases.items():
        if name not in pins:
            support.added.add(name)
        elif pins[name].version == release.version:
            links = problem.index.project_page(name).versions.get(release.version, ())
            locked_hashes = {file.sha256 for file in pins[name].files}
            support.include(needs[name])
            support.kept.add((name, release.version))
            support.used_hashes |= {file.sha256 for file in release.files}
            support.wheel_hashes |= {link.sha256 for link in links if link.tags} & locked_hashes
        elif name in needs[name].source and not wheels_for(problem.target, release.files):
            # An input has moved it to a release that has no wheel either.
            support.source.add(name)
    return support


def _reasons(blockers: list[Blocker]) -> dict[str, str]:
    findings = [blocker.finding for blocker in blockers if blocker.finding.severity == "error"]
    return {finding.package or "": finding.summary for finding in findings}
