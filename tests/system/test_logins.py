"""Where a login comes from, and where it may go."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.server import Answer, basic_auth
from updater.model.errors import EnvironmentFailure
from updater.system.http import HttpClient, HttpError
from updater.system.secrets import redact

pytestmark = pytest.mark.usefixtures("environment")

KEYRING = """\
#!{python} -IS
import json, pathlib, sys
folder = pathlib.Path(__file__).parent
with open(folder / "calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
answer = json.loads((folder / "answers").read_text()).get(" ".join(sys.argv[1:]))
sys.exit(1) if answer is None else print(answer)
"""


@pytest.fixture
def keyring(tmp_path, environment):
    """Installs a `keyring` command that gives these answers, by its arguments. Returns the file of its calls."""

    def install(answers):
        (tmp_path / "keyring").write_text(KEYRING.format(python=sys.executable))
        (tmp_path / "keyring").chmod(0o755)
        (tmp_path / "answers").write_text(json.dumps(answers))
        environment["PATH"] = f"{tmp_path}{os.pathsep}{environment['PATH']}"
        environment["UPDATER_KEYRING"] = "1"
        return tmp_path / "calls"

    return install


def logins_sent(server, userinfo="", paths=("/simple",)):
    """The Authorization header of each request that fetching the paths makes."""
    sent = []
    server.files.update(dict.fromkeys(paths, b""))
    server.intercept = lambda request, _: sent.append(request.headers["Authorization"])
    written_url = server.url.replace("://", f"://{userinfo}@") if userinfo else server.url
    http = HttpClient()
    http.register(written_url)
    for path in paths:
        http.get(server.base + path, limit=1, written_url=written_url)
    return sent


@pytest.mark.parametrize(
    ("userinfo", "value", "login"),
    [
        ("ci:${LOGIN}", "a/b@c:d#e", "ci:a/b@c:d#e"),
        ("ci:${LOGIN}", "pasted\n", "ci:pasted"),
        ("ci:${LOGIN}", "pässword", "ci:pässword"),
        ("${LOGIN}", "ci:both", "ci:both"),
        ("${LOGIN}", "only-a-token", "only-a-token:"),
        ("me%40corp:${LOGIN}", "x%2Fy", "me@corp:x/y"),
    ],
)
def test_a_login_in_the_url(index, environment, userinfo, value, login):
    environment["LOGIN"] = value
    assert logins_sent(index, userinfo) == [basic_auth(login)]


@pytest.mark.parametrize(
    ("userinfo", "login"), [("", "robot:kept"), ("robot", "robot:kept"), ("token", "token:"), ("a:b", "a:b")]
)
def test_netrc_gives_what_the_url_leaves_out(index, environment, userinfo, login):
    Path(environment["NETRC"]).write_text("machine 127.0.0.1 login robot password kept\n")
    assert logins_sent(index, userinfo) == [basic_auth(login)]


def test_each_index_on_a_host_keeps_its_login_for_files_anywhere_on_it(index):
    sent = []
    index.intercept = lambda request, _: sent.append(request.headers["Authorization"]) or Answer()
    http = HttpClient()
    urls = [index.base.replace("://", f"://ci:{name}@") + f"/{name}/simple" for name in ("one", "two")]
    for url in urls:
        http.register(url)
    for url in urls:
        http.get(f"{index.base}/storage/file", limit=1, written_url=url)
    http.get(f"{index.base}/two/files/file", limit=1)
    assert sent == [basic_auth("ci:one"), basic_auth("ci:two"), basic_auth("ci:two")]


def test_a_login_goes_to_no_other_port(index, other):
    sent = []
    other.intercept = lambda request, _: sent.append(request.headers["Authorization"]) or Answer()
    http = HttpClient()
    url = index.url.replace("://", "://ci:made-up@")
    http.register(url)
    http.get(f"{other.base}/file", limit=1, written_url=url)
    assert sent == [None]


def test_the_login_of_a_link_follows_a_redirect_only_within_its_host(index, other):
    sent = []
    targets = {"/first": f"{index.base}/second", "/second": f"{other.base}/third"}

    def answer(request, _):
        sent.append(request.headers["Authorization"])
        return Answer(302, headers={"Location": targets[request.path]}) if request.path in targets else Answer()

    index.intercept = other.intercept = answer
    HttpClient().get(index.base.replace("://", "://ci:made%2Dup@") + "/first", limit=1)
    assert sent == [basic_auth("ci:made-up"), basic_auth("ci:made-up"), None]


def test_keyring_gives_the_password_of_a_user_once(index, keyring):
    host = index.base.removeprefix("http://")
    calls = keyring({f"get {host} oauth2accesstoken": "made-up-1"})
    assert logins_sent(index, "oauth2accesstoken", ["/a", "/b"]) == [basic_auth("oauth2accesstoken:made-up-1")] * 2
    assert calls.read_text() == f"get {index.url} oauth2accesstoken\nget {host} oauth2accesstoken\n"
    assert redact("it is made-up-1") == "it is ****"


def test_keyring_gives_a_whole_login_after_a_refusal(index, keyring):
    keyring({f"--mode=creds --output=json get {index.url}": '{"username": "me", "password": "made-up"}'})
    index.login = "me:made-up"
    assert logins_sent(index, paths=["/a", "/b"]) == [None, basic_auth("me:made-up"), basic_auth("me:made-up")]


def test_keyring_is_not_asked_unless_it_is_turned_on(index, keyring, environment):
    calls = keyring({})
    del environment["UPDATER_KEYRING"]
    index.login = "me:made-up"
    with pytest.raises(HttpError, match="401") as caught:
        logins_sent(index, "me")
    assert "UPDATER_KEYRING=1" in caught.value.findings[0].fix
    assert not calls.exists()


def test_a_missing_or_old_keyring_is_named(index, keyring, environment, tmp_path):
    keyring({f"--mode=creds --output=json get {index.url}": "me\nmade-up"})
    index.login = "me:made-up"
    with pytest.raises(EnvironmentFailure, match="the answer of keyring cannot be read"):
        logins_sent(index)
    environment["PATH"] = str(tmp_path / "empty")
    with pytest.raises(EnvironmentFailure, match="no keyring command"):
        logins_sent(index)
