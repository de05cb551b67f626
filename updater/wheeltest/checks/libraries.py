"""The step `libraries`: a library that an extra ships must be the one that a process really loads."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.wheeltest.elf import library_stem
from updater.wheeltest.probe import Run
from updater.wheeltest.steps import Verdict, judge
from updater.wheeltest.venv import Venv
from updater.wheeltest.wheel import Wheel


def is_driver(stem: str) -> bool:
    """The driver belongs to the host's kernel, whatever stub of it a wheel ships."""
    return stem == "libcuda" or stem.startswith("libnvidia-")


def shipped_libraries(wheels: Iterable[Wheel]) -> dict[str, str]:
    """The package that ships each library, by the name before `.so`: a system's copy has another version after it."""
    stems = {library_stem(posixpath.basename(path)): wheel.name for wheel in wheels for path, _ in wheel.placed()}
    return {stem: package for stem, package in stems.items() if stem and not is_driver(stem)}


def check_origins(venv: Venv, shipped: Sequence[Wheel], runs: Iterable[Run]) -> Verdict:
    libraries = shipped_libraries(shipped)
    findings, rows, used = [], [], set()
    for path in sorted({path for run in runs for path in run.mapped}):
        stem = library_stem(posixpath.basename(path))
        if stem in libraries or is_driver(stem):
            rows.append((stem, venv.portable(path) + " (the driver)" * is_driver(stem)))
        if stem in libraries:
            used.add(stem)
            if not Path(path).is_relative_to(venv.root):
                summary = f"{path} was loaded from outside the venv, though {libraries[stem]} ships {stem}"
                findings.append(Finding(code=Code.OUTSIDE_LIBRARY, summary=summary, fix=_way_out(Path(path))))
    summary = f"{len(used)} of its {len(libraries)} libraries loaded, none from outside the venv"
    return judge(findings, summary, [("library", "loaded from"), *rows] if rows else [])


def _way_out(library: Path) -> str:
    searched = [Path(folder).resolve() for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if library.parent in searched:
        return f"LD_LIBRARY_PATH names {library.parent} and outranks RUNPATH: unset it, or load the copy by its path"
    return "load the extra's copy by its path, or put its folder on the RUNPATH of the binary that opens it"
