"""The second process gives the same results as the first, and nothing depends on it."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from tests.support.waiting import wait_until
from updater.system import process
from updater.system.cores import on_one_core
from updater.system.second_process import SecondProcess


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def second():
    with closing(SecondProcess("os")) as started:
        started.start()
        wait_until(lambda: started.call(os.getpid) != os.getpid())
        yield started


def test_each_caller_gets_its_own_result(second):
    # Some of these are larger than a pipe.
    texts = [bytes([97 + number % 26]) * number**3 * 8 for number in range(1, 70)]
    with ThreadPoolExecutor(20) as threads:
        results = list(threads.map(second.call, [partial(bytes.upper, text) for text in texts]))
    assert results == [text.upper() for text in texts]


def test_an_error_reaches_the_caller_and_the_process_goes_on(second):
    with pytest.raises(ValueError, match="invalid literal"):
        second.call(partial(int, "x"))
    assert second.call(os.getpid) != os.getpid()


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
def test_the_caller_does_the_work_if_the_process_dies_in_a_call(second):
    pid = second.call(os.getpid)
    os.kill(pid, signal.SIGSTOP)
    with ThreadPoolExecutor(2) as threads:
        results = [threads.submit(second.call, partial(len, b"x" * size)) for size in (1, 2**22)]
        wait_until(lambda: second._answers)
        os.kill(pid, signal.SIGKILL)
    assert [result.result() for result in results] == [1, 2**22]
    assert second.call(os.getpid) == os.getpid()


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
def test_the_process_ends_when_it_is_closed(second):
    pid = second.call(os.getpid)
    second.close()
    wait_until(lambda: not is_running(pid))
    assert second.call(os.getpid) == os.getpid()


def test_the_caller_does_the_work_if_no_process_starts(monkeypatch, tmp_path, caplog):
    caplog.set_level("DEBUG", "updater")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with closing(SecondProcess("os")) as second:
        second.start()
        assert second.call(os.getpid) == os.getpid()
        wait_until(lambda: "FileNotFoundError" in caplog.text)
        assert second.call(os.getpid) == os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a program choose its cores")
def test_threads_share_one_core_and_subprocesses_get_all():
    all_cores = os.sched_getaffinity(0)
    command = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    with on_one_core(), ThreadPoolExecutor(1) as threads, closing(SecondProcess("os")) as second:
        assert len(threads.submit(os.sched_getaffinity, 0).result()) == 1
        assert process.run(command, env=process.clean_environment()).stdout.strip() == str(sorted(all_cores))
        second.start()
        wait_until(lambda: second.call(os.getpid) != os.getpid())
        assert second.call(partial(os.sched_getaffinity, 0)) == all_cores
    assert os.sched_getaffinity(0) == all_cores
