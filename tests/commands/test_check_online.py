import json
from dataclasses import replace

import pytest

from tests.support.packages import MANYLINUX, wheel
from updater.lockfile.format import render_lock


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "lib>=1"), wheel("lib 1.0"))
    project.configure("app\n")
    project.run("lock")
    return project


def test_a_correct_lock_passes(locked, index):
    index.publish(wheel("lib 2.0"))
    assert locked.codes("check", "--online", code=0) == []


@pytest.mark.parametrize(
    ("package", "code", "exit_code"),
    [
        (wheel("lib 1.0", files={"lib.py": "1"}), "false-hash", 1),
        (wheel("lib 1.0", yanked=True), "yanked", 1),
        (wheel("lib 1.0", tag=f"cp311-cp311-{MANYLINUX}"), "new-wheel", 0),
    ],
)
def test_what_changed_on_the_index(locked, index, package, code, exit_code):
    index.publish(package)
    locked.run("check")
    assert locked.codes("check", "--online", code=exit_code) == [code]


def test_a_deleted_release(locked, index):
    del index.projects["lib"]
    assert locked.codes("check", "--online") == ["deleted"]


def test_a_false_record_with_a_valid_seal_passes_offline_and_fails_online(locked):
    lock = locked.lock()
    locked.write(lock.path, render_lock(lock.header, [replace(lock.pins[0], edges=())]))
    locked.run("check")
    assert locked.codes("check", "--online") == ["false-edge"]


def test_another_tools_lock(locked):
    locked.write(locked.lock_path(), f"app==1.0 --hash=sha256:{'0' * 64}\n")
    assert {"unverified", "false-hash", "missing-pin"} <= set(locked.codes("check", "--online"))


def test_an_index_that_is_down_is_no_pass(locked, index):
    index.fail("/", 503)
    locked.run("check", "--online", code=3)


def test_an_archived_project_is_a_warning_at_its_pin(locked, index):
    def archive(request, answer):
        if request.path != "/simple/lib/":
            return None
        page = json.loads(answer.body) | {"project-status": {"status": "archived"}}
        return replace(answer, body=json.dumps(page).encode())

    index.intercept = archive
    (finding,) = locked.findings("check", "--online", code=0)
    assert (finding["code"], finding["line"]) == ("project-status", locked.lock().pins[1].line)
