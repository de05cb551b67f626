"""Running a command twice changes nothing the second time."""

from tests.support.packages import native, wheel

PLATFORMS = ["linux-x86_64", "windows-x86_64"]


def run_twice(project, *arguments):
    project.run(*arguments)
    after_one_run = project.files()
    project.run(*arguments)
    assert project.files() == after_one_run


def test_a_package_that_fits_once_another_is_aligned_is_aligned_in_the_same_run(project, index):
    # `first` is tried before `second`, whose older release rules out the only version that 3.11 can install.
    index.publish(wheel("first 1.0"), wheel("first 2.0", "second", requires_python=">=3.12"))
    index.publish(wheel("second 1.0", "first>=2; python_version >= '3.12'"), wheel("second 2.0"))
    project.configure("first\nsecond\n", python="3.11 3.12")
    project.write(project.lock_path("3.11"), "first==1.0\nsecond==2.0\n")
    project.write(project.lock_path("3.12"), "first==2.0\nsecond==1.0\n")
    run_twice(project, "lock", "--align")
    assert project.pins("3.11") == project.pins("3.12") == "first==1.0 second==2.0"


def test_an_aligned_upgrade_that_one_platform_cannot_follow_leaves_the_pin(project, index):
    index.publish(wheel("app 1.0"), wheel("lib 2.0"))
    project.configure("app\nlib\n", platforms=PLATFORMS, align=True)
    project.run("lock")
    index.publish(native("app 2.0", "311", "lib<2"), wheel("lib 1.0", "app>=2"))
    run_twice(project, "lock", "-P", "app")
    assert project.pins() == "app==1.0 lib==2.0"


def test_an_upgrade_does_not_spread_a_prerelease_to_other_platforms(project, index):
    index.publish(
        wheel("app 1.0", "lib", "lib>=2.0rc1; sys_platform == 'win32'"), wheel("lib 1.0"), wheel("lib 2.0rc1")
    )
    project.configure("app\n", platforms=PLATFORMS)
    run_twice(project, "lock", "--upgrade")
    assert project.pins() == "app==1.0 lib==1.0 lib==2.0rc1"
