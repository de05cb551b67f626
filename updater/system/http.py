"""The one HTTP client: credentials, retries, time-outs and size limits."""

from __future__ import annotations

import hashlib
import os
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.util import Retry, create_urllib3_context

from updater import __version__
from updater.model.errors import EnvironmentFailure, UsageError
from updater.system.secrets import USERINFO, expand_variables, redact, register_secret, without_credentials

CONNECTIONS = 32
_CHUNK = 2**20
_LONGEST_WAIT = 60
_Result = TypeVar("_Result")


class HttpError(EnvironmentFailure):
    def __init__(self, url: str, reason: str, status: int | None = None, fix: str | None = None) -> None:
        # A query string may be a signature.
        super().__init__(redact(f"{url.partition('?')[0]}: {reason}"), fix=fix)
        self.reason, self.status = redact(reason), status
        """`status` is None where the server gave no usable answer."""


@dataclass(frozen=True)
class Reply:
    url: str
    """After redirects."""
    status: int
    headers: Mapping[str, str]
    body: bytes


class _Adapter(HTTPAdapter):
    """Shares one TLS context, since loading the CA bundle for each connection costs more than the requests do."""

    def __init__(self, retry: Retry) -> None:
        super().__init__(pool_maxsize=CONNECTIONS, max_retries=retry)
        self._context: ssl.SSLContext | None = None
        self._mutex = threading.Lock()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https":
            return host, {}
        with self._mutex:
            if self._context is None:
                names = "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"
                bundle = next(filter(None, map(os.environ.get, names)), requests.utils.DEFAULT_CA_BUNDLE_PATH)
                context = create_urllib3_context()
                try:
                    context.load_verify_locations(*((None, bundle) if Path(bundle).is_dir() else (bundle,)))
                except OSError as error:
                    raise EnvironmentFailure(f"cannot load the CA bundle {bundle}: {error.strerror}") from None
                self._context = context
        return host, {"ssl_context": self._context, "cert_reqs": "CERT_REQUIRED"}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The shared context already requires and verifies certificates."""


class HttpClient:
    """Safe to share between threads. URLs may hold `${VAR}` only where they come through `register`."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline
        self._timeout = _number("UPDATER_TIMEOUT", 30) or None
        self._retries = retries()
        self._logins: dict[str, tuple[str, str]] = {}
        self._settings: dict[str, dict[str, Any]] = {}
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"hermetic-updater/{__version__}"
        retry = Retry(
            total=self._retries,
            backoff_factor=0.2,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
            retry_after_max=_LONGEST_WAIT,
        )
        adapter = _Adapter(retry)
        self._session.mount("http://", adapter)
        self._session.mount("https://", adapter)

    def register(self, url: str) -> str:
        """Expand a URL that the user wrote, and return it without its login.

        The login is sent with later requests under that URL, and to the same host where no other login fits.
        """
        # Split before expanding, so that a token may hold `/` or `@`.
        url = url if "://" in url else expand_variables(url)
        userinfo = USERINFO.search(url)
        plain = expand_variables(without_credentials(url))
        if userinfo:
            user, _, password = (unquote(expand_variables(part)) for part in userinfo[1].partition(":"))
            register_secret(password or user)
            self._logins[plain.rstrip("/") + "/"] = user, password
            self._logins.setdefault(_origin(plain), (user, password))
        return plain

    def login(self, url: str) -> tuple[str, str] | None:
        prefixes = [prefix for prefix in self._logins.copy() if f"{url}/".startswith(prefix)]
        return self._logins[max(prefixes, key=len)] if prefixes else None

    def get(self, url: str, *, limit: int, headers: Mapping[str, str] | None = None) -> Reply:
        return self.stream(url, lambda response: _read(url, response, limit), headers=headers)

    def post_json(self, url: str, payload: object, *, limit: int) -> Reply:
        """For queries only, since it is retried."""
        return self.stream(url, lambda response: _read(url, response, limit), payload=payload)

    def download(self, url: str, into: IO[bytes] | None = None, progress: Callable[[int], None] | None = None) -> str:
        """Stream a file's exact bytes, and return their sha256. `progress` gets the count so far."""
        return self.stream(
            url, lambda response: save(response, into, progress), headers={"Accept-Encoding": "identity"}
        )

    def stream(
        self,
        url: str,
        consume: Callable[[requests.Response], _Result],
        *,
        headers: Mapping[str, str] | None = None,
        payload: object = None,
    ) -> _Result:
        """Hand a successful response to `consume`, again from the start if its body breaks off."""
        if self.offline:
            raise HttpError(url, "this is needed and is not in the cache", fix="run again without --offline")
        attempt = 0
        while True:
            with self._send(url, headers, payload) as response:
                if response.status_code >= 400:
                    raise _refused(url, response)
                try:
                    return consume(response)
                except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                    if attempt == self._retries:
                        raise HttpError(url, f"the answer broke off ({_cause(error)})") from None
            time.sleep(0.2 * attempt)
            attempt += 1

    def _send(self, url: str, headers: Mapping[str, str] | None, payload: object) -> requests.Response:
        try:
            # Session.request would read netrc and scan the environment for every request.
            if (settings := self._settings.get(origin := _origin(url))) is None:
                netrc = requests.utils.get_netrc_auth(url)
                register_secret(netrc[1] if netrc else "")
                settings = self._settings[origin] = {"netrc": netrc, "proxies": requests.utils.get_environ_proxies(url)}
            login = self.login(url) or settings["netrc"]
            request = requests.Request(
                "GET" if payload is None else "POST",
                url,
                headers={**self._session.headers, **(headers or {})},
                json=payload,
                auth=login and (login[0].encode(), login[1].encode()),
            )
            return self._session.send(
                request.prepare(), stream=True, timeout=self._timeout, proxies=settings["proxies"]
            )
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise HttpError(url, f"cannot be reached ({_cause(error)})") from None


def save(response: requests.Response, into: IO[bytes] | None, progress: Callable[[int], None] | None = None) -> str:
    """Copy a body as it was sent: some servers label a .tar.gz as gzip-encoded, and its hash is that of the archive."""
    digest, size = hashlib.sha256(), 0
    if into:
        into.seek(0)
        into.truncate()
    for chunk in response.raw.stream(_CHUNK, decode_content=False):
        digest.update(chunk)
        size += len(chunk)
        if into:
            into.write(chunk)
        if progress:
            progress(size)
    if into:
        into.flush()
    return digest.hexdigest()


def _read(url: str, response: requests.Response, limit: int) -> Reply:
    chunks, size = [], 0
    for chunk in response.iter_content(_CHUNK):
        size += len(chunk)
        if size > limit:
            raise HttpError(url, f"the answer is over the limit of {limit >> 20} MiB")
        chunks.append(chunk)
    return Reply(response.url, response.status_code, response.headers, b"".join(chunks))


def _refused(url: str, response: requests.Response) -> HttpError:
    status = response.status_code
    fix = "check the login, in the URL as user:${TOKEN}@ or in netrc" if status in (401, 403) else None
    return HttpError(url, f"answered HTTP {status} {response.reason or ''}".strip(), status, fix)


def _cause(error: BaseException) -> str:
    """The innermost reason, without the layers that requests and urllib3 wrap around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}/"


def retries() -> int:
    return int(_number("UPDATER_RETRIES", 4))


def _number(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal():
        raise UsageError(f"{name} must be a number, not {text!r}")
    return float(text)
