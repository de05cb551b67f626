"""The host: its platform and its installed Pythons. No Python is ever downloaded."""

from __future__ import annotations

import json
import os
import platform
import sys
import sysconfig
from dataclasses import replace
from functools import cache
from pathlib import Path

from packaging.tags import mac_platforms

from updater.model.errors import EnvironmentFailure
from updater.model.target import OLDEST_MINOR, PLATFORMS, Platform, Python
from updater.system import process

# Read at import: before Python 3.12 the first use of sysconfig is not thread-safe, and `uv` uses it too.
_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# These tell uv where it has installed Pythons.
_UV_LOCATION_VARIABLES = ("HOME", "USERPROFILE", "XDG_DATA_HOME", "UV_PYTHON_INSTALL_DIR", "APPDATA", "LOCALAPPDATA")


@cache
def uv_binary() -> str:
    """Return the path of the uv that is installed with this tool."""
    import uv

    # Under Bazel each wheel has a site-packages of its own, and its scripts are beside that. The link leads out of the
    # runfiles, which lack them before rules_python 2.1.
    beside = Path(uv.__file__).resolve().parents[2] / "bin" / ("uv.exe" if sys.platform == "win32" else "uv")
    return str(beside) if beside.is_file() else uv.find_uv_bin()


def current_python() -> Python:
    """Return the version of the running interpreter."""
    return Python(sys.version_info.minor, sys.version_info.micro, _FREE_THREADED)


@cache
def find_interpreter(python: Python) -> Path | None:
    """Return the running interpreter if it matches, else one on PATH or installed by uv or pyenv."""
    running = current_python()
    if running.sort_key == python.sort_key and python.patch in (None, running.patch):
        return Path(sys.executable)

    environment = _search_environment(python.short)
    request = f"cpython@{python}" if python.free_threaded else f"cpython@{python}+gil"
    options = ["--no-config", "--no-project", "--no-cache", "--no-python-downloads", "--system"]
    outcome = process.run([uv_binary(), "python", "find", *options, request], env=environment, timeout=60)
    return Path(outcome.stdout.strip()) if outcome.code == 0 else None


def installed_pythons() -> list[Python]:
    """Return the minor versions that `find_interpreter` can find, oldest first."""
    options = ["--no-config", "--no-cache", "--only-installed", "--output-format", "json"]
    outcome = process.run([uv_binary(), "python", "list", *options], env=_search_environment("3"), timeout=120)
    if outcome.code:
        raise EnvironmentFailure(f"cannot list the installed Pythons: {outcome.tail()}", fix="name one with --python")
    pythons = {replace(current_python(), patch=None)}
    for entry in json.loads(outcome.stdout):
        version = entry["version_parts"]
        is_supported = version["major"] == 3 and version["minor"] >= OLDEST_MINOR
        if entry["implementation"] == "cpython" and is_supported and entry["variant"] in ("default", "freethreaded"):
            pythons.add(Python(version["minor"], free_threaded=entry["variant"] == "freethreaded"))
    return sorted(pythons, key=lambda python: python.sort_key)


def _search_environment(version: str) -> dict[str, str]:
    """For uv, with pyenv's Pythons of a version such as 3 or 3.12 on PATH."""
    environment = process.clean_environment()
    for name in _UV_LOCATION_VARIABLES:
        if name in os.environ:
            environment[name] = os.environ[name]
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    pyenv_folders = sorted(pyenv_root.glob(f"versions/{version}.*/bin"))
    environment["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), *map(str, pyenv_folders)])
    return environment


def nearest_interpreter(python: Python) -> tuple[Python, Path]:
    """Return that Python if it is installed, else another of its minor version, else the running one."""
    for candidate in dict.fromkeys([python, replace(python, patch=None), Python(python.minor)]):
        interpreter = find_interpreter(candidate)
        if interpreter:
            return candidate, interpreter
    return current_python(), Path(sys.executable)


def current_platform() -> Platform | None:
    """Return the host's platform, with its own glibc or macOS as the minimum. None if it is not supported."""
    runtime, version = _host_runtime()
    major, _, rest = version.partition(".")
    minor = rest.partition(".")[0] or "0"
    host = (sys.platform, platform.machine().lower(), runtime)
    for name, facts in PLATFORMS.items():
        if (facts.system, facts.machine.lower(), facts.runtime) == host:
            return Platform(name, (int(major), int(minor)))
    return None


def _host_runtime() -> tuple[str, str]:
    """The host's `Platform.runtime`, and the version of that."""
    if sys.platform == "darwin":
        # To a Python that was built with an old SDK, `platform.mac_ver` gives 10.16 for every later macOS.
        _, major, minor, _ = next(iter(mac_platforms())).split("_", 3)
        return "macos", f"{major}.{minor}"
    if sys.platform == "win32":
        return "", "0"
    library, version = platform.libc_ver()
    return ("glibc", version) if library == "glibc" else ("musl", "1.2")


def venv_python(venv: Path) -> Path:
    """Return the path of a venv's interpreter."""
    return venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
