"""A fault at any request ends with the right locks, or with the old ones and a true message."""

import random
import shutil
import signal
import threading
from pathlib import Path

import pytest

from tests.support.packages import native, sdist, tar_of, wheel
from tests.support.project import INPUT
from tests.support.server import Answer
from tests.support.waiting import wait_until

LOGIN = b"<html><body><form action='/login'><input name='password'></form></body></html>"
FAULTS = {
    "429": lambda answer: Answer(429, headers={"Retry-After": "0"}),
    "503": lambda answer: Answer(503),
    "hang": lambda answer: Answer(hang=True),
    "cut": lambda answer: Answer(answer.status, answer.body, answer.headers, cut=True),
    "login page": lambda answer: Answer(200, LOGIN, {"Content-Type": "text/html"}),
    "wrong bytes": lambda answer: Answer(answer.status, random.Random(0).randbytes(len(answer.body)), answer.headers),
}


class Scene:
    """A locked project whose next lock needs pages, metadata, ranges, downloads and an archive."""

    def __init__(self, project, index, metadata_files):
        self.project, self.index = project, index
        index.metadata_files = metadata_files
        index.publish(wheel("old 1.0"), wheel("app 0.9"), wheel("app 1.0", "big", "source"), sdist("source 1.0", "old"))
        index.publish(wheel("big 1.0", "old", files={"blob": random.Random(0).randbytes(300_000)}))
        index.files["/x.tar.gz"] = tar_of({"x-1/a": "a"})
        project.configure("old\n")
        project.run("lock")
        project.configure(
            "old\napp\n", allow_sdist=["source"], tables=f'[tool.updater.archives.x]\nurl = "{index.base}/x.tar.gz"\n'
        )
        self.old = project.files()
        index.requests.clear()
        project.run("lock")
        self.right, self.paths = project.files(), sorted(set(index.requests))

    def reset(self):
        shutil.rmtree(self.project.root)
        for path, data in self.old.items():
            self.project.write(path, data)

    def lock_with(self, fault, path, times):
        left = [None] * times

        def intercept(request, answer):
            if request.path == path and left:
                left.pop()
                return fault(answer)
            return None

        self.reset()
        shutil.rmtree(self.project.cache)
        self.index.intercept = intercept
        run = self.project.run("lock", code=None, env={"UPDATER_TIMEOUT": "0.5" if fault is FAULTS["hang"] else "30"})
        self.index.intercept = None
        assert len(left) < times
        return run


@pytest.mark.parametrize("metadata_files", [True, False])
@pytest.mark.parametrize("name", FAULTS)
def test_a_lasting_fault_at_each_request(project, index, name, metadata_files):
    scene = Scene(project, index, metadata_files)
    for path in scene.paths:
        run = scene.lock_with(FAULTS[name], path, 99)
        if run.code == 0:
            assert project.files() == scene.right, path
        else:
            assert run.code in (1, 3), run.text
            assert project.files() == scene.old
            assert path.rstrip("/").rpartition("/")[2] in run.text
            # Nothing false has been cached.
            project.run("lock")
            assert project.files() == scene.right


