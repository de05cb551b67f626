"""Files that release 68ebe01 wrote stay green. Each text file in released/ is a whole project."""

import re
from pathlib import Path

import pytest

from tests.support.packages import native, wheel

PROJECTS = Path(__file__).with_name("released")
LOCAL_WHEEL = wheel("mine 1.0")


def publish(index):
    index.publish(wheel("a 1.0", "b"), wheel("b 1.0", "a", "c"), wheel("c 1.0"), wheel("c 2.0"))
    for platform in "manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "musllinux_1_2_x86_64":
        index.publish(native("native 1.0", "311", platform=platform))


@pytest.fixture
def unpack(project, index):
    """Write a project's files, each of which follows a line `-- PATH --`. Returns the environment to run in."""

    def run(name):
        publish(index)
        project.write(f"wheels/{LOCAL_WHEEL.filename}", LOCAL_WHEEL.data)
        _, *parts = re.split(r"(?m)^-- (.+) --\n", (PROJECTS / f"{name}.txt").read_text())
        for path, text in zip(parts[::2], parts[1::2], strict=True):
            project.write(path, text)
        return {"UPDATER_INDEX_URL": index.url}

    return run


@pytest.mark.parametrize("name", ["library", "workspace"])
def test_files_that_were_right_do_not_change(project, unpack, name):
    env = unpack(name)
    before = project.files()
    assert set(project.codes("check", code=0, env=env)) <= {"archive-unverified"}
    project.run("lock", env=env)
    assert project.files() == before


@pytest.mark.parametrize(
    ("name", "correction"),
    [("cross_build", "experimental_index_url = "), ("local_wheel", "lock_copies("), ("musl", "musllinux_*_x86_64")],
)
def test_files_that_were_wrong_get_a_warning_until_the_next_lock(project, unpack, name, correction):
    env = unpack(name)
    assert "bazel-outdated" in project.codes("check", code=0, env=env)
    project.run("lock", env=env)
    assert correction in project.read("bazel/updater.MODULE.bazel")
    assert project.codes("check", code=0, env=env) == []


def test_an_edit_to_outdated_files_is_still_drift(project, unpack):
    env = unpack("cross_build")
    project.replace("bazel/updater.MODULE.bazel", '"pypi"', '"other"')
    assert project.codes("check", env=env) == ["bazel-drift"]
