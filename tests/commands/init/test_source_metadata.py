"""`init` runs no package's code, so it learns the dependencies of a source archive in other ways."""

import pytest

from tests.support.packages import sdist
from tests.support.project import THIS_PYTHON

LOCK = f"requirements_lock_{THIS_PYTHON.replace('.', '_')}.txt"
FAILS = "raise SystemExit('init must not run this')\n"


@pytest.mark.parametrize(
    ("requires", "is_kept"),
    [("alpha\n", True), ("[:python_version >= '3']\nalpha\nnot valid!\n", True), ("[gpu]\nalpha\n", False)],
)
def test_a_lock_with_no_comments_is_compared_with_the_egg_info(project, index, adoption, requires, is_kept):
    index.publish(sdist("old 1.0", files={"setup.py": FAILS, "src/old.egg-info/requires.txt": requires}))
    project.write("requirements.in", "old\n")
    project.write("requirements_lock_3_11.txt", "alpha==1.0\nold==1.0\n")
    if is_kept:
        adoption.run("init")
        assert adoption.settings["allow-sdist"] == ["old"]
    else:
        assert [finding["code"] for finding in adoption.refusal()] == ["dropped-pin"]


@pytest.mark.parametrize(
    ("files", "is_declared"),
    [({"setup.py": f"{FAILS}ext_modules"}, True), ({"meson.build": ""}, True), ({"setup.py": FAILS}, False)],
)
def test_native_code_with_no_wheel_gets_the_dependencies_that_the_lock_gives_it(
    project, index, adoption, files, is_declared
):
    index.publish(sdist("driver 1.0", files=files))
    project.write("requirements.in", "driver\n")
    project.write(LOCK, adoption.compiled("alpha==1.0", via="driver") + adoption.compiled("driver==1.0"))
    adoption.run("init")
    declared = [{"name": "driver", "version": "1.0", "requires-dist": ["alpha"]}]
    assert adoption.settings.get("dependency-metadata") == (declared if is_declared else None)
    if is_declared:
        adoption.run("lock")
        assert project.pins(LOCK) == "alpha==1.0 driver==1.0"


def test_a_source_pin_for_a_python_that_is_not_installed_is_not_built(project, index, adoption):
    index.publish(sdist("old 1.0", files={"setup.py": FAILS}))
    project.write("requirements.in", "old\n")
    project.write("lock_3_40.txt", adoption.compiled("alpha==1.0", via="old") + adoption.compiled("old==1.0"))
    adoption.complete()
    assert project.pins("lock_3_40.txt") == "alpha==1.0 old==1.0"
