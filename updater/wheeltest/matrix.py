"""`updater matrix`: the wheel tests, cut into jobs for a CI system to spread over its hosts."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from updater.model.active import NO_OVERRIDES, active_dependencies
from updater.model.errors import UsageError
from updater.model.target import DEFAULT_SET, Platform, Python, Target
from updater.project.config.loader import Config
from updater.project.config.wheel import WheelSettings, read_wheel, sort_extras, split_extra
from updater.wheeltest.selection import configured_targets, extras_for, find_wheels, host_for
from updater.wheeltest.wheel import Wheel

MAX_JOBS = 256
"""GitHub's limit for one matrix."""

_HOSTED_RUNNERS = {
    "linux-x86_64": "ubuntu-latest",
    "linux-aarch64": "ubuntu-24.04-arm",
    "macos-arm64": "macos-latest",
    "macos-x86_64": "macos-15-intel",
    "windows-x86_64": "windows-latest",
    "windows-arm64": "windows-11-arm",
}
_SKIP_AUDIT = "--skip platform-tag"


@dataclass(frozen=True, kw_only=True)
class MatrixJob:
    """One entry of the matrix. The fields are its keys."""

    name: str
    python: str
    platform: str
    extra: str
    gpu: bool
    runner: tuple[str, ...]
    args: str
    """For `updater wheel test`. No word of it needs quoting."""


def wheel_jobs(
    config: Config, paths: Sequence[str], set_name: str, pythons: Collection[Python], platforms: Collection[str]
) -> list[MatrixJob]:
    """Return the jobs for the chosen targets. With wheels given, only those in which one of them can be installed."""
    planner = _Planner(read_wheel(config.table), find_wheels(paths), set_name)
    jobs = []
    for _, target in configured_targets(config, [set_name], pythons, platforms):
        jobs += planner.jobs_on(target)
    if not jobs:
        raise UsageError("no wheel given fits a chosen target", fix="check python and platforms in [tool.updater]")
    if len(jobs) > MAX_JOBS:
        fix = "make several, with --python or --platform"
        raise UsageError(f"{len(jobs)} jobs are over GitHub's limit of {MAX_JOBS} in one matrix", fix=fix)
    return jobs


@dataclass
class _Planner:
    settings: WheelSettings
    wheels: Sequence[Wheel]
    set_name: str
    audited: set[Wheel] = field(default_factory=set)
    """The wheels whose platform tag an earlier job checks."""

    def jobs_on(self, target: Target) -> list[MatrixJob]:
        fitting = [wheel for wheel in self.wheels if host_for(wheel, target)]
        venvs = self._venvs(target, fitting)
        runner = self.settings.runners.get(target.platform.name) or _default_runner(target.platform)
        gpu_runner = self.settings.gpu_runners.get(target.platform.name) or _default_gpu_runner(target.platform)
        jobs = []
        for extra, has_gpu_lines in venvs.items():
            # Most mistakes in an extra show on any host, with no wait for a scarce one.
            gpu_option = ["--gpu skip"] if extra or has_gpu_lines else []
            options = [*gpu_option, *self._audit_options(extra, fitting)]
            jobs.append(self._job(target, extra, runner, options, gpu=False))
            if has_gpu_lines and gpu_runner:
                jobs.append(self._job(target, extra, gpu_runner, ["--gpu require", _SKIP_AUDIT], gpu=True))
        return jobs

    def _venvs(self, target: Target, fitting: Sequence[Wheel]) -> dict[str, bool]:
        """The extras to test, the bare wheel's empty name first, and whether each has gpu-smoke lines."""
        candidates = []
        if not self.wheels:
            for settings in self.settings, *self.settings.packages.values():
                candidates += [(settings, extra) for extra in ("", *settings.extras)]
        for wheel in fitting:
            for extra in "", *extras_for(wheel, self.wheels, None, self.settings):
                if not self._lacks_sibling(wheel, extra, target, fitting):
                    candidates.append((self.settings.for_package(wheel.name), extra))
        on_gpu = {extra for settings, extra in candidates if settings.for_venv(extra).gpu_smoke}
        extras = sorted(sort_extras(extra for _, extra in candidates), key=bool)
        return {extra: extra in on_gpu for extra in extras}

    def _lacks_sibling(self, wheel: Wheel, extra: str, target: Target, fitting: Sequence[Wheel]) -> bool:
        """Whether the wheel needs a package of this release that has no wheel for the target."""
        absent = {other.name for other in self.wheels} - {other.name for other in fitting}
        dependencies = active_dependencies(wheel.metadata.requires, target, split_extra(extra), NO_OVERRIDES)
        return any(dependency.name in absent for dependency in dependencies)

    def _audit_options(self, extra: str, fitting: Sequence[Wheel]) -> list[str]:
        """auditwheel is slow, and its answer is the same everywhere, so one job runs it for each wheel."""
        if not self.wheels:
            return [_SKIP_AUDIT] if extra else []
        waiting = {wheel.name for wheel in fitting if wheel not in self.audited}
        self.audited.update(fitting)
        if not waiting:
            return [_SKIP_AUDIT]
        return [f"{_SKIP_AUDIT}:{name}" for name in sorted({wheel.name for wheel in fitting} - waiting)]

    def _job(
        self, target: Target, extra: str, runner: tuple[str, ...], options: Sequence[str], *, gpu: bool
    ) -> MatrixJob:
        name = [str(target.python), target.platform.name]
        arguments = [f"--python {target.python}"]
        if self.set_name != DEFAULT_SET:
            arguments.append(f"--set {self.set_name}")
        if extra:
            name.append(extra)
            arguments.append(f"--only-extras --extra {extra}")
        else:
            arguments.append("--no-extras")
        if gpu:
            name.append("GPU")
        return MatrixJob(
            name=" ".join(name),
            python=str(target.python),
            platform=target.platform.name,
            extra=extra,
            gpu=gpu,
            runner=runner,
            args=" ".join([*arguments, *options]),
        )


def _default_runner(platform: Platform) -> tuple[str, ...]:
    if platform.name in _HOSTED_RUNNERS:
        return (_HOSTED_RUNNERS[platform.name],)
    return _self_hosted(platform, "musl")


def _default_gpu_runner(platform: Platform) -> tuple[str, ...]:
    return _self_hosted(platform, "gpu") if platform.runtime == "glibc" else ()


def _self_hosted(platform: Platform, tag: str) -> tuple[str, ...]:
    return "self-hosted", "linux", "x64" if platform.machine == "x86_64" else "arm64", tag
