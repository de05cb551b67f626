"""What the generated files are made from: the settings and the locks, grouped as Bazel needs them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from updater.model.lock import Lock, Pin
from updater.model.target import DEFAULT_SET, Python, Target
from updater.project.config.bazel import BazelSettings, RulesRelease
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet, LockSpec


@dataclass(frozen=True)
class PythonLocks:
    """The locks of one set for one Python: a single lock, or one for each platform."""

    lock_set: LockSet
    python: Python
    locks: Mapping[LockSpec, Lock]

    @property
    def pins(self) -> list[Pin]:
        """The pins of all these locks."""
        return [pin for lock in self.locks.values() for pin in lock.pins]

    @property
    def pins_by_target(self) -> dict[Target, dict[str, Pin]]:
        """The pins that apply to this Python on each platform, by name."""
        return {target: lock.pins_for(target) for spec, lock in self.locks.items() for target in spec.targets}


@dataclass(frozen=True)
class Context:
    """The configuration and the locks that exist. Every writer takes one."""

    config: Config
    settings: BazelSettings
    locks: Mapping[LockSpec, Lock]
    lock_labels: Mapping[str, str] = field(default_factory=dict)
    """The label of each lock, by its path. Empty if the context is only used for findings."""

    @property
    def release(self) -> RulesRelease:
        """The release of rules_python to write for."""
        return self.settings.rules_python

    @property
    def is_bzlmod(self) -> bool:
        """Whether to write for MODULE.bazel, rather than for WORKSPACE."""
        return self.settings.mode == "bzlmod"

    @property
    def sets(self) -> list[LockSet]:
        """Every set, the default one first."""
        return list(self.config.sets.values())

    @property
    def pythons(self) -> list[Python]:
        """The Pythons of all sets, oldest first."""
        return sorted({python for lock_set in self.sets for python in lock_set.pythons}, key=_python_order)

    @property
    def default_python(self) -> Python:
        """The configured default, or else the oldest, so that adding a newer Python changes no build."""
        if self.settings.default_python:
            return self.settings.default_python
        pythons = self.config.sets[DEFAULT_SET].pythons
        return next((python for python in pythons if not python.free_threaded), pythons[0])

    def hub_name(self, lock_set: LockSet) -> str:
        """Return the name in the labels of a set's packages, as in `@pypi//numpy`."""
        if lock_set.name == DEFAULT_SET:
            return self.settings.hub
        # The set's name goes first, because a WORKSPACE has a repository HUB_PACKAGE for each package.
        prefix = re.sub(r"[.-]", "_", lock_set.name.lower())
        if prefix[0].isdigit():
            prefix = f"set_{prefix}"
        return f"{prefix}_{self.settings.hub}"

    def locks_by_python(self, lock_set: LockSet) -> list[PythonLocks]:
        """Return a set's locks. A Python with no lock yet is left out: one missing file would fail the whole hub."""
        by_python: dict[Python, dict[LockSpec, Lock]] = {}
        for spec in lock_set.locks:
            if spec in self.locks:
                by_python.setdefault(spec.python, {})[spec] = self.locks[spec]
        return [PythonLocks(lock_set, python, locks) for python, locks in by_python.items()]

    def locks_for(self, lock_set: LockSet, python: Python) -> PythonLocks | None:
        """Return the locks that a set has for a Python, if any. Those of 3.12 also serve 3.12.8."""
        for candidate in self.locks_by_python(lock_set):
            if candidate.python.sort_key == python.sort_key and candidate.python.patch in (None, python.patch):
                return candidate
        return None


def _python_order(python: Python) -> tuple[tuple[int, bool], int]:
    return python.sort_key, -1 if python.patch is None else python.patch
