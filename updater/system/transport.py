"""How a request is carried: connections, proxies, TLS, retries, and the time-out of a server that is too slow."""

from __future__ import annotations

import contextlib
import http.client
import io
import logging
import os
import socket
import ssl
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from urllib3 import BaseHTTPResponse, HTTPConnectionPool, PoolManager, ProxyManager
from urllib3.exceptions import ConnectTimeoutError, InvalidHeader
from urllib3.util import Retry, Url, create_urllib3_context, parse_url
from urllib3.util.connection import allowed_gai_family

from updater.model.errors import EnvironmentFailure
from updater.system.logins import Login
from updater.system.process import ca_bundle, pip_ca_bundle
from updater.system.threads import ComputeOnce

MIN_BYTES_PER_SECOND = 256
_MAX_RETRY_WAIT = 60
_OPEN_FILES = 1024
_SECONDS_TO_KEEP_ADDRESSES = 60

log = logging.getLogger(__name__)


class Transport:
    """Sends single requests, through one pool of connections for each host."""

    def __init__(self, *, connections: int, retries: int) -> None:
        _allow_open_files()
        self._connections = connections
        self._retry = _LenientRetry(
            total=retries,
            backoff_factor=0.2,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
            retry_after_max=_MAX_RETRY_WAIT,
        )
        self._pools: ComputeOnce[HTTPConnectionPool] = ComputeOnce()
        # Loading the CA certificates costs more than many requests do.
        self._contexts: ComputeOnce[ssl.SSLContext] = ComputeOnce()

    def send(self, url: Url, headers: Mapping[str, str], body: bytes | None, timeout: float | None) -> BaseHTTPResponse:
        """Send a GET, or a POST if there is a body. No redirect is followed, and the response is not read yet."""
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("it is not an HTTP address")
        site = f"{url.scheme}://{url.netloc}"
        pool = self._pools.get(site, lambda: self._create_pool(site))
        # A proxy tunnels HTTPS, and is asked for anything else by its whole URL.
        is_forwarded = pool.proxy is not None and url.scheme == "http"
        return pool.urlopen(
            "GET" if body is None else "POST",
            site + url.request_uri if is_forwarded else url.request_uri,
            body=body,
            headers=headers,
            retries=self._retry,
            timeout=timeout,
            redirect=False,
            assert_same_host=False,
            preload_content=False,
            decode_content=False,
        )

    def _create_pool(self, site: str) -> HTTPConnectionPool:
        options: dict[str, Any] = {"maxsize": self._connections}
        if site.startswith("https:"):
            options.update(ssl_context=self._contexts.get("shared", _create_tls_context), cert_reqs="CERT_REQUIRED")
        proxy = _proxy_for(site)
        manager = self._proxy_manager(proxy, options) if proxy else PoolManager(**options)
        pool = manager.connection_from_url(site)
        members: dict[str, Any] = {"response_class": _RateCheckedResponse}
        # A proxy over TLS is verified under the name that is connected to, and SOCKS may look hosts up itself.
        if not proxy or proxy.scheme == "http":
            members["connect"] = _connect_with_one_lookup(pool.ConnectionCls, str((proxy or pool).host))
        pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), members)
        return pool

    def _proxy_manager(self, proxy: Url, options: dict[str, Any]) -> PoolManager:
        user, _, password = map(unquote, (proxy.auth or "").partition(":"))
        address = f"{proxy.scheme}://{proxy.netloc}"
        if address.startswith("socks"):
            try:
                from urllib3.contrib.socks import SOCKSProxyManager
            except ImportError:
                raise ValueError("a SOCKS proxy needs the package PySocks") from None
            return SOCKSProxyManager(address, username=user, password=password, **options)
        if proxy.scheme == "https":
            context = self._contexts.get("proxy", _create_tls_context)
            # Older releases of urllib3 use `ssl_context` for a plain request, which needs no tunnel.
            options = {"proxy_ssl_context": context, "ssl_context": context, **options}
        headers = {"Proxy-Authorization": Login(user, password).header()} if user else {}
        return ProxyManager(address, proxy_headers=headers, **options)


def _allow_open_files() -> None:
    """macOS starts a process with a limit of 256, which the connections to a few hosts would use up."""
    if os.name == "posix":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, hard))


def _proxy_for(site: str) -> Url | None:
    """The choice is that of requests, and so of pip. Importing requests is slow, and most runs have no proxy."""
    if not urllib.request.getproxies():
        return None
    from requests.utils import get_environ_proxies, select_proxy

    proxy = select_proxy(site, get_environ_proxies(site))
    if not proxy:
        return None
    return parse_url(proxy if "://" in proxy else f"http://{proxy}")


