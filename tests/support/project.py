"""A scratch workspace, and the command line run in it."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from updater.cli.main import main
from updater.lockfile.format import read_lock
from updater.model.target import Python

REPOSITORY = Path(__file__).parents[2]
INPUT = "lockfiles/requirements.in"
THIS_PYTHON = f"3.{sys.version_info.minor}"


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


class Project:
    def __init__(self, root, index):
        self.root, self.index = root, index
        self.cache = root.with_name(f"{root.name}.cache")
        root.mkdir(parents=True)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def replace(self, path, old, new):
        text = self.read(path)
        assert old in text
        self.write(path, text.replace(old, new))

    def configure(self, requirements=None, *, python="3.11", tables="", **keys):
        """`python` is a list in one string, such as "3.11 3.12"."""
        keys = {"python": python.split(), "index": self.index.url, **keys}
        lines = "".join(f"{key.replace('_', '-')} = {json.dumps(value)}\n" for key, value in keys.items())
        self.write("pyproject.toml", f"[tool.updater]\n{lines}{tables}")
        if requirements is not None:
            self.write(INPUT, requirements)

    def environment(self, more=None):
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_", "UPDATER_"))}
        ours = {"XDG_CACHE_HOME": str(self.cache), "PIP_CONFIG_FILE": os.devnull, "UPDATER_RETRIES": "1"}
        return {**kept, **ours, **(more or {})}

    def run(self, *arguments, code=0, env=None, folder="."):
        """Run in this process, which is quick, and assert the exit code unless it is None."""
        stdout, stderr = io.StringIO(), io.StringIO()
        before = Path.cwd()
        os.chdir(self.root / folder)
        try:
            with (
                mock.patch.dict(os.environ, self.environment(env), clear=True),
                mock.patch.dict("updater.system.secrets._stand_ins", clear=True),
                contextlib.redirect_stdout(stdout),
                contextlib.redirect_stderr(stderr),
            ):
                result = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            result = stop.code
        finally:
            os.chdir(before)
        run = Run(
            result,
            stdout.getvalue().replace(self.index.base, "<index>"),
            stderr.getvalue().replace(self.index.base, "<index>"),
        )
        assert code in (None, run.code), run.text
        return run

    def start(self, *arguments, env=None, python=("-m", "updater")):
        """Run as a process of its own."""
        return subprocess.Popen(
            [sys.executable, *python, *map(str, arguments)],
            cwd=self.root,
            env=self.environment({"PYTHONPATH": str(REPOSITORY), **(env or {})}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def findings(self, *arguments, code=1, env=None):
        return self.run(*arguments, "--format", "json", code=code, env=env).json["findings"]

    def codes(self, *arguments, code=1, env=None):
        return [finding["code"] for finding in self.findings(*arguments, code=code, env=env)]

    def lock_path(self, python="3.11"):
        return f"lockfiles/requirements_lock_{Python.parse(python).slug()}.txt"

    def lock(self, python="3.11"):
        """`python` may also be a lock's path."""
        return read_lock(self.root, python if python.endswith(".txt") else self.lock_path(python))

    def pins(self, python="3.11"):
        """As "a==1.0 b==2.0"."""
        return " ".join(f"{pin.name}=={pin.version}" for pin in self.lock(python).pins)

    def hashes(self, name, python="3.11"):
        return {file.sha256 for pin in self.lock(python).pins if pin.name == name for file in pin.files}

    def files(self):
        found = [path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in found}

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
