"""Looking a host up once for all its connections.

A run opens dozens of connections at once. Name servers drop part of such a burst, and each lost query costs 5 s.
"""

from __future__ import annotations

import contextlib
import socket
import time

from urllib3.connection import HTTPConnection
from urllib3.exceptions import ConnectTimeoutError
from urllib3.util.connection import allowed_gai_family

from updater.system.threads import ComputeOnce

_SECONDS_KEPT = 60

_lookups: ComputeOnce[list[str]] = ComputeOnce()


class SharedLookupConnection(HTTPConnection):
    """Connects to the known addresses of its host. TLS and the Host header still use the name."""

    # urllib3 has no public hook for this. If it renames this method, only the saving is lost, and a test says so.
    def _new_conn(self) -> socket.socket:
        name = self._dns_host
        period = time.monotonic() // _SECONDS_KEPT
        *preferred, last = _lookups.get((name, period), lambda: _addresses(name))
        try:
            for address in preferred:
                self._dns_host = address
                with contextlib.suppress(ConnectTimeoutError):
                    return super()._new_conn()
            self._dns_host = last
            return super()._new_conn()
        finally:
            self._dns_host = name


def _addresses(name: str) -> list[str]:
    """If the lookup fails, the name itself is returned, so that urllib3 tries it and reports the error."""
    try:
        found = socket.getaddrinfo(name, None, allowed_gai_family(), socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return [name]
    return [socket.getnameinfo(address, socket.NI_NUMERICHOST)[0] for *_, address in found]