@pytest.mark.parametrize("name", ["429", "503", "cut"])
def test_a_passing_fault_at_each_request_is_retried(project, index, name):
    scene = Scene(project, index, metadata_files=name != "cut")
    for path in scene.paths:
        assert scene.lock_with(FAULTS[name], path, 1).code == 0
        assert project.files() == scene.right


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_cache_is_only_a_miss(project, index, seed):
    scene, chance = Scene(project, index, metadata_files=True), random.Random(seed)
    entries = sorted(path for path in project.cache.rglob("*") if path.is_file())
    contents = [path.read_bytes() for path in entries]
    for path, data in zip(entries, contents, strict=True):
        path.write_bytes(chance.choice([b"", data[: len(data) // 2], data.replace(b"old", b"odd"), *contents[:2]]))
    scene.reset()
    project.run("lock")
    assert project.files() == scene.right


def test_a_cache_that_cannot_be_written_does_no_harm(project, index):
    index.publish(wheel("a 1.0"))
    project.cache.write_text("a file where the folder should be")
    project.configure("a\n")
    project.run("lock")
    assert project.pins() == "a==1.0"


@pytest.mark.parametrize(
    ("limit", "says"), [("page_reader.MAX_PAGE_SIZE", "/simple/a/"), ("file_reader.MAX_METADATA_SIZE", ".metadata")]
)
def test_an_answer_over_its_limit_is_refused(project, index, monkeypatch, limit, says):
    monkeypatch.setattr(f"updater.index.{limit}", 20)
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    assert f"{says}: the answer is over the limit" in project.run("lock", code=3).text


def test_a_wheel_with_too_many_members_is_refused(project, monkeypatch):
    monkeypatch.setattr("updater.index.distributions.MAX_MEMBERS", 3)
    local = wheel("a 1.0")
    project.write(local.filename, local.data)
    project.configure(f"./{local.filename}\n")
    assert "over the limit of 3 members" in project.run("lock", code=1).text


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_does_not_wait_for_a_request(project, index):
    asked = threading.Event()
    index.intercept = lambda *_: asked.set() or Answer(hang=True)
    project.configure("a\n")
    child = project.start("lock", env={"UPDATER_TIMEOUT": "600"})
    assert asked.wait(30)
    child.send_signal(signal.SIGINT)
    assert (child.communicate(timeout=30)[0], child.returncode) == ("interrupted\n", 130)
    assert sorted(project.files()) == [INPUT, "pyproject.toml"]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_children(project, index, tmp_path, how):
    mark = tmp_path / "pid"
    backend = f"import os, time\nopen({str(mark)!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)\n"
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n',
        "b.py": backend,
    }
    index.publish(sdist("slow 1.0", files=files))
    project.configure("slow\n", allow_sdist=["slow"])
    child = project.start("lock", env={"TMPDIR": str(tmp_path)})
    wait_until(lambda: mark.exists() and mark.read_text())
    child.send_signal(how)
    child.communicate(timeout=30)
    assert child.returncode == 130
    wait_until(lambda: not Path("/proc", mark.read_text(), "cwd").exists())


STILL_FETCHING = """
import ssl, sys, threading, time
import updater.cli.main
from updater.__main__ import run

def use_openssl():
    while True:
        ssl.create_default_context()

def main():
    for _ in range(4):
        threading.Thread(target=use_openssl, daemon=True).start()
    time.sleep(0.05)
    print("refused")
    return 1

updater.cli.main.main = main
sys.exit(run())
"""


def test_a_thread_that_is_still_fetching_does_not_crash_the_exit(project):
    for _ in range(3):
        process = project.start(python=("-c", STILL_FETCHING), env={"PYTHONUNBUFFERED": ""})
        assert (process.communicate(timeout=60)[0], process.returncode) == ("refused\n", 1)


def test_an_unchanged_page_is_not_sent_again_and_a_changed_one_is(project, index):
    index.etags = True
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    project.run("lock")
    index.answers.clear()
    project.run("lock", "--upgrade")
    assert index.answers == [("/simple/lib/", 304)]
    index.publish(wheel("lib 2.0"))
    project.run("lock", "--upgrade")
    assert project.pins() == "lib==2.0"


def cached_bodies(project):
    return [path for path in project.cache.rglob("pages-v*/*") if b"lib-1.0-" in path.read_bytes()]


@pytest.fixture
def long_history(project, index):
    """The first lock needs only the newest of many versions, and the next needs the oldest."""
    index.etags = True
    index.publish(*(wheel(f"lib {major}.0") for major in range(1, 30)))
    project.configure("lib\n")
    project.run("lock")
    project.configure("lib<2\n")
    index.answers.clear()


@pytest.mark.usefixtures("long_history")
def test_an_older_version_comes_from_the_cached_body_of_an_unchanged_page(project, index):
    project.run("lock")
    assert project.pins() == "lib==1.0"
    assert [status for path, status in index.answers if path == "/simple/lib/"] == [304]


@pytest.mark.usefixtures("long_history")
def test_a_page_whose_cached_body_is_damaged_is_fetched_again_once(project, index):
    (body,) = cached_bodies(project)
    body.write_bytes(body.read_bytes()[:-1])
    assert "not in the cache" in project.run("lock", "--offline", code=3).text
    project.run("lock")
    assert project.pins() == "lib==1.0"
    project.configure("lib==2.0\n")
    project.run("lock")
    assert project.pins() == "lib==2.0"
    assert [status for path, status in index.answers if path == "/simple/lib/"] == [304, 200, 304]


@pytest.mark.usefixtures("long_history")
def test_the_cached_body_of_an_earlier_page_is_not_used(project, index):
    (body,) = cached_bodies(project)
    earlier = body.read_bytes()
    index.publish(wheel("lib 1.1"))
    project.configure("lib\n")
    project.run("lock", "--upgrade")
    body.write_bytes(earlier)
    project.configure("lib<2\n")
    project.run("lock")
    assert project.pins() == "lib==1.1"


def test_an_upgrade_asks_for_a_locked_page_before_that_of_its_parent_has_arrived(project, index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0"))
    project.configure("app\n")
    project.run("lock")
    asked_for_lib, waits = threading.Event(), []

    def hold_app(request, answer):
        if request.path == "/simple/lib/":
            asked_for_lib.set()
        else:
            waits.append(asked_for_lib.wait(20))
        return answer

    index.intercept = hold_app
    project.run("lock", "--upgrade")
    assert waits == [True]


@pytest.mark.parametrize("flag", ["--upgrade", "--refresh"])
def test_no_index_learns_the_name_of_a_pin_that_is_now_from_elsewhere(project, index, other, flag):
    index.publish(wheel("app 1.0", "moved", "excluded"), wheel("moved 1.0"), wheel("excluded 1.0"))
    other.publish(wheel("private 1.0"))
    bound = f'[tool.updater.indexes.own]\nurl = "{other.url}"\npackages = ["private"]\n'
    project.configure("app\nprivate\n", tables=bound)
    project.run("lock")
    local = wheel("moved 1.0")
    project.write(local.filename, local.data)
    project.configure(f"app\n./{local.filename}\n", exclude_dependencies=["excluded"])
    index.requests.clear()
    project.run("lock", flag)
    assert [path for path in index.requests if path.startswith("/simple/")] == ["/simple/app/"]


def test_wheels_whose_metadata_has_one_listed_hash_share_one_request(project, index):
    index.metadata_hashes = True
    index.publish(native("lib 1.0", "311 312"), native("lib 1.0", "313", "shim"), wheel("shim 1.0"))
    project.configure("lib\n", python="3.11 3.12 3.13")
    project.run("lock")
    assert len([path for path in index.requests if path.startswith("/files/lib-")]) == 2
    assert (project.pins("3.12"), project.pins("3.13")) == ("lib==1.0", "lib==1.0 shim==1.0")


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_an_engine_cannot_take_an_older_release_to_avoid_a_failed_request(project, index, engine):
    index.publish(wheel("app 1.0"), wheel("app 2.0", "lib"), wheel("app 3.0", "gone"), wheel("lib 1.0"))
    index.fail("/simple/lib/", 500)
    project.configure("app\n", engine=engine)
    assert "500" in project.run("lock", code=3).text
    assert project.lock() is None


def test_devpis_short_address_gets_the_long_one_as_its_fix(project, index):
    index.publish(wheel("lib 1.0"))

    def devpi(request, _):
        return index.answer(request.path.replace("/root/dev/+simple/", "/simple/"), request.headers)

    index.intercept = devpi
    project.configure("lib\n", index=f"{index.base}/root/dev")
    assert "use devpi's long address, <index>/root/dev/+simple/" in project.run("lock", code=None).text
    assert project.lock() is None
