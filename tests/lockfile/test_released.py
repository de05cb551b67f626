"""What earlier releases stored opens whole. Each text file in released/ is a project that one of them locked."""

import re
from pathlib import Path

import pytest

from tests.support.packages import native, wheel
from updater.lockfile.format import read_lock

PROJECTS = Path(__file__).with_name("released")
LOCAL_WHEEL = wheel("mine 1.0")
NAMES = sorted(file.relative_to(PROJECTS).with_suffix("").as_posix() for file in PROJECTS.glob("*/*.txt"))


def unpack(project, name):
    """Write a project's files, each of which follows a line `-- PATH --`, and return them."""
    project.write(f"wheels/{LOCAL_WHEEL.filename}", LOCAL_WHEEL.data)
    _, *parts = re.split(r"(?m)^-- (.+) --\n", (PROJECTS / f"{name}.txt").read_text())
    files = dict(zip(parts[::2], parts[1::2], strict=True))
    for path, text in files.items():
        project.write(path, text)
    return files


def pins_of(project, files):
    locks = [read_lock(project.root, path) for path in files if path.endswith(".txt")]
    return {(lock.path, pin.name, pin.version, pin.files, pin.edges) for lock in locks for pin in lock.pins}


@pytest.mark.parametrize("name", [name for name in NAMES if name != "format_1/local_wheel"])
def test_locks_and_records_stay_as_they_are(project, name):
    files = unpack(project, name)
    assert set(project.codes("check", code=None)) <= {"bazel-drift"}
    project.run("lock", "--offline")
    assert {path: project.read(path) for path in files} == files
    assert project.codes("check", code=0) == []


def test_a_local_wheel_behind_find_links_is_migrated_offline(project):
    files = unpack(project, "format_1/local_wheel")
    before = pins_of(project, files)
    assert project.codes("check") == ["local-file"]
    project.run("lock", "--offline")
    assert pins_of(project, files) == before
    assert f"\n./wheels/{LOCAL_WHEEL.filename} " in project.read(project.lock_path())
    project.run("check")


@pytest.mark.parametrize("name", ["format_1/local_wheel", "format_2/shared_lock", "format_2/lock_for_each_platform"])
def test_a_lock_that_changes_gets_the_newest_format_and_keeps_its_pins(project, index, name):
    index.publish(wheel("a 1.0", "b", 'tint; sys_platform == "win32"'), wheel("b 1.0", "a", "c<2"), wheel("c 2.0"))
    index.publish(wheel("a 2.0"), wheel("c 3.0"), native("native 2.0", "311"), wheel("new 1.0"))
    files = unpack(project, name)
    before = pins_of(project, files)
    project.write("lockfiles/requirements.in", files["lockfiles/requirements.in"] + "new\n")
    project.run("lock", env={"UPDATER_INDEX_URL": index.url})
    assert {entry[1] for entry in pins_of(project, files) ^ before} == {"new"}
    assert all("# format: 3\n" in project.read(path) for path in files if path.endswith(".txt"))
    project.run("check")
