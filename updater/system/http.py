"""The one HTTP client: logins, redirects, retries, time-outs and size limits."""

from __future__ import annotations

import hashlib
import io
import json
import logging
import os
import ssl
import time
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urljoin

import urllib3
from urllib3.util import Url, make_headers, parse_url

from updater import __version__
from updater.model.errors import EnvironmentFailure, UsageError
from updater.model.values import dataclass
from updater.system.archive_ends import is_whole_archive
from updater.system.compression import over_the_limit
from updater.system.credential_helpers import CredentialHelpers
from updater.system.logins import Login, Logins, origin
from updater.system.secrets import mask_variables, redact, without_credentials, without_query
from updater.system.transport import Transport

CONNECTIONS = 50
"""The most connections that are kept open to one host. uv opens as many."""
UNENCODED = {"Accept-Encoding": "identity"}
"""The request header that asks for a file's exact bytes."""
LOGIN_FIX = "check the login: in the URL as user:${TOKEN}@, in netrc, or in keyring with UPDATER_KEYRING=1"

_CHUNK_SIZE = 2**20
_REPLY_CHUNK_SIZE = 2**17
"""Smaller, since many pages are read at once, and each thread's heap keeps the size of its largest chunks."""
_MAX_REDIRECTS = 30
_REFUSED = 401, 403
_MAX_SETTING = 86_400
_PROXY_FIX = "check HTTPS_PROXY and HTTP_PROXY, and the login in them, or add this host to NO_PROXY"
_HEADERS = {"Accept": "*/*", **make_headers(accept_encoding=True, user_agent=f"hermetic-updater/{__version__}")}

Response = urllib3.BaseHTTPResponse
"""A response whose body is not read yet. Its `url` is the one that answered, after redirects."""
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
    body: bytes | None
    timeout: float | None
    written_url: str
    check_redirect: RedirectCheck | None

    def error(self, reason: str, status: int | None = None, fix: str | None = None) -> HttpError:
        return HttpError(self.url, reason, status, fix, self.written_url)


@dataclass
class _Hop:
    """The part of a request that a redirect changes."""

    url: Url
    body: bytes | None
    login: Login | None = None
    helper_headers: Mapping[str, str] = field(default_factory=dict)
    """What a credential helper gave for this very URL."""
    cookies: Any = None
    """A `CookieJar`, once a redirect has set a cookie."""

    def headers(self) -> dict[str, str]:
        headers = {}
        if self.body is not None:
            headers["Content-Type"] = "application/json"
        if self.login:
            headers["Authorization"] = self.login.header()
        if self.cookies:
            request = self._for_cookies()
            self.cookies.add_cookie_header(request)
            headers.update(request.header_items())
        return {**headers, **self.helper_headers}

    def follow(self, redirect: Response) -> None:
        if "Set-Cookie" in redirect.headers:
            from http.cookiejar import CookieJar

            self.cookies = self.cookies or CookieJar()
            self.cookies.extract_cookies(redirect, self._for_cookies())
        # http.client reads every header as Latin-1.
        location = redirect.headers["Location"].encode("latin-1").decode()
        target = parse_url(urljoin(self.url.url, location))
        here = origin(self.url.url)
        is_upgrade = self.url.port in (None, 80) and origin(target.url) == here.replace("http:", "https:", 1)
        if origin(target.url) != here and not is_upgrade:
            self.login = None
        if redirect.status not in (307, 308):
            self.body = None
        self.helper_headers = {}
        self.url = target

    def _for_cookies(self) -> urllib.request.Request:
        return urllib.request.Request(without_credentials(self.url.url))


class _BadAnswer(Exception):
    """What is wrong with a response that is being read. Asking again would not help."""


