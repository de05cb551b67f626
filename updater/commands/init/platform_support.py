"""Choosing a set's targets by where its existing pins install, and adding the settings that those need."""

from __future__ import annotations

import logging
from dataclasses import replace

from updater.bazel import rules_python
from updater.commands.init.draft import Draft, DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.pin_support import Support, SupportChecker
from updater.commands.init.readers.project import Project
from updater.index.client import IndexClient
from updater.lockfile.format import read_lock
from updater.model.git import is_git_url, parse_git_url
from updater.model.target import DEFAULT_MIN_VERSIONS, Python, Target

log = logging.getLogger(__name__)


def choose_targets(project: Project, draft: Draft, draft_set: DraftSet, client: IndexClient) -> None:
    """Keep those of a set's possible targets that its pins install on, and add the settings that they need."""
    policy = draft.policy_of(draft_set)
    base_locks = {base.path: read_lock(draft.root, base.path) for base in policy.inputs.base_locks}
    urls = {name: url for lock in draft_set.existing_locks for name, url in lock.direct_urls.items()}
    policy = replace(
        policy,
        base_locks={path: lock for path, lock in base_locks.items() if lock},
        foreign_commits={name: parse_git_url(url) for name, url in urls.items() if is_git_url(url)},
    )
    checker = SupportChecker(draft_set, policy, client)
    if not draft_set.has_pins and not draft_set.hub:
        draft_set.possible_platforms = draft_set.possible_platforms[:1]
    _correct_guessed_python(draft_set, checker)
    if not draft_set.platforms:
        _choose_first_platform(draft, draft_set, checker)

    chooser = _Chooser(project, draft_set, checker)
    for python in draft_set.possible_pythons:
        chooser.try_python(python)
    for platform in draft_set.possible_platforms:
        if platform not in draft_set.platforms:
            chooser.try_platform(platform)

    if draft_set.possible_platforms and draft_set.has_pins:
        draft_set.evidence.guess("the platforms are those that the pins install on")
    if chooser.left_out and draft_set.locks:
        summary = "\n".join(["these targets are left out", *chooser.left_out])
        fix = "if you build for one, add it to the configuration; lock then says what it needs"
        report = draft_set.evidence.not_adopted if _is_for_all_targets(draft_set) else draft_set.evidence.note
        report(Origin(draft_set.existing_locks[0].path), summary, fix)
    draft_set.possible_pythons = []
    draft_set.possible_platforms = []
    _add_min_versions(draft_set, chooser.total, checker)
    _add_settings(draft_set, chooser.total)


def assume_targets(draft_set: DraftSet) -> None:
    """Settle a set's possible targets with no word from the index: keep the platforms in use or with own pins."""
    if not draft_set.possible_platforms and not draft_set.possible_pythons:
        return
    draft_set.pythons += draft_set.possible_pythons
    draft_set.platforms = draft_set.platforms or draft_set.possible_platforms[:1]
    for platform in draft_set.possible_platforms:
        is_in_use = platform in _platforms_in_use(draft_set) and platform not in draft_set.platforms
        if is_in_use or not draft_set.pins_on([platform]) <= draft_set.pins_on(draft_set.platforms):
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


def _is_for_all_targets(draft_set: DraftSet) -> bool:
    """Whether something says that its locks are used on more than the target that they were made on."""
    return bool(draft_set.hub or draft_set.recipe.universal)


def _platforms_in_use(draft_set: DraftSet) -> list[str]:
    """Those that its hub names, and those of the sets that build on it."""
    return [*draft_set.named_platforms, *(name for other in draft_set.dependents for name in other.platforms)]


def _correct_guessed_python(draft_set: DraftSet, checker: SupportChecker) -> None:
    """Take the nearest Python for which the fewest pins lack a file, or else a wheel."""
    if not draft_set.other_pythons or not draft_set.has_pins:
        return
    guess, lock = draft_set.pythons[0], draft_set.existing_locks[0]
    platform = checker.platforms[[*draft_set.platforms, *draft_set.possible_platforms][0]]

    def cost(python: Python) -> tuple[int, int]:
        target = Target(python, platform)
        needs = Support.of_all(checker.needs_of_pins(target, lock.pins_for(target)).values())
        return len(needs.unavailable), len(needs.source)

    best = min([guess, *draft_set.other_pythons], key=cost) if any(cost(guess)) else guess
    if best != guess:
        draft_set.pythons = [best]
        draft_set.locks = {best: lock}
        draft_set.evidence.guess(f"but {lock.path} is for Python {best}, for which more of its pins have wheels")


def _choose_first_platform(draft: Draft, draft_set: DraftSet, checker: SupportChecker) -> None:
    """A hub's lock for platforms on which it never installed does not keep the hub's main lock from being adopted."""
    possible = draft_set.possible_platforms
    installable = next((name for name in possible if not checker.support(draft_set.pythons, [name]).unavailable), None)
    draft_set.platforms = [installable or possible[0]]
    main = draft.sets[0]
    if not installable and draft_set.hub and draft_set.hub == main.hub and "linux-x86_64" not in possible:
        draft_set.is_required = draft_set is main or bool(draft_set.dependents)


