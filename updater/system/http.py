"""The one HTTP client: logins, redirects, retries, time-outs and size limits."""

from __future__ import annotations

import hashlib
import io
import logging
import os
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, TypeVar

import requests
import urllib3

from updater import __version__
from updater.model.errors import EnvironmentFailure, UsageError
from updater.system.archive_ends import is_whole_archive
from updater.system.logins import Login, Logins, origin
from updater.system.secrets import USERINFO, mask_variables, redact, without_query
from updater.system.threads import ComputeOnce
from updater.system.transport import Transport

CONNECTIONS = 32
"""The most connections that are kept open to one host."""
UNENCODED = {"Accept-Encoding": "identity"}
"""The request header that asks for a file's exact bytes."""
LOGIN_FIX = "check the login: in the URL as user:${TOKEN}@, in netrc, or in keyring with UPDATER_KEYRING=1"

_CHUNK_SIZE = 2**20
_REPLY_CHUNK_SIZE = 2**16
"""Smaller, since many pages are read at once, and each thread's heap keeps the size of its largest chunks."""
_MAX_REDIRECTS = 30
_MAX_SETTING = 86_400
_PROXY_FIX = "check HTTPS_PROXY and HTTP_PROXY, and the login in them, or add this host to NO_PROXY"
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)

_Result = TypeVar("_Result")
RedirectCheck = Callable[[str, int], None]
"""Is called with the target and status of each redirect before it is followed, and raises to refuse it."""

log = logging.getLogger(__name__)


class HttpError(EnvironmentFailure):
    """A request failed. `status` is None if the server gave no usable answer.

    `written_url` is the address that led to `url`. What its variables gave is hidden.
    """

    def __init__(
        self, url: str, reason: str, status: int | None = None, fix: str | None = None, written_url: str = ""
    ) -> None:
        self.reason = redact(mask_variables(reason, written_url))
        self.status = status
        super().__init__(f"{shown_url(url, written_url)}: {self.reason}", fix=fix)


@dataclass(frozen=True)
class Reply:
    """A response with its whole body."""

    url: str
    """The URL that answered, after redirects."""
    status: int
    headers: Mapping[str, str]
    body: bytes
    has_length: bool
    """Whether HTTP would have noticed if the body had been cut short."""


@dataclass(frozen=True, kw_only=True)
class _Request:
    url: str
    headers: Mapping[str, str]
    payload: object
    timeout: float | None
    written_url: str
    check_redirect: RedirectCheck | None

    def error(self, reason: str, status: int | None = None, fix: str | None = None) -> HttpError:
        return HttpError(self.url, reason, status, fix, self.written_url)


class _BadAnswer(Exception):
    """What is wrong with a response that is being read. Asking again would not help."""


