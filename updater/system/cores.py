"""Which cores a thread runs on. Only Linux lets a program choose."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PROCESSOR_FIELD = 39
"""Of /proc/PID/stat, as proc(5) numbers them."""

_all_cores: set[int] = set()
if sys.platform == "linux":
    _all_cores = os.sched_getaffinity(0)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread, and those that it starts, on the core that the run is on.

    Threads take turns with the GIL. A turn that starts on another core has cold caches, which costs up to a fifth.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                stack.callback(_run_on, os.sched_getaffinity(0))
                _run_on({_first_core_seen()})
        yield


def use_all_cores() -> None:
    """Undo `on_one_core` for this thread. A subprocess inherits the cores of the thread that starts it."""
    _run_on(_all_cores)


def has_several_cores() -> bool:
    """Return whether the run may use more than one core."""
    return (len(_all_cores) or os.cpu_count() or 1) > 1


def _run_on(cores: set[int]) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)


@cache
def _first_core_seen() -> int:
    """The scheduler has chosen it, so runs that are started side by side get different ones."""
    # The second field is a name in brackets, which may have spaces.
    from_third_field = Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()
    return int(from_third_field[_PROCESSOR_FIELD - 3])