class _Chooser:
    """Adds targets to a set, one at a time, if they do no harm."""

    def __init__(self, project: Project, draft_set: DraftSet, checker: SupportChecker) -> None:
        self._draft_set = draft_set
        self._checker = checker
        self._forbids_markers = _forbids_markers(project, draft_set)
        self.total = checker.support(draft_set.pythons, draft_set.platforms)
        """What the set's targets need so far."""
        self.left_out: list[str] = []
        """Each target that was not added, with the reason."""

    def try_python(self, python: Python) -> None:
        draft_set = self._draft_set
        support = self._checker.support([python], draft_set.platforms)
        is_in_use = any(python in other.pythons for other in draft_set.dependents)
        obstacle = self._failure(support) or ("" if is_in_use else self._cost(support))
        if self._accept(f"Python {python}", support, obstacle):
            draft_set.pythons.append(python)

    def try_platform(self, platform: str) -> None:
        draft_set = self._draft_set
        by_python = [self._checker.support([python], [platform]) for python in draft_set.pythons]
        support = Support.of_all(by_python)
        failure = self._failure(support)
        if all(map(self._failure, by_python)):
            draft_set.unusable_platforms.append(platform)
        if platform not in _platforms_in_use(draft_set):
            obstacle = failure or self._cost(support)
        else:
            # It stays for the Pythons that work there, if moving a pin makes the others work.
            obstacle = failure if platform in draft_set.unusable_platforms or not support.has_solution else ""
        if self._accept(platform, support, obstacle):
            draft_set.platforms.append(platform)

    def _accept(self, label: str, support: Support, obstacle: str) -> bool:
        if obstacle:
            log.debug("%s is not locked for %s: %s", self._draft_set.output, label, obstacle)
            self.left_out.append(f"{label}: {obstacle}")
        else:
            self.total.include(support)
        return not obstacle

    def _failure(self, support: Support) -> str:
        """Why the pins do not install on more targets. What fails on the set's own targets too says nothing."""
        reasons = [reason for name, reason in support.unavailable.items() if name not in self.total.unavailable]
        if not reasons and self.total.has_solution and not support.has_solution:
            reasons = list(support.unavailable.values())
        return reasons[0] if reasons else ""

    def _cost(self, support: Support) -> str:
        """What speaks against targets that are only a guess, or nothing."""
        total = self.total
        if not support.kept <= total.kept:
            # Leaving the targets out would drop a pin.
            return ""
        for name in sorted(support.source - total.source):
            return f"{name} has no wheel"
        for name in sorted(support.yanked - total.yanked):
            return f"its file of {name} was yanked"
        if self._forbids_markers and (support.kept != total.kept or support.added != total.added):
            return "it needs other packages, and this rules_python may not read markers"
        if not _is_for_all_targets(self._draft_set):
            for name in sorted(support.added - total.added):
                return f"it needs {name}, which the lock does not have"
        return ""


def _add_min_versions(draft_set: DraftSet, support: Support, checker: SupportChecker) -> None:
    """Each platform gets the glibc or macOS that its own pins need."""
    by_runtime: dict[str, dict[str, tuple[int, int]]] = {}
    for name, platform in checker.platforms.items():
        if name in draft_set.platforms:
            needed = support.min_versions.get(name)
            by_runtime.setdefault(platform.runtime, {})[name] = needed.version if needed else platform.min_version
    for name, ((major, minor), package) in support.min_versions.items():
        runtime = checker.platforms[name].runtime
        versions = by_runtime[runtime]
        if len(set(versions.values())) == 1:
            draft_set.settings[runtime] = f"{major}.{minor}"
        else:
            unusual = {name: version for name, version in versions.items() if version != DEFAULT_MIN_VERSIONS[runtime]}
            draft_set.settings[runtime] = {name: "{}.{}".format(*version) for name, version in unusual.items()}
        draft_set.evidence.guess(f"{package} needs {runtime} {major}.{minor} on {name}")


def _add_settings(draft_set: DraftSet, support: Support) -> None:
    evidence = draft_set.evidence
    if support.source:
        draft_set.add_names("allow-sdist", support.source)
        evidence.guess(f"built from source (no wheel available): {', '.join(sorted(support.source))}")
    if support.yanked:
        draft_set.add_names("allow-yanked", support.yanked)
        evidence.guess(f"pinned, although yanked: {', '.join(sorted(support.yanked))}")
    if support.wheel_hashes - support.used_hashes:
        draft_set.settings["hashes"] = "all"
        evidence.guess('hashes = "all" keeps the hashes that the locks have for other Pythons and platforms')
