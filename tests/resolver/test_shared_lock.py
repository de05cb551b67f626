"""One lock file for several Pythons."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inline_snapshot import snapshot

from tests.support.packages import native, wheel
from updater.model.markers import marker_for, marker_matches
from updater.model.target import Platform, Python, Target

LOCK = "lock.txt"
PLATFORMS = ["linux-x86_64", "linux-aarch64", "windows-x86_64"]
TARGETS = [Target(Python(minor), Platform.named(name)) for minor, name in product([9, 10, 12, 13], PLATFORMS)]


def statements(project):
    return [line.rstrip(" \\") for line in project.read(LOCK).splitlines() if line[:1].isalnum()]


@pytest.fixture
def shared(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", requires_python=">=3.12"), wheel("backport 1.0"))
    index.publish(native("fast 1.0", "311 312 313", "backport; python_version < '3.12'"))
    project.configure("lib\nfast\n", python="3.11 3.12", output=LOCK)
    return project


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_versions_that_differ_get_markers_and_the_others_all_hashes(shared, engine):
    assert shared.run("lock", "--engine", engine).stdout == snapshot(
        "lock.txt  3.11, 3.12  linux-x86_64  4 pins  written\n"
    )
    assert statements(shared) == [
        'backport==1.0 ; python_version < "3.12"',
        "fast==1.0",
        'lib==1.0 ; python_version < "3.12"',
        'lib==2.0 ; python_version >= "3.12"',
    ]
    assert len(shared.hashes("fast", LOCK)) == 2
    assert "# format: 3\n# python: 3.11, 3.12\n" in shared.read(LOCK)
    assert shared.run("check", "--online").stdout == snapshot("No drift: 1 lock, 2 targets.\n")


def test_drift_on_one_python_moves_no_pin_of_another(shared, index):
    shared.run("lock")
    index.publish(wheel("lib 1.5"), wheel("lib 3.0", requires_python=">=3.12"))
    shared.write("lockfiles/requirements.in", "lib\nlib>=3; python_version >= '3.12'\nfast\n")
    assert [finding["targets"] for finding in shared.findings("check")] == [["3.12/linux-x86_64"]]
    shared.run("lock")
    assert shared.pins(LOCK) == "backport==1.0 fast==1.0 lib==1.0 lib==3.0"


def test_upgrading_one_python_keeps_the_pins_of_the_other(shared, index):
    shared.run("lock")
    index.publish(wheel("lib 1.5"), wheel("lib 3.0", requires_python=">=3.12"))
    shared.run("lock", "-U", "--python", "3.11")
    assert shared.pins(LOCK) == "backport==1.0 fast==1.0 lib==1.5 lib==2.0"
    shared.run("check")


def test_adding_and_removing_a_python_keeps_the_pins(shared, index):
    shared.run("lock")
    before = shared.files()
    index.publish(wheel("lib 3.0"))
    shared.run("python", "add", "3.13")
    assert (shared.pins(LOCK), len(shared.hashes("fast", LOCK))) == ("backport==1.0 fast==1.0 lib==1.0 lib==2.0", 3)
    shared.run("check")
    index.close()
    shared.run("python", "remove", "3.13")
    assert shared.files() == before


def test_wheels_that_differ_by_python_keep_their_own_metadata(project, index):
    index.publish(native("fast 1.0", "311", "old", requires_python="==3.11.*"), wheel("old 1.0"))
    index.publish(native("fast 1.0", "312", requires_python="==3.12.*"))
    project.configure("fast\n", python="3.11 3.12", output=LOCK)
    project.run("lock")
    assert statements(project) == ["fast==1.0", 'old==1.0 ; python_version < "3.12"']
    assert "# on 3.11/linux-x86_64 requires old" in project.read(LOCK)
    assert project.codes("check", "--online", code=0) == []


def test_a_free_threaded_python_that_differs_needs_its_own_lock(project, index):
    index.publish(native("fast 1.0", "313"), native("fast 2.0", "313t"))
    project.configure("fast\n", python="3.13 3.13t", output=LOCK)
    assert "put {python} in output" in project.run("lock", code=2).stderr


def test_locks_for_each_python_become_one_and_back_with_the_same_pins(shared, index):
    shared.configure(python="3.11 3.12")
    shared.run("lock")
    separate = shared.files()
    index.publish(wheel("lib 3.0"))
    shared.configure(python="3.11 3.12", output=LOCK)
    shared.run("lock")
    assert shared.pins(LOCK) == "backport==1.0 fast==1.0 lib==1.0 lib==2.0"
    shared.configure(python="3.11 3.12")
    shared.run("lock")
    assert shared.files() == separate


@given(st.sets(st.sampled_from(TARGETS), min_size=1))
def test_a_marker_selects_exactly_its_targets(chosen):
    marker = marker_for(chosen, TARGETS)
    assert {target for target in TARGETS if marker_matches(marker, target)} == chosen