class HttpClient:
    """Makes requests, from any thread. A URL with `${VAR}` or a login must go through `register` first."""

    def __init__(self, *, offline: bool = False, helpers: CredentialHelpers | None = None) -> None:
        self.offline = offline
        self._helpers = helpers
        self._timeout = _number_setting("UPDATER_TIMEOUT", 30) or None
        self._retries = retries()
        self._logins = Logins()
        self._transport = Transport(connections=CONNECTIONS, retries=self._retries)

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
        keep_gzip: bool = False,
    ) -> Reply:
        """Fetch a body of at most `limit` bytes. `stream` describes the other arguments.

        With `keep_gzip`, a body that arrives compressed in that way stays so, and is for `gunzip` to open.
        """
        return self.stream(
            url,
            lambda response: _read_reply(response, limit, may_be_part="Range" in (headers or {}), keep_gzip=keep_gzip),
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
        consume: Callable[[Response], _Result],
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
            body=None if payload is None else json.dumps(payload).encode(),
            timeout=max(self._timeout, timeout or 0) if self._timeout else None,
            written_url=written_url,
            check_redirect=check_redirect,
        )
        if self.offline:
            raise request.error("this is needed and is not in the cache", fix="run again without --offline")
        attempt = 0
        while True:
            response = self._send(request)
            try:
                if response.status >= 400:
                    raise _status_error(request, response, self._helpers)
                return consume(response)
            except _BadAnswer as error:
                raise request.error(str(error)) from None
            except urllib3.exceptions.HTTPError as error:
                failure = request.error(f"the answer broke off ({_describe(error)})")
            finally:
                _close(response)
            if attempt == self._retries:
                raise failure
            log.debug("%s; trying again", failure)
            time.sleep(0.2 * attempt)
            attempt += 1

    def _send(self, request: _Request) -> Response:
        """Send a request and follow its redirects. The body of the last response is not read yet."""
        try:
            hop = _Hop(parse_url(request.url.strip()), request.body)
            for _ in range(_MAX_REDIRECTS + 1):
                response = self._send_with_login(hop, request)
                if not response.get_redirect_location():
                    response.url = hop.url.url
                    return response
                # A short body is read to its end, which lets the connection be used again.
                response.read(_CHUNK_SIZE)
                _close(response)
                hop.follow(response)
                if request.check_redirect:
                    request.check_redirect(hop.url.url, response.status)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            route = " through the proxy" if _is_proxy_error(error) else ""
            raise request.error(f"cannot be reached{route} ({_describe(error)})", fix=_connection_fix(error)) from None
        raise request.error(f"it redirects more than {_MAX_REDIRECTS} times")

    def _send_with_login(self, hop: _Hop, request: _Request) -> Response:
        # A link on a page may have a login of its own.
        if hop.url.auth:
            user, _, password = hop.url.auth.partition(":")
            hop.login = Login(unquote(user), unquote(password))
            return self._send_once(hop, request)

        login = self._logins.find(hop.url.url, request.written_url)
        hop.login = login or hop.login
        if self._helpers:
            hop.helper_headers = self._helpers.headers(hop.url.url)
        response = self._send_once(hop, request)
        if response.status == 401 and not hop.helper_headers:
            other_login = self._logins.find_another(hop.url.url, request.written_url, refused=login)
            if other_login:
                _close(response)
                hop.login = other_login
                return self._send_once(hop, request)
        if response.status in _REFUSED and self._helpers and not hop.login and not hop.helper_headers:
            hop.helper_headers = self._helpers.after_refusal(hop.url.url)
            if hop.helper_headers:
                _close(response)
                return self._send_once(hop, request)
        return response

    def _send_once(self, hop: _Hop, request: _Request) -> Response:
        headers = {**_HEADERS, **request.headers, **hop.headers()}
        started = time.monotonic()
        result = "failed"
        try:
            response = self._transport.send(hop.url, headers, hop.body, request.timeout)
            result = str(response.status)
            return response
        finally:
            if log.isEnabledFor(logging.DEBUG):
                method = "GET" if hop.body is None else "POST"
                words = [method, shown_url(hop.url.url, request.written_url), headers.get("Range", "")]
                log.debug("%s: %s in %.2f s", " ".join(words).strip(), result, time.monotonic() - started)


