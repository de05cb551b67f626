"""Running commands, measuring them, and printing the results as Markdown tables."""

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
from statistics import median

UPDATER = [sys.executable, "-I", "-m", "updater"]
_SETTING_PREFIXES = "PIP_", "UV_", "UPDATER_"


@dataclass(frozen=True)
class Cost:
    """What a command took."""

    seconds: float
    cpu_seconds: float
    """User and system time, with that of its subprocesses."""
    megabytes: float
    """The peak resident size of the largest process."""


def measure(command: Sequence[str], folder: Path, cache: Path, exit_code: int = 0) -> Cost:
    """Run a command with none of the user's pip, uv or updater settings. It must exit with `exit_code`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_SETTING_PREFIXES)}
    environment |= {"XDG_CACHE_HOME": str(cache), "XDG_CONFIG_HOME": str(cache), "PIP_CONFIG_FILE": os.devnull}
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != exit_code:
            log.seek(0)
            output = log.read().decode(errors="replace")
            raise SystemExit(f"{' '.join(command)} exited with {child.returncode}, not {exit_code}:\n{output}")
    # macOS counts bytes, and Linux kibibytes.
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


def summarize(rounds: Sequence[Cost]) -> Cost:
    """Return the median times of several rounds, and the highest of their peaks."""
    return Cost(
        seconds=median(cost.seconds for cost in rounds),
        cpu_seconds=median(cost.cpu_seconds for cost in rounds),
        megabytes=max(cost.megabytes for cost in rounds),
    )


def machine() -> str:
    """Describe the host."""
    return f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"


def row(*cells: object) -> None:
    """Print a row of a table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    """Start a table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))
