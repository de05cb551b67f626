"""The programs that --credential_helper names in .bazelrc."""

import json
import sys

import pytest

from tests.support.packages import tar_of, wheel
from tests.support.server import Answer
from updater.system import bazelrc
from updater.system.credential_helpers import CredentialHelpers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the helpers are shell scripts")

TOKEN = "Made-Up-1234"
ANSWER = json.dumps({"headers": {"authorization": [f"Bearer {TOKEN}"]}})


def helper(project, name="helper", answer=ANSWER, code=""):
    """It adds each request to a file beside the project."""
    script = f"#!/bin/sh\n[ $1 = get ] && echo \"$(cat)\" >>../asked\n{code}\necho '{answer}'\n"
    project.write(name, script).chmod(0o755)


def asked(project):
    file = project.root.with_name("asked")
    return [json.loads(line)["uri"] for line in file.read_text().splitlines() if line] if file.exists() else []


def require_token(server, status=401):
    server.intercept = lambda request, _: (
        None if request.headers.get("Authorization") == f"Bearer {TOKEN}" else Answer(status)
    )


def test_options_are_read_as_bazel_reads_them(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root / "home"))
    project.write("home/.bazelrc", "build --x=home")
    project.write("more.rc", "build --x 'with space' # --x=comment\nimport .bazelrc\n")
    project.write(
        ".bazelrc",
        """\
build --x=first \\
  --old=continued --y=other
try-import %workspace%/absent.rc
import %workspace%/more.rc
common --x=common --config=on
build:on --x=enabled --config=on
build:off --x=disabled
query --x=query
build --z=it's
""",
    )
    values = bazelrc.option_values(project.root, ["--x", "--old"])
    assert values == ["common", "enabled", "first", "continued", "with space", "home"]


def test_the_most_specific_pattern_wins(project):
    patterns = {"all": "", "domain": "*.example.org=", "sub": "*.b.example.org=", "host": "a.b.example.org="}
    for name in patterns:
        helper(project, name, json.dumps({"headers": {"X-From": [name]}}))
    options = [f"--credential_helper={pattern}%workspace%/{name}" for name, pattern in patterns.items()]
    project.write(".bazelrc", " ".join(["common --credential_helper=*.example.org=replaced", *options]))
    helpers = CredentialHelpers(project.root)
    hosts = {"a.b.example.org": "host", "c.b.example.org": "sub", "example.org": "domain", "badexample.org": "all"}
    assert {host: helpers.headers(f"https://{host}:8443/file")["X-From"] for host in hosts} == hosts


@pytest.fixture
def mirrored(project, index, other):
    """An archive, whose mirror hides it from those who have no token."""
    path = "/lib.tar.gz"
    index.files[path] = other.files[f"/{index.base.removeprefix('http://')}{path}"] = tar_of({"lib/file": ""})
    require_token(other, 404)
    project.write(".bazelrc", "build --credential_helper=127.0.0.1=%workspace%/helper")
    tables = (
        f'[tool.updater.bazel]\nmirrors = ["{other.base}"]\n[tool.updater.archives.lib]\nurl = "{index.base}{path}"'
    )
    project.configure("", tables=tables)


def test_lock_verify_and_sync_ask_the_helper_and_check_does_not(project, other, mirrored):
    helper(project)
    output = ""
    for command in ["lock"], ["archive", "verify"], ["archive", "sync"], ["archive", "verify", "bazel"]:
        before = len(asked(project))
        output += project.run(*command, "-v").text
        assert any(url.startswith(other.base) for url in asked(project)[before:])
    assert other.base in project.read("bazel/updater.MODULE.bazel")
    assert TOKEN not in output
    assert [path for path, data in project.files().items() if TOKEN.encode() in data] == ["helper"]

    before = len(asked(project))
    project.run("check")
    assert len(asked(project)) == before


@pytest.mark.parametrize(
    ("answer", "code", "expected"),
    [
        (ANSWER, "echo log in first >&2; exit 1", "failed: log in first"),
        (f"Bearer {TOKEN}", "", "its answer is not like"),
        (json.dumps({"headers": {"Authorization": TOKEN}}), "", "its answer is not like"),
        (json.dumps({"headers": {"A b": [TOKEN]}}), "", "its answer is not like"),
        (None, "", "cannot run"),
    ],
)
def test_a_helper_that_fails_matters_only_where_a_login_is_needed(project, other, mirrored, answer, code, expected):
    if answer:
        helper(project, answer=answer, code=code)
    require_token(other)
    project.run("lock")
    output = project.run("archive", "verify", "-v", code=None).text
    assert "answered HTTP 401 Unauthorized, and the credential helper" in output
    assert expected in output
    assert TOKEN not in output


def test_the_headers_do_not_follow_a_redirect_to_another_host(project, index, other, mirrored):
    helper(project)
    sent = []
    elsewhere = index.base.replace("127.0.0.1", "localhost")
    other.intercept = lambda *_: Answer(302, headers={"Location": f"{elsewhere}/lib.tar.gz"})
    index.intercept = lambda request, _: sent.append((request.headers["Host"], request.headers["Authorization"]))
    project.run("lock")
    assert {login for host, login in sent if host.startswith("localhost")} == {None}


def test_an_index_gets_the_headers_only_if_it_asks_for_a_login(project, index):
    index.publish(wheel("a 1.0"), wheel("b 1.0"))
    helper(project)
    project.write(".bazelrc", "common --credential_helper=%workspace%/helper")
    project.configure("a\n")
    project.run("lock")
    assert asked(project) == []

    require_token(index)
    project.configure("b\n")
    project.run("lock")
    assert project.pins() == "b==1.0"
