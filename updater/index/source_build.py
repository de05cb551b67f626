"""Asking a source archive's build backend for its metadata. This runs the package's own code."""

from __future__ import annotations

import logging
import os
import sys
import tarfile
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from updater.index.addresses import written_url
from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, MAX_UNPACKED_SIZE, tar_members, zip_members
from updater.index.metadata import Metadata, headers_of, parse_metadata
from updater.model.codes import Code
from updater.model.dependency import parse_dependency
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.model.target import DEFAULT_SET, TargetId
from updater.system import process
from updater.system.interpreters import current_python, find_interpreter, uv_binary, venv_python

TIMEOUT = 900

log = logging.getLogger(__name__)


def build(client: Any, request: Any) -> Metadata:
    link, lock_set, python = request.link, request.policy.lock_set, request.target.python
    interpreter = find_interpreter(python)
    builder = python if interpreter else current_python()
    if not interpreter:
        client.warnings.append(
            Finding(
                code=Code.OTHER_PYTHON,
                summary=f"source builds ran under Python {builder.short}, not the target's",
                fix="install the Python, delete the seal line of each pin, and lock again",
                targets=(TargetId(DEFAULT_SET, python),),
                severity="warning",
                details=(link.name,),
            )
        )

    def index_of(name: str) -> str:
        written = written_url(lock_set.index_for(name, lock_set.platforms[0]) if name else lock_set.index)
        url: str = client.http.register(written)
        login = client.http._logins.find(url, written)
        return url.replace("://", f"://{':'.join(quote(part, safe='') for part in login)}@", 1) if login else url

    def run() -> bytes:
        if client.http.offline:
            raise EnvironmentFailure(f"{link.name} must be built to learn its dependencies", fix="drop --offline")
        with client.open(link) as (file, _):
            return build_metadata(file, link.name, interpreter or Path(sys.executable), index_of)

    if built := parse_metadata(client.cached_build(f"built {client.sha256(link)} {builder.abi} {sys.platform}", run)):
        return built
    raise EnvironmentFailure(f"{link.name} has no readable metadata")


def build_metadata(file: IO[bytes], filename: str, interpreter: Path, index_of: Callable[[str], str]) -> bytes:
    """`index_of` gives the URL, with its login, of the index that a build requirement comes from; "" is any other."""
    import build
    import pyproject_hooks

    # What a backend finds deprecated is for the package's authors.
    warnings.filterwarnings("ignore", category=pyproject_hooks.BuildBackendWarning)
    log.info("reading the dependencies of %s from its build backend", filename)
    with tempfile.TemporaryDirectory(prefix="updater-build-") as name:
        scratch = Path(name)
        python = venv_python(scratch / "venv")

        def run(command: Sequence[str | Path], env: Mapping[str, str], cwd: Path = scratch) -> None:
            outcome = process.run(command, env=env, cwd=cwd, timeout=TIMEOUT)
            if outcome.code:
                reason = f"it took over {TIMEOUT} s" if outcome.timed_out else outcome.tail()
                raise EnvironmentFailure(f"cannot read the dependencies of {filename}:\n{reason}")

        def uv(*arguments: str | Path, index: str = "") -> None:
            settings = {"UV_CACHE_DIR": str(scratch / "cache"), "UV_DEFAULT_INDEX": index_of(index)}
            run([uv_binary(), "--no-config", "--quiet", *arguments], process.clean_environment(network=True) | settings)

        def install(requirements: Iterable[str]) -> None:
            wanted = sorted(requirements)
            for requirement in wanted:
                if index_of(package := parse_dependency(requirement).name) != index_of(""):
                    uv("pip", "install", "--python", python, "--no-deps", "--", requirement, index=package)
            if wanted:
                uv("pip", "install", "--python", python, "--", *wanted)

        def hook(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            environment = process.clean_environment() | {"HOME": name, **(extra_environ or {})}
            environment["PATH"] = os.pathsep.join([str(python.parent), environment.get("PATH", "")])
            run(cmd, environment, Path(cwd or scratch))

        try:
            builder = build.ProjectBuilder(_unpack(file, filename, scratch / "source"), str(python), hook)
            uv("venv", "--python", interpreter, scratch / "venv")
            install(builder.build_system_requires)
            install(builder.get_requires_for_build("wheel"))
            return headers_of(Path(builder.metadata_path(scratch / "out"), "METADATA").read_bytes())
        except (build.BuildException, build.BuildBackendException, *ARCHIVE_FORMAT_ERRORS) as error:
            cause = getattr(error, "exception", error)
            if isinstance(cause, EnvironmentFailure):
                raise cause from None
            raise EnvironmentFailure(f"cannot read the dependencies of {filename}: {error}") from None


def _unpack(file: IO[bytes], filename: str, folder: Path) -> Path:
    file.seek(0)
    if filename.endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            if sum(member.file_size for member in zip_members(zipped)) > MAX_UNPACKED_SIZE:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_SIZE >> 30} GiB")
            zipped.extractall(folder)
    elif not hasattr(tarfile, "data_filter"):
        raise ValueError("unpacking it safely needs Python 3.10.12, 3.11.4 or later")
    else:
        with tarfile.open(fileobj=file) as archive:
            archive.extractall(folder, tar_members(archive), filter="data")
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
