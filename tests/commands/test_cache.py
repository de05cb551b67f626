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
    assert "pages-v5" in [folder["name"] for folder in report["folders"]]
    assert sum(folder["files"] for folder in report["folders"]) == len(files_in(cache))
    assert sum(folder["bytes"] for folder in report["folders"]) == sum(path.stat().st_size for path in files_in(cache))


def test_after_clean_the_index_is_needed_again(project, cache):
    project.run("lock", "--upgrade", "--offline")
    assert project.run("cache", "clean").stdout.startswith("Deleted ")
    assert files_in(cache) == []
    project.run("check")
    project.run("lock", "--upgrade", "--offline", code=3)
    project.run("lock", "--upgrade")


def test_clean_deletes_only_what_some_release_has_cached(project, cache):
    names = "environments/abc/bin/updater", "models-v2/weights.bin", "pages-v2/notes.txt", f"files-v1/{'a' * 64}/x.txt"
    kept = {project.write(cache / name, "") for name in names}
    linked = project.write("own/mine-1.0.tar.gz", "")
    (cache / "files-v1" / ("b" * 64)).symlink_to(linked.parent)
    project.write(cache / "pages-v1" / ("c" * 40), "")
    project.run("cache", "clean")
    assert {path for path in files_in(cache) if not path.parent.is_symlink()} == kept
    assert linked.exists()


def test_neither_needs_a_project_or_a_cache(project):
    cache = project.cache / "hermetic-updater"
    assert project.run("cache", "info").stdout == f"{cache} has 0 files (0 bytes).\n"
    assert project.run("cache", "clean").stdout == f"Deleted 0 files (0 bytes) from {cache}.\n"
    assert not project.cache.exists()
