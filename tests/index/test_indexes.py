"""Indexes as they are deployed, and their logins."""

import hashlib
import json
import random

import pytest

from tests.support.packages import MANYLINUX, wheel
from tests.support.server import Answer

TOKEN = "s3cr3t/t0ken@x"


def bound(server, packages='"corp-*"', url=None):
    return f'[tool.updater.indexes.corp]\nurl = "{url or server.url}"\npackages = [{packages}]\n'


def large(pin, *requires):
    return wheel(pin, *requires, files={"blob": random.Random(0).randbytes(600_000)})


@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize("hashes", [False, True])
@pytest.mark.parametrize("reading", ["metadata files", "ranges", "downloads"])
def test_every_kind_of_index_gives_the_same_lock(project, index, html, hashes, reading):
    index.html, index.hashes = html, hashes
    index.metadata_files, index.ranges = reading == "metadata files", reading == "ranges"
    app = index.publish(large("app 1.0", "lib"))
    files = [wheel("lib 1.0"), wheel("lib 1.0", tag=f"cp311-cp311-{MANYLINUX}")]
    index.publish(files, wheel("lib 2.0", yanked=True), wheel("lib 3.0", requires_python=">=3.12"))
    project.configure("app\n")
    project.run("lock")
    assert project.pins() == "app==1.0 lib==1.0"
    assert (project.hashes("app"), project.hashes("lib")) == ({app.sha256}, {each.sha256 for each in files})


def test_a_large_wheel_is_not_downloaded_for_its_metadata(project, index):
    sent = []
    index.metadata_files = False
    index.intercept = lambda request, answer: sent.append(len(answer.body))
    app = index.publish(large("app 1.0"))
    project.configure("app\n")
    project.run("lock")
    assert sum(sent) < len(app.data) / 2


