from tests.support.packages import native, wheel


def test_a_yanked_final_release_does_not_keep_out_a_prerelease(project, index):
    index.publish(wheel("lib 1.0rc1"), wheel("lib 1.0", yanked=True))
    project.configure("lib\n")
    project.run("lock")
    assert project.pins() == "lib==1.0rc1"


def test_an_older_release_may_name_the_prerelease_that_an_input_needs(project, index):
    index.publish(
        native("lib 1.0", "310"), wheel("lib 2.0rc1"), wheel("app 1.0", "lib>=2.0rc1"), wheel("app 2.0", "lib")
    )
    project.configure("app\nlib\n")
    project.run("lock")
    assert project.pins() == "app==1.0 lib==2.0rc1"


def test_prereleases_that_only_name_each_other_are_not_taken(project, index):
    index.publish(native("lib 1.0", "310"), wheel("lib 2.0rc1", "core==2.0rc1"), wheel("core 2.0rc1", "lib>=2.0rc1"))
    project.configure("lib\n")
    assert project.codes("lock") == ["no-wheel"]


def test_a_final_release_may_name_the_prerelease_that_gets_around_a_conflict(project, index):
    index.publish(wheel("lib 1.0", "gone"), wheel("lib 2.0rc1", "core"), wheel("core 1.0", "lib>=2.0rc1"))
    project.configure("lib\n")
    project.run("lock")
    assert project.pins() == "core==1.0 lib==2.0rc1"
