"""Turning pins into verified wheels on disk. A source archive is built, with tools that are pins in their turn."""

from __future__ import annotations

import contextlib
import copy
import logging
import tempfile
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from packaging.version import Version

from updater.index.cache import file_cache_folder
from updater.index.client import IndexClient
from updater.index.downloads import download_locked_file, file_to_install, hash_mismatch, stored_name
from updater.index.pages import url_subdirectory
from updater.index.source_traits import read_source_traits
from updater.lockfile.local_files import local_path
from updater.model.builds import BuildTool
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.filenames import name_and_version
from updater.model.lock import Pin, moved_tool, tools_used
from updater.model.members import Member
from updater.model.release import File, is_wheel
from updater.model.risks import source_risk_errors
from updater.model.target import Target
from updater.model.values import dataclass
from updater.project.policy import Policy
from updater.resolver.options import ResolveOptions
from updater.sdist.errors import BuildError, build_failure
from updater.sdist.tools import (
    configured_lines,
    lock_build_tools,
    requirement_lines,
    requirements_in,
    runtime_constraints,
)
from updater.sdist.unpack import unpack_project
from updater.system.digests import file_sha256
from updater.system.process import ProcessGroup
from updater.system.threads import ComputeOnce, parallel_map

if TYPE_CHECKING:
    from updater.sdist.backend import Backend, Distribution

ToolLocker = Callable[[Target, Sequence[InputLine], Mapping[str, Pin]], Iterable[Pin]]
"""Resolves build requirements for a target, given the pins that the result runs with. Raises Refusal."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VerifiedWheel:
    """A pin's own wheel, or the one that was built from its source archive."""

    pin: Pin
    path: Path
    sha256: str
    tools: tuple[BuildTool, ...] = ()
    """If it was built, what with."""


@dataclass(frozen=True)
class Environment:
    """Where built wheels are to run."""

    target: Target
    interpreter: Path
    """The target's, on this host."""
    pins: Mapping[str, Pin] = field(default_factory=dict)
    """A build tool that is one of these is used at that version, since a result may be compiled against it."""


@dataclass(frozen=True, kw_only=True)
class SourceArchive:
    """An open source archive, whose hash has been checked."""

    name: str
    """The package's name."""
    filename: str
    file: IO[bytes]
    subdirectory: str


@dataclass(frozen=True)
class PreparedBuild:
    """A backend that has all its tools."""

    backend: Backend
    lines: list[InputLine]
    """What the tools were locked from."""
    tools: tuple[BuildTool, ...]


