"""Running work on daemon threads, which never delay an exit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Task(Generic[_Result]):
    """A call that one thread runs and any number wait for.

    `concurrent.futures.Future` changes its state in several steps of Python code, and Ctrl-C
    between two of them surfaces as another exception. A bare lock has no such moment.
    """

    _value: _Result

    def __init__(self, function: Callable[[], _Result]) -> None:
        self._function = function
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        """Make the call, and keep its result or its exception."""
        try:
            self._value = self._function()
        except BaseException as error:
            self._error = error
        finally:
            self._unfinished.release()
        # A memo keeps its tasks for the whole run, and would keep all that their functions refer to.
        del self._function

    def result(self) -> _Result:
        """Wait for the call, then return its result or raise its exception."""
        with self._unfinished:
            pass
        if self._error:
            raise self._error
        return self._value


class Pool:
    """A thread pool. Unlike with `ThreadPoolExecutor`, the interpreter does not wait for it at exit."""

    def __init__(self, workers: int) -> None:
        self._max_workers = workers
        self._workers = 0
        self._mutex = threading.Lock()
        self._queue: SimpleQueue[Task[Any] | None] = SimpleQueue()
        self._closed = False

    def submit(self, function: Callable[[], _Result]) -> Task[_Result]:
        """Queue a call."""
        task = Task(function)
        self._queue.put(task)
        with self._mutex:
            needs_worker = not self._closed and self._workers < self._max_workers
            if needs_worker:
                self._workers += 1
        if needs_worker:
            threading.Thread(target=self._work, daemon=True).start()
        return task

    def close(self) -> None:
        """Drop the calls that have not started. Those that have are not waited for."""
        with self._mutex:
            self._closed = True
        for _ in range(self._workers):
            self._queue.put(None)

    def _work(self) -> None:
        while True:
            task = self._queue.get()
            if task is None or self._closed:
                return
            task.run()


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int = 8) -> list[_Result]:
    """Apply a function to the items on several threads. Results, and the first error, follow the items' order."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    pool = Pool(workers)
    try:
        tasks = [pool.submit(partial(function, item)) for item in items]
        return [task.result() for task in tasks]
    finally:
        pool.close()


class ComputeOnce(Generic[_Result]):
    """A thread-safe memo. Threads that ask for a key while it is computed share the result or the error."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, Task[_Result]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Return the value of a key, and call `compute` for it if no thread has yet."""
        task = self._tasks.get(key)
        if task is None:
            new_task = Task(compute)
            task = self._tasks.setdefault(key, new_task)
            if task is new_task:
                task.run()
        return task.result()