def _create_tls_context() -> ssl.SSLContext:
    """Trust what pip trusts: the system's certificates, and a CA bundle that is certifi's unless one is named."""
    system_paths = ssl.get_default_verify_paths()
    context: ssl.SSLContext
    if sys.platform == "linux" and system_paths.cafile:
        # truststore would read the same files, but again for each connection and under a lock.
        context = create_urllib3_context()
        context.set_default_verify_paths()
        loaded_file = system_paths.cafile
    else:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        loaded_file = None

    # From Python 3.13 on this is set by default, and refuses the CAs of many companies. pip does not set it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT

    for bundle in filter(None, {ca_bundle() or _default_ca_bundle(), pip_ca_bundle()} - {loaded_file}):
        try:
            if Path(bundle).is_dir():
                context.load_verify_locations(capath=bundle)
            else:
                context.load_verify_locations(cafile=bundle)
        except OSError as error:
            raise EnvironmentFailure(f"cannot load the CA bundle {bundle}: {error.strerror}") from None
    _load_client_certificate(context)
    return context


def _default_ca_bundle() -> str:
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    return DEFAULT_CA_BUNDLE_PATH


def _load_client_certificate(context: ssl.SSLContext) -> None:
    path = os.environ.get("UPDATER_CLIENT_CERT", "").strip()
    if not path:
        return
    try:
        # With no password given, OpenSSL would prompt for that of an encrypted key.
        context.load_cert_chain(os.path.expanduser(path), password="")  # noqa: PTH111 - never raises
    except OSError as error:
        reason = "it is not a certificate with its key" if isinstance(error, ssl.SSLError) else error.strerror
        fix = "set UPDATER_CLIENT_CERT to one PEM file with the certificate and its unencrypted key"
        raise EnvironmentFailure(f"cannot load the client certificate {path}: {reason}", fix=fix) from None


class _LenientRetry(Retry):
    """RFC 9110 allows only whole seconds or a date in Retry-After. Servers also send fractions, and worse."""

    def sleep(self, response: Any = None) -> None:
        failed = self.history[-1]
        log.debug("a request failed with %s; trying again", failed.status or type(failed.error).__name__)
        super().sleep(response)

    def parse_retry_after(self, retry_after: str) -> float:
        if retry_after.strip().replace(".", "", 1).isdecimal():
            return min(float(retry_after), _MAX_RETRY_WAIT)
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            # The usual back-off then applies.
            return 0


def _connect_with_one_lookup(connection_class: Any, name: str) -> Callable[[Any], None]:
    """Return a `connect` method for the connections of one pool, which share the addresses of their host.

    A name server may answer only a few dozen queries a second, and each query that it drops costs 5 s.
    """
    lookups: ComputeOnce[list[str]] = ComputeOnce()

    def connect(connection: Any) -> None:
        period = time.monotonic() // _SECONDS_TO_KEEP_ADDRESSES
        *preferred, last = lookups.get(period, lambda: _addresses(name))
        if not connection.proxy:
            # The certificate is still verified for the name.
            connection.server_hostname = name
        try:
            for address in preferred:
                connection.host = address
                with contextlib.suppress(ConnectTimeoutError):
                    connection_class.connect(connection)
                    return
            connection.host = last
            connection_class.connect(connection)
        finally:
            connection.host = name

    return connect


def _addresses(name: str) -> list[str]:
    """If the lookup fails, the name itself is returned, so that urllib3 tries it and reports the error."""
    try:
        found = socket.getaddrinfo(name, None, allowed_gai_family(), socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return [name]
    return [socket.getnameinfo(address, socket.NI_NUMERICHOST)[0] for *_, address in found]


class _RateCheckedResponse(http.client.HTTPResponse):
    def __init__(self, sock: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        timeout = sock.gettimeout()
        if timeout:
            self.fp = io.BufferedReader(_RateCheckedReader(self.fp.detach(), timeout))


class _RateCheckedReader(io.RawIOBase):
    """Times out a response that trickles in. A socket's own time-out starts again with every byte."""

    def __init__(self, source: Any, timeout: float) -> None:
        self._source = source
        self._timeout = timeout
        self._has_started = False
        # Both are reset whenever enough has arrived.
        self._seconds_waited = 0.0
        self._bytes_received = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._seconds_waited > self._timeout:
            raise TimeoutError(f"timed out: under {MIN_BYTES_PER_SECOND} bytes a second for {self._timeout:g} s")
        before = time.monotonic()
        size: int = self._source.readinto(buffer)
        # The wait for the first byte is the server's time to think.
        if self._has_started:
            self._seconds_waited += time.monotonic() - before
        self._has_started = True
        self._bytes_received += size
        if self._bytes_received >= MIN_BYTES_PER_SECOND * self._timeout:
            self._seconds_waited = 0.0
            self._bytes_received = 0
        return size

    def close(self) -> None:
        self._source.close()
        super().close()
