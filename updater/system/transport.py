"""How a request is carried: TLS, retries, and the time-out of a server that is too slow."""

from __future__ import annotations

import http.client
import io
import logging
import os
import ssl
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry, create_urllib3_context

from updater.model.errors import EnvironmentFailure
from updater.system.dns import SharedLookupConnection
from updater.system.process import ca_bundle, pip_ca_bundle
from updater.system.threads import ComputeOnce

MIN_BYTES_PER_SECOND = 256
_MAX_RETRY_WAIT = 60

log = logging.getLogger(__name__)


class Transport(HTTPAdapter):
    """Shares one TLS context, since loading the CA certificates costs more than a request does."""

    def __init__(self, *, connections: int, retries: int) -> None:
        retry = _LenientRetry(
            total=retries,
            backoff_factor=0.2,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
            retry_after_max=_MAX_RETRY_WAIT,
        )
        super().__init__(pool_maxsize=connections, max_retries=retry)
        self._contexts: ComputeOnce[ssl.SSLContext] = ComputeOnce()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https":
            return host, {}
        context = self._contexts.get("shared", _create_tls_context)
        return host, {"ssl_context": context, "cert_reqs": "CERT_REQUIRED"}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.lower().startswith("https://"):
            # Older releases of urllib3 use the second for a plain request, which needs no tunnel.
            options["proxy_ssl_context"] = options["ssl_context"] = self._contexts.get("proxy", _create_tls_context)
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Do nothing: the shared context already requires and verifies certificates."""

    def get_connection_with_tls_context(self, request: Any, verify: Any, proxies: Any = None, cert: Any = None) -> Any:
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)
        pool.ConnectionCls = _extended(type(pool).ConnectionCls)
        return pool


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

    for bundle in filter(None, {ca_bundle() or DEFAULT_CA_BUNDLE_PATH, pip_ca_bundle()} - {loaded_file}):
        try:
            if Path(bundle).is_dir():
                context.load_verify_locations(capath=bundle)
            else:
                context.load_verify_locations(cafile=bundle)
        except OSError as error:
            raise EnvironmentFailure(f"cannot load the CA bundle {bundle}: {error.strerror}") from None
    _load_client_certificate(context)
    return context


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


@cache
def _extended(connection_class: type) -> type:
    """Return a subclass of a pool's connection class, which differs for HTTP, HTTPS and SOCKS."""
    bases: tuple[type, ...] = (connection_class,)
    # Through SOCKS, it may be the proxy that looks the host up.
    if connection_class in (HTTPConnection, HTTPSConnection):
        bases = (SharedLookupConnection, connection_class)
    return type(connection_class.__name__, bases, {"response_class": _RateCheckedResponse})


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
