"""Running work on daemon threads, which never delay an exit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Pool:
    """Runs calls for futures. `ThreadPoolExecutor` would make a run that has failed wait for each stalled request."""

    def __init__(self, workers: int) -> None:
        self._unstarted = threading.Semaphore(workers)
        self._workers = workers
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._closed = False

    def submit(self, function: Callable[[], _Result]) -> Future[_Result]:
        """Queue a call."""
        future: Future[_Result] = Future()
        self._queue.put((future, function))
        if not self._closed and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def close(self) -> None:
        """Drop the calls that have not started. Those that have are not waited for."""
        self._closed = True
        for _ in range(self._workers):
            self._queue.put(None)

    def _work(self) -> None:
        while (call := self._queue.get()) and not self._closed:
            future, function = call
            if future.set_running_or_notify_cancel():
                _settle(future, function)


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
        self._futures: dict[Hashable, Future[_Result]] = {}
        self._finished: dict[Hashable, _Result] = {}
        """A result is read far more often than it is computed, and a future would take a lock each time."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._futures

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Return the value of a key, and call `compute` for it if no thread has yet."""
        if key in self._finished:
            return self._finished[key]
        new_future: Future[_Result] = Future()
        future = self._futures.setdefault(key, new_future)
        if future is new_future:
            _settle(future, compute)
        result = self._finished[key] = future.result()
        return result


def _settle(future: Future[_Result], function: Callable[[], _Result]) -> None:
    try:
        result = function()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)
