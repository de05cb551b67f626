import sys

import pytest
from inline_snapshot import snapshot
from packaging.version import Version

from tests.support.packages import wheel
from updater.lockfile.format import render_lock
from updater.model.dependency import Dependency
from updater.model.lock import Edge, Pin
from updater.model.release import File
from updater.project.config.loader import load_config


@pytest.fixture(autouse=True)
def packages(index):
    index.publish(wheel("app 1.0", "web", "lib<2; python_version < '3.12'"), wheel("web 1.0", "lib"))
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"))


@pytest.fixture
def locked(project):
    project.configure("# the app\napp\n", python="3.11 3.12")
    project.run("lock")
    return project


def test_why_shows_where_targets_differ(locked):
    assert locked.run("why", "LIB").stdout == snapshot("""\
lib 1.0 for 3.11 on linux-x86_64
  lockfiles/requirements.in:2 asks for app
    app 1.0 requires lib<2
    app 1.0 requires web
      web 1.0 requires lib

lib 2.0 for 3.12 on linux-x86_64
  lockfiles/requirements.in:2 asks for app
    app 1.0 requires web
      web 1.0 requires lib
""")


def test_why_suggests_a_name(locked):
    assert "did you mean web?" in locked.run("why", "webb", code=1).text


def test_why_follows_a_chain_longer_than_the_recursion_limit(project):
    length = sys.getrecursionlimit() + 200
    project.configure("p0\n")
    pins = [
        Pin(
            name=f"p{number}",
            version=Version("1"),
            files=(File(f"p{number}-1-py3-none-any.whl", "0" * 64),),
            edges=(Edge(Dependency(f"p{number + 1}")),),
        )
        for number in range(length)
    ]
    (spec,) = load_config(project.root / "pyproject.toml").locks
    project.write(spec.path, render_lock(spec.header, pins))
    lines = project.run("why", f"p{length - 1}").stdout.splitlines()
    assert (len(lines), lines[-1].strip()) == (length + 1, f"p{length - 2} 1 requires p{length - 1}")


@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("exclude-dependencies", "w*; sys_platform == 'linux'"),
        ("override-dependencies", "web; sys_platform != 'linux'"),
    ],
)
def test_why_names_the_setting_that_leaves_a_package_out(project, key, entry):
    project.configure("app\n", **{key: [entry]})
    project.run("lock")
    assert project.run("why", "web").stdout.splitlines() == [
        f"web is left out for 3.11 on linux-x86_64 by {key} (pyproject.toml:4)",
        "  lockfiles/requirements.in:1 asks for app",
        "    app 1.0 requires web",
    ]
