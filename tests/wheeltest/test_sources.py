"""Wheel tests take packages only from where the configuration allows, and keep its secrets."""

import pytest

from tests.support.packages import wheel
from tests.support.server import Answer

APP = wheel("app 1.0", "inhouse")
NO_VENV = "--skip", "lock"


def bind(url, *packages):
    return f'[tool.updater.indexes.private]\nurl = "{url}"\npackages = {list(packages)}\n'


@pytest.mark.parametrize("fault", ["lacks it", "redirects"])
def test_a_bound_package_never_comes_from_the_default_index(wheels, project, index, other, fault):
    index.publish(wheel("inhouse 9.0"))
    if fault == "redirects":
        other.intercept = lambda request, _: Answer(302, headers={"Location": f"{index.base}{request.path}"})
    wheels.configure(tables=bind(other.url, "inhouse"))
    assert wheels.test(APP, code=None)["install"]["status"] == "skipped"
    assert project.run("wheelhouse", "house", "--wheel", wheels.put(APP), code=None).code
    assert not [path for path in index.requests if "inhouse" in path]


def test_the_earlier_release_comes_from_the_packages_own_index(wheels, index, other):
    other.publish(wheel("app 0.9"))
    wheels.configure(tables=bind(other.url, "app"))
    assert wheels.test(wheel("app 1.0"), "--against", "0.9", *NO_VENV)["against"]["status"] == "passed"
    assert index.requests == []


def test_with_no_index_the_earlier_release_comes_from_find_links(wheels, project, index):
    index.publish(wheel("app 0.8"))
    earlier = wheel("app 0.9")
    project.write(f"wheels/{earlier.filename}", earlier.data)
    wheels.configure("--no-index\n--find-links wheels\n")
    assert wheels.test(wheel("app 1.0"), "--against", "0.9", *NO_VENV)["against"]["status"] == "passed"
    wheels.test(wheel("app 1.0"), "--against", "0.8", *NO_VENV, code=2)
    assert index.requests == []


def test_a_login_is_not_printed_written_or_passed_to_tested_code(wheels, project, other):
    other.publish(wheel("inhouse 1.0"))
    other.login = "user:s3cr3t-token"
    url = other.url.replace("://", "://user:${TOKEN}@")
    wheels.configure(tables=bind(url, "inhouse"), smoke=["import os; assert 's3cr3t' not in str(os.environ)"])
    env = {"TOKEN": "s3cr3t-token"}
    texts = [
        project.run("wheelhouse", "house", "-v", "--wheel", wheels.put(APP), env=env).text,
        project.run("wheel", "test", "dist", "-v", "--junit", "report.xml", env=env).text,
    ]
    written = [project.root / "report.xml", *project.root.glob("house/locks/*")]
    assert len(written) == 2
    assert "s3cr3t" not in "".join([*texts, *(path.read_text() for path in written)])
