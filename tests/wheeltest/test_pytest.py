"""The step `pytest`, with the real pytest."""

from functools import cache
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from tests.support.packages import wheel


@cache
def repacked(name):
    """Wheels of an installed package and of all that it needs, made from their files here."""
    distribution = metadata.distribution(name)
    requirements = map(Requirement, distribution.requires or ())
    needs = [needed.name for needed in requirements if not needed.marker or needed.marker.evaluate({"extra": ""})]
    files = {path.as_posix(): path.read_binary() for path in distribution.files if path.suffix == ".py"}
    packages = [wheel(f"{name} {distribution.version}", *needs, files=files)]
    return packages + [package for needed in needs for package in repacked(needed)]


@pytest.fixture(autouse=True)
def real_pytest(index):
    index.publish(repacked("pytest"))


def test_pytest_files_run_against_the_wheel_and_not_the_checkout(wheels, project):
    project.write("app.py", "installed = False")
    project.write("app_test.py", "import app\ndef test_it(): assert app.installed")
    wheels.configure(pytest=["*_test.py"])
    assert wheels.test(wheel("app 1.0", files={"app.py": "installed = True"}))["pytest"]["summary"] == "1 passed"
    steps = wheels.test(wheel("app 1.0", files={"app.py": "installed = False"}), code=1)
    assert wheels.codes == ["pytest-failed"]
    assert steps["pytest"]["summary"] == "pytest failed: app_test.py::test_it"


SUBTESTS = """
import unittest
class Cases(unittest.TestCase):
    def test_numbers(self):
        for number in 1, 2:
            with self.subTest(number):
                assert number < {limit}
"""


@pytest.mark.parametrize(
    ("source", "status", "summary"),
    [
        (SUBTESTS.format(limit=3), "passed", "1 passed, 2 subtests passed"),
        (SUBTESTS.format(limit=2), "failed", "pytest failed: test_app.py::Cases::test_numbers"),
        ("import pytest\ndef test_it(): pytest.skip()", "skipped", "no test passed or failed: 1 skipped"),
        ("", "failed", "pytest failed: it found no test"),
    ],
    ids=["subtests pass", "a subtest fails", "all skipped", "no test"],
)
def test_the_status_follows_the_outcomes(wheels, project, source, status, summary):
    project.write("test_app.py", source)
    wheels.configure(pytest=["test_app.py"])
    step = wheels.test(wheel("app 1.0"), code=int(status == "failed"))["pytest"]
    assert (step["status"], step["summary"]) == (status, summary)


def test_pytest_args_pass_through_even_if_they_silence_the_summary(wheels, project):
    project.write("test_app.py", "import pytest\n@pytest.mark.gpu\ndef test_gpu(): 1 / 0\ndef test_cpu(): pass")
    wheels.configure(pytest=["test_app.py"], pytest_args=["-m", "not gpu", "-qq"])
    assert wheels.test(wheel("app 1.0"))["pytest"]["summary"] == "1 passed"
