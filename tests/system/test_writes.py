"""All files change together or not at all."""

import errno
import itertools
import os
import threading
from pathlib import Path

import pytest

from tests.support.packages import wheel
from tests.support.project import INPUT
from updater.system import transaction

# Dies, as if killed, just before its Nth change to the workspace.
KILLED_AT = """
import os, sys
left = int(sys.argv[1])
def count(event, arguments):
    global left
    writes = event in ("os.rename", "os.remove", "os.mkdir") or (event == "open" and "w" in str(arguments[1]))
    if writes and str(arguments[0]).startswith(os.getcwd() + os.sep):
        left -= 1
        if left < 0:
            os._exit(137)
sys.addaudithook(count)
from updater.cli.main import main
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def states(project, index):
    """Before and after a removal that edits, writes and deletes files."""
    index.publish(wheel("a 1.0"))
    project.configure("a\n", python="3.11 3.12", tables="[tool.updater.bazel]\n")
    project.run("lock")
    old = project.files()
    project.run("python", "remove", "3.12")
    new = project.files()
    restore(project, old)
    return old, new


def restore(project, files):
    for path, data in files.items():
        project.write(path, data)


def test_a_kill_at_each_write(project, states):
    old, new = states
    for step in itertools.count():
        restore(project, old)
        child = project.start(step, "python", "remove", "3.12", python=("-c", KILLED_AT))
        child.communicate()
        if child.returncode == 0:
            break
        assert child.returncode == 137
        found = project.files()
        assert all(found.get(path) in (old[path], new.get(path)) for path in old)
        is_committed = ".updater-journal-done" in found
        assert found == old or ("interrupted" in project.codes("check", code=int(not is_committed))) != is_committed
        project.run("lock")
        assert project.files() in (old, new)
    assert step > 10


@pytest.mark.parametrize(("owner", "call", "number"), [(os, "fsync", errno.ENOSPC), (Path, "replace", errno.EROFS)])
def test_a_failure_at_each_write(project, states, monkeypatch, owner, call, number):
    old, new = states
    real = getattr(owner, call)
    for step in itertools.count():
        calls = itertools.count()

        def failing(*arguments, calls=calls, step=step):
            if next(calls) == step:
                raise OSError(number, os.strerror(number))
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(owner, call, failing)
            run = project.run("python", "remove", "3.12", code=None)
        if run.code == 0:
            break
        assert (run.code, project.files()) == (3, old)
        assert f"{os.strerror(number)}. Nothing was changed" in run.text
    assert step > 2
    assert project.files() == new


def test_a_read_only_folder(project, states, monkeypatch):
    real = Path.open

    def guarded(path, mode="r", *more, **keywords):
        # Permissions do not stop root, as whom containers run.
        if "w" in mode and path.parent.name == "lockfiles":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, mode, *more, **keywords)

    monkeypatch.setattr(Path, "open", guarded)
    assert "lockfiles/requirements_lock_3_12.txt" in project.run("python", "remove", "3.12", code=3).text
    assert project.files() == states[0]


def test_of_two_runs_at_once_neither_loses_its_change(project, index):
    index.publish(wheel("a 1.0"), wheel("b 1.0"))
    project.configure("a\nb\n")
    project.run("lock")
    index.publish(wheel("a 2.0"), wheel("b 2.0"))
    asked, go = threading.Event(), threading.Event()

    def hold(request, answer):
        asked.set()
        go.wait(30)

    index.intercept = hold
    first = project.start("lock", "-P", "a")
    assert asked.wait(30)
    second = project.start("lock", "-P", "b")
    assert "waiting for another" in second.stdout.readline()
    go.set()
    for child in first, second:
        child.communicate()
    assert project.pins() == "a==2.0 b==2.0"


def test_a_link_and_a_mode_survive_a_write(project, index):
    index.publish(wheel("a 1.0"), wheel("b 1.0"))
    project.configure("a\n")
    project.run("lock")
    link, real = project.root / project.lock_path(), project.root / "real.lock"
    link.rename(real)
    link.symlink_to(real)
    real.chmod(0o640)
    project.write(INPUT, "a\nb\n")
    project.run("lock")
    assert (link.is_symlink(), real.stat().st_mode & 0o777, project.pins()) == (True, 0o640, "a==1.0 b==1.0")


@pytest.mark.parametrize(
    ("path", "command"),
    [("pyproject.toml", ["python", "add", "3.12"]), ("lockfiles/requirements_lock_3_11.txt", ["lock", "-U"])],
)
def test_a_file_that_is_saved_during_a_run_is_not_overwritten(project, index, path, command):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    index.publish(wheel("a 2.0"))
    expected = project.files() | {path: project.read(path).encode() + b"# an hour of work\n"}
    index.intercept = lambda *_: project.write(path, expected[path]) and None
    assert f"{path}: error: this file was saved" in project.run(*command, code=1).text
    assert project.files() == expected


def test_an_interrupt_during_the_last_clean_up_leaves_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("old")

    def interrupt(path, **_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), transaction.lock_folder(tmp_path):
        monkeypatch.setattr("pathlib.Path.unlink", interrupt)
        transaction.commit(tmp_path, {"file": b"new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "new"}
