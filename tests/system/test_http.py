"""Time-outs, retries, redirects and limits."""

import logging
import socket
import subprocess
import sys
from unittest import mock
from urllib.parse import urlsplit

import pytest

from tests.support.project import REPOSITORY
from tests.support.server import Answer
from updater.model.errors import UsageError
from updater.system.http import HttpClient, HttpError
from updater.system.threads import parallel_map

pytestmark = pytest.mark.usefixtures("environment")


def get(url):
    return HttpClient().get(url, limit=2**20)


def answer_in_turn(server, *answers):
    queue = list(answers)
    server.intercept = lambda *_: queue.pop(0)


@pytest.mark.parametrize("answer", [Answer(hang=True), Answer(200, b"x" * 10_000, trickle=True)], ids=["hang", "drip"])
def test_a_silent_or_trickling_server_is_timed_out(index, environment, answer):
    environment["UPDATER_TIMEOUT"] = "0.2"
    answer_in_turn(index, answer)
    with pytest.raises(HttpError, match="timed out"):
        get(index.url)


@pytest.mark.parametrize(
    ("retry_after", "waits"),
    [("0.5", [0.5]), ("2", [2]), ("86400", [60]), ("Sun, 06 Nov 1994 08:49:37 GMT", []), ("soon", []), ("-1", [])],
)
def test_any_retry_after_is_retried(index, environment, retry_after, waits):
    environment["UPDATER_RETRIES"] = "1"
    answer_in_turn(index, Answer(429, headers={"Retry-After": retry_after}), Answer(200, b"ok"))
    with mock.patch("urllib3.util.retry.time") as clock:
        clock.time.return_value = 2e9
        assert get(index.url).body == b"ok"
    assert [call.args[0] for call in clock.sleep.call_args_list] == waits


def test_a_lasting_failure_is_reported_with_its_status(index, environment):
    environment["UPDATER_RETRIES"] = "1"
    index.fail("/", 503)
    with pytest.raises(HttpError, match="answered HTTP 503") as caught:
        get(index.url)
    assert (caught.value.status, len(index.requests)) == (503, 2)


@pytest.mark.parametrize(
    ("location", "says"),
    [("/simple", "more than 30 times"), ("file:///nothing", "cannot be reached"), ("http://[", "cannot be reached")],
)
def test_a_redirect_to_nowhere_is_an_error(index, location, says):
    index.intercept = lambda *_: Answer(302, headers={"Location": location})
    with pytest.raises(HttpError, match=says):
        get(index.url)


def test_the_body_of_a_redirect_is_not_waited_for(index, environment):
    """The server promises far more than it sends."""
    environment["UPDATER_TIMEOUT"] = "600"
    endless = Answer(302, b"x" * 2**21, {"Location": "/there", "Content-Length": 2**40})
    answer_in_turn(index, endless, Answer(200, b"ok"))
    assert get(index.url).body == b"ok"


def test_a_redirect_keeps_its_connection(index):
    ports = set()

    def redirect(request, _):
        ports.add(request.client_address[1])
        return Answer(200) if request.path == "/there" else Answer(302, b"moved", {"Location": "/there"})

    index.intercept = redirect
    assert get(index.url).url == f"{index.base}/there"
    assert len(ports) == 1


def test_a_damaged_encoding_is_an_error(index):
    answer_in_turn(index, Answer(200, b"not gzip", {"Content-Encoding": "gzip"}))
    with pytest.raises(HttpError, match="broke off"):
        get(index.url)


@pytest.mark.parametrize("value", ["soon", "-1", "1e9", "99999999999999999999"])
@pytest.mark.parametrize("name", ["UPDATER_TIMEOUT", "UPDATER_RETRIES"])
def test_a_bad_number_in_a_setting_is_named(environment, name, value):
    environment[name] = value
    with pytest.raises(UsageError, match=f"{name} must be a number"):
        HttpClient()


