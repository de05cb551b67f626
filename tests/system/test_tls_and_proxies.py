"""Certificates of servers and clients, and proxies."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from tests.support.server import Answer, Server, basic_auth
from updater.model.errors import EnvironmentFailure
from updater.system import transport
from updater.system.http import HttpClient, HttpError

pytestmark = pytest.mark.usefixtures("environment")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A folder with a CA in store/, and what it signed. Each other .pem has a certificate and its key."""
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "store").mkdir()

    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    openssl(f"{new} -keyout ca.key -out store/ca.pem -subj /CN=ca -addext keyUsage=keyCertSign")
    openssl("rehash store")
    for name, address in ("server", "IP:127.0.0.1"), ("elsewhere", "DNS:elsewhere.invalid"), ("client", "DNS:client"):
        openssl(
            f"{new} -keyout {name}.key -out {name}.crt -subj /CN={name} -CA store/ca.pem -CAkey ca.key"
            f" -addext subjectAltName={address} -addext basicConstraints=CA:FALSE"
        )
        parts = [(folder / f"{name}.{suffix}").read_text() for suffix in ("crt", "key")]
        (folder / f"{name}.pem").write_text("".join(parts))
    return folder


def tls_server(certificates, name="server", *, wants_client=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / f"{name}.pem")
    if wants_client:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(certificates / "store/ca.pem")
    server = Server(context)
    server.files["/file"] = b"content"
    return server


def get(server):
    return HttpClient().get(f"{server.base}/file", limit=100).body


def fix_of(caught):
    return caught.value.findings[0].fix


def test_an_unknown_ca_is_refused(certificates):
    with tls_server(certificates) as server, pytest.raises(HttpError, match="certificate verify failed") as caught:
        get(server)
    assert "REQUESTS_CA_BUNDLE" in fix_of(caught)
    assert server.requests == []


def test_the_certificate_of_another_host_is_refused(certificates, environment):
    environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
    with tls_server(certificates, "elsewhere") as server, pytest.raises(HttpError, match="mismatch"):
        get(server)
    assert server.requests == []


def test_a_certificate_is_verified_for_the_name_and_not_its_address(certificates, environment, name_server):
    environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
    name_server.records["elsewhere.invalid"] = ["127.0.0.1"]

    def get_by_name(server):
        return HttpClient().get(server.base.replace("127.0.0.1", "elsewhere.invalid") + "/file", limit=100).body

    with tls_server(certificates, "elsewhere") as server:
        assert get_by_name(server) == b"content"
    with tls_server(certificates) as server, pytest.raises(HttpError, match="mismatch"):
        get_by_name(server)


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("REQUESTS_CA_BUNDLE", "store/ca.pem"),
        ("REQUESTS_CA_BUNDLE", "store"),
        ("CURL_CA_BUNDLE", "store/ca.pem"),
        ("SSL_CERT_FILE", "store/ca.pem"),
        ("SSL_CERT_DIR", "store"),
    ],
)
def test_a_ca_that_the_environment_names_is_trusted(certificates, environment, variable, path):
    environment[variable] = str(certificates / path)
    with tls_server(certificates) as server:
        assert get(server) == b"content"


def test_the_store_of_another_system_is_read_through_truststore(certificates, environment, monkeypatch):
    monkeypatch.setattr("updater.system.transport.sys", type("sys", (), {"platform": "darwin"}))
    with tls_server(certificates) as server:
        with pytest.raises(HttpError, match="certificate verify failed"):
            get(server)
        environment["SSL_CERT_DIR"] = str(certificates / "store")
        assert get(server) == b"content"


def test_a_missing_bundle_is_named(certificates, environment):
    environment["REQUESTS_CA_BUNDLE"] = "absent.pem"
    with tls_server(certificates) as server, pytest.raises(EnvironmentFailure, match=r"CA bundle absent\.pem"):
        get(server)


def test_a_client_certificate_is_sent(certificates, environment):
    environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
    with tls_server(certificates, wants_client=True) as server:
        with pytest.raises(HttpError, match="cannot be reached"):
            get(server)
        environment["UPDATER_CLIENT_CERT"] = str(certificates / "client.pem")
        assert get(server) == b"content"


@pytest.mark.parametrize(("name", "says"), [("absent.pem", "No such file"), ("client.crt", "with its key")])
def test_a_bad_client_certificate_is_named(certificates, environment, name, says):
    environment["UPDATER_CLIENT_CERT"] = str(certificates / name)
    with tls_server(certificates) as server, pytest.raises(EnvironmentFailure, match=f"{name}: .*{says}"):
        get(server)


