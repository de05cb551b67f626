"""Subprocesses end with their run, and see only what they are given."""

import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from updater.model.errors import EnvironmentFailure
from updater.system import process

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses sh and a named pipe")


@pytest.fixture
def pipe(tmp_path):
    """A named pipe and its reading end, which reaches the end once every process that writes to it is gone."""
    path = tmp_path / "pipe"
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    yield path, reader
    os.close(reader)


def read(reader):
    assert select.select([reader], [], [], 30)[0]
    return os.read(reader, 100)


def shell(script, **options):
    return process.run(["sh", "-c", script], env=process.clean_environment(), **options)


def test_a_process_that_is_left_in_the_background_is_killed(pipe):
    path, reader = pipe
    outcome = shell(f"exec 3>'{path}'; sleep 600 & echo done")
    assert (outcome.code, outcome.stdout, outcome.timed_out) == (0, "done\n", False)
    assert read(reader) == b""


def test_a_time_out_keeps_the_output():
    outcome = shell("echo started; sleep 600", timeout=1)
    assert (outcome.timed_out, outcome.tail()) == (True, "started")


def test_stopping_a_group_kills_its_processes_and_starts_no_more(pipe):
    path, reader = pipe
    group = process.ProcessGroup()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(shell, f"exec >'{path}'; echo started; sleep 600", group=group)
        assert read(reader) == b"started\n"
        group.stop()
        assert running.result().code != 0
    assert read(reader) == b""
    with pytest.raises(EnvironmentFailure, match="the run is ending"):
        shell("true", group=group)


def test_a_missing_program_is_named():
    with pytest.raises(EnvironmentFailure, match="cannot run no-such-program"):
        process.run(["no-such-program"], env={})


def test_network_settings_are_passed_on_only_when_asked_for(environment, tmp_path):
    bundle = tmp_path / "ca.pem"
    bundle.touch()
    environment.update(TOKEN="made-up", https_proxy="http://proxy.invalid", CURL_CA_BUNDLE=str(bundle))
    plain = process.clean_environment()
    added = {name: value for name, value in process.clean_environment(network=True).items() if name not in plain}
    assert not plain.keys() & {"TOKEN", "https_proxy", "HOME"}
    bundles = dict.fromkeys(["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"], str(bundle))
    assert added == {"https_proxy": "http://proxy.invalid", **bundles}
