"""The step `gpu-smoke`: a real operation on a GPU, with the venv's libraries and no others."""

from __future__ import annotations

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.wheeltest.binaries import elf
from updater.wheeltest.checks.libraries import check_origins, shipped_libraries
from updater.wheeltest.checks.smoke import run_lines
from updater.wheeltest.context import VenvSession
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

    findings, loaded_files = run_lines(session, lines, Code.GPU_SMOKE_FAILED)
    origins = check_origins(session, loaded_files)
    findings += origins.findings
    shipped = shipped_libraries(session)
    if shipped and not findings and shipped.keys().isdisjoint(map(elf.library_stem, loaded_files)):
        summary = "the gpu-smoke lines loaded none of the shipped libraries, so they say little about them"
        fix = "run an operation on the GPU"
        findings.append(Finding(code=Code.UNUSED_EXTRA, summary=summary, fix=fix, severity="warning"))
    summary = origins.summary if shipped else "no shared library is shipped whose origin could be checked"
    return Verdict.from_findings(findings, summary, [("GPU", str(gpu)), ("driver", gpu.driver), *origins.rows[1:]])