def shown_url(url: str, written_url: str) -> str:
    """Return a URL for a message: without its query, and without what the variables of `written_url` gave."""
    return redact(mask_variables(without_query(url), written_url))


def save(
    response: Response,
    into: IO[bytes] | None,
    expected_sha256: str,
    progress: Callable[[int], None] | None = None,
) -> str:
    """Write a whole file to `into`, if that is given, and return its sha256. Call it from the `consume` of `stream`.

    `expected_sha256` may be empty. `progress` gets the count of bytes so far.
    """
    if response.status != 200:
        raise _BadAnswer(f"answered HTTP {response.status} and not with the file")
    digest = hashlib.sha256()
    size = 0
    if into:
        into.seek(0)
        into.truncate()
    # Not decoded: some servers label a .tar.gz as gzip-encoded, and the hash is that of the compressed file.
    for chunk in response.stream(_CHUNK_SIZE, decode_content=False):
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


def _has_length(response: Response) -> bool:
    """Otherwise the body ends when the connection does, so a broken connection goes unnoticed."""
    return getattr(response, "chunked", False) or response.length_remaining is not None


def retries() -> int:
    """Return how many times a failed request is repeated."""
    return int(_number_setting("UPDATER_RETRIES", 4))


def _number_setting(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.replace(".", "", 1).isdecimal() or float(text) > _MAX_SETTING:
        raise UsageError(f"{name} must be a number from 0 to {_MAX_SETTING}, not {text[:40]!r}")
    return float(text)


def _read_reply(response: Response, limit: int, *, may_be_part: bool = False, keep_gzip: bool = False) -> Reply:
    if response.status == 206 and not may_be_part:
        raise _BadAnswer("answered with a part, where the whole was asked for")
    encoding = response.headers.get("Content-Encoding", "identity")
    decode = encoding != "identity" and not (keep_gzip and encoding == "gzip")
    length = response.length_remaining
    if not decode and length is not None and length <= limit:
        body = response.read(decode_content=False)
    else:
        # Joining a list of chunks would hold a large page twice.
        buffer = io.BytesIO()
        for chunk in response.stream(_REPLY_CHUNK_SIZE, decode_content=decode):
            buffer.write(chunk)
            if buffer.tell() > limit:
                raise _BadAnswer(over_the_limit(limit))
        body = buffer.getvalue()
    return Reply(str(response.url), response.status, response.headers, body, _has_length(response))


def _close(response: Response) -> None:
    """The connection of a response that was read to its end is already back in its pool, and stays open."""
    response.close()
    response.release_conn()


def _status_error(request: _Request, response: Response, helpers: CredentialHelpers | None) -> HttpError:
    status = response.status
    reason = f"answered HTTP {status} {response.reason or ''}".strip()
    fix = None
    if status in _REFUSED:
        fix = LOGIN_FIX
        failure = helpers.failure(str(response.url)) if helpers else ""
        reason += f", and {failure}" if failure else ""
    elif status == 407:
        fix = _PROXY_FIX
    return request.error(reason, status, fix)


def _root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps an error in several others, whose messages only repeat it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _describe(error: BaseException) -> str:
    cause = _root_cause(error)
    return getattr(cause, "strerror", None) or str(cause) or type(cause).__name__


def _is_proxy_error(error: BaseException) -> bool:
    return isinstance(getattr(error, "reason", error), urllib3.exceptions.ProxyError)


def _connection_fix(error: BaseException) -> str | None:
    if _is_proxy_error(error):
        return _PROXY_FIX
    cause = _root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "if the server has a private CA, add it to the system's certificates or name it in REQUESTS_CA_BUNDLE"
    if isinstance(cause, ssl.SSLError) and "CERTIFICATE_REQUIRED" in str(cause.reason):
        return "set UPDATER_CLIENT_CERT to a PEM file with your certificate and its key"
    return None
