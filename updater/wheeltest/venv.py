"""A fresh venv: installing verified wheels into it, and the environment that its code sees."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.system import process
from updater.system.installer import create_venv, run_uv
from updater.system.interpreters import venv_python
from updater.system.secrets import register_secret
from updater.wheeltest.wheel import SITE, Wheel

_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MPS_*", "NVIDIA_VISIBLE_DEVICES")
_SITE_PACKAGES = r"[/\\](?:lib[/\\]python3\.\d+t?|Lib|wheels[/\\][\w-]+)[/\\]site-packages"


def host_environment(pass_env: Sequence[str]) -> dict[str, str]:
    """Return the variables that tested code may see: the basic ones, the choice of GPU, and those of `pass-env`."""
    environment = process.clean_environment()
    for name, value in os.environ.items():
        # Whatever the pattern, a setting of Python's own could make a broken wheel work.
        if name.startswith(("PYTHON", "PIP_", "UV_")):
            continue
        if any(fnmatchcase(name, pattern) for pattern in (*_GPU_VARIABLES, *pass_env)):
            environment[name] = value
            if re.search("TOKEN|SECRET|PASSW|KEY|CREDENTIAL", name.upper()):
                register_secret(value, f"${{{name}}}")
    return environment


@dataclass(frozen=True, kw_only=True)
class Venv:
    """A venv under test."""

    folder: Path
    """Contains the venv and all that its tests write. Its siblings are the run's other venvs, and uv's cache."""
    bazel_layout: bool = False
    """Whether each wheel has a folder to itself, as under Bazel."""
    pass_env: tuple[str, ...] = ()

    @property
    def root(self) -> Path:
        """The venv itself."""
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        """The venv's interpreter."""
        return venv_python(self.root)

    @property
    def site_packages(self) -> Path:
        """The venv's own site-packages, once it has been created."""
        return next(self.root.glob("Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"))

    def environment(self) -> dict[str, str]:
        """Return the environment variables for code that runs in it."""
        home = str(self.folder / "home")
        environment = {"HOME": home, "USERPROFILE": home} | host_environment(self.pass_env)
        environment["PATH"] = os.pathsep.join([str(self.python.parent), environment.get("PATH", os.defpath)])
        return environment | {"VIRTUAL_ENV": str(self.root), "PYTHONNOUSERSITE": "1"}

    def normalize_paths(self, text: str) -> str:
        """Replace the venv's paths with placeholders, so that one failure reads the same in every venv."""
        text = re.sub(re.escape(str(self.root)) + _SITE_PACKAGES, "<site-packages>", text)
        text = re.sub(re.escape(str(self.folder)) + r"[/\\]run-\w+[/\\]cwd", "<cwd>", text)
        return text.replace(str(self.root), "<venv>").replace(str(self.folder / "home"), "<home>")

    def real_paths(self, installed_paths: Sequence[str]) -> list[Path]:
        """Return where files of `Wheel.files` are on disk. They must be in site-packages or among the scripts."""
        site_packages = self.site_packages
        paths = []
        for path in installed_paths:
            if path.startswith(f"{SITE}/"):
                paths.append(site_packages / path.removeprefix(f"{SITE}/"))
            else:
                paths.append(self.python.parent / path.removeprefix("/venv/bin/"))
        return paths

    def create(self, interpreter: Path) -> None:
        """Make the empty venv."""
        (self.folder / "home").mkdir()
        create_venv(self.folder.parent, interpreter, self.root)

    def install(self, wheels: Mapping[Wheel, str]) -> None:
        """Install wheels, each checked against its sha256. A second call adds to the first. Raises Refusal."""
        if not self.bazel_layout:
            self._install(wheels)
            return
        path_lines = []
        for wheel, sha256 in wheels.items():
            target = self.root / "wheels" / wheel.name / "site-packages"
            self._install({wheel: sha256}, "--target", target)
            path_lines.append(f"{os.path.relpath(target, self.site_packages)}\n")
        (self.site_packages / "wheels.pth").write_text("".join(path_lines))

    def _install(self, wheels: Mapping[Wheel, str], *options: str | Path) -> None:
        requirements = self.folder / "requirements.txt"
        lines = [f"{wheel.name} @ {wheel.path.as_uri()} --hash=sha256:{sha256}\n" for wheel, sha256 in wheels.items()]
        requirements.write_text("".join(lines))
        options += "--quiet", "--no-index", "--no-deps", "--require-hashes"
        outcome = run_uv(self.folder.parent, "pip", "install", *options, "--python", self.python, "-r", requirements)
        if outcome.code:
            details = (self.normalize_paths(outcome.tail()),)
            finding = Finding(code=Code.INSTALL_FAILED, summary="the installer refused", details=details)
            raise Refusal.from_findings([finding])
