"""A pin that the inputs or the settings no longer allow is drift, and `check` says why."""

import pytest

from tests.support.packages import MANYLINUX, sdist, wheel
from tests.support.project import INPUT
from updater.lockfile.verify_pin import find_pin_problem
from updater.lockfile.workspace import load_workspace
from updater.model.target import DEFAULT_SET, Platform, Python, Target
from updater.project.config.loader import load_config


def drift(project):
    return [(finding["code"], finding["message"].splitlines()[0]) for finding in project.findings("check")]


def test_a_source_build_that_is_no_longer_allowed(project, index):
    index.publish(sdist("lib 1.0"))
    project.configure("lib\n", allow_sdist=["lib"])
    project.run("lock")
    project.configure()
    assert drift(project) == [("no-wheel", "lib 1.0 builds from source, which allow-sdist does not allow")]


def test_a_wheel_where_the_input_asks_for_the_source(project, index):
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n", allow_sdist=["lib"])
    project.run("lock")
    project.write(INPUT, "--no-binary lib\nlib\n")
    assert drift(project) == [("wrong-source", "lib 1.0 is locked as a wheel, and --no-binary asks for its source")]


def test_a_yanked_release_that_is_no_longer_allowed(project, index):
    index.publish(wheel("lib 1.0", yanked=True))
    project.configure("lib==1.0\n", allow_yanked=["lib"])
    project.run("lock")
    project.configure()
    assert drift(project) == [("yanked", "lib 1.0 was yanked, and allow-yanked does not name it")]


@pytest.mark.parametrize(
    ("python", "platform", "problem"),
    [
        ("3.10", "linux-x86_64", ("requires-python", "lib 1.0 needs Python >=3.11")),
        ("3.11", "macos-arm64", ("no-wheel", "lib 1.0 lists no file that installs")),
    ],
)
def test_a_target_that_cannot_install_the_pin(project, index, python, platform, problem):
    index.publish(wheel("lib 1.0", tag=f"py3-none-{MANYLINUX}", requires_python=">=3.11"))
    project.configure("lib\n")
    project.run("lock")
    policy = load_workspace(load_config(project.root / "pyproject.toml")).policies[DEFAULT_SET]
    (pin,) = project.lock().pins
    target = Target(Python.parse(python), Platform.named(platform))
    assert find_pin_problem(pin, target, policy, lines=[], digests={}) == problem


def test_a_local_wheel_that_the_input_no_longer_names(project):
    old, new = wheel("lib 1.0"), wheel("lib 1.0", tag="py311-none-any")
    for package in old, new:
        project.write(f"wheels/{package.filename}", package.data)
    project.configure(f"./wheels/{old.filename}\n")
    project.run("lock")
    project.write(INPUT, f"./wheels/{new.filename}\n")
    assert drift(project) == [("local-file", f"wheels/{old.filename} is locked, and the inputs no longer provide it")]
