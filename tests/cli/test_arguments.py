import pytest

from tests.support.packages import wheel


@pytest.fixture
def outdated(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    index.publish(wheel("a 2.0"))
    return project


@pytest.mark.parametrize(
    ("package", "message"),
    [("a; python_version < '3'", "has a marker"), ("a @ https://files.example/a-3.0.tar.gz", "has a URL")],
)
def test_upgrade_package_refuses_what_it_would_not_obey(outdated, package, message):
    assert message in outdated.run("lock", "-P", package, code=2).stderr
    assert outdated.pins() == "a==1.0"


def test_upgrade_package_says_that_it_ignores_extras(outdated):
    assert "-P ignores the extras of a" in outdated.run("lock", "-P", "a[fast]").stderr
    assert outdated.pins() == "a==2.0"
