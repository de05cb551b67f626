"""What each release of rules_python can do, as read from its tags."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.target import Python
from updater.project.config.bazel import NEWEST_RULES_PYTHON, RulesRelease
from updater.project.config.loader import Config
from updater.system.secrets import VARIABLE, without_credentials

HUB_ALIASES = "0.27.0"
CYCLES = "0.28.0"
HOST_INTERPRETER = "0.29.0"
ENVSUBST = "0.30.0"
BY_PLATFORM = "0.33.0"
MARKERS = "0.35.0"
FREE_THREADING = "0.39.0"
ROOT_USER = "1.3.0"
DEFAULTS = "1.4.0"
FREE_THREADED_PLATFORMS = "1.6.0"
WINDOWS_ARM = "1.7.0"
TARGET_PLATFORMS = "1.8.0"
DOWNLOADER = "2.0.0"
RESERVED_HUB = "2.2.0"

PRERELEASE_MINOR = 15
# Each release that changed the list of interpreters, with those that it added and dropped.
_PATCHES_OF_1_9_1 = "10.20 11.15 12.13 13.12 13.13 14.3 14.4"
_INTERPRETERS = {
    "0.26.0": (
        "8.10 8.12 8.13 8.15 8.16 8.17 8.18 9.10 9.12 9.13 9.15 9.16 9.17 9.18"
        " 10.2 10.4 10.6 10.8 10.9 10.11 10.12 10.13 11.1 11.3 11.4 11.5 11.6 12.0",
        "",
    ),
    "0.30.0": ("11.7 12.1", ""),
    "0.32.0": ("8.19 9.19 10.14 11.8 11.9 12.2 12.3", ""),
    "0.35.0": ("12.4", ""),
    "0.37.0": ("8.20 9.20 10.15 11.10 12.7 13.0", ""),
    "1.1.0": ("9.21 10.16 11.11 12.8 13.1", ""),
    "1.4.0": ("12.9 13.2", "8.10 8.12 8.13 8.15 8.16 8.17 8.18 8.19"),
    "1.5.0": ("9.23 10.18 11.13 12.11 13.4", "11.11"),
    "1.6.0": ("13.6", ""),
    "1.7.0": ("9.24 10.19 11.14 12.12 13.9 14.0 15.0a1", ""),
    "1.8.0": (
        "9.25 13.10 13.11 14.1 14.2",
        "8.20 9.10 9.12 9.13 9.15 9.16 9.17 9.18 9.19 9.20 9.21 9.23 9.24",
    ),
    "1.9.1": (_PATCHES_OF_1_9_1, ""),
    "2.0.0": ("", _PATCHES_OF_1_9_1),
    "2.0.2": (_PATCHES_OF_1_9_1, ""),
}
_MILESTONES = sorted(map(RulesRelease.parse, {*_INTERPRETERS, CYCLES, BY_PLATFORM, MARKERS, FREE_THREADING}))


@dataclass(frozen=True)
class Need:
    """Something that a release must be able to do."""

    lack: str
    """Follows "rules_python 1.0.0" in a sentence."""
    met_by: Callable[[RulesRelease], bool]
    fix: str = ""
    """A way out other than another release."""


def since(first: str, lack: str, fix: str = "") -> Need:
    return Need(lack, lambda release: release.since(first), fix)


def interpreters(release: RulesRelease) -> set[str]:
    found: set[str] = set()
    for changed, (added, dropped) in _INTERPRETERS.items():
        if release.since(changed):
            found = (found | set(added.split())) - set(dropped.split())
    return {f"3.{each}" for each in found}


def is_known(release: RulesRelease) -> bool:
    return release <= RulesRelease.parse(NEWEST_RULES_PYTHON)


def _has(python: Python, release: RulesRelease) -> bool:
    """A release that is newer than these tables is trusted with any Python that it may have gained."""
    if not is_known(release) and python.minor > 8:
        return True
    return any(f"{each}.".startswith(f"{python.version}.") for each in interpreters(release))


def _free_threads(mode: str, release: RulesRelease) -> bool:
    # WORKSPACE toolchains of 1.5 and 1.6 ignore the flag, and always give the interpreter with the GIL.
    ignores_flag = mode == "workspace" and release.since("1.5.0") and not release.since("1.7.0")
    return release.since(FREE_THREADING) and not ignores_flag


def needs_of(config: Config, mode: str) -> Iterator[Need]:
    """What the configuration alone asks of rules_python."""
    for python in dict.fromkeys(python for each in config.sets.values() for python in each.pythons):
        newest = interpreters(RulesRelease.parse(NEWEST_RULES_PYTHON))
        patches = sorted((each for each in newest if each.startswith(f"{python.short}.")), key=lambda v: (len(v), v))
        fix = f"take {python.short}, or one of {', '.join(patches)}" if python.patch is not None and patches else ""
        yield Need(f"has no Python {python.version}", partial(_has, python), fix)
        if python.free_threaded:
            yield Need("cannot select a free-threaded Python", partial(_free_threads, mode))
    for lock_set in config.sets.values():
        machines = {(platform.system, platform.machine) for platform in lock_set.platforms}
        if "{platform}" in lock_set.output and len(machines) > len({system for system, _ in machines}):
            yield since(BY_PLATFORM, "cannot take a lock for each processor")
        if any(VARIABLE.search(without_credentials(each.url)) for each in (lock_set.index, *lock_set.bound_indexes)):
            yield since(ENVSUBST, "cannot fill in a variable in an index's address")


def first_release(needs: Iterable[Need], above: RulesRelease) -> RulesRelease | None:
    needs = list(needs)
    return next((each for each in _MILESTONES if each > above and all(need.met_by(each) for need in needs)), None)


def unmet(config: Config, release: RulesRelease, needs: Iterable[Need]) -> list[Finding]:
    needs = list({need.lack: need for need in needs}.values())
    enough = first_release(needs, release)
    findings = []
    for need in needs:
        if need.met_by(release):
            continue
        earlier = [each for each in _MILESTONES if each < release and need.met_by(each)]
        if first := first_release([need], release):
            verdict, fix = f"the first release that can is {first}", f'set rules-python = "{enough or first}"'
        elif earlier:
            verdict, fix = f"{earlier[-1]} still could", need.fix or f'set rules-python = "{earlier[-1]}"'
        else:
            verdict, fix = f"no release up to {NEWEST_RULES_PYTHON} can", need.fix or "remove it from python"
        line = config.table.table("bazel").line("rules-python")
        summary = f"rules_python {release} {need.lack}: {verdict}"
        findings.append(Finding(code=Code.RULES_PYTHON, summary=summary, fix=fix, path=config.name, line=line))
    return findings
