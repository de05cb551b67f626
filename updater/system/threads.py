"""Work done side by side, on threads that never hold up an exit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Pool:
    """Like ThreadPoolExecutor, whose threads the interpreter would wait for after Ctrl-C."""

    def __init__(self, workers: int) -> None:
        self._spare = threading.Semaphore(workers)
        self._workers = workers
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._closed = False

    def submit(self, task: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()
        self._tasks.put((future, task))
        if not self._closed and self._spare.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def close(self) -> None:
        """Drop the tasks that have not started."""
        self._closed = True
        for _ in range(self._workers):
            self._tasks.put(None)

    def _work(self) -> None:
        while (item := self._tasks.get()) and not self._closed:
            _settle(*item)


def _settle(future: Future[_Result], task: Callable[[], _Result]) -> None:
    try:
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int = 8) -> list[_Result]:
    """Map in order. The first item that fails, in that order, raises."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    pool = Pool(workers)
    try:
        futures = [pool.submit(lambda item=item: function(item)) for item in items]  # type: ignore[misc]
        return [future.result() for future in futures]
    finally:
        pool.close()


class ComputeOnce(Generic[_Result]):
    """Computes each key once. Threads that ask meanwhile wait, and share the result or the error."""

    def __init__(self) -> None:
        self._futures: dict[Hashable, Future[_Result]] = {}

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if (future := self._futures.get(key)) is None:
            mine: Future[_Result] = Future()
            if (future := self._futures.setdefault(key, mine)) is mine:
                _settle(mine, compute)
        return future.result()
