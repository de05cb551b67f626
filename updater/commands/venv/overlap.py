"""Two packages that write one file. Only one of them can have its way."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from updater.commands.venv.wheel_files import PlannedWheel
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.risks import AcceptedRisks
from updater.model.wording import abbreviate

_MODULE_SUFFIXES = ".py", ".so", ".pyd"
# Packages ship these by accident, and nothing imports them.
_STRAY_FOLDERS = {"benchmarks", "build", "doc", "docs", "examples", "scripts", "test", "tests"}
_DECLARES_NAMESPACE = re.compile(rb"extend_path|declare_namespace")
_CODE = re.compile(rb"(?m)^\s*[^#\s]")


def shared_files(wheels: Sequence[PlannedWheel]) -> dict[Path, list[PlannedWheel]]:
    """Return the files that several of the wheels write, each with those wheels in their order."""
    writers: dict[Path, list[PlannedWheel]] = {}
    for wheel in wheels:
        for file in wheel.files:
            writers.setdefault(file, []).append(wheel)
    return {file: sharing for file, sharing in writers.items() if len(sharing) > 1}


def overlap_findings(wheels: Sequence[PlannedWheel], accepted: AcceptedRisks) -> Iterator[Finding]:
    """Yield an error where packages disagree on a module, and a warning where on another file. The last one wins."""
    differing: dict[tuple[str, ...], list[tuple[Path, list[PlannedWheel]]]] = {}
    for file, sharing in sorted(shared_files(wheels).items()):
        if len({wheel.files[file] for wheel in sharing}) > 1 and not _is_namespace(file, sharing):
            differing.setdefault(tuple(wheel.name for wheel in sharing), []).append((file, sharing))

    for names, files in differing.items():
        if any(accepted.covers(Code.OVERLAP, name) for name in names):
            continue
        modules = [(file, sharing) for file, sharing in files if _is_module(file, sharing[0])]
        paths = abbreviate([_shown_path(file, sharing[0]) for file, sharing in modules or files])
        summary = f"{' and '.join(names)} write different contents to {paths}"
        if modules:
            fix = f"keep one, with exclude-dependencies for the other\n{accepted.advice(Code.OVERLAP, names[-1:])}"
            yield Finding(code=Code.OVERLAP, summary=summary, fix=fix)
        else:
            yield Finding(code=Code.OVERLAP, summary=f"{summary}; those of {names[-1]} are kept", severity="warning")


def _is_namespace(file: Path, sharing: Sequence[PlannedWheel]) -> bool:
    """Each part of an old-style namespace package has its own words for the same `__init__.py`."""
    if file.name != "__init__.py" or not all(file in wheel.members for wheel in sharing):
        return False
    contents = [wheel.read(file) for wheel in sharing]
    return all(_DECLARES_NAMESPACE.search(content) or not _CODE.search(content) for content in contents)


def _is_module(file: Path, wheel: PlannedWheel) -> bool:
    if not file.is_relative_to(wheel.folders["purelib"]) or not any(map(_MODULE_SUFFIXES.__contains__, file.suffixes)):
        return False
    return file.relative_to(wheel.folders["purelib"]).parts[0] not in _STRAY_FOLDERS


def _shown_path(file: Path, wheel: PlannedWheel) -> str:
    folders = [wheel.folders["purelib"], wheel.folders["data"]]
    return next((file.relative_to(folder) for folder in folders if file.is_relative_to(folder)), file).as_posix()
