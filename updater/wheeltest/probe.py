"""Running the probe in a venv, and reading what it left."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from updater.system import process
from updater.wheeltest.venv import Venv

_PROBE = Path(__file__).parent / "scripts" / "probe.py"
_TAIL_BYTES = 8192
_TAIL_LINES = 25


@dataclass(frozen=True)
class Run:
    fault: str
    """What went wrong, in a line. Empty where nothing did."""
    output: str
    """Its last lines."""
    mapped: frozenset[str] = frozenset()
    """The files that it had mapped, by their real paths."""

    @property
    def details(self) -> tuple[str, ...]:
        return ("its output ends:", self.output) if self.output else ()


def launch(
    venv: Venv, mode: str, argument: str, timeout: float, *, text: str = "", trace: bool = False
) -> tuple[Path, process.Outcome]:
    """Each run starts in an empty folder of its own. Gives the folder of its reports."""
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=venv.folder))
    (folder / "cwd").mkdir()
    (folder / "input").write_text(text, encoding="utf-8")
    environment = venv.environment()
    if trace:
        # The maps miss what a child process loaded, and what was closed again. glibc's own log has both.
        environment |= {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(folder / "loader")}
    command: list[str | Path] = [venv.python, "-I", "-u", _PROBE, folder, mode, argument]
    outcome = process.run(command, env=environment, cwd=folder / "cwd", timeout=timeout)
    if sys.platform != "win32":
        # The probe led a process group, in which the tested code may have left a daemon.
        with contextlib.suppress(OSError, ValueError):
            os.killpg(int(_text(folder / "pid")), signal.SIGKILL)
    return folder, outcome


def run_probe(venv: Venv, mode: str, argument: str, timeout: float, *, text: str = "", trace: bool = False) -> Run:
    folder, outcome = launch(venv, mode, argument, timeout, text=text, trace=trace)
    run = read_run(venv, folder, None if outcome.timed_out else outcome.code, timeout)
    # Python itself may have failed before the probe began.
    return replace(run, output=run.output or venv.portable(outcome.tail()))


def read_run(venv: Venv, folder: Path, code: int | None, timeout: float) -> Run:
    """`code` is None after a time-out."""
    if error := _text(folder / "error").strip():
        fault = error.splitlines()[0][:500]
    elif code is None:
        fault = f"it hung, and timed out after {timeout:g} s"
    elif code < 0:
        fault = f"it crashed with {next((each.name for each in signal.Signals if each == -code), f'signal {-code}')}"
    elif code or not (folder / "done").exists():
        fault = f"it ended the process early, with exit code {code}"
    else:
        fault = ""
    output = "\n".join(_text(folder / "output", _TAIL_BYTES).strip("\r\n").splitlines()[-_TAIL_LINES:])
    return Run(venv.portable(fault), venv.portable(output), _mapped(folder))


def _mapped(folder: Path) -> frozenset[str]:
    paths = set(re.findall(r"(?m)^(?:\S+ +){5}(/.*?)(?: \(deleted\))?$", _text(folder / "maps")))
    for log in folder.glob("loader.*"):
        paths |= {str(Path(each).resolve()) for each in re.findall("calling init: (/.+)", _text(log))}
    return frozenset(paths)


def _text(path: Path, last: int | None = None) -> str:
    """Empty where the probe wrote no such file."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - last) if last else 0)
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""
