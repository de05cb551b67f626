"""Subprocesses that see only the environment they are given, and never outlive the run."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from updater.model.errors import EnvironmentFailure
from updater.model.values import dataclass
from updater.system.cores import use_all_cores
from updater.system.pip_settings import pip_setting
from updater.system.threads import in_background

_BASIC_VARIABLES = {
    "PATH",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "TMPDIR",
    "TEMP",
    "TMP",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
}
_NETWORK_VARIABLES = {
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
}
_POLL_SECONDS = 1.0

_Child = subprocess.Popen[bytes]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """The exit code and output of a command."""

    code: int
    stdout: str
    stderr: str
    timed_out: bool = False

    def tail(self, lines: int = 15) -> str:
        """Return the last lines of the output, for an error message."""
        return "\n".join((self.stdout + self.stderr).strip().splitlines()[-lines:])


class ProcessGroup:
    """Subprocesses, started by any thread, that can be stopped together."""

    def __init__(self) -> None:
        self.stopped = False
        self.children: set[_Child] = set()

    def stop(self) -> None:
        """Kill the running commands, and refuse to start more."""
        with _start_mutex:
            self.stopped = True
            for child in self.children.copy():
                _kill(child)


# Taken from before a child is started until it is in its groups, so that `stop` cannot miss one.
_start_mutex = threading.Lock()
_all_children = ProcessGroup()


@atexit.register
def stop_children() -> None:
    """Kill every subprocess, and refuse to start more. Call this before `os._exit`."""
    _all_children.stop()


def clean_environment(*, network: bool = False) -> dict[str, str]:
    """Return the variables that any program needs and, with `network`, the proxy and certificate settings."""
    allowed = _BASIC_VARIABLES | _NETWORK_VARIABLES if network else _BASIC_VARIABLES
    environment = {name: value for name, value in os.environ.items() if name.upper() in allowed}
    # Each HTTP library reads its own variable.
    bundle = ca_bundle()
    if network and bundle and Path(bundle).is_file():
        environment.setdefault("SSL_CERT_FILE", bundle)
        environment.setdefault("REQUESTS_CA_BUNDLE", bundle)
    return environment


def ca_bundle() -> str | None:
    """Return the file or folder of CA certificates that the environment names, or else pip."""
    for name in "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE":
        if os.environ.get(name):
            return os.environ[name]
    return pip_ca_bundle()


def pip_ca_bundle() -> str | None:
    """Return the CA certificates that pip is set to trust, if they exist."""
    setting = pip_setting("cert")
    path = Path(setting.value.strip()).expanduser() if setting else None
    return str(path) if path and path.exists() else None


def own_import_path() -> str:
    """Return a PYTHONPATH for running one of this tool's dependencies. Under Bazel they are in no site-packages."""
    return os.pathsep.join(entry for entry in sys.path if Path(entry).absolute() != Path.cwd())


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    group: ProcessGroup | None = None,
) -> Outcome:
    """Run a command and capture its output. However it ends, the processes that it started are killed."""
    groups = [_all_children, group] if group else [_all_children]
    log.debug("running %s", shlex.join(map(str, command)))
    started = time.monotonic()

    # Only the main thread is interrupted, so on another one a child cannot be started and then lost.
    child = in_background(lambda: _start(command, env, cwd, stdin, groups)).result()
    try:
        outcome = _wait(child, timeout)
    finally:
        _kill(child)
        for owner in groups:
            owner.children.discard(child)

    seconds = time.monotonic() - started
    log.debug("%s exited with %d after %.2f s", Path(command[0]).name, outcome.code, seconds)
    return outcome


def _start(
    command: Sequence[str | Path], env: Mapping[str, str], cwd: Path | None, stdin: bytes, groups: list[ProcessGroup]
) -> _Child:
    use_all_cores()
    with _input_file(stdin) as input_file, _start_mutex:
        if any(group.stopped for group in groups):
            raise EnvironmentFailure(f"{command[0]} was not started, because the run is ending")
        try:
            child = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=input_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise EnvironmentFailure(f"cannot run {command[0]}: {error.strerror}") from None
        for group in groups:
            group.children.add(child)
        return child


@contextlib.contextmanager
def _input_file(data: bytes) -> Iterator[int]:
    """A file, unlike a pipe, needs no one to feed it while the child runs."""
    if not data:
        yield subprocess.DEVNULL
        return
    import tempfile

    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def _wait(child: _Child, timeout: float | None) -> Outcome:
    deadline = time.monotonic() + timeout if timeout is not None else float("inf")
    while True:
        seconds_left = deadline - time.monotonic()
        try:
            stdout, stderr = child.communicate(timeout=min(_POLL_SECONDS, max(seconds_left, 0.01)))
            return Outcome(child.returncode, _text(stdout), _text(stderr))
        except subprocess.TimeoutExpired:
            # The pipes stay open after the child has exited if it left a process in the background.
            has_exited = child.poll() is not None
            if has_exited or time.monotonic() >= deadline:
                return _kill_and_collect(child, timed_out=not has_exited)


def _kill_and_collect(child: _Child, *, timed_out: bool) -> Outcome:
    _kill(child)
    try:
        stdout, stderr = child.communicate(timeout=_POLL_SECONDS)
    except subprocess.TimeoutExpired as expired:
        # A daemon has left the process group, and still has the pipes.
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
    return Outcome(child.wait(), _text(stdout), _text(stderr), timed_out)


def _text(output: bytes) -> str:
    return output.decode(errors="replace")


def _kill(child: _Child) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
