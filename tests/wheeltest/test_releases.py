"""A wheel beside others: an earlier release, its oldest dependencies, and wheels that are released with it."""

import shutil

import pytest

from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON

NO_VENV = "--skip", "lock"
EARLIER = wheel(
    "app 1.0",
    "lib>=1",
    extras=["old"],
    files={
        "app/__init__.py": "",
        "app/_private.py": "",
        "app/legacy/__init__.py": "",
        "app/legacy/tools.py": "",
        "app-1.0.dist-info/entry_points.txt": "[console_scripts]\napp-run = app:main",
    },
)


def test_an_entry_point_in_no_group_is_not_passed_over(wheels, index):
    index.publish(EARLIER)
    files = {"app-1.1.dist-info/entry_points.txt": "app-run = app:main"}
    wheels.test(wheel("app 1.1", files=files), "--against", "1.0", *NO_VENV, code=1)
    assert "bad-entry-point" in [finding["code"] for finding in wheels.findings]


def test_what_an_earlier_release_had_is_missed(wheels, index):
    index.publish(EARLIER)
    wheels.test(wheel("app 1.1"), "--against", "1.0", *NO_VENV, code=1)
    assert [finding["message"] for finding in wheels.findings] == [
        "the module app.legacy of app 1.0 is gone",
        "the entry point app-run (console_scripts) of app 1.0 is gone",
        "the extra old of app 1.0 is gone",
    ]


def test_an_intended_removal_passes_and_the_changes_are_reported(wheels, project):
    wheels.configure(allow_removed=["app.legacy", "app-run", "old"])
    earlier = project.write(f"earlier/{EARLIER.filename}", EARLIER.data)
    package = wheel("app 1.1", "lib>=2", "new", tag="py2.py3-none-any")
    rows = dict(wheels.test(package, "--against", earlier, *NO_VENV)["against"]["rows"])
    assert " -> " in rows.pop("size")
    assert rows == {
        "tags": "py3-none-any -> py2.py3-none-any",
        "requires lib": "lib>=1 -> lib>=2",
        "requires new": "new: new",
        "allowed to go": "app.legacy, app.legacy.tools, app-run and 1 more",
        "files gone": "app/_private.py, app/legacy/__init__.py, app/legacy/tools.py",
    }


def test_an_earlier_release_on_a_page_with_no_hashes(wheels, index):
    index.publish(wheel("app 1.0"))
    index.hashes = False
    assert wheels.test(wheel("app 1.1"), "--against", "1.0", *NO_VENV)["against"]["status"] == "passed"


def test_an_earlier_release_that_does_not_exist_is_an_error(wheels, index):
    index.publish(EARLIER)
    wheels.test(wheel("app 1.1"), "--against", "0.9", code=2)
    assert "has no wheel of app 0.9" in wheels.messages


@pytest.fixture
def old_dependencies(index):
    index.publish(wheel("lib 0.5"), wheel("lib 1.0"), wheel("lib 2.0", files={"lib.py": "new = 1"}))
    index.publish(wheel("loose 0.1", tag="cp27-cp27m-win32"), wheel("loose 0.2"), wheel("loose 3.0"))
    return wheel("app 1.0", "lib>=1", "loose", files={"app/__init__.py": "", "app/api.py": "from lib import new"})


def test_lowest_names_the_bound_at_fault(wheels, old_dependencies):
    steps = wheels.test(old_dependencies, "--lowest", code=1)
    assert (steps["imports"]["status"], steps["lowest imports"]["status"]) == ("passed", "failed")
    assert dict(steps["lowest lower-bounds"]["rows"]) == {"lib>=1": "tested at 1.0", "loose": "tested at 0.2"}
    assert wheels.codes == ["import-failed", "low-bound", "no-lower-bound"]
    assert "the requirement lib>=1 allows lib 1.0" in wheels.messages
    assert "the requirement on loose has no lower bound" in wheels.messages


def test_lowest_from_a_wheelhouse(wheels, project, index, old_dependencies):
    project.run("wheelhouse", "house", "--wheel", wheels.put(old_dependencies))
    wheels.test(old_dependencies, "--lowest", "--wheelhouse", "house", code=2)
    project.run("wheelhouse", "house", "--lowest", "--wheel", wheels.put(old_dependencies))
    index.close()
    shutil.rmtree(project.cache)
    steps = wheels.test(old_dependencies, "--lowest", "--wheelhouse", "house", code=1)
    assert steps["imports"]["status"] == "passed"
    assert "lib>=1 allows lib 1.0" in wheels.messages


def test_two_extras_in_one_venv(wheels, index):
    index.publish(wheel("one 1.0"), wheel("two 1.0"))
    wheels.configure(tables='extras."b+a".smoke = ["import one, two"]')
    package = wheel("app 1.0", "one; extra == 'a'", "two; extra == 'b'", extras=["a", "b"])
    assert wheels.test(package, "--only-extras")["[a+b] smoke"]["status"] == "passed"
    wheels.test(package, "--extra", "a+c", *NO_VENV, code=1)
    assert "does not declare the extra c" in wheels.messages


def test_every_job_runs_for_wheels_that_are_released_together(wheels, project, index):
    index.publish(wheel("plugin 1.0", files={"plugin.py": "raise ImportError('the published one')"}))
    wheels.put(wheel("front 1.0", "plugin==1.0; extra == 'cuda'", extras=["cuda"]))
    wheels.put(wheel("plugin 1.0"))
    wheels.configure(tables='extras.cuda.smoke = ["import plugin"]\npackages.front.smoke = ["import front"]')
    passed = []
    for job in project.run("matrix", "dist").json["include"]:
        steps = project.run("wheel", "test", "dist", *job["args"].split(), "--format", "json").json["steps"]
        passed += [(step["name"], step["package"], step["extra"]) for step in steps if step["status"] == "passed"]
    assert [step for step in passed if step[0] in ("platform-tag", "smoke")] == [
        ("platform-tag", "front", ""),
        ("smoke", "front", ""),
        ("platform-tag", "plugin", ""),
        ("smoke", "front", "cuda"),
    ]


def test_one_job_of_a_matrix_checks_each_wheels_tag(wheels, project):
    wheels.configure(project_keys={"python": f"3.9 {THIS_PYTHON}"})
    wheels.put(wheel("front 1.0"))
    wheels.put(wheel("core 1.0", tag="py39-none-any", requires_python="<3.10"))
    wheels.put(wheel("core 1.0", tag="py310-none-any"))
    assert [job["args"] for job in project.run("matrix", "dist").json["include"]] == [
        "--python 3.9 --no-extras",
        f"--python {THIS_PYTHON} --no-extras --skip platform-tag:front",
    ]
