"""Running scripts/probe.py in a venv, and reading its reports."""

from __future__ import annotations

import ast
import os
import re
import signal
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from updater.system import process
from updater.wheeltest.no_network import without_network
from updater.wheeltest.venv import Venv

WORKERS = min(os.cpu_count() or 1, 4)
"""How many probes run at once. Each may have loaded a whole framework."""

Mode = Literal["code", "compile", "import", "tree"]

_PROBE = Path(__file__).parent / "scripts" / "probe.py"
_TAIL_BYTES = 8192
_TAIL_LINES = 25
_MAX_FAILURE_LENGTH = 500
_PLAIN_FAULTS = ("ImportError", "ModuleNotFoundError", "SyntaxError", "NameError", "AttributeError")


@dataclass(frozen=True, kw_only=True)
class Raised:
    """An exception that tested code did not catch."""

    type: str
    message: str
    is_import_error: bool = False
    module: str = ""
    """`ImportError.name`"""
    path: str = ""
    """`ImportError.path`"""
    raised_in: str = ""
    """The module of the innermost frame."""
    importing: tuple[str, ...] = ()
    """The modules whose imports it ended, the outermost first."""
    source: str = ""
    """The line that raised it, after the two lines before it."""
    explicit: bool = False
    """Whether a `raise` or `assert` statement raised it."""
    cause: Raised | None = None
    missed_imports: Mapping[str, str] = field(default_factory=dict)
    """Each module that the process looked for and did not find, with the module that looked."""


class Attempt(NamedTuple):
    """Something that an import was not allowed to do."""

    module: str
    """Empty if it was not tried by the statements of a module."""
    action: str
    """Such as "connect to example.com:443"."""


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    """How a piece of tested code ended."""

    folder: Path
    """Contains the probe's reports."""
    failure: str
    """What went wrong, in one line. Empty if nothing did."""
    output: str
    """The last lines that it printed."""
    raised: Raised | None = None
    loaded_files: frozenset[str] = frozenset()
    """The real paths of the files that it mapped."""
    attempts: tuple[Attempt, ...] = ()
    unloaded_exports: tuple[str, ...] = ()
    """The names in the module's `__all__` that its import did not define."""

    @property
    def failed_by_refusal(self) -> bool:
        """Whether it may work where its attempts succeed. A name or a module that is missing does not come of those."""
        is_plain_fault = self.raised is not None and not self.raised.explicit and self.raised.type in _PLAIN_FAULTS
        return bool(self.failure and self.attempts) and not is_plain_fault

    @property
    def details(self) -> tuple[str, ...]:
        """The output, as the details of a finding."""
        return ("its output ends:", self.output) if self.output else ()


def run_probe(venv: Venv, mode: Mode, text: str, timeout: float, *, trace: bool = False) -> ProbeResult:
    """Run the probe on an input, in an empty folder. With `trace`, glibc logs each library that is loaded."""
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=venv.folder))
    (folder / "cwd").mkdir()
    (folder / "input").write_text(text, encoding="utf-8")
    environment = venv.environment()
    if trace:
        # The maps miss what a child process loaded, and what was closed again. The loader's log has both.
        environment |= {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(folder / "loader")}
    command: list[str | Path] = [venv.python, "-I", "-u", _PROBE, folder, mode]
    run = partial(process.run, command, env=environment, cwd=folder / "cwd", timeout=timeout)
    # The user's own code keeps the network.
    outcome = run() if mode == "code" else without_network(run)
    result = read_result(venv, folder, None if outcome.timed_out else outcome.code, timeout)
    # Python itself may have failed before the probe began.
    output = result.output or venv.normalize_paths(outcome.tail())
    return replace(result, output=output, loaded_files=_loaded_files(folder))


def read_result(venv: Venv, folder: Path, exit_code: int | None, timeout: float) -> ProbeResult:
    """Read the reports in a folder. `exit_code` is None after a timeout."""
    error = read_report(folder / "error")
    raised = _parse_raised(ast.literal_eval(error)) if error else None
    if raised:
        first_line = venv.normalize_paths(raised.message.strip().partition("\n")[0])
        failure = f"{raised.type}: {first_line}".strip()[:_MAX_FAILURE_LENGTH]
    elif exit_code is None:
        failure = f"it hung, and timed out after {timeout:g} s"
    elif exit_code < 0:
        failure = f"it crashed with {_signal_name(-exit_code)}"
    elif exit_code or not (folder / "done").exists():
        failure = f"it ended the process early, with exit code {exit_code}"
    else:
        failure = ""
    lines = read_report(folder / "output", _TAIL_BYTES).strip("\r\n").splitlines()
    output = venv.normalize_paths("\n".join(lines[-_TAIL_LINES:]))
    attempts = dict.fromkeys(line.partition("\t") for line in read_report(folder / "attempts").splitlines())
    return ProbeResult(
        folder=folder,
        failure=failure,
        output=output,
        raised=raised,
        attempts=tuple(Attempt(module, action[:_MAX_FAILURE_LENGTH]) for module, _, action in attempts),
        unloaded_exports=tuple(read_report(folder / "exports").split()),
    )


def read_report(path: Path, last_bytes: int | None = None) -> str:
    """Return the text of a report or its end, or nothing if the probe did not write it."""
    try:
        with path.open("rb") as file:
            if last_bytes:
                file.seek(max(0, path.stat().st_size - last_bytes))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""


def _parse_raised(fields: dict[str, Any]) -> Raised:
    if "cause" in fields:
        fields["cause"] = _parse_raised(fields["cause"])
    return Raised(**fields)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _loaded_files(folder: Path) -> frozenset[str]:
    paths = set(re.findall(r"(?m)^(?:\S+ +){5}(/.*?)(?: \(deleted\))?$", read_report(folder / "maps")))
    for log in folder.glob("loader.*"):
        initialized = set(re.findall("calling init: (/.+)", read_report(log)))
        paths.update(str(Path(path).resolve()) for path in initialized)
    return frozenset(paths)
