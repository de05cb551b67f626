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
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.model.wording import count
from updater.system import process
from updater.system.interpreters import uv_binary, venv_python
from updater.system.secrets import register_secret
from updater.wheeltest.steps import Verdict, judge
from updater.wheeltest.wheel import Wheel

TIMEOUT = 1800
_GPU_SETTINGS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MPS_*", "NVIDIA_VISIBLE_DEVICES")


def host_environment(patterns: Sequence[str] = ()) -> dict[str, str]:
    """The allow-list, the choice of GPU, and what `pass-env` names. No pattern lets in a setting of Python's."""
    chosen = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*_GPU_SETTINGS, *patterns))
        if not name.startswith(("PYTHON", "PIP_", "UV_"))
    }
    for name, value in chosen.items():
        if re.search("TOKEN|SECRET|PASSW|KEY|CREDENTIAL", name.upper()):
            register_secret(value, f"${{{name}}}")
    return process.clean_environment() | chosen


def uv(scratch: Path, *arguments: str | Path) -> process.Outcome:
    """With no network and none of the user's settings: every file that it needs is on disk."""
    settings = {"UV_CACHE_DIR": str(scratch / "uv"), "HOME": str(scratch), "NO_COLOR": "1"}
    command = [uv_binary(), "--no-config", "--offline", "--no-python-downloads", *arguments]
    outcome = process.run(command, env=process.clean_environment() | settings, cwd=scratch, timeout=TIMEOUT)
    if outcome.timed_out:
        raise EnvironmentFailure(f"uv {arguments[0]} took over {TIMEOUT} s")
    if outcome.code and "No space left on device" in outcome.stderr:
        raise EnvironmentFailure(f"the disk of {scratch.parent} is full", fix="set TMPDIR to a folder with more room")
    return outcome


@dataclass(frozen=True)
class Venv:
    folder: Path
    """Holds the venv, and all that its tests write. Its siblings are the run's other venvs, and uv's cache."""
    apart: bool = False
    """Each wheel has a folder to itself, as under Bazel."""
    pass_env: tuple[str, ...] = ()

    @property
    def root(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        return venv_python(self.root)

    def environment(self) -> dict[str, str]:
        home = str(self.folder / "home")
        environment = {"HOME": home, "USERPROFILE": home} | host_environment(self.pass_env)
        environment["PATH"] = os.pathsep.join([str(self.python.parent), environment.get("PATH", os.defpath)])
        return environment | {"VIRTUAL_ENV": str(self.root), "PYTHONNOUSERSITE": "1"}

    def portable(self, text: str) -> str:
        """Without what differs between venvs, so that the same failure reads the same in each."""
        site = r"[/\\](?:lib[/\\]python3\.\d+t?|Lib|wheels[/\\][\w-]+)[/\\]site-packages"
        text = re.sub(re.escape(str(self.root)) + site, "<site-packages>", text)
        return text.replace(str(self.root), "<venv>")

    def create(self, interpreter: Path) -> None:
        (self.folder / "home").mkdir()
        if (made := uv(self.folder.parent, "venv", "--no-project", "--python", interpreter, self.root)).code:
            raise EnvironmentFailure(f"cannot make a venv with {interpreter}:\n{made.tail()}")

    def install(self, wheels: Mapping[Wheel, str]) -> Verdict:
        """`wheels` gives the sha256 of each. A second call adds to the first."""
        scratch = self.folder.parent
        lines = {wheel: f"{wheel.name} @ {wheel.path.as_uri()} --hash=sha256:{wheels[wheel]}\n" for wheel in wheels}
        batches = [(["--target", str(self._site_of(wheel))], [wheel]) for wheel in wheels]
        for target, batch in batches if self.apart else [([], list(wheels))]:
            (listing := self.folder / "requirements.txt").write_text("".join(lines[wheel] for wheel in batch))
            options = ["--quiet", "--no-index", "--no-deps", "--require-hashes", *target]
            if (outcome := uv(scratch, "pip", "install", *options, "--python", self.python, "-r", listing)).code:
                details = (self.portable(outcome.tail()),)
                return judge([Finding(code=Code.INSTALL_FAILED, summary="the installer refused", details=details)], "")
        if self.apart:
            site = next(self.root.glob("Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"))
            folders = "".join(f"{os.path.relpath(self._site_of(wheel), site)}\n" for wheel in wheels)
            (site / "wheels.pth").write_text(folders)
        return Verdict("passed", f"{count(len(wheels), 'wheel')}, each checked against its hash")

    def _site_of(self, wheel: Wheel) -> Path:
        return self.root / "wheels" / wheel.name / "site-packages"

    def check_consistency(self) -> Verdict:
        """By the installed METADATA, which may differ from what an index said of the same wheels."""
        outcome = uv(self.folder.parent, "pip", "check", "--python", self.python)
        faults = re.findall(r"(?m)^The package .*", outcome.stderr) or [outcome.tail()] if outcome.code else []
        return judge(
            [Finding(code=Code.INCONSISTENT, summary=self.portable(fault)) for fault in faults],
            "every requirement is met",
        )
