"""Showing the log on stderr.

Lower layers never print: they log. A WARNING is a line that stays. INFO is a status line that only a terminal shows,
and that the next one replaces. With `-v`, every record from DEBUG up is a line that stays, with its time.
"""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.status import Status

Sanitize = Callable[[str], str]

_logger = logging.getLogger("updater")


class _StatusHandler(logging.Handler):
    """Prints warnings, and shows INFO records on a transient status line."""

    def __init__(self, sanitize: Sanitize) -> None:
        super().__init__(logging.INFO if sys.stderr.isatty() else logging.WARNING)
        self._sanitize = sanitize
        self._status: Status | None = None

    def emit(self, record: logging.LogRecord) -> None:
        message = self._sanitize(record.getMessage())
        if record.levelno >= logging.WARNING:
            self._clear_status()
            print(message, file=sys.stderr)
        elif record.levelno >= self.level:
            # The level is tested again because `finish` may have run while this thread waited for the lock.
            self._show_status(message)

    def finish(self) -> None:
        self.acquire()
        try:
            self.setLevel(logging.WARNING)
            self._clear_status()
        finally:
            self.release()

    def _show_status(self, message: str) -> None:
        # rich is slow to import, and `check` shows no status.
        from rich.console import Console
        from rich.text import Text

        text = Text(message, no_wrap=True, overflow="ellipsis")
        if self._status is None:
            self._status = Console(stderr=True).status(text)
            self._status.start()
        self._status.update(text)

    def _clear_status(self) -> None:
        if self._status:
            self._status.stop()
            self._status = None


class _VerboseHandler(logging.Handler):
    """Prints every record, with the seconds since the command started and the module that logged it."""

    def __init__(self, sanitize: Sanitize) -> None:
        super().__init__(logging.DEBUG)
        self._sanitize = sanitize
        self._started = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"[{record.created - self._started:7.3f}s] {record.name.removeprefix('updater.')}:"
        # Every line gets the prefix, so that a program's output cannot pass for a line of ours or a CI command.
        lines = self._sanitize(self.format(record)).splitlines()
        sys.stderr.write("".join(f"{prefix} {line}\n" for line in lines))


@contextlib.contextmanager
def display(*, verbose: bool, sanitize: Sanitize) -> Iterator[None]:
    """Show the log while a command runs. Every message passes through `sanitize`."""
    handler = _VerboseHandler(sanitize) if verbose else _StatusHandler(sanitize)
    level_before = _logger.level
    propagated_before = _logger.propagate
    _logger.setLevel(handler.level)
    # A handler of the program that called `main` would get the records with their secrets.
    _logger.propagate = False
    _logger.addHandler(handler)
    try:
        yield
    finally:
        finish()
        _logger.removeHandler(handler)
        _logger.propagate = propagated_before
        _logger.setLevel(level_before)


def finish() -> None:
    """Remove the status line before results are printed. Threads that still prefetch cannot bring it back."""
    for handler in _logger.handlers:
        if isinstance(handler, _StatusHandler):
            handler.finish()
