"""uv and pip-tools as subprocesses. They see no credential, proxy or setting of the user's."""

from __future__ import annotations

import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.dependency import parse_dependency
from updater.model.errors import EnvironmentFailure
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.engine.server import StandInServer
from updater.resolver.engine.stand_ins import StandIns
from updater.resolver.prereleases import unrequested_prereleases
from updater.resolver.problem import ResolutionProblem
from updater.system import process
from updater.system.interpreters import uv_binary

_TIMEOUT = 1800
"""Seconds for one run, and also for one request, since answering it may take a source build or a large download."""

_OTHER_ENGINE = "try --engine builtin"
_INPUT = "wanted.in"
_OUTPUT = "pins.txt"
_SHARED_ARGUMENTS = (_INPUT, "-o", _OUTPUT, "--no-config", "--no-header", "--no-annotate", "--quiet")

# uv exits with 1 if there is no solution, and with 2 on other errors. pip_compile.py sets its own code.
_NO_SOLUTION_CODE = {"uv": 1, "pip-tools": 10}
_PIP_COMPILE = Path(__file__).with_name("pip_compile.py")

log = logging.getLogger(__name__)


class Engines:
    """Runs engines on any number of threads."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="updater-", ignore_cleanup_errors=True)
        self._server = StandInServer()

    def close(self) -> None:
        """Stop the index and delete the scratch folder."""
        self._server.close()
        self._scratch.cleanup()

    def solve(self, engine: str, problem: ResolutionProblem) -> Graph | None:
        """Have an engine choose the versions. Its answer is accepted once our own graph verifies it."""
        candidates = Candidates(problem)
        versions = self._run(engine, candidates)
        if versions is None:
            return None
        usable = {name: version for name, version in versions.items() if candidates.is_usable(name, version)}
        releases = {name: candidates.release(name, version) for name, version in usable.items()}
        graph = problem.graph_of({name: release for name, release in releases.items() if isinstance(release, Release)})
        with_extras = problem.knowing_extras(graph.extras)
        if with_extras is not problem:
            return self.solve(engine, with_extras)
        _verify(graph)
        return None if unrequested_prereleases(problem, graph) else graph

    def _run(self, engine: str, candidates: Candidates) -> dict[str, Version] | None:
        stand_ins = StandIns(candidates)
        requirements = stand_ins.requirements()
        problem = candidates.problem
        resolution = problem.index.policy.lock_set.resolution
        # An engine sees one version of a package that cannot move, so only the movable ones need a preference.
        movable = [name for name in problem.preferred if problem.movable is None or name in problem.movable]
        preferred = {name: problem.preferred[name][0] for name in movable}
        scratch = Path(self._scratch.name)
        started = time.monotonic()
        with self._server.serving(stand_ins) as url:
            versions = run_engine(engine, url, requirements, preferred, resolution, scratch)
            if versions is None and preferred and engine == "pip-tools":
                # pip-tools treats preferences as constraints, and drops only those that a conflict names.
                versions = run_engine(engine, url, requirements, {}, resolution, scratch)
        result = "no solution" if versions is None else f"{len(versions)} packages"
        log.debug("%s for %s: %s in %.2f s", engine, problem.target, result, time.monotonic() - started)
        return versions


def _verify(graph: Graph) -> None:
    if not graph.is_solution:
        errors = [f"{name} is missing" for name in graph.missing]
        errors += [str(requirement) for _, requirement in graph.unmet_requirements()]
        message = f"the engine's answer for {graph.target} fails verification: {'; '.join(errors)}"
        raise EnvironmentFailure(message, fix=_OTHER_ENGINE)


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
    raise EnvironmentFailure(f"{engine} {reason}", fix=_OTHER_ENGINE)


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
