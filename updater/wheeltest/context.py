"""The steps for one wheel on one Python, bare or with one extra."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from updater.model.patterns import NamePatterns
from updater.model.target import Target
from updater.model.wording import count
from updater.project.config.wheel import ExtraSettings, WheelSettings
from updater.system.paths import is_inside_workspace, workspace_path
from updater.wheeltest.checks.gpu import Gpu, check_on_gpu
from updater.wheeltest.checks.imports import import_all, judge_imports, top_packages
from updater.wheeltest.checks.libraries import check_origins, shipped_libraries
from updater.wheeltest.checks.overlap import check_overlap
from updater.wheeltest.checks.runpath import check_runpath
from updater.wheeltest.checks.smoke import judge_lines, run_lines, run_pytest
from updater.wheeltest.fetcher import Supply
from updater.wheeltest.importing.modules import modules_to_import, packages_of
from updater.wheeltest.locker import PYTEST, Closure, lines_of, wheel_line
from updater.wheeltest.probe import Run
from updater.wheeltest.step_runner import Journal, needs
from updater.wheeltest.steps import Scope, Verdict, judge, skipped
from updater.wheeltest.venv import Venv
from updater.wheeltest.wheel import Wheel


@dataclass(frozen=True)
class Bench:
    """What all the trials of a run share."""

    root: Path
    settings: WheelSettings
    supply: Supply
    journal: Journal
    scratch: Path
    gpu: Callable[[], Gpu]
    require_gpu: bool
    bazel_layout: bool
    keep: bool
    kept: dict[Scope, Path] = field(default_factory=dict)
    """The Python of each venv that is left for debugging."""


class Trial:
    def __init__(self, bench: Bench, wheel: Wheel, scope: Scope, host: Callable[[], tuple[Path, Target]]) -> None:
        """`host` finds the interpreter. It is asked within a step, which reports its failure."""
        self.bench, self.wheel, self.scope, self._host = bench, wheel, scope, host
        settings = bench.settings
        bare = ExtraSettings(settings.smoke, pytest=settings.pytest)
        self.own = settings.extras.get(scope.extra, ExtraSettings()) if scope.extra else bare
        self._closure: Closure | None = None
        self._wheels: dict[Wheel, str] = {}
        self._shipped: list[Wheel] = []

    def run(self, unless: str) -> None:
        journal, allowed = self.bench.journal, NamePatterns(self.bench.settings.allow_overlap)
        unless = needs("lock", journal.run(self.scope, "lock", self._lock, unless))
        journal.run(self.scope, "overlap", lambda: check_overlap(list(self._wheels), allowed), unless)
        for apart in [False, True] if self.bench.bazel_layout else [False]:
            self._in_layout(replace(self.scope, bazel_layout=apart), unless)

    def _lock(self) -> Verdict:
        interpreter, target = self._host()
        supply, extra = self.bench.supply, self.scope.extra
        closure = self._closure = supply.locker.lock(target, [wheel_line(self.wheel, extra)])
        self._wheels = supply.wheels(closure, interpreter)
        brought = closure.brought_by(self.wheel, extra) if extra else set()
        self._shipped = [wheel for wheel in self._wheels if wheel.name in brought]
        project = supply.locker.project_pins(target)
        shared = [pin for name, pin in closure.pins.items() if name in project and name != self.wheel.name]
        moved = [
            (str(pin), f"the project pins {project[pin.name].version}")
            for pin in shared
            if pin.version != project[pin.name].version
        ]
        summary = f"{count(len(closure.pins), 'package')}, {len(shared) - len(moved)} at the project's pins"
        summary += f", {len(brought)} from the extra" * bool(extra)
        return judge([*closure.warnings, *supply.unverified(closure)], summary, moved)

    def _in_layout(self, scope: Scope, unless: str) -> None:
        bench, apart = self.bench, scope.bazel_layout
        if scope.extra:
            bench.journal.run(scope, "runpath", lambda: self._runpath(apart), unless)
        folder = Path(tempfile.mkdtemp(prefix=f"{scope.python}-{scope.extra or 'bare'}-", dir=bench.scratch))
        venv = Venv(folder, apart, bench.settings.pass_env)
        installed = bench.journal.run(scope, "install", lambda: self._install(venv), unless)
        self._exercise(scope, venv, needs("install", installed))
        if bench.keep and venv.root.exists():
            bench.kept[scope] = venv.python
        else:
            shutil.rmtree(folder, ignore_errors=True)

    def _install(self, venv: Venv) -> Verdict:
        venv.create(self._host()[0])
        return venv.install(self._wheels)

    def _exercise(self, scope: Scope, venv: Venv, unless: str) -> None:
        bench, settings, traced = self.bench, self.bench.settings, bool(scope.extra)
        runs: list[Run] = []

        def imports() -> Verdict:
            names = modules_to_import(self.wheel, settings, bench.root)
            # The bare venv tries them all. Here the question is what the top packages load.
            names = top_packages(names) if scope.extra else names
            results = import_all(venv, names, settings.import_timeout, trace=traced)
            runs.extend(results.values())
            return judge_imports(names, results)

        def smoke() -> Verdict:
            results = run_lines(venv, self.own.smoke, settings.smoke_timeout, trace=traced)
            runs.extend(results)
            return judge_lines(self.own.smoke, results)

        if not scope.bazel_layout:
            bench.journal.run(scope, "consistency", venv.check_consistency, unless)
        bench.journal.run(scope, "imports", imports, unless)
        bench.journal.run(scope, "smoke", smoke, unless)
        if scope.extra:
            bench.journal.run(scope, "libraries", lambda: self._libraries(venv, runs), unless)
            bench.journal.run(scope, "gpu-smoke", lambda: self._on_gpu(venv), unless)
        if self.own.pytest:
            # Last, since pytest brings packages that the wheel may have forgotten to ask for.
            bench.journal.run(scope, "pytest", lambda: self._pytest(venv), unless)

    def _runpath(self, apart: bool) -> Verdict:
        if self._host()[1].platform.system != "linux":
            return skipped("only Linux binaries have a RUNPATH")
        return check_runpath(self.wheel, list(self._wheels), self._shipped, self.own.runpath, apart=apart)

    def _libraries(self, venv: Venv, runs: Sequence[Run]) -> Verdict:
        if sys.platform != "linux":
            return skipped("only Linux tells which files a process maps")
        if not shipped_libraries(self._shipped):
            return skipped("the extra ships no shared library")
        if not any(run.mapped for run in runs):
            return skipped("no import or smoke line ran far enough to show what it loads")
        return check_origins(venv, self._shipped, runs)

    def _on_gpu(self, venv: Venv) -> Verdict:
        if not self.own.gpu_smoke:
            return skipped("no gpu-smoke line is configured")
        gpu = self.bench.gpu()
        if self.bench.require_gpu:
            gpu.require()
        if gpu.absent:
            return skipped(f"no GPU: {gpu.absent}")
        return check_on_gpu(venv, gpu, self._shipped, self.own.gpu_smoke, self.bench.settings.smoke_timeout)

    def _pytest(self, venv: Venv) -> Verdict:
        (interpreter, target), settings, supply = self._host(), self.bench.settings, self.bench.supply
        lines = [wheel_line(self.wheel, self.scope.extra), *lines_of("the test", [PYTEST, *settings.test_requires])]
        closure = supply.locker.lock(target, lines, keeping=self._closure)
        if (installed := venv.install(supply.wheels(closure, interpreter))).status != "passed":
            return installed
        paths = pytest_paths(self.bench.root, self.own.pytest)
        verdict = run_pytest(venv, paths, top_packages(packages_of(self.wheel)), settings.pytest_timeout)
        return replace(verdict, findings=(*verdict.findings, *supply.unverified(closure)))


def pytest_paths(root: Path, patterns: Sequence[str]) -> list[Path]:
    """The files and folders that `pytest` names. Raises ValueError for a pattern that finds none."""
    paths: list[Path] = []
    for pattern in patterns:
        relative = workspace_path(root, pattern)
        if relative == "." or not is_inside_workspace(relative):
            raise ValueError(f"{pattern!r} must be a file or folder within the workspace")
        if not (found := [root / relative] if (root / relative).exists() else sorted(root.glob(relative))):
            raise ValueError(f"there is no {relative}")
        paths += found
    return list(dict.fromkeys(paths))
