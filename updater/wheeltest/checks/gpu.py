"""The step `gpu-smoke`: a real operation on a GPU, with the venv's libraries and no others."""

from __future__ import annotations

from collections.abc import Iterator

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.wheeltest.binaries import elf
from updater.wheeltest.checks.kernels import missing_kernels
from updater.wheeltest.checks.libraries import check_origins, shipped_libraries
from updater.wheeltest.checks.smoke import run_lines
from updater.wheeltest.context import VenvSession
from updater.wheeltest.cuda import Gpu
from updater.wheeltest.kernels import driver_needed, kernels_of, name_driver, name_gpus, own_kernels
from updater.wheeltest.steps import Verdict, skipped


def check_gpu_smoke(session: VenvSession) -> Verdict:
    """Run each `gpu-smoke` line, if this host has a GPU."""
    lines = session.tests.gpu_smoke
    if not lines:
        return skipped("no gpu-smoke line is configured")
    gpu = session.context.gpu
    if session.context.options.gpu == "require":
        gpu.require()
    if gpu.absent:
        return skipped(f"no GPU: {gpu.absent}")

    foreseen = list(_foreseen_failures(session, gpu))
    failures, loaded_files = run_lines(session, lines, Code.GPU_SMOKE_FAILED)
    findings = [*foreseen, *failures]
    origins = check_origins(session, loaded_files)
    findings += origins.findings
    shipped = shipped_libraries(session)
    if shipped and not findings and shipped.keys().isdisjoint(map(elf.library_stem, loaded_files)):
        summary = "the gpu-smoke lines loaded none of the shipped libraries, so they say little about them"
        fix = "run an operation on the GPU"
        findings.append(Finding(code=Code.UNUSED_EXTRA, summary=summary, fix=fix, severity="warning"))
    summary = origins.summary if shipped else "no shared library is shipped whose origin could be checked"
    devices = f"{gpu}, of compute capability {name_gpus(gpu.capabilities)}" if gpu.capabilities else str(gpu)
    return Verdict.from_findings(findings, summary, [("GPU", devices), ("driver", gpu.driver), *origins.rows[1:]])


def _foreseen_failures(session: VenvSession, gpu: Gpu) -> Iterator[Finding]:
    """What the device code of the wheels under test says about this host. CUDA's own error names no architecture."""
    installed_driver = gpu.cuda // 1000, gpu.cuda % 1000 // 10
    for wheel in session.wheels:
        if wheel not in session.context.locker.wheels:
            continue
        kernels = kernels_of(wheel)
        yield from missing_kernels(kernels, gpu.capabilities, "which this host's GPU has")
        needed = max((driver_needed(own_kernels(kernels), device) for device in gpu.capabilities), default=(0, 0))
        if gpu.cuda and needed > installed_driver:
            summary = f"{wheel} needs {name_driver(needed)} on this GPU, and the host's driver is {gpu.driver}"
            yield Finding(code=Code.NEWER_DRIVER, summary=summary, fix="update the driver", severity="warning")