def test_each_page_is_fetched_once_for_the_matrix(project, index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0"))
    project.configure("app\n", python="3.10 3.11 3.12", platforms=["linux-x86_64", "macos-arm64"])
    project.run("lock")
    assert len(index.requests) == len(set(index.requests)) == 4


@pytest.mark.parametrize(("honest", "code"), [(True, 0), (False, 1)])
def test_md5_is_checked_and_replaced_by_sha256(project, index, honest, code):
    lib = index.publish(wheel("lib 1.0"))

    def with_md5(request, answer):
        if request.path == "/simple/lib/":
            page = json.loads(answer.body)
            page["files"][0]["hashes"] = {"md5": hashlib.md5(lib.data * honest).hexdigest()}
            return Answer(200, json.dumps(page).encode(), answer.headers)
        return None

    index.intercept = with_md5
    project.configure("lib\n")
    project.run("lock", code=code)
    assert project.hashes("lib") == {lib.sha256} if honest else project.lock() is None


@pytest.mark.parametrize(
    ("meta", "code"), [({}, 0), ({"meta": {"api-version": "1.9"}}, 0), ({"meta": {"api-version": "2.0"}}, 3)]
)
def test_api_versions(project, index, meta, code):
    def with_meta(request, answer):
        if request.path == "/simple/lib/":
            return Answer(200, json.dumps({"files": json.loads(answer.body)["files"], **meta}).encode())
        return None

    index.publish(wheel("lib 1.0"))
    index.intercept = with_meta
    project.configure("lib\n")
    assert ("API version 2.0" in project.run("lock", code=code).text) == bool(code)


def test_a_bound_package_comes_from_its_index_alone(project, index, other):
    index.publish(wheel("corp-a 9.0"), wheel("lib 1.0"))
    other.publish(wheel("corp-a 1.0", "lib"), wheel("lib 9.0"))
    project.configure("corp-a\n", tables=bound(other))
    project.run("lock")
    assert project.pins() == "corp-a==1.0 lib==1.0"
    assert "/simple/corp-a/" not in index.requests
    assert "127.0.0.1" not in project.read(project.lock_path())


@pytest.mark.parametrize(("status", "code"), [(404, 1), (500, 3), (401, 3)])
def test_a_failing_private_index_never_falls_back_on_the_public_one(project, index, other, status, code):
    index.publish(wheel("corp-a 9.0"))
    other.fail("/", status)
    project.configure("corp-a\n", tables=bound(other))
    project.run("lock", code=code)
    assert (project.lock(), index.requests) == (None, [])


@pytest.mark.parametrize("html", [False, True])
def test_a_page_cut_short_does_not_pick_an_older_version(project, index, html):
    index.html = html
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"))
    index.intercept = lambda _, answer: Answer(200, answer.body.partition(b"lib-2.0")[0], answer.headers)
    project.configure("lib\n")
    assert "cut short" in project.run("lock", code=3).text


@pytest.mark.parametrize("accepted", [True, False])
def test_a_token_is_never_written_shown_or_cached(project, index, accepted):
    index.publish(wheel("lib 1.0"))
    index.login = f"ci:{TOKEN}" if accepted else "ci:other"
    url = index.url.replace("://", "://ci:${TOKEN}@")
    project.configure("lib\n", index=url, tables="[tool.updater.bazel]\n")
    run = project.run("lock", code=0 if accepted else 3, env={"TOKEN": TOKEN})
    cached = [path.read_bytes() for path in project.cache.rglob("*") if path.is_file()]
    assert not any(b"s3cr3t" in data for data in [run.text.encode(), *project.files().values(), *cached])


def test_a_missing_variable_is_named_and_check_needs_none(project, index):
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    assert "TOKEN is not set" in project.run("lock", code=2).text
    project.run("lock", env={"TOKEN": TOKEN})
    project.run("check")


def test_netrc_is_read(project, index):
    index.publish(wheel("lib 1.0"))
    index.login = "ci:hunter22"
    netrc = project.write("netrc", "machine 127.0.0.1 login ci password hunter22\n")
    project.configure("lib\n")
    project.run("lock", env={"NETRC": str(netrc)})
    assert project.pins() == "lib==1.0"


def test_a_login_does_not_follow_a_redirect_to_another_host(project, index, other):
    logins = []
    other.publish(wheel("lib 1.0"))
    other.intercept = lambda request, _: logins.append(request.headers["Authorization"])
    index.intercept = lambda request, _: Answer(302, headers={"Location": other.base + request.path})
    project.configure("lib\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    project.run("lock", env={"TOKEN": TOKEN})
    assert set(logins) == {None}


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_the_settings_of_pip_and_uv_change_nothing(project, index, other, engine):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"))
    other.publish(wheel("lib 9.0"))
    conf = project.write("pip.conf", f"[global]\nextra-index-url = {other.url}\n")
    bounds = str(project.write("bounds.txt", "lib<2\n"))
    project.configure("lib\n", engine=engine)
    env = {"PIP_EXTRA_INDEX_URL": other.url, "UV_INDEX": other.url, "PIP_CONFIG_FILE": str(conf)}
    project.run("lock", env={**env, "PIP_CONSTRAINT": bounds, "UV_CONSTRAINT": bounds})
    assert (project.pins(), other.requests) == ("lib==2.0", [])


def test_a_mirror_changes_no_byte(project, index, other):
    other.publish(index.publish(wheel("lib 1.0")))
    project.configure("lib\n")
    project.run("lock")
    before = project.files()
    (project.root / project.lock_path()).unlink()
    index.close()
    project.run("lock", env={"UPDATER_INDEX_URL": other.url})
    assert project.files() == before


def test_offline_works_from_the_cache_and_says_what_it_lacks(project, index):
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    assert "not in the cache" in project.run("lock", "--offline", code=3).text
    project.run("lock", "--dry-run")
    index.close()
    project.run("lock", "--offline")
    assert project.pins() == "lib==1.0"


def test_text_from_an_index_cannot_add_a_line_to_a_lock(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", "evil; os_name == 'a\\n--index-url http://evil.invalid'"))
    bad = wheel("lib 3.0")
    bad.filename = "lib-3.0-py3-none-any\n--pre.whl"
    index.publish(bad)
    project.configure("lib\n")
    project.run("lock")
    assert project.pins() == "lib==1.0"
    assert not project.lock().unexpected_lines
