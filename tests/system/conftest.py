import os
import socket
from unittest import mock

import pytest

_NETWORK_SETTINGS = ("PIP_", "UPDATER_", "SSL_", "NETRC", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@pytest.fixture
def environment(tmp_path):
    """`os.environ` without the host's network settings, and no secret of an earlier test. Both are restored."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_NETWORK_SETTINGS) and not name.upper().endswith("_PROXY")
    }
    ours = {"UPDATER_RETRIES": "0", "NETRC": str(tmp_path / "netrc"), "PIP_CONFIG_FILE": os.devnull}
    with (
        mock.patch.dict(os.environ, kept | ours, clear=True),
        mock.patch.dict("updater.system.secrets._stand_ins", clear=True),
    ):
        yield os.environ


@pytest.fixture
def name_server(monkeypatch):
    """Answers for names that end in .invalid from a dict, and counts the queries."""
    real = socket.getaddrinfo
    server = mock.Mock(records={}, queries=[])

    def getaddrinfo(host, *more):
        if not host.endswith(".invalid"):
            return real(host, *more)
        server.queries.append(host)
        if host not in server.records:
            raise socket.gaierror(socket.EAI_NONAME, "no such host")
        return [entry for address in server.records[host] for entry in real(address, *more)]

    monkeypatch.setattr("socket.getaddrinfo", getaddrinfo)
    monkeypatch.setattr("updater.system.transport._SECONDS_TO_KEEP_ADDRESSES", 10**12)
    return server
