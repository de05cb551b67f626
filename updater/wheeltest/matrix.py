"""`updater matrix`: the wheel tests, cut into jobs for a CI system to spread over its hosts."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from updater.model.errors import UsageError
from updater.model.target import DEFAULT_SET, Platform, Python, Target
from updater.project.config.loader import Config
from updater.project.config.wheel import WheelSettings, read_wheel
from updater.wheeltest.selection import configured_targets, find_wheels, host_for

MAX_JOBS = 256
"""GitHub's limit for one matrix."""

_HOSTED = {
    "linux-x86_64": "ubuntu-latest",
    "linux-aarch64": "ubuntu-24.04-arm",
    "macos-arm64": "macos-latest",
    "macos-x86_64": "macos-15-intel",
    "windows-x86_64": "windows-latest",
    "windows-arm64": "windows-11-arm",
}


@dataclass(frozen=True)
class Job:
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
) -> list[Job]:
    """With wheels given, only the targets that one of them fits."""
    settings, wheels = read_wheel(config.table), find_wheels(paths)
    targets = [target for _, target in configured_targets(config, [set_name], pythons, platforms)]
    targets = [target for target in targets if not wheels or any(host_for(wheel, target) for wheel in wheels)]
    jobs = [job for target in targets for job in _jobs_on(target, set_name, settings)]
    if not jobs:
        raise UsageError("no wheel given fits a chosen target", fix="check python and platforms in [tool.updater]")
    if len(jobs) > MAX_JOBS:
        fix = "make several, with --python or --platform"
        raise UsageError(f"{len(jobs)} jobs are over GitHub's limit of {MAX_JOBS} in one matrix", fix=fix)
    return jobs


def _jobs_on(target: Target, set_name: str, settings: WheelSettings) -> Iterator[Job]:
    python, platform = target.python, target.platform

    def job(extra: str, gpu: bool, runner: tuple[str, ...]) -> Job:
        name = " ".join(filter(None, [str(python), platform.name, extra, "GPU" * gpu]))
        words = [f"--python {python}", *[f"--set {set_name}"] * (set_name != DEFAULT_SET)]
        words += [f"--only-extras --extra {extra} --gpu {'require' if gpu else 'skip'}" if extra else "--no-extras"]
        return Job(name, str(python), platform.name, extra, gpu, runner, " ".join(words))

    hosted = (_HOSTED[platform.name],) if platform.name in _HOSTED else _self_hosted(platform, "musl")
    runner = settings.runners.get(platform.name, hosted)
    gpu_runner = settings.gpu_runners.get(platform.name, _self_hosted(platform, "gpu") * (platform.runtime == "glibc"))
    yield job("", False, runner)
    for name, extra in settings.extras.items():
        # Most faults of an extra show on any host, without a wait for a scarce one.
        yield job(name, False, runner)
        if extra.gpu_smoke and gpu_runner:
            yield job(name, True, gpu_runner)


def _self_hosted(platform: Platform, label: str) -> tuple[str, ...]:
    return "self-hosted", "linux", "x64" if platform.machine == "x86_64" else "arm64", label
