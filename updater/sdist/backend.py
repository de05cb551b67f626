"""Calling a project's build backend (PEP 517) in a venv of its own. This runs the package's code."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import build
import pyproject_hooks

from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, wheel_metadata
from updater.index.metadata import MAX_METADATA_SIZE, headers_of
from updater.model.builds import BuildSettings
from updater.model.dependency import Dependency
from updater.sdist.errors import BuildError
from updater.sdist.tools import parse_requirements
from updater.system import process
from updater.system.installer import run_uv
from updater.system.interpreters import venv_python

Distribution = Literal["wheel", "editable", "sdist"]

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

    def __init__(
        self,
        project: Path,
        interpreter: Path,
        folder: Path,
        settings: BuildSettings,
        processes: process.ProcessGroup | None,
    ) -> None:
        """Create the venv in `folder`, where all else that the build writes goes too."""
        self._settings = settings
        self._sees_host_programs = True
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

    def more_requirements(self, distribution: Distribution, *, for_any_host: bool) -> list[Dependency]:
        """Return what the backend asks for beyond `build-system.requires`.

        Backends ask for a tool such as ninja only where they find none. With `for_any_host` they see no program of this
        host's, unless they cannot answer without one, as when setup.py runs pg_config.
        """
        if for_any_host:
            self._sees_host_programs = False
            try:
                with contextlib.suppress(BuildError):
                    return self.more_requirements(distribution, for_any_host=False)
            finally:
                self._sees_host_programs = True
        with _as_build_error():
            asked = self._builder.get_requires_for_build(distribution, self._config_settings)
        return parse_requirements(sorted(asked))

    def metadata_headers(self) -> bytes:
        """Return the headers of the wheel's METADATA. A backend with no hook for that builds the whole wheel."""
        with _as_build_error():
            folder = self._builder.prepare("wheel", self._folder / "metadata", self._config_settings)
            if folder is None:
                with self.build("wheel", self._folder / "metadata").open("rb") as wheel:
                    return wheel_metadata(wheel)
        path = Path(folder, "METADATA")
        if not path.is_file():
            raise BuildError("its backend wrote no METADATA")
        with path.open("rb") as file:
            return headers_of(file.read(MAX_METADATA_SIZE))

    def build(self, distribution: Distribution, output: Path) -> Path:
        """Build into a folder, and return the path of the file."""
        self._timeout = COMPILE_TIMEOUT
        with _as_build_error():
            path = Path(self._builder.build(distribution, output, self._config_settings))
        if not path.is_file():
            raise BuildError(f"its backend wrote no {'source archive' if distribution == 'sdist' else 'wheel'}")
        return path

    @property
    def _config_settings(self) -> Mapping[str, str | list[str]] | None:
        return self._settings.config_settings or None

    def _run_uv(self, *arguments: str | Path) -> None:
        self._require_success(run_uv(self._folder, "--quiet", *arguments, group=self._processes))

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        # Some builds download sources or binaries, so they get the proxy and certificate settings.
        environment = process.clean_environment(network=True) | _toolchain_environment() | _NO_INSTALLER_ACCESS
        environment["HOME"] = environment["USERPROFILE"] = str(self._folder)
        environment["TMPDIR"] = str(self._folder / "tmp")
        environment |= self._settings.variables
        host_folders = [environment.get("PATH", os.defpath)] if self._sees_host_programs else []
        environment["PATH"] = os.pathsep.join([str(self._python.parent), *host_folders])
        environment |= extra_environ or {}
        folder = Path(cwd or self._folder)
        self._require_success(
            process.run(cmd, env=environment, cwd=folder, timeout=self._timeout, group=self._processes)
        )

    def _require_success(self, outcome: process.Outcome) -> None:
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
