"""Running a command and measuring it."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

UPDATER = [sys.executable, "-I", "-m", "updater"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak resident size of the largest process."""


def measure(commands: Sequence[Sequence[str]], folder: Path, cache: Path) -> Cost:
    """Run the commands one after another, with none of the host's pip or uv settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    environment |= {"XDG_CACHE_HOME": str(cache), "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"}
    start, peak = time.perf_counter(), 0
    for command in commands:
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode:
                log.seek(0)
                raise SystemExit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')}")
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
