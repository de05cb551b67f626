"""What the generated files are made from: the settings and the locks, grouped as Bazel needs them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from updater.bazel.generated_files import GeneratedFiles
from updater.bazel.syntax import Extension
from updater.bazel.user_module import UserModule, read_user_module
from updater.model.lock import Lock, Pin
from updater.model.target import Python, Target
from updater.project.config.bazel import BazelSettings, RulesRelease
from updater.project.config.bazel_attributes import Value
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet, LockSpec
from updater.project.policy import Policy, read_policy


@dataclass(frozen=True)
class PythonLocks:
    """The locks that a hub has for one Python: a single lock, or several for different platforms."""

    python: Python
    locks: Mapping[LockSpec, Lock]

    @property
    def set_names(self) -> list[str]:
        """The sets that the locks belong to. There are several if they share the hub."""
        return list(dict.fromkeys(spec.set_name for spec in self.locks))

    @cached_property
    def pins(self) -> list[Pin]:
        """The pins that apply to this Python on any platform."""
        # Comparing pins by value would cost more than all else that is done with them.
        return list({id(pin): pin for pins in self.pins_by_target.values() for pin in pins.values()}.values())

    @cached_property
    def pins_by_target(self) -> dict[Target, dict[str, Pin]]:
        """The pins that apply to this Python on each platform, by name."""
        return {target: lock.pins_for(target) for spec, lock in self.locks.items() for target in spec.targets}


@dataclass(frozen=True)
class Context:
    """The configuration and the locks that exist. Every writer takes one."""

    config: Config
    settings: BazelSettings
    locks: Mapping[LockSpec, Lock]
    """Those of the sets that have a hub."""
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

    @cached_property
    def user_module(self) -> UserModule:
        """What the user's MODULE.bazel says. It is empty in WORKSPACE mode."""
        return read_user_module(GeneratedFiles(self.config)) if self.is_bzlmod else UserModule()

    @property
    def is_all_dev(self) -> bool:
        """Whether every hub is a `dev_dependency`, so that what serves the hubs is one too."""
        return self.settings.dev_hubs.issuperset(self.hub_names)

    def variable(self, name: str) -> str:
        """Return a name to bind in MODULE.bazel. A library's block shares one scope with the user's statements."""
        while self.settings.library and name in self.user_module.variables:
            name = f"updater_{name}"
        return name

    def extension(self, label: str, name: str, *, dev_dependency: bool) -> Extension:
        """Return a use of a module extension."""
        return Extension(label, name, self.variable(f"dev_{name}" if dev_dependency else name), dev_dependency)

    @property
    def sets(self) -> list[LockSet]:
        """The sets that have a hub, the default one first."""
        return [lock_set for name, lock_set in self.config.sets.items() if name in self.settings.hubs]

    @property
    def hub_names(self) -> list[str]:
        """The name of each hub, as in `@pypi//numpy`."""
        return list(dict.fromkeys(self.settings.hubs.values()))

    @cached_property
    def all_locks(self) -> list[PythonLocks]:
        """The locks of every hub, for each of its Pythons."""
        return [python_locks for hub_name in self.hub_names for python_locks in self.locks_of_hub(hub_name)]

    @property
    def pins(self) -> list[Pin]:
        """The pins of every lock."""
        return [pin for lock in self.locks.values() for pin in lock.pins]

    @property
    def pythons(self) -> list[Python]:
        """The Pythons of all hubs, oldest first."""
        return sorted({python for lock_set in self.sets for python in lock_set.pythons}, key=_python_order)

    @property
    def default_python(self) -> Python:
        """The configured default, or else the oldest, so that adding a newer Python changes no build."""
        if self.settings.default_python:
            return self.settings.default_python
        pythons = self.sets[0].pythons
        return next((python for python in pythons if not python.free_threaded), pythons[0])

    @cached_property
    def policies(self) -> dict[str, Policy]:
        """The policy of each set that has a hub, by its name."""
        return {lock_set.name: read_policy(self.config, lock_set) for lock_set in self.sets}

    @cached_property
    def cpus_with_both_libcs(self) -> set[str]:
        """The CPUs on which a hub has wheels for musl, and is locked for glibc too."""
        cpus = set()
        for python_locks in self.all_locks:
            platforms = [target.platform for target in python_locks.pins_by_target]
            with_glibc = {platform.machine for platform in platforms if platform.runtime == "glibc"}
            with_both = {platform.machine for platform in platforms if platform.runtime == "musl"} & with_glibc
            if with_both and any("musllinux" in file.name for pin in python_locks.pins for file in pin.files):
                cpus |= with_both
        return cpus

    def sets_of_hub(self, hub_name: str) -> list[LockSet]:
        """Return the sets that share a hub."""
        return [lock_set for lock_set in self.sets if self.settings.hubs[lock_set.name] == hub_name]

    def locks_of_hub(self, hub_name: str) -> list[PythonLocks]:
        """Return a hub's locks. A Python with no lock yet is left out: one missing file would fail the whole hub."""
        by_python: dict[Python, dict[LockSpec, Lock]] = {}
        for lock_set in self.sets_of_hub(hub_name):
            for spec in lock_set.locks:
                if spec in self.locks:
                    by_python.setdefault(spec.python, {})[spec] = self.locks[spec]
        return [PythonLocks(python, by_python[python]) for python in sorted(by_python, key=_python_order)]

    def configured_attribute(self, python_locks: PythonLocks, name: str) -> Value | None:
        """Return what the user's `pip-parse` gives an attribute for these locks, if anything."""
        values = [self.settings.pip_parse[set_name].get(name) for set_name in python_locks.set_names]
        return next((value for value in reversed(values) if value is not None), None)

    def locks_for(self, hub_name: str, python: Python) -> PythonLocks | None:
        """Return the locks that a hub has for a Python, if any. Those of 3.12 also serve 3.12.8."""
        for candidate in self.locks_of_hub(hub_name):
            if candidate.python.sort_key == python.sort_key and candidate.python.patch in (None, python.patch):
                return candidate
        return None


def locks_with_hub(config: Config, settings: BazelSettings, locks: Mapping[LockSpec, Lock]) -> dict[LockSpec, Lock]:
    """Return the locks that Bazel reads, in the order of the configuration."""
    return {spec: locks[spec] for spec in config.locks if spec in locks and spec.set_name in settings.hubs}


def _python_order(python: Python) -> tuple[tuple[int, bool], int]:
    return python.sort_key, -1 if python.patch is None else python.patch
