"""The build tools of source packages in a hermetic hub."""

import pytest

from tests.bazel.settings import hermetic_table
from tests.sdist.sources import configure, source, tool

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"


@pytest.fixture
def locked(project, index):
    """`app` declares the tool `first`, and its backend asks for `second`. Both have since had a release."""
    index.publish(source("app 1.0", tools=["first"], asks_for=["second"]), tool("first 1.0"), tool("second 1.0"))
    configure(project, tables=HERMETIC)
    project.run("lock")
    index.publish(tool("first 2.0"), tool("second 2.0"))


def tools(project):
    files = hermetic_table(project, "FILES")
    return sorted(file["filename"].split("-py3")[0] for name, file in files.items() if name.startswith("pypi._tool."))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--refresh"], ["first-1.0", "second-1.0"]),
        (["-P", "second"], ["first-1.0", "second-2.0"]),
        (["-U"], ["first-2.0", "second-2.0"]),
    ],
)
def test_tools_move_only_as_pins_do(project, locked, arguments, expected):
    project.run("lock", *arguments)
    assert tools(project) == expected
    assert project.codes("check", code=0) == []


def test_a_new_release_of_the_package_keeps_its_tools(project, index, locked):
    index.publish(source("app 2.0", tools=["first"]))
    project.run("lock", "-P", "app")
    assert tools(project) == ["first-1.0"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"build_constraint_dependencies": ["first>1"]}, ["first-2.0", "second-1.0"]),
        (
            {"tables": '[tool.updater.extra-build-dependencies]\napp = ["third"]\n'},
            ["first-1.0", "second-1.0", "third-1.0"],
        ),
    ],
)
def test_a_build_setting_that_the_tools_do_not_meet_is_drift(project, index, locked, keys, expected):
    index.publish(tool("third 1.0"))
    configure(project, **{**keys, "tables": keys.get("tables", "") + HERMETIC})
    assert project.codes("check") == ["bazel-drift"]
    project.run("lock")
    assert tools(project) == expected


def test_a_tool_that_changed_after_it_was_locked_is_refused(project, index, locked):
    index.publish(tool("first 1.0", "second"))
    assert "hash mismatch" in project.run("lock", "--refresh", code=1).text
    project.run("lock", "--refresh", "--accept-changed", "first")
    assert tools(project) == ["first-1.0", "second-1.0"]
