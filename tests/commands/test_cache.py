import pytest

from tests.support.packages import wheel


@pytest.fixture
def cache(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    project.run("wheelhouse", "wheels")
    return project.cache / "hermetic-updater"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_info_counts_what_is_on_disk(project, cache):
    report = project.run("cache", "info", "--format", "json").json
    assert report["path"] == str(cache)
    assert "pages-v1" in [folder["name"] for folder in report["folders"]]
    assert sum(folder["files"] for folder in report["folders"]) == len(files_in(cache))
    assert sum(folder["bytes"] for folder in report["folders"]) == sum(path.stat().st_size for path in files_in(cache))


def test_after_clean_the_index_is_needed_again(project, cache):
    project.run("lock", "--upgrade", "--offline")
    assert project.run("cache", "clean").stdout.startswith("Deleted ")
    assert files_in(cache) == []
    project.run("check")
    project.run("lock", "--upgrade", "--offline", code=3)
    project.run("lock", "--upgrade")


def test_clean_keeps_the_environments_of_updater_sh_and_what_a_link_leads_to(project, cache):
    environment = project.write(cache / "environments/abc/bin/updater", "")
    own = project.write("own/notes.txt", "")
    (cache / "pages-v1/link").symlink_to(own.parent)
    project.write(cache / "files-v0/abc/old.whl", "")
    project.run("cache", "clean")
    assert files_in(cache) == [environment]
    assert own.exists()


def test_neither_needs_a_project_or_a_cache(project):
    cache = project.cache / "hermetic-updater"
    assert project.run("cache", "info").stdout == f"{cache} has 0 files (0 bytes).\n"
    assert project.run("cache", "clean").stdout == f"Deleted 0 files (0 bytes) from {cache}.\n"
    assert not project.cache.exists()
