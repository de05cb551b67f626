"""The step `libraries`: what a process really loads comes from the venv, and not from a CUDA that the host has."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from pathlib import Path

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.wheeltest import cuda
from updater.wheeltest.binaries import elf
from updater.wheeltest.context import VenvSession
from updater.wheeltest.steps import Verdict, skipped


def check_libraries(session: VenvSession) -> Verdict:
    """Check the files that the imports and smoke lines loaded."""
    if sys.platform != "linux":
        return skipped("only Linux tells which files a process maps")
    if not shipped_libraries(session):
        return skipped("the extra ships no shared library" if session.extra else "the venv has no CUDA library")
    if not session.loaded_files:
        return skipped("no import or smoke line ran far enough to show what it loads")
    return check_origins(session, session.loaded_files)


def shipped_libraries(session: VenvSession) -> dict[str, str]:
    """Return the package of each library that must come from the venv, by stem: the host's may have another version."""
    libraries = {}
    for wheel in session.wheels:
        for stem in map(elf.library_stem, wheel.libraries):
            # The driver belongs to the host, whatever stub of it a wheel ships.
            if not cuda.is_driver(stem) and (wheel in session.library_wheels or cuda.is_cuda_library(stem)):
                libraries[stem] = wheel.name
    return libraries


def check_origins(session: VenvSession, loaded_files: Collection[str]) -> Verdict:
    """Fail for each shipped library, and in a venv with CUDA for each CUDA library, that was loaded from the host."""
    venv = session.venv
    shipped = shipped_libraries(session)
    findings = []
    rows = []
    for path in sorted(loaded_files):
        stem = elf.library_stem(path)
        if cuda.is_driver(stem):
            rows.append((stem, f"{venv.normalize_paths(path)} (the driver)"))
        elif stem in shipped or (session.has_cuda and cuda.is_cuda_library(stem)):
            rows.append((stem, venv.normalize_paths(path)))
            if not Path(path).is_relative_to(venv.root):
                findings.append(_outside_library(Path(path), stem, shipped.get(stem)))
    used = shipped.keys() & {stem for stem, _ in rows}
    summary = f"{len(used)} of its {len(shipped)} libraries loaded, none from outside the venv"
    return Verdict.from_findings(findings, summary, [("library", "loaded from"), *rows] if rows else [])


def _outside_library(path: Path, stem: str, package: str | None) -> Finding:
    if package is None:
        summary = f"{path} was loaded from outside the venv, and no installed wheel ships {stem}"
        fix = f"require the wheel that ships {stem}: a user's host may have no CUDA of its own"
        return Finding(code=Code.OUTSIDE_LIBRARY, summary=summary, fix=fix)
    fix = "load the venv's copy by its path, or put its folder on the RUNPATH of the binary that opens it"
    searched = [Path(folder).resolve() for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if path.parent in searched:
        fix = f"LD_LIBRARY_PATH names {path.parent} and outranks RUNPATH: unset it, or load the copy by its path"
    summary = f"{path} was loaded from outside the venv, though {package} ships {stem}"
    return Finding(code=Code.OUTSIDE_LIBRARY, summary=summary, fix=fix)
