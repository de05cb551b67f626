"""Which addresses a hermetic hub gets for its files."""

import json

import pytest

from tests.bazel.settings import hermetic_table
from tests.support.packages import wheel
from tests.support.project import INPUT
from tests.support.server import Answer
from updater.bazel.generated_files import DOWNLOAD_LOCK

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"
UNREACHABLE_INDEX = "https://index.invalid/simple"


@pytest.fixture
def app(index):
    return index.publish(wheel("app 1.0"))


def urls(project):
    return [url for file in hermetic_table(project, "FILES").values() for url in file["urls"]]


def origin(index, package):
    return f"{index.base}/files/{package.filename}"


def test_a_mirror_is_written_only_once_it_is_verified(project, index, other, mirror, app):
    project.configure("app\n", tables=HERMETIC + mirror.setting)
    assert "mirror-missing" in project.codes("lock", code=0)
    assert urls(project) == [origin(index, app)]
    project.run("archive", "sync")
    assert mirror.path(app).read_bytes() == app.data
    assert urls(project) == [mirror.url(app), origin(index, app)]

    index.requests.clear()
    other.requests.clear()
    assert project.codes("check", code=0) == project.codes("lock", code=0) == []
    assert index.requests == other.requests == []


def test_a_damaged_copy_is_found_and_never_overwritten(project, mirror, app):
    project.configure("app\n", tables=HERMETIC + mirror.setting)
    project.run("lock")
    project.run("archive", "sync")
    project.run("archive", "verify")
    mirror.path(app).write_bytes(b"damaged")
    assert project.codes("archive", "verify") == ["url-mismatched"]
    assert "mirror-mismatched" in project.codes("archive", "sync")
    assert "mirror-mismatched" in project.codes("lock", "--refresh")
    assert mirror.path(app).read_bytes() == b"damaged"


def test_a_required_mirror_fails_check_until_it_is_filled(project, mirror, app):
    project.configure("app\n", tables=f"{HERMETIC}{mirror.setting}require-mirrors = true\n")
    project.run("lock")
    assert project.codes("check") == ["mirror-missing"]
    project.run("archive", "sync")
    project.run("check")


def test_a_mirror_that_is_down_stays_if_it_was_verified(project, other, mirror, app):
    project.configure("app\n", tables=HERMETIC + mirror.setting)
    project.run("lock")
    project.run("archive", "sync")
    other.fail("/", 503)
    assert project.codes("lock", "--refresh", code=0) == ["mirror-unreachable"]
    assert mirror.url(app) in urls(project)


def test_a_run_through_another_address_keeps_the_origins_and_adds_none(project, index, other, app):
    project.configure("app\n", tables=HERMETIC)
    project.run("lock")
    new = index.publish(wheel("new 1.0"))
    other.publish(app, new)
    project.write(INPUT, "app\nnew\n")
    (warning,) = [
        finding
        for finding in project.findings("lock", "--refresh", code=0, env={"UPDATER_INDEX_URL": other.url})
        if finding["severity"] == "warning"
    ]
    assert (warning["code"], new.filename in warning["message"]) == ("no-address", True)
    assert "updater archive sync" in warning["fix"]
    assert urls(project) == [origin(index, app)]
    assert project.codes("check", code=0) == ["no-address"]

    project.run("lock", "--refresh")
    assert urls(project) == [origin(index, app), origin(index, new)]


def test_a_mirror_is_filled_through_another_address(project, index, mirror, app):
    project.configure("app\n", index=UNREACHABLE_INDEX, tables=HERMETIC + mirror.setting)
    for command in ["lock"], ["archive", "sync"]:
        project.run(*command, env={"UPDATER_INDEX_URL": index.url})
    assert urls(project) == [mirror.url(app)]
    assert not any(index.base.encode() in data for data in project.files().values())


def test_a_signed_address_is_never_written(project, index, app):
    def sign(request, answer):
        path, _, query = request.path.partition("?")
        if query:
            return index.answer(path, request.headers)
        if path.startswith("/simple/"):
            page = json.loads(answer.body)
            page["files"][0]["url"] += "?X-Amz-Signature=0123456789abcdef"
            return Answer(200, json.dumps(page).encode(), answer.headers)
        return None

    index.intercept = sign
    project.configure("app\n", tables=HERMETIC)
    assert "no-address" in project.codes("lock", code=0)
    assert not any(b"0123456789abcdef" in data for data in project.files().values())


def test_another_index_is_drift_and_an_edited_address_too(project, index, other, app):
    project.configure("app\n", tables=HERMETIC)
    project.run("lock")
    project.replace(DOWNLOAD_LOCK, index.base, other.base)
    assert project.codes("check") == ["bazel-drift"]
    project.run("lock")
    assert urls(project) == [origin(index, app)]

    other.publish(app)
    project.configure(index=other.url, tables=HERMETIC)
    project.run("check", code=1)
    project.run("lock")
    assert urls(project) == [origin(other, app)]


def test_two_branches_that_move_different_pins_merge_cleanly(project, index):
    names = "abcdefg"
    index.publish(*(wheel(f"{name} 1.0") for name in names))
    project.configure("\n".join(names), tables=HERMETIC)
    project.run("lock")
    index.publish(wheel("b 2.0"), wheel("c 2.0"))
    project.git("init", "--initial-branch=main")
    project.git("add", ".")
    project.git("commit", "-m", "start")
    for name in "bc":
        project.git("checkout", "-b", name, "main")
        project.run("lock", "-P", name)
        project.git("commit", "-am", name)
    project.git("merge", "b")
    project.run("check")
    assert "b==2.0 c==2.0" in project.pins()


def test_going_back_to_pip_parse_removes_the_hub(project, app):
    project.configure("app\n", tables=HERMETIC)
    project.run("lock")
    project.configure(tables="[tool.updater.bazel]\n")
    project.run("check", code=1)
    project.run("lock")
    assert [path for path in project.files() if "hermetic" in path or path == DOWNLOAD_LOCK] == []