def test_each_request_and_retry_is_logged_without_its_query(index, environment, caplog):
    environment["UPDATER_RETRIES"] = "1"
    answer_in_turn(index, Answer(503), Answer(206))
    with caplog.at_level(logging.DEBUG, logger="updater"):
        HttpClient().get(f"{index.base}/file?in-any-format=made-up", limit=1, headers={"Range": "bytes=-9"})
    retry, request = [record.getMessage() for record in caplog.records if record.name.startswith("updater")]
    assert retry == "a request failed with 503; trying again"
    assert request.startswith(f"GET {index.base}/file bytes=-9: 206 in ")


def test_many_connections_to_a_host_take_one_lookup_and_keep_its_name(index, name_server):
    name_server.records["index.invalid"] = ["127.0.0.1"]
    index.intercept = lambda request, _: Answer(200, request.headers["Host"].encode(), {"Connection": "close"})
    http = HttpClient()
    url = index.base.replace("127.0.0.1", "index.invalid")
    replies = parallel_map(lambda _: http.get(url, limit=100), range(12))
    assert {reply.body.decode() for reply in replies} == {urlsplit(url).netloc}
    assert name_server.queries == ["index.invalid"]


def test_the_next_address_of_a_host_is_tried(index, name_server):
    name_server.records["index.invalid"] = ["127.0.0.1", "127.0.0.1"]
    index.files["/file"] = b"content"
    with socket.create_connection(("127.0.0.1", urlsplit(index.base).port)) as connection:
        results = [ConnectionRefusedError(), connection]
        with mock.patch("urllib3.util.connection.create_connection", side_effect=results):
            assert get("http://index.invalid/file").body == b"content"


def test_an_unknown_host_is_reported(name_server):
    with pytest.raises(HttpError, match=r"cannot be reached \(no such host\)"):
        get("http://index.invalid/")


def test_a_low_limit_on_open_files_is_raised():
    resource = pytest.importorskip("resource")
    with mock.patch("resource.getrlimit", return_value=(256, 4096)), mock.patch("resource.setrlimit") as set_limit:
        HttpClient()
    set_limit.assert_called_once_with(resource.RLIMIT_NOFILE, (1024, 4096))


def test_a_cookie_lasts_for_the_redirects_of_its_request(index):
    cookies = []

    def answer(request, _):
        cookies.append(request.headers["Cookie"])
        return Answer(200) if request.path == "/there" else Answer(302, b"", {"Location": "there", "Set-Cookie": "a=b"})

    index.intercept = answer
    http = HttpClient()
    http.get(index.url, limit=1)
    http.get(f"{index.base}/there", limit=1)
    assert cookies == [None, "a=b", None]


@pytest.mark.parametrize(("status", "repeated"), [(307, ("POST", b"[1]")), (303, ("GET", b""))])
def test_a_redirect_says_whether_a_query_is_sent_again(index, status, repeated):
    seen = []

    def answer(request, _):
        seen.append((request.command, request.body))
        return Answer(200) if request.path == "/there" else Answer(status, headers={"Location": "/there"})

    index.intercept = answer
    HttpClient().post_json(index.url, [1], limit=1)
    assert seen == [("POST", b"[1]"), repeated]


def test_what_a_url_may_not_contain_is_quoted(index):
    index.intercept = lambda *_: Answer(200)
    get(f"{index.base}/a b/../ä%2B c?x=1 2#part")
    assert index.requests == ["/%C3%A4%2B%20c?x=1%202"]


def test_a_plain_request_does_not_import_requests(index, environment, tmp_path):
    index.files["/file"] = b"content"
    environment["HOME"] = str(tmp_path)
    program = (
        "import sys; from updater.index.client import HttpClient\n"
        "HttpClient().get(sys.argv[1], limit=100); sys.exit('requests' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, f"{index.base}/file"], cwd=REPOSITORY, check=True)
