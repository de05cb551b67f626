"""What the checks work on: the whole run, one wheel, and one venv."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from updater.model.errors import EnvironmentFailure
from updater.model.target import DEFAULT_SET, Platform, Python, Target
from updater.project.config.wheel import VenvSettings, WheelSettings
from updater.system import process
from updater.system.interpreters import find_interpreter
from updater.wheeltest import cuda
from updater.wheeltest.binaries import elf
from updater.wheeltest.earlier import EarlierReleases
from updater.wheeltest.fetcher import VenvFetcher
from updater.wheeltest.locker import Locker, VenvLock
from updater.wheeltest.shipped import ExtraContents
from updater.wheeltest.steps import Scope, Verdict
from updater.wheeltest.venv import Venv, host_environment
from updater.wheeltest.wheel import Wheel


@dataclass(frozen=True, kw_only=True)
class WheelTestOptions:
    """The command line of `updater wheel test`."""

    wheels: tuple[str, ...]
    extras: tuple[str, ...] | None = None
    """None stands for those that are configured."""
    all_extras: bool = False
    bare: bool = True
    """Whether to test each wheel without any extra too."""
    pythons: tuple[Python, ...] = ()
    set_name: str = DEFAULT_SET
    gpu: str = "auto"
    wheelhouse: Path | None = None
    bazel_layout: bool = False
    lowest: bool = False
    against: tuple[str, ...] = ()
    skip: frozenset[str] = frozenset()
    strict: bool = False
    keep: bool = False


class Host(NamedTuple):
    """An interpreter, and the target that is exactly it on this machine. A lock for it is what a user here gets."""

    interpreter: Path
    target: Target


@dataclass(kw_only=True)
class TestContext:
    """What all the checks of a run share."""

    root: Path
    options: WheelTestOptions
    settings: WheelSettings
    platform: Platform
    pythons: list[Python]
    configured_targets: list[Target]
    """All targets of the set, whatever `--python` says. There are none if the configuration names no Python."""
    locker: Locker
    fetcher: VenvFetcher
    earlier: EarlierReleases
    scratch: Path
    _hosts: dict[Python, Host] = field(default_factory=dict)

    @cached_property
    def gpu(self) -> cuda.Gpu:
        """The GPUs that tested code will see."""
        if self.options.gpu == "skip":
            return cuda.Gpu(absent="--gpu skip")
        return cuda.find_gpu(host_environment(self.settings.pass_env))

    def host(self, python: Python) -> Host:
        """Find an interpreter. Raises EnvironmentFailure."""
        if python not in self._hosts:
            interpreter = find_interpreter(python)
            if not interpreter:
                fix = f"uv python install {python}, or pyenv install {python}; or choose another with --python"
                raise EnvironmentFailure(f"Python {python} is not installed", fix=fix)
            exact = replace(python, patch=_patch_number(interpreter))
            self._hosts[python] = Host(interpreter, Target(exact, self.platform))
        return self._hosts[python]

    def earlier_wheel(self, wheel: Wheel) -> Wheel | None:
        """Return the wheel that `--against` compares this one with, if there is one."""
        return self.earlier.wheel_for(wheel, self.pythons, self.platform)


@dataclass(kw_only=True)
class WheelSession:
    """The test of one wheel file."""

    context: TestContext
    wheel: Wheel
    extras: list[str]
    """Those to test."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    venvs: list[VenvSession] = field(default_factory=list)
    """Those that it was meant to be tested in on this host."""
    _extra_contents: dict[Target, ExtraContents] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        """Identifies its steps in the report."""
        return Scope(wheel=self.wheel.path.name, package=self.wheel.name)

    @property
    def settings(self) -> WheelSettings:
        """The settings of its package."""
        return self.context.settings.for_package(self.wheel.name)

    @property
    def earlier(self) -> Wheel | None:
        """The baseline, if there is one."""
        return self.context.earlier_wheel(self.wheel)

    def extra_contents(self, target: Target) -> ExtraContents:
        """Return what the wheel's extras would install on a target."""
        if target not in self._extra_contents:
            self._extra_contents[target] = ExtraContents(self.context.locker, self.wheel, target, self.extras)
        return self._extra_contents[target]


