"""Progress on stderr.

Lower layers never print: they log. INFO is a passing status, shown only on a terminal. WARNING is a line that stays.
"""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from updater.system.secrets import redact

if TYPE_CHECKING:
    from rich.status import Status


class _Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._status: Status | None = None

    def emit(self, record: logging.LogRecord) -> None:
        message = redact(record.getMessage())
        if record.levelno >= logging.WARNING:
            self.clear()
            print(message, file=sys.stderr)
            return
        from rich.console import Console
        from rich.text import Text

        text = Text(message, no_wrap=True, overflow="ellipsis")
        if self._status is None:
            self._status = Console(stderr=True).status(text)
            self._status.start()
        self._status.update(text)

    def clear(self) -> None:
        if self._status:
            self._status.stop()
            self._status = None


_handler = _Display()
_logger = logging.getLogger("updater")


@contextlib.contextmanager
def display() -> Iterator[None]:
    _logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    _logger.addHandler(_handler)
    try:
        yield
    finally:
        finish()
        _logger.removeHandler(_handler)


def finish() -> None:
    """Take the status line away before results are printed. Threads that still fetch ahead cannot bring it back."""
    _logger.setLevel(logging.WARNING)
    _handler.clear()
