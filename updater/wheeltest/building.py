"""Building the wheel of a dependency that `allow-sdist` names, from files on disk. This runs the package's code."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, source_member
from updater.model.codes import Code
from updater.model.dependency import Dependency, parse_dependency
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import parse_toml
from updater.system.text import decode
from updater.wheeltest.venv import uv
from updater.wheeltest.wheel import Wheel

_LEGACY_BACKEND = ("setuptools>=40.8.0",)


def build_requirements(source: Path) -> list[Dependency]:
    """Those that the archive declares. No code is run."""
    try:
        with source.open("rb") as file:
            data = source_member(file, source.name, "pyproject.toml", MAX_CONFIG_SIZE)
        table = parse_toml(decode(data, source.name), source.name).table("build-system")
        return [parse_dependency(text) for text in table.strings("requires", _LEGACY_BACKEND)]
    except (UsageError, *ARCHIVE_FORMAT_ERRORS) as error:
        raise _failure(f"cannot read what {source.name} needs to build: {error}") from None


def build_wheel(source: Path, tools: Iterable[Wheel], interpreter: Path, scratch: Path) -> Wheel:
    """The backend can have the verified `tools`, and nothing else."""
    folder = Path(tempfile.mkdtemp(prefix="build-", dir=scratch))
    for tool in tools:
        shutil.copyfile(tool.path, folder / tool.path.name)
    options = ["--no-index", "--find-links", str(folder), "--python", str(interpreter), "-o", str(folder / "out")]
    outcome = uv(scratch, "build", "--wheel", *options, source)
    if outcome.code or not (built := list(folder.glob("out/*.whl"))):
        fix = "if its backend asks for more than it declares, list that in build-requires"
        raise _failure(f"{source.name} does not build", fix, outcome.tail())
    return Wheel.at(built[0])


def _failure(summary: str, fix: str | None = None, *details: str) -> Refusal:
    return Refusal.from_findings([Finding(code=Code.BUILD_FAILED, summary=summary, fix=fix, details=details)])
