"""Calling a project's build backend (PEP 517) in a venv of its own. This runs the package's code."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import build
import pyproject_hooks

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS
from updater.index.metadata import MAX_METADATA_SIZE, headers_of
from updater.model.dependency import Dependency
from updater.sdist.errors import BuildError
from updater.sdist.tools import parse_requirements
from updater.system import process
from updater.system.interpreters import uv_binary, venv_python

TIMEOUT = 900
"""Seconds for each step of reading metadata."""
COMPILE_TIMEOUT = 1800
"""Seconds for building a wheel."""

# A backend that runs an installer itself must not reach an index that the configuration rules out.
_NO_INSTALLER_ACCESS = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull, "UV_OFFLINE": "1"}
# These say where the host's compilers and libraries are. Any other variable may be a secret.
_TOOLCHAIN_VARIABLES = (
    *("CC", "CXX", "FC", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"),
    *("CPATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CUDA_HOME", "CUDA_PATH"),
    *("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "SDKROOT", "DEVELOPER_DIR", "INCLUDE", "LIB"),
)


class Backend:
    """An unpacked project, and the venv in which its backend runs. Every method raises BuildError."""

    def __init__(self, project: Path, interpreter: Path, folder: Path, processes: process.ProcessGroup | None) -> None:
        """Create the venv in `folder`, where all else that the build writes goes too."""
        self._folder = folder
        self._processes = processes
        self._python = venv_python(folder / "venv")
        self._timeout = TIMEOUT
        (folder / "tmp").mkdir()
        # What a backend finds deprecated is for the package's authors.
        warnings.filterwarnings("ignore", category=pyproject_hooks.BuildBackendWarning)
        warnings.filterwarnings("ignore", category=build.TypoWarning)
        with _as_build_error():
            self._builder = build.ProjectBuilder(project, str(self._python), self._run_hook)
        self._run_uv("venv", "--no-project", "--python", interpreter, folder / "venv")

    def install(self, wheels: Mapping[str, tuple[Path, str]]) -> None:
        """Make the venv contain exactly these wheels, given as the path and sha256 for each package."""
        lines = [
            f"{name} @ {path.resolve().as_uri()} --hash=sha256:{sha256}\n" for name, (path, sha256) in wheels.items()
        ]
        if not lines:
            return
        requirements = self._folder / "tools.txt"
        requirements.write_text("".join(lines), encoding="utf-8")
        self._run_uv("pip", "sync", "--no-index", "--require-hashes", "--python", self._python, requirements)

    def more_requirements(self) -> list[Dependency]:
        """Return what the backend asks for beyond `build-system.requires`."""
        with _as_build_error():
            return parse_requirements(sorted(self._builder.get_requires_for_build("wheel")))

    def metadata_headers(self) -> bytes:
        """Return the headers of the wheel's METADATA. A backend with no hook for that builds the whole wheel."""
        with _as_build_error():
            path = Path(self._builder.metadata_path(self._folder / "metadata"), "METADATA")
        if not path.is_file():
            raise BuildError("its backend wrote no METADATA")
        with path.open("rb") as file:
            return headers_of(file.read(MAX_METADATA_SIZE))

    def build_wheel(self, output: Path) -> Path:
        """Build the wheel into a folder, and return its path."""
        self._timeout = COMPILE_TIMEOUT
        with _as_build_error():
            path = Path(self._builder.build("wheel", output))
        if not path.is_file():
            raise BuildError("its backend wrote no wheel")
        return path

    def _run_uv(self, *arguments: str | Path) -> None:
        environment = process.clean_environment()
        environment |= {"UV_CACHE_DIR": str(self._folder / "uv"), "HOME": str(self._folder), "NO_COLOR": "1"}
        options = ["--no-config", "--offline", "--no-python-downloads", "--quiet"]
        self._run([uv_binary(), *options, *arguments], environment, self._folder)

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        # Some builds download sources or binaries, so they get the proxy and certificate settings.
        environment = process.clean_environment(network=True) | _toolchain_environment() | _NO_INSTALLER_ACCESS
        environment["HOME"] = environment["USERPROFILE"] = str(self._folder)
        environment["TMPDIR"] = str(self._folder / "tmp")
        environment["PATH"] = os.pathsep.join([str(self._python.parent), environment.get("PATH", os.defpath)])
        self._run(cmd, environment | dict(extra_environ or {}), Path(cwd or self._folder))

    def _run(self, command: Sequence[str | Path], environment: Mapping[str, str], cwd: Path) -> None:
        outcome = process.run(command, env=environment, cwd=cwd, timeout=self._timeout, group=self._processes)
        if outcome.timed_out:
            raise BuildError(f"a step of its build took over {self._timeout} s")
        if outcome.code:
            # The folder has a random name, and is gone by the time that the message is read.
            output = outcome.tail().replace(str(self._folder), "<build>")
            raise BuildError(output or f"its backend exited with code {outcome.code}")


def _toolchain_environment() -> dict[str, str]:
    environment = {name: os.environ[name] for name in _TOOLCHAIN_VARIABLES if name in os.environ}
    # rustup looks for its compilers under HOME, which a build does not get.
    environment.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))  # noqa: PTH111 - never raises
    return environment


@contextlib.contextmanager
def _as_build_error() -> Iterator[None]:
    try:
        yield
    except build.BuildBackendException as error:
        cause = error.exception
        if isinstance(cause, BuildError):
            raise cause from None
        if isinstance(cause, pyproject_hooks.BackendUnavailable):
            reason = (cause.traceback or str(cause)).strip().rpartition("\n")[2]
            raise BuildError(f"its backend {cause.backend_name} cannot be imported: {reason}") from None
        raise BuildError(f"its backend failed: {cause!r}") from None
    except (build.BuildException, TypeError, *ARCHIVE_FORMAT_ERRORS) as error:
        raise BuildError(str(error)) from None
