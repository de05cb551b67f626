"""Wheels in the workspace are locked by their paths."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel

LOCK = "lockfiles/requirements_lock_3_11.txt"


def statements(project):
    return [line.removesuffix(" \\") for line in project.read(LOCK).splitlines() if line[:1] not in "# "]


def add(project, folder, *packages):
    for package in packages:
        project.write(f"{folder}/{package.filename}", package.data)


@pytest.mark.parametrize(
    ("folder", "written"),
    [
        ("wheels", "./wheels/x-1.0-py3-none-any.whl[fast]"),
        ("my wheels", "x[fast] @ file:my%20wheels/x-1.0-py3-none-any.whl"),
    ],
)
def test_a_local_wheel_is_named_by_its_path(project, folder, written):
    add(project, folder, wheel("x 1.0", extras=["fast"]))
    project.configure(f'--find-links "{folder}"\nx[fast]\n')
    project.run("lock")
    assert statements(project) == [written]
    assert project.findings("check", code=0) == []


def test_each_platform_gets_the_path_of_its_own_wheel(project):
    add(project, "w", wheel("x 1.0"), wheel("x 1.0", tag="py3-none-win_amd64"))
    project.configure("--find-links w\nx\n", platforms=["linux-x86_64", "windows-x86_64"])
    project.run("lock")
    assert statements(project) == snapshot(
        [
            './w/x-1.0-py3-none-any.whl ; sys_platform == "linux"',
            './w/x-1.0-py3-none-win_amd64.whl ; sys_platform == "win32"',
        ]
    )
    assert project.findings("check", code=0) == []


def test_find_links_remains_where_no_marker_can_choose(project):
    add(project, "w", wheel("x 1.0"), wheel("x 1.0", tag="py3-none-musllinux_1_2_x86_64"))
    project.configure("--find-links w\nx\n", platforms=["linux-x86_64", "musl"])
    project.run("lock")
    assert statements(project) == ["--find-links w", "x==1.0"]
    assert project.findings("check", code=0) == []
