"""The step `gpu-smoke`: a real operation on a GPU, with the libraries of the extra and no others."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.system import process
from updater.wheeltest.checks.libraries import check_origins, shipped_libraries
from updater.wheeltest.checks.smoke import line_faults, run_lines
from updater.wheeltest.elf import library_stem
from updater.wheeltest.steps import Verdict, judge
from updater.wheeltest.venv import Venv, host_environment
from updater.wheeltest.wheel import Wheel

TIMEOUT = 60


@dataclass(frozen=True)
class Gpu:
    devices: Sequence[str] = ()
    driver: str = ""
    absent: str = ""
    """Why there is none to use."""

    def __str__(self) -> str:
        return ", ".join(f"{times} x {name}" if times > 1 else name for name, times in Counter(self.devices).items())

    def require(self) -> None:
        if self.absent:
            fix = "run this on a GPU host, or use --gpu auto"
            raise EnvironmentFailure(f"--gpu require, and there is no GPU: {self.absent}", fix=fix)


def find_gpu(pass_env: Sequence[str]) -> Gpu:
    """As the tested code will see it."""
    command = [sys.executable, "-I", str(Path(__file__).parents[1] / "scripts" / "gpu_probe.py")]
    outcome = process.run(command, env=host_environment(pass_env), timeout=TIMEOUT)
    try:
        return Gpu(**json.loads(outcome.stdout.rpartition("\n")[2]))
    except ValueError:
        how = f"gave no answer in {TIMEOUT} s" if outcome.timed_out else f"failed with code {outcome.code}"
        return Gpu(absent=f"asking the NVIDIA driver {how}")


def check_on_gpu(venv: Venv, gpu: Gpu, shipped: Sequence[Wheel], lines: Sequence[str], timeout: float) -> Verdict:
    runs = run_lines(venv, lines, timeout, trace=True)
    origins = check_origins(venv, shipped, runs)
    findings = [*line_faults(lines, runs, Code.GPU_SMOKE_FAILED), *origins.findings]
    loaded = {library_stem(Path(path).name) for run in runs for path in run.mapped}
    libraries = shipped_libraries(shipped)
    if libraries and not findings and not loaded & libraries.keys():
        summary = "the gpu-smoke lines loaded none of the extra's libraries, so they say little about it"
        findings.append(
            Finding(code=Code.UNUSED_EXTRA, summary=summary, fix="run an operation on the GPU", severity="warning")
        )
    summary = origins.summary if libraries else "the extra ships no shared library whose origin could be checked"
    return judge(findings, summary, [("GPU", str(gpu)), ("driver", gpu.driver), *origins.rows[1:]])
