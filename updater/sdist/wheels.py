"""Turning pins into verified wheels on disk. A source archive is built, with tools that are pins in their turn."""

from __future__ import annotations

import contextlib
import copy
import logging
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from packaging.version import Version

from updater.index.cache import file_cache_folder
from updater.index.client import IndexClient
from updater.index.downloads import download_locked_file, file_to_install, hash_mismatch, stored_name
from updater.index.pages import url_subdirectory
from updater.index.source_traits import read_source_traits
from updater.lockfile.local_files import local_path
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.filenames import name_and_version
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, is_wheel
from updater.model.risks import source_risk_errors
from updater.model.target import Target
from updater.project.policy import Policy
from updater.resolver.options import ResolveOptions
from updater.sdist.errors import BuildError, build_settings_advice
from updater.sdist.tools import configured_lines, declared_requirements, lock_build_tools, requirement_lines
from updater.sdist.unpack import unpack_project
from updater.system.digests import file_sha256
from updater.system.process import ProcessGroup
from updater.system.threads import ComputeOnce, parallel_map

if TYPE_CHECKING:
    from updater.sdist.backend import Backend

ToolLocker = Callable[[Target, Sequence[InputLine]], Iterable[Pin]]
"""Resolves build requirements for a target. Raises Refusal if nothing fits."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VerifiedWheel:
    """A pin's own wheel, or the one that was built from its source archive."""

    pin: Pin
    path: Path
    sha256: str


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

    def wheels(self, pins: Iterable[Pin], target: Target, interpreter: Path) -> list[VerifiedWheel]:
        """Return a wheel for each pin, in order. `interpreter` is the target's, on this host. Raises Refusal."""
        pins = list(pins)
        parallel_map(lambda pin: self.fetch(pin, file_to_install(pin, target)), pins)
        return [self._wheel(pin, target, interpreter) for pin in pins]

    def fetch(self, pin: Pin, file: File) -> Path:
        """Return the path of a locked file, in the workspace or the cache. Raises Refusal if its hash is wrong."""
        return self._files.get((file, pin.source), lambda: self._fetch(pin, file))

    def tool_requirements(self, pin: Pin, target: Target, interpreter: Path) -> list[InputLine]:
        """Return all that the build of a pin needs, including what its backend asks for. This runs its code."""
        with self._prepare_pin(pin, target, interpreter) as prepared:
            return prepared.lines

    @contextlib.contextmanager
    def prepare(self, source: SourceArchive, target: Target, interpreter: Path) -> Iterator[PreparedBuild]:
        """Unpack an archive and install its build tools. Raises BuildError, or Refusal if the tools cannot be had."""
        from updater.sdist.backend import Backend

        tool_fetcher = self._for_tools_of(source)
        with tempfile.TemporaryDirectory(prefix="build-", dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            project = unpack_project(source.file, source.filename, source.subdirectory, folder / "source")
            declared = declared_requirements(source.file, source.filename, source.subdirectory)
            lines = requirement_lines(source.filename, declared)
            lines += configured_lines(source.name, self._policy)

            backend = Backend(project, interpreter, folder, self._processes)
            tool_fetcher._install_tools(backend, lines, target, interpreter)
            more = [dependency for dependency in backend.more_requirements() if dependency not in declared]
            if more:
                lines += requirement_lines(source.filename, more)
                tool_fetcher._install_tools(backend, lines, target, interpreter)
            yield PreparedBuild(backend, lines)

    def _for_tools_of(self, source: SourceArchive) -> WheelFetcher:
        """As `IndexClient.for_build_of` does, and for the same reason."""
        fetcher = copy.copy(self)
        fetcher._client = self._client.for_build_of(source.name, source.filename)
        fetcher._built = ComputeOnce()
        return fetcher

    def _install_tools(self, backend: Backend, lines: list[InputLine], target: Target, interpreter: Path) -> None:
        if all(line.constraint for line in lines):
            return
        if self._custom_locker:
            pins = list(self._custom_locker(target, lines))
        else:
            pins = list(lock_build_tools(self._client, self._policy, target, lines, self._preferred, self._options))
        log.debug("installing build tools: %s", ", ".join(map(str, pins)))
        wheels = self.wheels(pins, target, interpreter)
        backend.install({wheel.pin.name: (wheel.path, wheel.sha256) for wheel in wheels})

    def _fetch(self, pin: Pin, file: File) -> Path:
        if pin.source.folder:
            path = self._client.root / local_path(pin, file)
            sha256 = file_sha256(path)
            if sha256 != file.sha256:
                raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, sha256, "updater lock")])
            return path
        folder = file_cache_folder(file.sha256) or self._scratch / "files" / file.sha256
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / stored_name(pin, file)
        download_locked_file(self._client, self._policy.lock_set, pin, file, path)
        return path

    def _wheel(self, pin: Pin, target: Target, interpreter: Path) -> VerifiedWheel:
        file = file_to_install(pin, target)
        if is_wheel(file.name):
            return VerifiedWheel(pin, self.fetch(pin, file), file.sha256)
        built = self._built.get((file, pin.source, target), lambda: self._build(pin, target, interpreter))
        return VerifiedWheel(pin, built.path, built.sha256)

    def _build(self, pin: Pin, target: Target, interpreter: Path) -> VerifiedWheel:
        log.info("building %s from source", pin)
        started = time.monotonic()
        with self._prepare_pin(pin, target, interpreter) as prepared:
            output = Path(tempfile.mkdtemp(prefix="wheel-", dir=self._scratch))
            path = prepared.backend.build_wheel(output)
            name, _ = name_and_version(path.name) or (None, None)
            if name != pin.name:
                raise BuildError(f"its backend built {path.name}, which is not a wheel of {pin.name}")
        log.debug("built %s in %.1f s", path.name, time.monotonic() - started)
        return VerifiedWheel(pin, path, file_sha256(path))

    @contextlib.contextmanager
    def _prepare_pin(self, pin: Pin, target: Target, interpreter: Path) -> Iterator[PreparedBuild]:
        """Like `prepare`, with a BuildError turned into a Refusal."""
        path = self.fetch(pin, file_to_install(pin, target))
        with path.open("rb") as file:
            subdirectory = url_subdirectory(pin.source.url)
            source = SourceArchive(name=pin.name, filename=path.name, file=file, subdirectory=subdirectory)
            refuse_stub(source, self._policy)
            try:
                with self.prepare(source, target, interpreter) as prepared:
                    yield prepared
            except BuildError as error:
                finding = Finding(
                    code=Code.BUILD_FAILED,
                    summary=f"{path.name} does not build",
                    details=(str(error),),
                    fix="\n".join(["in [tool.updater], set", *build_settings_advice(pin.name)]),
                    package=pin.name,
                )
                raise Refusal.from_findings([finding]) from None


def refuse_stub(source: SourceArchive, policy: Policy) -> None:
    """Raise Refusal before a stub's backend runs, since that downloads a wheel which no lock has."""
    if read_source_traits(source.file, source.filename, source.subdirectory).is_stub:
        errors = source_risk_errors(source.name, source.filename, [Code.STUB_ARCHIVE], policy.lock_set.accept)
        if errors:
            raise Refusal.from_findings(errors)
