"""Only what was generated is replaced or deleted."""

import pytest

from tests.bazel.settings import bzlmod

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"

pytestmark = pytest.mark.usefixtures("packages")


@pytest.mark.parametrize("text", ["[mine]\nkey = 1\n", "format = 1\n", "# my notes\n"])
def test_a_file_with_the_name_of_the_download_lock(project, text):
    project.configure(tables=HERMETIC)
    project.write("lockfiles/downloads.lock", text)
    assert "foreign-file" in project.codes("lock")
    assert project.read("lockfiles/downloads.lock") == text


def test_a_download_lock_that_lost_its_banner_is_still_ours(project):
    project.configure(tables=HERMETIC)
    project.run("lock")
    text = project.read("lockfiles/downloads.lock")
    project.write("lockfiles/downloads.lock", text.partition("\n")[2])
    project.run("lock")
    assert project.read("lockfiles/downloads.lock") == text


def test_a_copy_and_a_package_with_added_targets_are_the_users(project):
    project.configure(tables=bzlmod("1.7.0"))
    project.run("lock")
    mine = {
        "bazel/my_targets.bzl": project.read("bazel/updater_targets.bzl"),
        "lockfiles/BUILD.bazel": project.read("lockfiles/BUILD.bazel") + 'filegroup(name = "mine")\n',
    }
    for path, text in mine.items():
        project.write(path, text)
    project.run("check")
    project.configure()
    project.run("lock")
    assert {path: project.read(path) for path in project.files() if path.endswith((".bzl", ".bazel"))} == mine


@pytest.mark.parametrize("tables", [HERMETIC, bzlmod("2.3.2")])
def test_every_generated_file_is_known_as_one(project, tables):
    project.configure()
    project.run("lock")
    before = project.files()
    project.configure(tables=tables)
    project.run("lock")
    project.configure()
    project.run("lock")
    assert project.files() == before
