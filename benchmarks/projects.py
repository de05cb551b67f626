"""Scratch projects, each with a cache of its own, and the tools that lock them."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version
from timing import UPDATER, Cost, measure

from updater.lockfile.format import parse_lock
from updater.model.target import Platform, Python, Target
from updater.system.interpreters import uv_binary

THREE_PLATFORMS = ["linux-x86_64", "macos-arm64", "windows-x86_64"]

Tables = dict[str, dict[str, object]]


@dataclass
class Project:
    """A folder with one pyproject.toml that updater and uv both read. Creating one empties the folder."""

    folder: Path
    requirements: list[str]
    pythons: list[str]
    platforms: list[str]
    index: str = ""
    updater_command: Sequence[str] = field(default_factory=lambda: UPDATER)

    def __post_init__(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self._write_files()

    def add(self, requirement: str) -> None:
        """Add a requirement to the input."""
        self.requirements = [*self.requirements, requirement]
        self._write_files()

    def empty_cache(self) -> None:
        """Delete the cache of every tool."""
        shutil.rmtree(self._cache, ignore_errors=True)

    def updater(self, *arguments: str, exit_code: int = 0) -> Cost:
        """Run updater."""
        return measure([*self.updater_command, *arguments], self.folder, self._cache, exit_code)

    def uv_lock(self, *arguments: str, exit_code: int = 0) -> Cost:
        """Run `uv lock`."""
        index = ["--default-index", self.index] if self.index else []
        return self._uv("lock", *index, *arguments, exit_code=exit_code)

    def linux_pins(self, python: str) -> dict[str, Version]:
        """Return the versions that our lock gives a Python on Linux."""
        return _linux_pins(self.folder / f"lock_{Python.parse(python).slug()}.txt", python)

    def uv_linux_pins(self, python: str) -> dict[str, Version]:
        """Return the versions that uv.lock gives a Python on Linux."""
        self._uv("export", "--frozen", "--no-emit-project", "--no-hashes", "--output-file", "exported.txt")
        return _linux_pins(self.folder / "exported.txt", python)

    def _uv(self, *arguments: str, exit_code: int = 0) -> Cost:
        command = [str(uv_binary()), *arguments, "--quiet", "--python", sys.executable]
        return measure(command, self.folder, self._cache, exit_code)

    @property
    def _cache(self) -> Path:
        return self.folder / "cache"

    def _write_files(self) -> None:
        minors = [Python.parse(python).minor for python in self.pythons]
        environments = [
            f"sys_platform == '{platform.system}' and platform_machine == '{platform.machine}'"
            for platform in map(Platform.named, self.platforms)
        ]
        tables: Tables = {
            "project": {
                "name": "benchmark",
                "version": "1",
                "requires-python": f">=3.{min(minors)},<3.{max(minors) + 1}",
                "dependencies": self.requirements,
            },
            "tool.uv": {"no-build": True, "environments": environments},
            "tool.updater": {
                "python": self.pythons,
                "platforms": self.platforms,
                "input": "pyproject.toml",
                "output": "lock_{python}.txt",
            },
        }
        if self.index:
            tables["tool.updater"]["index"] = self.index
        write_toml(self.folder / "pyproject.toml", tables)


def write_toml(path: Path, tables: Tables) -> None:
    """Write tables of strings, booleans and lists."""
    lines = []
    for name, table in tables.items():
        lines.append(f"[{name}]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    path.write_text("\n".join(lines) + "\n")


def read_requirements(path: Path) -> list[str]:
    """Return the requirements of a file that has no options and no includes."""
    lines = [line.partition("#")[0].strip() for line in path.read_text(encoding="utf-8").splitlines()]
    return [line for line in lines if line]


def _linux_pins(path: Path, python: str) -> dict[str, Version]:
    target = Target(Python.parse(python), Platform.named("linux-x86_64"))
    pins = parse_lock(path.read_text(), path.name).pins_for(target)
    return {name: pin.version for name, pin in pins.items()}
