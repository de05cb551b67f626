"""Running work on daemon threads, which never delay an exit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Pool:
    """Runs calls on threads. `ThreadPoolExecutor` would make a run that has failed wait for each stalled request."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._calls = count()
        self._queue: PriorityQueue[tuple[bool, int, Callable[[], object]]] = PriorityQueue()
        self._closed = False

    def start(self, function: Callable[[], object], *, urgent: bool = True) -> None:
        """Queue a call whose result, or error, no one needs. Urgent calls go before all others."""
        number = next(self._calls)
        self._queue.put((not urgent, number, function))
        if number < self._workers and not self._closed:
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, function: Callable[[], _Result]) -> Future[_Result]:
        """Queue a call."""
        future: Future[_Result] = Future()
        self.start(partial(_settle, future, function))
        return future

    def close(self) -> None:
        """Drop the calls that have not started. Those that have are not waited for."""
        self._closed = True
        for _ in range(self._workers):
            self.start(lambda: None)

    def _work(self) -> None:
        while True:
            _, _, function = self._queue.get()
            if self._closed:
                return
            with suppress(Exception):
                function()


def in_background(function: Callable[[], _Result]) -> Future[_Result]:
    """Make one call on a thread of its own."""
    future: Future[_Result] = Future()
    threading.Thread(target=_settle, args=(future, function), daemon=True).start()
    return future


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int = 8) -> list[_Result]:
    """Apply a function to the items on several threads. Results, and the first error, follow the items' order."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    pool = Pool(workers)
    try:
        futures = [pool.submit(partial(function, item)) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.close()


class ComputeOnce(Generic[_Result]):
    """A thread-safe memo. Threads that ask for a key while it is computed share the result or the error."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, _Result] = {}
        self._errors: dict[Hashable, BaseException] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._locks

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Return the value of a key, and call `compute` for it if no thread has yet."""
        if key not in self._results:
            with self._locks.setdefault(key, threading.Lock()):
                if key in self._errors:
                    raise self._errors[key]
                if key not in self._results:
                    try:
                        self._results[key] = compute()
                    except BaseException as error:
                        self._errors[key] = error
                        raise
        return self._results[key]


def _settle(future: Future[_Result], function: Callable[[], _Result]) -> None:
    try:
        result = function()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)
