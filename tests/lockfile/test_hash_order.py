"""A lock keeps the order of its hashes, so that adopting it moves no line."""

import pytest

from tests.support.packages import native
from tests.support.project import INPUT

PLATFORMS = {"linux-x86_64": "manylinux_2_17_x86_64", "macos-arm64": "macosx_11_0_arm64", "windows-x86_64": "win_amd64"}


@pytest.fixture
def by_name(project, index):
    """The hashes of a package's wheels, in the order of their names."""
    wheels = [file for tag in PLATFORMS.values() for file in native("fast 1.0", "311", platform=tag)]
    index.publish(wheels)
    project.configure("fast\n", platforms=list(PLATFORMS))
    return [file.sha256 for file in sorted(wheels, key=lambda file: file.filename)]


def hashes(project):
    return [file.sha256 for file in project.lock().pins_named("fast")[0].files]


def write_foreign_lock(project, order):
    project.write(project.lock_path(), "fast==1.0" + "".join(f" --hash=sha256:{sha256}" for sha256 in order) + "\n")


def test_another_tools_order_lasts_through_later_runs(project, index, by_name):
    write_foreign_lock(project, by_name[::-1])
    project.run("lock")
    project.run("check", "--online")
    before = project.files()
    project.run("lock", "--upgrade", "--refresh")
    assert project.files() == before
    project.write(INPUT, "fast>=1\n")
    project.configure(platforms=list(PLATFORMS), hashes="all")
    project.run("lock")
    assert hashes(project) == by_name[::-1]


def test_a_new_hash_comes_before_those_that_stay(project, by_name):
    write_foreign_lock(project, [by_name[1], by_name[0]])
    project.run("lock")
    assert hashes(project) == [by_name[2], by_name[1], by_name[0]]


def test_a_lock_of_our_own_is_the_same_however_it_came_about(project, by_name):
    project.run("lock")
    from_nothing = project.read(project.lock_path())
    assert hashes(project) == by_name
    for platforms in ["windows-x86_64", "macos-arm64"], list(PLATFORMS):
        project.configure(platforms=platforms)
        project.run("lock")
    assert project.read(project.lock_path()) == from_nothing