def test_plain_http_goes_through_the_proxy_unless_the_host_is_exempt(index, other, environment):
    index.files["/file"] = b"direct"
    logins = []
    other.intercept = lambda request, _: logins.append(request.headers["Proxy-Authorization"]) or Answer(200, b"proxy")
    environment["HTTP_PROXY"] = other.base.replace("://", "://me:made-up@")
    assert get(index) == b"proxy"
    assert (other.requests, logins) == ([f"{index.base}/file"], [basic_auth("me:made-up")])
    environment["NO_PROXY"] = "127.0.0.1"
    assert get(index) == b"direct"


def test_a_failing_proxy_is_named_and_its_login_is_not(index, other, environment):
    environment["HTTP_PROXY"] = other.base.replace("://", "://me:made-up@")
    other.fail("", 407)
    with pytest.raises(HttpError, match="407") as refused:
        get(index)
    other.close()
    with pytest.raises(HttpError, match="through the proxy") as unreachable:
        get(index)
    assert "HTTP_PROXY" in fix_of(refused)
    assert "HTTP_PROXY" in fix_of(unreachable)
    assert "made-up" not in f"{refused.value} {unreachable.value}"


class Tunnel(socketserver.StreamRequestHandler):
    """Answers CONNECT by passing bytes to and from one fixed server."""

    def handle(self):
        self.server.lines.append(self.rfile.readline().decode())
        while self.rfile.readline().strip():
            pass
        with socket.create_connection(self.server.upstream) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {self.connection: upstream, upstream: self.connection}
            while True:
                source = select.select(list(peers), [], [])[0][0]
                data = source.recv(2**16)
                if not data:
                    return
                peers[source].sendall(data)


def test_https_is_tunnelled_and_still_verified(certificates, environment):
    with tls_server(certificates) as server, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        port = int(server.base.rpartition(":")[2])
        proxy.upstream, proxy.lines, proxy.daemon_threads = ("127.0.0.1", port), [], True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        environment["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.server_address[1]}"
        with pytest.raises(HttpError, match="certificate verify failed"):
            get(server)
        environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
        assert get(server) == b"content"
        proxy.shutdown()
    assert [line.split()[:2] for line in proxy.lines] == [["CONNECT", f"127.0.0.1:{port}"]] * 2


def test_a_proxy_over_tls_is_verified_with_the_same_bundle(certificates, environment):
    with tls_server(certificates) as server, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem")
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        proxy.upstream, proxy.lines, proxy.daemon_threads = ("127.0.0.1", int(server.base.rpartition(":")[2])), [], True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        environment["HTTPS_PROXY"] = f"https://127.0.0.1:{proxy.server_address[1]}"
        with pytest.raises(HttpError, match="certificate verify failed"):
            get(server)
        environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
        assert get(server) == b"content"
        proxy.shutdown()


def test_a_plain_request_to_a_proxy_over_tls_is_verified_too(certificates, environment):
    with tls_server(certificates) as proxy:
        proxy.intercept = lambda *_: Answer(200, b"proxied")
        environment["HTTP_PROXY"] = proxy.base
        with pytest.raises(HttpError, match="certificate verify failed"):
            HttpClient().get("http://index.invalid/file", limit=100)
        environment["REQUESTS_CA_BUNDLE"] = str(certificates / "store/ca.pem")
        assert HttpClient().get("http://index.invalid/file", limit=100).body == b"proxied"


@pytest.mark.parametrize("in_file", [False, True])
def test_the_ca_that_pip_is_set_to_is_trusted(certificates, environment, tmp_path, in_file):
    bundle = certificates / "store/ca.pem"
    (tmp_path / "pip.conf").write_text(f"[global]\ncert = {bundle}\n")
    environment.update({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")} if in_file else {"PIP_CERT": str(bundle)})
    with tls_server(certificates) as server:
        assert get(server) == b"content"


def test_verification_is_no_stricter_than_pips(monkeypatch):
    """From Python 3.13 on, urllib3 sets the flag."""
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(transport, "create_urllib3_context", lambda: strict)
    context = transport._create_tls_context()
    assert (context.verify_flags & ssl.VERIFY_X509_STRICT, context.verify_mode) == (0, ssl.CERT_REQUIRED)
