"""Changing `output` keeps the pins, and no file of the user's is lost."""

import pytest

from tests.support.packages import wheel
from tests.support.project import INPUT


@pytest.fixture
def lock_at(project, index):
    """Lock a 1.0, and then let a newer release appear."""

    def lock(output="lockfiles/requirements_lock_{python}.txt", **keys):
        index.publish(wheel("a 1.0"))
        project.configure("a\n", output=output, **keys)
        project.run("lock")
        index.publish(wheel("a 2.0"))

    return lock


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("requirements_lock.txt", "lockfiles/requirements_lock_{python}.txt"),
        ("third_party/py/lock_{python}.txt", "requirements_lock.txt"),
        ("locks/a_{python}_{platform}.txt", "deps/a_{python}.txt"),
        ("locks/{python}/requirements.txt", "locks/{python}/frozen.txt"),
        ("pinned.in", "deps/a_{python}.txt"),
    ],
)
def test_the_pins_follow_output(project, lock_at, old, new):
    lock_at(old, python="3.11 3.12")
    project.configure(output=new, python="3.11 3.12")
    project.run("lock")
    for python in "3_11", "3_12":
        assert project.pins(new.format(python=python)) == "a==1.0"
    assert project.findings("check", code=0) == []


def test_a_renamed_lock_is_deleted(project, lock_at):
    lock_at("locks/a_{python}.txt")
    project.configure(output="locks/b_{python}.txt")
    project.run("lock")
    assert sorted(project.files()) == [INPUT, "locks/b_3_11.txt", "pyproject.toml"]


def test_a_lock_in_another_folder_may_be_a_copy_so_it_is_named_and_stays(project, lock_at):
    lock_at("locks/a_{python}.txt")
    project.configure(output="deps/a_{python}.txt")
    (finding,) = project.findings("lock", code=0)
    assert (finding["code"], finding["path"]) == ("leftover-lock", "locks/a_3_11.txt")
    assert project.read("locks/a_3_11.txt") == project.read("deps/a_3_11.txt")


@pytest.mark.parametrize("copy", ["lockfiles/snapshot.txt", "lockfiles/requirements_lock_3_11_old.txt", "v1/lock.txt"])
def test_a_saved_copy_stays_and_is_no_drift(project, lock_at, copy):
    lock_at()
    project.write(copy, project.read(project.lock_path()))
    project.run("check")
    project.run("lock", "--upgrade")
    assert (project.pins(), project.pins(copy)) == ("a==2.0", "a==1.0")


def test_two_old_locks_that_disagree_stop_the_run(project, lock_at):
    lock_at("one/lock_{python}.txt")
    project.write("two/lock_3_11.txt", project.read("one/lock_3_11.txt"))
    project.run("lock", "--upgrade")
    project.configure(output="three/lock_{python}.txt")
    before = project.files()
    assert "one/lock_3_11.txt or two/lock_3_11.txt" in project.run("lock", code=1).text
    assert project.files() == before


@pytest.mark.parametrize("linked", [INPUT, "pyproject.toml", "notes.txt"])
def test_a_lock_that_links_to_another_kind_of_file_is_refused(project, linked):
    project.configure("a\n")
    project.write("notes.txt", "call the vendor\n")
    (project.root / project.lock_path()).symlink_to(project.root / linked)
    before = project.files()
    assert "symbolic link" in project.run("lock", code=2).stderr
    assert project.files() == before


def test_a_lock_that_links_to_a_lock_is_written_through(project, lock_at):
    lock_at()
    link = project.root / project.lock_path()
    link.rename(project.root / "real.txt")
    link.symlink_to("../real.txt")
    project.run("lock", "--upgrade")
    assert link.is_symlink()
    assert project.pins("real.txt") == "a==2.0"
