"""Subprocesses that see only the environment they are given, and never outlive the run."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from updater.model.errors import EnvironmentFailure

_BASICS = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NETRC", "HOME")

_running: set[subprocess.Popen[bytes]] = set()
_stopping = threading.Event()


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str
    timed_out: bool = False

    def tail(self, lines: int = 15) -> str:
        return "\n".join((self.stdout + self.stderr).strip().splitlines()[-lines:])


def clean_environment(*, network: bool = False) -> dict[str, str]:
    """An allow-list: what any program needs and, with `network`, the proxy and certificate settings."""
    names = _BASICS + _NETWORK * network
    environment = {name: value for name, value in os.environ.items() if name.upper() in names}
    if network and (bundle := os.environ.get("REQUESTS_CA_BUNDLE")):
        environment["SSL_CERT_FILE"] = bundle
    return environment


def own_import_path() -> str:
    """PYTHONPATH for running one of the tool's own dependencies, which under Bazel are in no site-packages."""
    return os.pathsep.join(entry for entry in sys.path if Path(entry).absolute() != Path.cwd())


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    timeout: float | None = None,
) -> Outcome:
    """Run to the end. A time-out or an interrupt kills the command and all that it started."""
    try:
        child = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise EnvironmentFailure(f"cannot run {command[0]}: {error.strerror}") from None
    _running.add(child)
    timed_out = False
    try:
        if _stopping.is_set():
            raise KeyboardInterrupt
        try:
            stdout, stderr = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            timed_out = True
            _kill(child)
            stdout, stderr = child.communicate()
    except BaseException:
        _kill(child)
        raise
    finally:
        _running.discard(child)
    return Outcome(child.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), timed_out)


def stop_children() -> None:
    """Kill what other threads are waiting for, and let them start nothing more."""
    _stopping.set()
    for child in _running.copy():
        _kill(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