class HttpClient:
    """Makes requests, from any thread. A URL with `${VAR}` or a login must go through `register` first."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline
        self._timeout = _number_setting("UPDATER_TIMEOUT", 30) or None
        self._retries = retries()
        self._logins = Logins()
        self._proxies: ComputeOnce[dict[str, str]] = ComputeOnce()
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"hermetic-updater/{__version__}"
        transport = Transport(connections=CONNECTIONS, retries=self._retries)
        self._session.mount("http://", transport)
        self._session.mount("https://", transport)

    def register(self, url: str) -> str:
        """Expand a URL that the user wrote, and return it without its login. Requests to its host send that login."""
        return self._logins.register(url)

    def get(
        self,
        url: str,
        *,
        limit: int,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
        written_url: str = "",
        check_redirect: RedirectCheck | None = None,
    ) -> Reply:
        """Fetch a body of at most `limit` bytes. `stream` describes the other arguments."""
        return self.stream(
            url,
            lambda response: _read_reply(response, limit),
            headers=headers,
            timeout=timeout,
            written_url=written_url,
            check_redirect=check_redirect,
        )

    def post_json(self, url: str, payload: object, *, limit: int, timeout: float | None = None) -> Reply:
        """Send a query as JSON. It may be retried, so it must change nothing on the server."""
        return self.stream(url, lambda response: _read_reply(response, limit), payload=payload, timeout=timeout)

    def stream(
        self,
        url: str,
        consume: Callable[[requests.Response], _Result],
        *,
        headers: Mapping[str, str] | None = None,
        payload: object = None,
        timeout: float | None = None,
        written_url: str = "",
        check_redirect: RedirectCheck | None = None,
    ) -> _Result:
        """Pass a successful response to `consume`, and start again if its body is cut short. Raises HttpError.

        `timeout` is for a server that is known to be slow: it applies if it is longer than UPDATER_TIMEOUT.
        `written_url` is the registered URL that led to this one, such as its index's, and selects the login.
        """
        request = _Request(
            url=url,
            headers=headers or {},
            payload=payload,
            timeout=max(self._timeout, timeout or 0) if self._timeout else None,
            written_url=written_url,
            check_redirect=check_redirect,
        )
        if self.offline:
            raise request.error("this is needed and is not in the cache", fix="run again without --offline")
        attempt = 0
        while True:
            with self._send(request) as response:
                if response.status_code >= 400:
                    raise _status_error(request, response)
                try:
                    return consume(response)
                except _BadAnswer as error:
                    raise request.error(str(error)) from None
                except _NETWORK_ERRORS as error:
                    failure = request.error(f"the answer broke off ({_describe(error)})")
            if attempt == self._retries:
                raise failure
            log.debug("%s; trying again", failure)
            time.sleep(0.2 * attempt)
            attempt += 1

    def _send(self, request: _Request) -> requests.Response:
        """Send a request and follow its redirects. The body of the last response is not read yet."""
        try:
            # Session.request is not used, because it reads netrc and scans the environment every time.
            prepared = requests.Request(
                "GET" if request.payload is None else "POST",
                request.url,
                headers={**self._session.headers, **request.headers},
                json=request.payload,
                hooks={"response": _skip_redirect_body},
            ).prepare()
            for _ in range(_MAX_REDIRECTS + 1):
                response = self._send_with_login(prepared, request)
                if response.next is None:
                    return response
                # requests has removed the login if the redirect leaves the host.
                prepared = response.next
                if request.check_redirect:
                    request.check_redirect(str(prepared.url), response.status_code)
        except (*_NETWORK_ERRORS, ValueError) as error:
            reason = f"cannot be reached ({_describe(error)})"
            if isinstance(error, requests.exceptions.ProxyError):
                reason = f"cannot be reached through the proxy ({_describe(error)})"
            raise request.error(reason, fix=_connection_fix(error)) from None
        raise request.error(f"it redirects more than {_MAX_REDIRECTS} times")

    def _send_with_login(self, prepared: requests.PreparedRequest, request: _Request) -> requests.Response:
        url = str(prepared.url)
        # A link on a page may have a login of its own.
        if USERINFO.match(url, url.find("://") + 3):
            prepared.prepare_auth(None, url)
            return self._send_once(prepared, None, request)

        login = self._logins.find(url, request.written_url)
        response = self._send_once(prepared, login, request)
        if response.status_code == 401:
            other_login = self._logins.find_another(url, request.written_url, refused=login)
            if other_login:
                response.close()
                return self._send_once(prepared, other_login, request)
        return response

    def _send_once(
        self, prepared: requests.PreparedRequest, login: Login | None, request: _Request
    ) -> requests.Response:
        url = str(prepared.url)
        if login:
            # As bytes, since requests would encode strings as Latin-1.
            prepared.prepare_auth((os.fsencode(login.user), os.fsencode(login.password)))
        proxies = self._proxies.get(origin(url), lambda: requests.utils.get_environ_proxies(url))
        started = time.monotonic()
        result = "failed"
        try:
            response = self._session.send(
                prepared, stream=True, timeout=request.timeout, proxies=proxies, allow_redirects=False
            )
            result = str(response.status_code)
            return response
        finally:
            if log.isEnabledFor(logging.DEBUG):
                words = [str(prepared.method), shown_url(url, request.written_url), prepared.headers.get("Range", "")]
                log.debug("%s: %s in %.2f s", " ".join(words).strip(), result, time.monotonic() - started)


def shown_url(url: str, written_url: str) -> str:
    """Return a URL for a message: without its query, and without what the variables of `written_url` gave."""
    return redact(mask_variables(without_query(url), written_url))


def save(
    response: requests.Response,
    into: IO[bytes] | None,
    expected_sha256: str,
    progress: Callable[[int], None] | None = None,
) -> str:
    """Write a whole file to `into`, if that is given, and return its sha256. Call it from the `consume` of `stream`.

    `expected_sha256` may be empty. `progress` gets the count of bytes so far.
    """
    if response.status_code != 200:
        raise _BadAnswer(f"answered HTTP {response.status_code} and not with the file")
    digest = hashlib.sha256()
    size = 0
    if into:
        into.seek(0)
        into.truncate()
    # Not decoded: some servers label a .tar.gz as gzip-encoded, and the hash is that of the compressed file.
    for chunk in response.raw.stream(_CHUNK_SIZE, decode_content=False):
        digest.update(chunk)
        size += len(chunk)
        if into:
            into.write(chunk)
        if progress:
            progress(size)
    if into:
        into.flush()
    sha256 = digest.hexdigest()
    if not (_has_length(response) or sha256 == expected_sha256 or (into and is_whole_archive(into))):
        raise urllib3.exceptions.ProtocolError("it has no Content-Length, and nothing else shows that it is whole")
    return sha256


def _has_length(response: requests.Response) -> bool:
    """Otherwise the body ends when the connection does, so a broken connection goes unnoticed."""
    return bool(response.raw.chunked) or response.raw.length_remaining is not None


def retries() -> int:
    """Return how many times a failed request is repeated."""
    return int(_number_setting("UPDATER_RETRIES", 4))


def _number_setting(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.replace(".", "", 1).isdecimal() or float(text) > _MAX_SETTING:
        raise UsageError(f"{name} must be a number from 0 to {_MAX_SETTING}, not {text[:40]!r}")
    return float(text)


def _read_reply(response: requests.Response, limit: int) -> Reply:
    if response.status_code == 206 and "Range" not in response.request.headers:
        raise _BadAnswer("answered with a part, where the whole was asked for")
    # Joining a list of chunks would hold a large page twice.
    body = io.BytesIO()
    for chunk in response.iter_content(_REPLY_CHUNK_SIZE):
        body.write(chunk)
        if body.tell() > limit:
            raise _BadAnswer(f"the answer is over the limit of {limit >> 20} MiB")
    return Reply(response.url, response.status_code, response.headers, body.getvalue(), _has_length(response))


def _skip_redirect_body(response: requests.Response, **_: object) -> None:
    """requests would read the body of a redirect into memory, however long it is."""
    if response.is_redirect:
        # A short body is read to its end, which lets the connection be used again.
        response.raw.read(_CHUNK_SIZE, decode_content=False)
        response.close()


def _status_error(request: _Request, response: requests.Response) -> HttpError:
    status = response.status_code
    fix = None
    if status in (401, 403):
        fix = LOGIN_FIX
    elif status == 407:
        fix = _PROXY_FIX
    return request.error(f"answered HTTP {status} {response.reason or ''}".strip(), status, fix)


def _root_cause(error: BaseException) -> BaseException:
    """requests and urllib3 wrap an error in several others, whose messages only repeat it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _describe(error: BaseException) -> str:
    cause = _root_cause(error)
    return getattr(cause, "strerror", None) or str(cause) or type(cause).__name__


def _connection_fix(error: BaseException) -> str | None:
    if isinstance(error, requests.exceptions.ProxyError):
        return _PROXY_FIX
    cause = _root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "if the server has a private CA, add it to the system's certificates or name it in REQUESTS_CA_BUNDLE"
    if isinstance(cause, ssl.SSLError) and "CERTIFICATE_REQUIRED" in str(cause.reason):
        return "set UPDATER_CLIENT_CERT to a PEM file with your certificate and its key"
    return None
