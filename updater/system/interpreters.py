"""Finding installed Pythons. Nothing is ever downloaded."""

from __future__ import annotations

import os
import platform
import sys
import sysconfig
from functools import cache
from pathlib import Path

from updater.model.target import PLATFORMS, Platform, Python
from updater.system import process

# Read at import, because before Python 3.12 sysconfig's first use is not safe on several threads, and uv uses it too.
_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


@cache
def uv_binary() -> str:
    import uv

    return uv.find_uv_bin()


def current_python() -> Python:
    return Python(sys.version_info.minor, sys.version_info.micro, _FREE_THREADED)


@cache
def find_interpreter(python: Python) -> Path | None:
    """This interpreter if it fits, else one on PATH or one that uv or pyenv has installed."""
    running = current_python()
    if running.sort_key == python.sort_key and python.patch in (None, running.patch):
        return Path(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    folders = [os.environ.get("PATH", ""), *map(str, sorted(pyenv.glob(f"{python.short}.*/bin")))]
    kept = "HOME", "XDG_DATA_HOME", "UV_PYTHON_INSTALL_DIR", "APPDATA", "LOCALAPPDATA"
    environment = process.clean_environment() | {name: os.environ[name] for name in kept if name in os.environ}
    environment["PATH"] = os.pathsep.join(folders)
    request = f"cpython@{python}" if python.free_threaded else f"cpython@{python}+gil"
    options = ["--no-config", "--no-project", "--no-cache", "--no-python-downloads", "--system"]
    found = process.run([uv_binary(), "python", "find", *options, request], env=environment, timeout=60)
    return Path(found.stdout.strip()) if found.code == 0 else None


def current_platform() -> Platform | None:
    """The host as a platform whose floor is its own glibc or macOS release."""
    machine = platform.machine().lower()
    library, release = platform.libc_ver()
    runtime = {"darwin": "macos", "win32": ""}.get(sys.platform, "glibc" if library == "glibc" else "musl")
    release = {"macos": platform.mac_ver()[0], "glibc": release, "musl": "1.2"}.get(runtime, "0")
    major, minor, *_ = [*map(int, release.split(".")[:2]), 0]
    for name, (system, its_machine, its_runtime) in PLATFORMS.items():
        if (system, its_machine.lower(), its_runtime) == (sys.platform, machine, runtime):
            return Platform(name, (major, minor))
    return None


def venv_python(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
