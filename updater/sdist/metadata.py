"""Asking a source archive's build backend for its metadata, in order to lock it."""

from __future__ import annotations

import json
import logging
import shutil
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

from updater.index.client import BuildRequest, GitRequest, IndexClient
from updater.index.metadata import Metadata, parse_metadata
from updater.index.pages import Link
from updater.model.active import NO_OVERRIDES
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.finding import Finding
from updater.model.target import Target, TargetScope
from updater.project.policy import Policy
from updater.resolver.options import ResolveOptions
from updater.sdist.errors import BuildError, build_settings_advice
from updater.sdist.tools import configured_lines
from updater.sdist.wheels import Environment, SourceArchive, WheelFetcher, refuse_stub
from updater.system.interpreters import current_platform, nearest_interpreter
from updater.system.process import ProcessGroup
from updater.system.threads import ComputeOnce

log = logging.getLogger(__name__)


class BackendRunner:
    """The index client's builder and archiver. Builds run on the threads that ask, and `close` ends them all."""

    def __init__(self, options: ResolveOptions | None) -> None:
        self._options = options
        self._processes = ProcessGroup()
        self._scratch: Path | None = None
        self._mutex = threading.Lock()
        self._archives: ComputeOnce[Link] = ComputeOnce()

    def close(self) -> None:
        """Kill the builds that are still running, and remove their files."""
        self._processes.stop()
        with self._mutex:
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def git_archive(self, client: IndexClient, request: GitRequest) -> Link:
        """Return the archive of a git requirement. All targets and sets of a run get the same."""
        from updater.sdist.git_archive import archive_commit

        def archive() -> Link:
            # The archive is to be the same whichever target asks first.
            target = request.policy.lock_set.locks[0].targets[0]
            environment = _host_environment(target)
            fetcher = self._fetcher(client, policy_on_host(request.policy, target, environment.target))
            return archive_commit(client, request, fetcher, environment, self._scratch_folder(), self._processes)

        return self._archives.get((request.name, request.url, request.commit), archive)

    def metadata(self, client: IndexClient, request: BuildRequest) -> Metadata:
        """Return the metadata that a source archive's backend gives on this host."""
        environment = _host_environment(request.target)
        python, platform = environment.target.python, environment.target.platform
        link = request.link
        lines = configured_lines(request.name, _with_runtime_bounds(request.policy, request))
        settings = sorted(str(line.dependency) for line in lines)
        if checksum := request.policy.lock_set.build_settings(request.name).metadata_checksum:
            settings.append(checksum)
        key = json.dumps(["built", client.sha256(link), link.subdirectory, python.abi, platform.name, settings])
        headers = client.cached_build(key, lambda: self._build(client, request, environment))
        metadata = parse_metadata(headers)
        assert metadata, "`_build` returns nothing that cannot be parsed"
        in_file = client.metadata_in_file(link)
        if python.minor == request.target.python.minor or (in_file and in_file.static_dependencies):
            return metadata
        return replace(metadata, is_from_other_python=True)

    def _build(self, client: IndexClient, request: BuildRequest, environment: Environment) -> bytes:
        link = request.link
        if client.http.offline:
            raise EnvironmentFailure(f"{link.name} must be built to learn its dependencies", fix="drop --offline")
        log.info("reading the dependencies of %s from its build backend", link.name)
        started = time.monotonic()
        policy = policy_on_host(request.policy, request.target, environment.target)
        fetcher = self._fetcher(client, _with_runtime_bounds(policy, request))
        with client.open(link) as (file, _):
            source = SourceArchive(name=request.name, filename=link.name, file=file, subdirectory=link.subdirectory)
            refuse_stub(source, policy)
            try:
                with fetcher.prepare(source, environment) as prepared:
                    headers = prepared.backend.metadata_headers()
            except BuildError as error:
                raise EnvironmentFailure.from_findings([_failure(request, str(error))]) from None
            except Refusal as refusal:
                findings = [*refusal.findings, _failure(request, "its build tools cannot be installed")]
                raise EnvironmentFailure.from_findings(findings) from None
        if not parse_metadata(headers):
            raise EnvironmentFailure.from_findings([_failure(request, "its backend gave no name and version")])
        log.debug("the backend of %s gave its metadata in %.1f s", link.name, time.monotonic() - started)
        return headers

    def _fetcher(self, client: IndexClient, policy: Policy) -> WheelFetcher:
        return WheelFetcher(client, policy, self._scratch_folder(), options=self._options, processes=self._processes)

    def _scratch_folder(self) -> Path:
        with self._mutex:
            if self._processes.stopped:
                raise EnvironmentFailure("no build is started, because the run is ending")
            if not self._scratch:
                self._scratch = Path(tempfile.mkdtemp(prefix="updater-build-"))
            return self._scratch


def _host_environment(target: Target) -> Environment:
    python, interpreter = nearest_interpreter(target.python)
    return Environment(Target(python, current_platform() or target.platform), interpreter)


def _with_runtime_bounds(policy: Policy, request: BuildRequest) -> Policy:
    """Nothing is locked yet, so a tool with `match-runtime` is held to what the inputs ask of it."""
    lock_set = policy.lock_set
    names = lock_set.build_settings(request.name).match_runtime
    bounds = [
        InputLine(Dependency(name, specifier=line.dependency.specifier), line.path, line.line, constraint=True)
        for line in request.policy.lines_for(request.target)
        if (name := line.dependency.name) in names
    ]
    constraints = (*lock_set.build_constraint_dependencies, *bounds)
    return replace(policy, lock_set=replace(lock_set, build_constraint_dependencies=constraints))


def policy_on_host(policy: Policy, target: Target, host: Target) -> Policy:
    """The policy under which the host gets build tools for a target's package.

    If the set has no such platform as the host's, its configuration says nothing about it. A private tool that is
    bound to an index or URL only for the target must then not come from the default index instead.
    """
    lock_set = policy.lock_set
    if any(platform.name == host.platform.name for platform in lock_set.platforms):
        return policy
    indexes = tuple(
        replace(index, platforms=())
        for index in lock_set.bound_indexes
        if not index.platforms or target.platform.name in index.platforms
    )
    lines = [
        replace(line, dependency=replace(line.dependency, marker=""), scope=TargetScope())
        for line in policy.lines_for(target)
    ]
    inputs = replace(policy.inputs, lines=lines)
    return replace(policy, lock_set=replace(lock_set, bound_indexes=indexes), inputs=inputs, overrides=NO_OVERRIDES)


def _failure(request: BuildRequest, reason: str) -> Finding:
    fix_lines = [
        "in [tool.updater], set",
        *build_settings_advice(request.name),
        f'  dependency-metadata = [{{ name = "{request.name}", requires-dist = [...] }}], to lock it with no build',
    ]
    return Finding(
        code=Code.ENVIRONMENT,
        summary=f"cannot read the dependencies of {request.link.name}",
        details=(reason,),
        fix="\n".join(fix_lines),
        package=request.name,
    )
