"""`resolution`, and the flags that must leave no trace."""

import pytest

from tests.support.packages import native, wheel


@pytest.mark.parametrize(("before", "after", "pin"), [("highest", "lowest", "1"), ("lowest-direct", "highest", "3")])
def test_a_change_of_resolution_is_drift_and_moves_the_pins(project, index, before, after, pin):
    index.publish(wheel("lib 1"), wheel("lib 2"), wheel("lib 3"))
    project.configure("lib>=1\n", python="3.11 3.12", resolution=before)
    project.run("lock")
    project.configure("lib>=1\n", python="3.11 3.12", resolution=after)
    assert set(project.codes("check")) == {"stale-settings"}
    project.run("lock")
    assert project.pins("3.11") == project.pins("3.12") == f"lib=={pin}"


def test_a_new_python_takes_its_own_lowest_version(project, index):
    index.publish(native("lib 1", "311"), wheel("lib 2"))
    project.configure("lib>=1\n", python="3.12", resolution="lowest")
    project.run("lock")
    project.run("python", "add", "3.11")
    assert (project.pins("3.11"), project.pins("3.12")) == ("lib==1", "lib==2")


@pytest.mark.parametrize(("resolution", "named"), [("lowest", ["capped", "child"]), ("lowest-direct", ["capped"])])
def test_a_requirement_with_no_lower_bound_is_named(project, index, resolution, named):
    index.publish(wheel("app 1", "child", "floored>=1"), wheel("child 1"), wheel("capped 1"), wheel("floored 1"))
    project.configure("app==1.*\ncapped<2\nfloored\n", resolution=resolution)
    for command in "lock", "check":
        findings = project.findings(command, code=0)
        assert sorted((each["code"], each["package"]) for each in findings) == [
            ("no-lower-bound", name) for name in named
        ]


def test_refresh_aligns_nothing(project, index):
    index.publish(wheel("lib 1"), wheel("lib 2"))
    apart = 'lib<2; python_version < "3.12"\nlib>=2; python_version >= "3.12"\n'
    project.configure(apart, python="3.11 3.12", align=True)
    project.run("lock")
    project.configure("lib\n", python="3.11 3.12", align=True)
    project.run("lock", "--refresh")
    assert (project.pins("3.11"), project.pins("3.12")) == ("lib==1", "lib==2")


def test_a_bound_on_the_command_line_is_not_written(project, index):
    index.publish(wheel("lib 1"), wheel("lib 2"))
    project.configure("lib\n")
    project.run("lock", "-P", "lib<2")
    assert project.lock().pins[0].via == ("-r lockfiles/requirements.in",)
