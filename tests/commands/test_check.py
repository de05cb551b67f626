"""What `check` reports beside drift, which tests/lockfile covers."""

from tests.support.packages import wheel
from tests.support.project import INPUT


def test_a_setting_with_no_effect_is_a_warning_once_the_locks_are_current(project, index):
    index.publish(wheel("app 1.0"))
    project.configure("app\n", exclude_dependencies=["gone"])
    project.run("lock")
    (finding,) = project.findings("check", code=0)
    assert (finding["code"], finding["path"], finding["line"]) == ("unused-setting", "pyproject.toml", 4)

    project.write(INPUT, "app>1\n")
    assert project.codes("check") == ["unmet-input"]