@dataclass(kw_only=True)
class VenvSession:
    """The test of one wheel in one venv. The later fields are filled in by its steps."""

    parent: WheelSession
    python: Python
    extra: str = ""
    bazel_layout: bool = False
    highest: VenvSession | None = None
    """In a venv of `--lowest`, the ordinary test of the same Python and extra."""
    lowered: dict[str, Version] | None = None
    """In the search for a wrong lower bound, the only dependencies that are below their version in `highest`."""
    only_names: frozenset[str] | None = None
    """In that search, the only modules and entry points to load."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)
    lock: VenvLock = field(init=False)
    wheels: dict[Wheel, str] = field(default_factory=dict)
    """All that is installed, each with its sha256."""
    library_wheels: list[Wheel] = field(default_factory=list)
    """The wheels whose libraries must be the ones in use: those of the extra, and any that has CUDA libraries."""
    baseline: VenvSession | None = None
    """The earlier release in a venv like this one, once a step has needed it."""
    no_baseline: str = ""
    """Why the earlier release could not be installed."""
    selected_modules: set[str] = field(default_factory=set)
    loaded_names: set[str] = field(default_factory=set)
    """The modules and entry points that loaded."""
    failed_names: set[str] = field(default_factory=set)
    failed_before: set[str] = field(default_factory=set)
    """Those that fail as they do in the earlier release."""
    loaded_files: set[str] = field(default_factory=set)
    """The files that imports and smoke lines mapped."""

    @property
    def context(self) -> TestContext:
        """The run."""
        return self.parent.context

    @property
    def wheel(self) -> Wheel:
        """The wheel under test."""
        return self.parent.wheel

    @property
    def settings(self) -> WheelSettings:
        """The settings of the wheel's package."""
        return self.parent.settings

    @property
    def tests(self) -> VenvSettings:
        """The user's own tests for this venv."""
        return self.settings.for_venv(self.extra)

    @property
    def host(self) -> Host:
        """The interpreter. Raises EnvironmentFailure, so ask within a step."""
        return self.context.host(self.python)

    @property
    def scope(self) -> Scope:
        """Identifies its steps in the report."""
        return replace(
            self.parent.scope,
            python=str(self.python),
            extra=self.extra,
            bazel_layout=self.bazel_layout,
            lowest=self.highest is not None,
        )

    @cached_property
    def has_cuda(self) -> bool:
        """Whether an installed wheel has a CUDA library. Ask after the step `lock`."""
        return any(map(has_cuda_library, self.wheels))

    @property
    def checks_libraries(self) -> bool:
        """Whether the steps on shared libraries apply, so that what is loaded must be traced."""
        return bool(self.extra or self.tests.runpath or self.tests.gpu_smoke) or self.has_cuda

    @cached_property
    def venv(self) -> Venv:
        """The venv, which the step `install` creates."""
        folder = tempfile.mkdtemp(prefix=f"{self.python}-{self.extra or 'bare'}-", dir=self.context.scratch)
        return Venv(folder=Path(folder), bazel_layout=self.bazel_layout, pass_env=self.settings.pass_env)

    def in_bazel_layout(self) -> VenvSession:
        """Return a session that tests the same lock with each wheel in a folder of its own."""
        session = VenvSession(parent=self.parent, python=self.python, extra=self.extra, bazel_layout=True)
        session.verdicts["lock"] = self.verdicts["lock"]
        if self.wheels:
            session.lock = self.lock
            session.wheels = self.wheels
            session.library_wheels = self.library_wheels
        return session

    def remove_venv(self) -> None:
        """Delete the venv and all that its tests wrote."""
        shutil.rmtree(self.venv.folder, ignore_errors=True)
        if self.baseline:
            self.baseline.remove_venv()


def has_cuda_library(wheel: Wheel) -> bool:
    """Return whether a wheel contains one of NVIDIA's libraries."""
    return any(cuda.is_cuda_library(elf.library_stem(path)) for path in wheel.libraries)


def _patch_number(interpreter: Path) -> int:
    command = [str(interpreter), "-I", "-S", "-c", "import sys; print(sys.version_info[2])"]
    outcome = process.run(command, env=process.clean_environment(), timeout=60)
    if not outcome.stdout.strip().isdecimal():
        raise EnvironmentFailure(f"{interpreter} does not run: {outcome.tail()}")
    return int(outcome.stdout)
