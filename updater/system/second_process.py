"""Calling pure functions in a second process, and so on another core. It only saves time.

`ProcessPoolExecutor` would import the program's main module again, start a third process, and outlive `os._exit`.
"""

from __future__ import annotations

import contextlib
import importlib
import logging
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import IO, Any, TypeVar

from updater.system.cores import use_all_cores
from updater.system.threads import in_background

# A caller that had to wait for room in a pipe would then have to wait for the GIL too.
_PIPE_SIZE = 2**20
_MAX_WAITING = 10
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class SecondProcess:
    """It ends when its input does, so at the latest with this process.

    The calling thread does the work itself if the process is not ready or has a long queue, or the call fails there.
    """

    def __init__(self, module: str) -> None:
        """The process imports `module`, which has the functions, before it takes calls."""
        self._module = module
        self._mutex = threading.Lock()
        self._is_started = False
        self._is_closed = False
        self._input: IO[bytes] | None = None
        """Set while the process takes calls."""
        self._answers: deque[Future[Any]] = deque()
        """Those that are awaited, in order. None is the answer to a call that failed."""

    def start(self) -> None:
        """Start the process, unless that has been done. This does not wait for it."""
        with self._mutex:
            if not self._is_started and not self._is_closed:
                self._is_started = True
                in_background(self._run)

    def call(self, function: Callable[[], _Result]) -> _Result:
        """Return the result of a function that can be pickled, such as a `partial`."""
        answer: Future[_Result | None] = Future()
        with self._mutex:
            if self._input and len(self._answers) < _MAX_WAITING:
                self._answers.append(answer)
                with contextlib.suppress(OSError):
                    _send(function, self._input)
            else:
                answer.set_result(None)
        result = answer.result()
        return function() if result is None else result

    def close(self) -> None:
        """Let the process end. It first answers the calls that have been made."""
        with self._mutex, contextlib.suppress(OSError):
            self._is_closed = True
            pipe, self._input = self._input, None
            if pipe:
                pipe.close()

    def _run(self) -> None:
        use_all_cores()
        flags = "-IB" if sys.dont_write_bytecode else "-I"
        command = [sys.executable, flags, "-c", _PROGRAM, self._module, *sys.path]
        pipe = subprocess.PIPE
        try:
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=_PIPE_SIZE
            ) as process:
                self._pass_on_answers(process)
        except EOFError:
            log.debug("the second process has ended")
        except Exception as error:
            log.debug("the second process has failed: %r", error)

    def _pass_on_answers(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        try:
            pickle.load(process.stdout)
            with self._mutex:
                if self._is_closed:
                    return
                self._input = process.stdin
            while True:
                result = pickle.load(process.stdout)
                self._answers.popleft().set_result(result)
        finally:
            # This also frees a caller that waits for room in the pipe.
            process.kill()
            self.close()
            while self._answers:
                self._answers.popleft().set_result(None)


def serve(module: str) -> None:
    """Be the second process: say that it is ready, and answer calls until its input ends."""
    importlib.import_module(module)
    _send(None, sys.stdout.buffer)
    while True:
        function = pickle.load(sys.stdin.buffer)
        result = None
        with contextlib.suppress(Exception):
            result = function()
        _send(result, sys.stdout.buffer)


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