class WheelFetcher:
    """Fetches, verifies and builds each file once. Any thread may use it.

    Built wheels are written under `scratch`, which the caller removes.
    Build tools are resolved under `policy` with the `preferred` versions, unless `lock_tools` does that instead.
    """

    def __init__(
        self,
        client: IndexClient,
        policy: Policy,
        scratch: Path,
        *,
        preferred: Mapping[str, Version] | None = None,
        lock_tools: ToolLocker | None = None,
        options: ResolveOptions | None = None,
        processes: ProcessGroup | None = None,
    ) -> None:
        self._client = client
        self._policy = policy
        self._scratch = scratch
        self._preferred = preferred or {}
        self._custom_locker = lock_tools
        self._options = options
        self._processes = processes
        self._files: ComputeOnce[Path] = ComputeOnce()
        self._built: ComputeOnce[VerifiedWheel] = ComputeOnce()

    def wheels(self, pins: Iterable[Pin], environment: Environment) -> list[VerifiedWheel]:
        """Return a wheel for each pin, in order. Raises Refusal."""
        pins = list(pins)
        parallel_map(lambda pin: self.fetch(pin, file_to_install(pin, environment.target)), pins)
        return [self._wheel(pin, environment) for pin in pins]

    def fetch(self, pin: Pin, file: File) -> Path:
        """Return the path of a locked file, in the workspace or the cache. Raises Refusal if its hash is wrong."""
        return self._files.get((file, pin.source), lambda: self._fetch(pin, file))

    def member_wheel(self, member: Member, environment: Environment, distribution: Distribution) -> VerifiedWheel:
        """Build a member in its own folder. Raises Refusal."""
        log.info("building %s", member.name)
        project = self._client.root / member.folder
        with (
            _as_refusal(member.name, member.folder),
            self.prepare_folder(member.name, member.folder, project, environment, distribution) as prepared,
        ):
            return self._build_wheel(Pin(member.name, member.version or Version("0")), prepared, distribution)

    def tool_requirements(self, pin: Pin, environment: Environment) -> list[InputLine]:
        """Return all that the build of a pin needs on any host, with what its backend asks for. This runs its code."""
        with self._prepare_pin(pin, environment, for_any_host=True) as prepared:
            return prepared.lines

    @contextlib.contextmanager
    def prepare(
        self, source: SourceArchive, environment: Environment, *, for_any_host: bool = False
    ) -> Iterator[PreparedBuild]:
        """Unpack an archive and install its build tools. Raises BuildError, or Refusal if the tools cannot be had."""
        with self._temporary_folder() as folder:
            project = unpack_project(source.file, source.filename, source.subdirectory, folder / "source")
            name, title = source.name, source.filename
            with self.prepare_folder(name, title, project, environment, "wheel", for_any_host=for_any_host) as prepared:
                yield prepared

    @contextlib.contextmanager
    def prepare_folder(
        self,
        name: str,
        title: str,
        project: Path,
        environment: Environment,
        distribution: Distribution,
        *,
        for_any_host: bool = False,
    ) -> Iterator[PreparedBuild]:
        """Like `prepare`, for a project in a folder. Messages call it by `title`."""
        from updater.sdist.backend import Backend

        tool_fetcher = self._for_tools_of(name, title)
        pyproject = project / "pyproject.toml"
        declared = requirements_in(pyproject.read_bytes() if pyproject.is_file() else b"")
        lines = [*requirement_lines(title, declared), *configured_lines(name, self._policy)]
        held = runtime_constraints(name, self._policy, environment.pins)
        with self._temporary_folder() as folder:
            settings = self._policy.lock_set.build_settings(name)
            backend = Backend(project, environment.interpreter, folder, settings, self._processes)
            tools = tool_fetcher._install_tools(backend, [*lines, *held], environment)
            asked = backend.more_requirements(distribution, for_any_host=for_any_host)
            if more := [dependency for dependency in asked if dependency not in declared]:
                lines += requirement_lines(title, more)
                tools = tool_fetcher._install_tools(backend, [*lines, *held], environment)
            versions = [(tool.name, tool.version) for tool in tools]
            yield PreparedBuild(backend, lines, tools_used(versions, environment.pins, environment.target))

    @contextlib.contextmanager
    def _temporary_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="build-", dir=self._scratch, ignore_cleanup_errors=True) as name:
            yield Path(name).resolve()

    def _for_tools_of(self, name: str, title: str) -> WheelFetcher:
        """As `IndexClient.for_build_of` does, and for the same reason."""
        fetcher = copy.copy(self)
        fetcher._client = self._client.for_build_of(name, title)
        fetcher._built = ComputeOnce()
        return fetcher

    def _install_tools(self, backend: Backend, lines: list[InputLine], environment: Environment) -> list[Pin]:
        if all(line.constraint for line in lines):
            return []
        target, runtime = environment.target, environment.pins
        if self._custom_locker:
            pins = list(self._custom_locker(target, lines, runtime))
        else:
            pins = list(
                lock_build_tools(self._client, self._policy, target, lines, self._preferred, self._options, runtime)
            )
        log.debug("installing build tools: %s", ", ".join(map(str, pins)))
        backend.install({wheel.pin.name: (wheel.path, wheel.sha256) for wheel in self.wheels(pins, environment)})
        return pins

    def _fetch(self, pin: Pin, file: File) -> Path:
        if pin.source.folder:
            path = self._client.path_of(local_path(pin, file))
            sha256 = file_sha256(path)
            if sha256 != file.sha256:
                raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, sha256, "updater lock")])
            return path
        folder = file_cache_folder(file.sha256) or self._scratch / "files" / file.sha256
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / stored_name(pin, file)
        download_locked_file(self._client, self._policy.lock_set, pin, file, path)
        return path

    def _wheel(self, pin: Pin, environment: Environment) -> VerifiedWheel:
        target = environment.target
        file = file_to_install(pin, target)
        if is_wheel(file.name):
            return VerifiedWheel(pin, self.fetch(pin, file), file.sha256)
        key: Hashable = file, pin.source, target
        # A wheel that was built for another environment serves, unless one of its tools has another pin in this one.
        while True:
            built = self._built.get(key, lambda: self._build(pin, environment))
            moved = moved_tool(built.tools, environment.pins, target)
            if not moved:
                return replace(built, pin=pin)
            key = key, environment.pins[moved.name]

    def _build(self, pin: Pin, environment: Environment) -> VerifiedWheel:
        log.info("building %s from source", pin)
        with self._prepare_pin(pin, environment) as prepared:
            return self._build_wheel(pin, prepared, "wheel")

    def _build_wheel(self, pin: Pin, prepared: PreparedBuild, distribution: Distribution) -> VerifiedWheel:
        started = time.monotonic()
        path = prepared.backend.build(distribution, Path(tempfile.mkdtemp(prefix="wheel-", dir=self._scratch)))
        name, _ = name_and_version(path.name) or (None, None)
        if name != pin.name:
            raise BuildError(f"its backend built {path.name}, which is not a wheel of {pin.name}")
        log.debug("built %s in %.1f s", path.name, time.monotonic() - started)
        return VerifiedWheel(pin, path, file_sha256(path), prepared.tools)

    @contextlib.contextmanager
    def _prepare_pin(
        self, pin: Pin, environment: Environment, *, for_any_host: bool = False
    ) -> Iterator[PreparedBuild]:
        """Like `prepare`, with a BuildError turned into a Refusal."""
        path = self.fetch(pin, file_to_install(pin, environment.target))
        with path.open("rb") as file, _as_refusal(pin.name, path.name):
            subdirectory = url_subdirectory(pin.source.url)
            source = SourceArchive(name=pin.name, filename=path.name, file=file, subdirectory=subdirectory)
            refuse_stub(source, self._policy)
            with self.prepare(source, environment, for_any_host=for_any_host) as prepared:
                yield prepared


@contextlib.contextmanager
def _as_refusal(name: str, title: str) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        raise build_failure(name, f"{title} does not build", error) from None


def refuse_stub(source: SourceArchive, policy: Policy) -> None:
    """Raise Refusal before a stub's backend runs, since that downloads a wheel which no lock has."""
    if read_source_traits(source.file, source.filename, source.subdirectory).is_stub:
        errors = source_risk_errors(source.name, source.filename, [Code.STUB_ARCHIVE], policy.lock_set.accept)
        if errors:
            raise Refusal.from_findings(errors)
