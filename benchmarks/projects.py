"""Scratch projects, each with a cache of its own, and the tools that lock them."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from timing import UPDATER, Cost, measure

from updater.model.target import Platform, Python
from updater.system.interpreters import find_interpreter, uv_binary, venv_python

THREE_PLATFORMS = ["linux-x86_64", "macos-arm64", "windows-x86_64"]
_UV_PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
    "windows-x86_64": "x86_64-pc-windows-msvc",
}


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
        return measure([[*self.updater_command, *arguments]], self.folder, self._cache, exit_code)

    def uv_lock(self, *arguments: str) -> Cost:
        """Run `uv lock`."""
        command = [str(uv_binary()), "lock", "--quiet", "--python", sys.executable, *arguments]
        return measure([command], self.folder, self._cache)

    def uv_loop(self, *arguments: str) -> Cost:
        """Run `uv pip compile` for each target, with hashes, wheels only, and the same glibc."""
        shared = [str(uv_binary()), "pip", "compile", "requirements.in", "--quiet", "--generate-hashes", "--no-build"]
        shared += ["--no-config", "--python", sys.executable, *arguments]
        if self.index:
            shared += ["--default-index", self.index]
        commands = []
        for python in self.pythons:
            for platform in self.platforms:
                target = ["--python-version", python, "--python-platform", _UV_PLATFORMS[platform]]
                commands.append([*shared, *target, "-o", _lock_name(python, platform)])
        return measure(commands, self.folder, self._cache)

    def pip_compile_loop(self, interpreters: Mapping[str, Path]) -> Cost:
        """Run pip-compile under each Python, for the host's platform."""
        options = ["requirements.in", "--quiet", "--generate-hashes", "--allow-unsafe", "--no-strip-extras"]
        if self.index:
            options += ["--index-url", self.index]
        commands = []
        for python in self.pythons:
            output = _lock_name(python, self.platforms[0])
            commands.append([str(interpreters[python]), "-m", "piptools", "compile", *options, "-o", output])
        return measure(commands, self.folder, self._cache)

    def pins(self, python: str) -> set[str]:
        """Return `name==version` for the pins of a Python's lock, or of the first of its locks."""
        path = min(self.folder.glob(f"lock_{Python.parse(python).slug()}*.txt"))
        return {"==".join(pin) for pin in re.findall(r"(?m)^([\w.-]+)(?:\[.*\])?===?(\S+)", path.read_text())}

    @property
    def _cache(self) -> Path:
        return self.folder / "cache"

    def _write_files(self) -> None:
        minors = [Python.parse(python).minor for python in self.pythons]
        environments = [
            f"sys_platform == '{platform.system}' and platform_machine == '{platform.machine}'"
            for platform in map(Platform.named, self.platforms)
        ]
        tables: dict[str, dict[str, object]] = {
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
        lines = []
        for name, table in tables.items():
            lines.append(f"[{name}]")
            lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        (self.folder / "pyproject.toml").write_text("\n".join(lines) + "\n")
        (self.folder / "requirements.in").write_text("\n".join(self.requirements) + "\n")


def read_requirements(path: Path) -> list[str]:
    """Return the requirements of a file that has no options and no includes."""
    lines = [line.partition("#")[0].strip() for line in path.read_text(encoding="utf-8").splitlines()]
    return [line for line in lines if line]


def install_pip_tools(folder: Path, pythons: Sequence[str]) -> dict[str, Path] | None:
    """Return an interpreter with pip-tools for each Python, or None if one of the Pythons is not installed."""
    interpreters = {}
    packages = [f"{name}=={version(name)}" for name in ("pip", "pip-tools")]
    for python in pythons:
        base = find_interpreter(Python.parse(python))
        if not base:
            return None
        interpreters[python] = venv_python(folder / python)
        subprocess.run([uv_binary(), "venv", "--quiet", "--python", base, folder / python], check=True)
        install = [uv_binary(), "pip", "install", "--quiet", "--python", interpreters[python], *packages]
        subprocess.run(install, check=True)
    return interpreters


def _lock_name(python: str, platform: str) -> str:
    return f"lock_{Python.parse(python).slug()}_{platform}.txt"
