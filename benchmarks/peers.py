"""The same jobs done by updater, by a `uv pip compile` loop and by a `pip-compile` loop."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from timing import UPDATER, Cost, measure

from updater.model.target import Python
from updater.system.interpreters import find_interpreter, uv_binary, venv_python

TRIPLES = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
    "windows-x86_64": "x86_64-pc-windows-msvc",
}


@dataclass
class Bench:
    """One tool's folder and cache."""

    folder: Path
    requirements: str
    pythons: list[str]
    platforms: list[str]
    index: str = ""

    def __post_init__(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        (self.folder / "requirements.in").write_text(self.requirements)
        output = "lock_{python}.txt"
        settings = {"python": self.pythons, "platforms": self.platforms, "input": "requirements.in", "output": output}
        settings |= {"index": self.index} if self.index else {}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        (self.folder / "pyproject.toml").write_text("".join(["[tool.updater]\n", *lines]))

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def add(self, requirement: str) -> None:
        (self.folder / "requirements.in").write_text(f"{self.requirements}\n{requirement}\n")

    def empty_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def updater(self, *arguments: str) -> Cost:
        return measure([[*UPDATER, *arguments]], self.folder, self.cache)

    def uv(self, *arguments: str) -> Cost:
        """Hashes, wheels only, the same glibc floor, and one cache for the whole loop."""
        shared = [uv_binary(), "pip", "compile", "requirements.in", "--quiet", "--generate-hashes", "--no-build"]
        shared += ["--python", sys.executable, *(["--default-index", self.index] if self.index else []), *arguments]
        commands = [
            [*shared, "--python-version", python, "--python-platform", TRIPLES[platform], "-o", _lock(python, platform)]
            for python in self.pythons
            for platform in self.platforms
        ]
        return measure(commands, self.folder, self.cache)

    def pip_compile(self, environments: dict[str, Path]) -> Cost:
        options = ["requirements.in", "--quiet", "--generate-hashes", "--allow-unsafe", "--no-strip-extras"]
        options += ["--index-url", self.index] if self.index else []
        commands = [
            [str(environments[python]), "-m", "piptools", "compile", *options, "-o", _lock(python, self.platforms[0])]
            for python in self.pythons
        ]
        return measure(commands, self.folder, self.cache)

    def pins(self, python: str) -> set[str]:
        """Of the first platform's lock, or the shared one."""
        path, *_ = sorted(self.folder.glob(f"lock_{Python.parse(python).slug()}*.txt"))
        return {"==".join(pin) for pin in re.findall(r"(?m)^([\w.-]+)(?:\[.*\])?==(\S+)", path.read_text())}


def _lock(python: str, platform: str) -> str:
    return f"lock_{Python.parse(python).slug()}_{platform}.txt"


def pip_tools_environments(folder: Path, pythons: list[str]) -> dict[str, Path] | None:
    """pip-compile locks for the interpreter that it runs on. None where one of them is not installed."""
    environments = {}
    for python in pythons:
        if not (interpreter := find_interpreter(Python.parse(python))):
            return None
        environments[python] = venv_python(folder / python)
        subprocess.run([uv_binary(), "venv", "--quiet", "--python", interpreter, folder / python], check=True)
        wanted = [f"{name}=={version(name)}" for name in ("pip", "pip-tools")]
        subprocess.run(
            [uv_binary(), "pip", "install", "--quiet", "--python", environments[python], *wanted], check=True
        )
    return environments
