"""uv and pip-tools as subprocesses. They see no credential, proxy or setting of the user's."""

from __future__ import annotations

import logging
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.dependency import Dependency, parse_dependency
from updater.model.errors import EnvironmentFailure
from updater.resolver.candidates import Candidates
from updater.resolver.engine.server import StandInServer
from updater.resolver.engine.stand_ins import StandIns
from updater.system import process
from updater.system.interpreters import uv_binary

_TIMEOUT = 1800
"""Seconds for one run, and also for one request, since answering it may take a source build or a large download."""

_INPUT = "wanted.in"
_OUTPUT = "pins.txt"
_SHARED_ARGUMENTS = (_INPUT, "-o", _OUTPUT, "--no-config", "--no-header", "--no-annotate", "--quiet")

# uv exits with 1 if there is no solution, and with 2 on other errors. pip_compile.py sets its own code.
_NO_SOLUTION_CODE = {"uv": 1, "pip-tools": 10}
_PIP_COMPILE = Path(__file__).with_name("pip_compile.py")

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """The result of one run of an engine."""

    versions: dict[str, Version] | None
    """None if there is no solution."""
    dependencies_seen: set[Dependency]
    """The dependencies of the releases that the engine considered."""


class Engines:
    """Runs engines on any number of threads. Their index and their scratch folder are set up on first use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: tuple[StandInServer, tempfile.TemporaryDirectory[str]] | None = None

    def close(self) -> None:
        """Stop the index and delete the scratch folder."""
        if self._started:
            server, scratch = self._started
            server.close()
            scratch.cleanup()

    def run(self, engine: str, candidates: Candidates, preferred: Mapping[str, Version]) -> Answer:
        """Have an engine choose among the candidates."""
        server, scratch = self._start()
        stand_ins = StandIns(candidates)
        requirements = stand_ins.requirements()
        resolution = candidates.problem.index.policy.lock_set.resolution
        started = time.monotonic()
        with server.serving(stand_ins) as url:
            versions = run_engine(engine, url, requirements, preferred, resolution, Path(scratch.name))
            if versions is None and preferred and engine == "pip-tools":
                # pip-tools treats preferences as constraints, and drops only those that a conflict names.
                versions = run_engine(engine, url, requirements, {}, resolution, Path(scratch.name))
        result = "no solution" if versions is None else f"{len(versions)} packages"
        log.debug("%s for %s: %s in %.2f s", engine, candidates.problem.target, result, time.monotonic() - started)
        return Answer(versions, stand_ins.dependencies_served())

    def _start(self) -> tuple[StandInServer, tempfile.TemporaryDirectory[str]]:
        with self._lock:
            if not self._started:
                scratch = tempfile.TemporaryDirectory(prefix="updater-", ignore_cleanup_errors=True)
                self._started = StandInServer(), scratch
            return self._started


def run_engine(
    engine: str,
    index_url: str,
    requirements: Collection[str],
    preferred: Mapping[str, Version],
    resolution: str,
    scratch: Path,
) -> dict[str, Version] | None:
    """Return the versions that an engine chooses from an index, or None if there is no solution."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / _INPUT).write_text("".join(f"{requirement}\n" for requirement in sorted(set(requirements))))
    # Both engines keep the pins that they find in their output file.
    (folder / _OUTPUT).write_text("".join(f"{name}=={version}\n" for name, version in sorted(preferred.items())))
    if engine == "uv":
        command, settings = _uv_command(index_url, scratch / "uv", resolution)
    else:
        command, settings = _pip_tools_command(index_url, folder, len(preferred))
        settings["LOWEST"] = _lowest_packages(resolution, requirements)
    environment = process.clean_environment() | {"HOME": str(folder), "NO_PROXY": "*", "TMPDIR": str(folder)}

    outcome = process.run(command, env=environment | settings, cwd=folder, timeout=_TIMEOUT)
    if outcome.code == 0:
        pins = re.findall(r"(?m)^([\w.-]+)===?(\S+)", (folder / _OUTPUT).read_text())
        return {canonicalize_name(name): Version(version) for name, version in pins}
    if outcome.code == _NO_SOLUTION_CODE[engine] and not outcome.timed_out:
        log.debug("%s: %s", engine, outcome.tail())
        return None
    reason = f"found no answer in {_TIMEOUT} s" if outcome.timed_out else f"failed:\n{outcome.tail()}"
    raise EnvironmentFailure(f"{engine} {reason}", fix="try the other engine, with --engine")


def _lowest_packages(resolution: str, requirements: Collection[str]) -> str:
    if resolution == "lowest-direct":
        return " ".join(parse_dependency(requirement).name for requirement in requirements)
    return "*" if resolution == "lowest" else ""


def _uv_command(index_url: str, cache: Path, resolution: str) -> tuple[list[str], dict[str, str]]:
    command = [str(uv_binary()), "pip", "compile", *_SHARED_ARGUMENTS]
    command += [
        "--default-index",
        index_url,
        "--prerelease=allow",
        "--resolution",
        resolution,
        "--python",
        sys.executable,
    ]
    # Each connection takes a thread of our index.
    return command, {"UV_CACHE_DIR": str(cache), "UV_HTTP_TIMEOUT": str(_TIMEOUT), "UV_CONCURRENT_DOWNLOADS": "16"}


def _pip_tools_command(index_url: str, cache: Path, preference_count: int) -> tuple[list[str], dict[str, str]]:
    command = [sys.executable, str(_PIP_COMPILE), *_SHARED_ARGUMENTS]
    command += ["--index-url", index_url, "--pre", "--allow-unsafe", "--strip-extras", "--cache-dir", str(cache)]
    # Dropping a preference takes a round.
    command += ["--max-rounds", str(10 + preference_count)]
    settings = {
        "PYTHONPATH": process.own_import_path(),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_TIMEOUT": str(_TIMEOUT),
    }
    return command, settings
