"""Ctrl-C and other signals: the command unwinds, which undoes its writes, and exits with no traceback."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

# Child processes have sessions of their own, so the SIGHUP of a closed terminal reaches only this process.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_INTERRUPTED = 130
_BROKEN_PIPE = 141
# `timeout` and `bazel run` pass on a signal that the process group got too, so one interrupt can arrive twice.
_REPEAT_SECONDS = 1.0


class _SignalHandler:
    """Raises KeyboardInterrupt the first time. A later interrupt exits at once, in case unwinding hangs."""

    def __init__(self) -> None:
        self.first_seen: float | None = None

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        if self.first_seen is None:
            self.first_seen = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - self.first_seen > _REPEAT_SECONDS:
            _exit_interrupted()


@contextlib.contextmanager
def exit_when_interrupted() -> Iterator[None]:
    """End the process with exit code 130 after an interrupt, or with 141 when the reader of stdout has gone."""
    handler = _SignalHandler()
    try:
        with _installed(handler):
            try:
                yield
            except BaseException:
                # Libraries turn a KeyboardInterrupt into other errors, such as an ImportError or a RuntimeError.
                if handler.first_seen is None:
                    raise
            if handler.first_seen is not None:
                _exit_interrupted()
    except KeyboardInterrupt:
        _exit_interrupted()
    except BrokenPipeError:
        _exit_now(_BROKEN_PIPE)


@contextlib.contextmanager
def _installed(handler: _SignalHandler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    hook_before = sys.unraisablehook

    def on_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        # Python cannot raise from a finalizer. It would print a traceback and go on.
        if unraisable.exc_type is KeyboardInterrupt:
            _exit_interrupted()
        hook_before(unraisable)

    # A shell starts a background job with SIGINT ignored, and nohup ignores SIGHUP.
    numbers = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    sys.unraisablehook = on_unraisable
    handlers_before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler_before in handlers_before.items():
            signal.signal(number, handler_before)
        sys.unraisablehook = hook_before


def _exit_interrupted() -> NoReturn:
    _exit_now(_INTERRUPTED, "interrupted\n")


def _exit_now(exit_code: int, message: str = "") -> NoReturn:
    """Exit without waiting for other threads. A write that was cut short is in the journal, for the next run."""
    try:
        # Importing here could deadlock, and no child is running unless the module is loaded.
        process = sys.modules.get("updater.system.process")
        if process:
            process.stop_children()
        os.write(2, message.encode())
    finally:
        os._exit(exit_code)
