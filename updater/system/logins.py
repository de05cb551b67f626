"""Finding the login for a request: in a URL that the user wrote, in netrc, or with the `keyring` command."""

from __future__ import annotations

import base64
import json
import logging
import os
import shutil
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from updater.model.errors import EnvironmentFailure
from updater.system import process
from updater.system.secrets import (
    MASK,
    USERINFO,
    VARIABLE,
    expand_variables,
    register_address,
    register_password,
    without_credentials,
)
from updater.system.threads import ComputeOnce

_KEYRING_TIMEOUT = 120

log = logging.getLogger(__name__)


class Login(NamedTuple):
    """A user and password for HTTP basic authentication."""

    user: str
    password: str

    def header(self) -> str:
        """Return the value of an Authorization header."""
        return "Basic " + base64.b64encode(os.fsencode(f"{self.user}:{self.password}")).decode()


class _Site(NamedTuple):
    """A URL that the user wrote, after expansion, and the login that it contained."""

    url: str
    login: Login | None


class Logins:
    """The logins of one run. A login is only ever sent to the scheme, host and port that it was given for."""

    def __init__(self) -> None:
        self._sites: dict[str, _Site] = {}
        self._netrc: ComputeOnce[Login | None] = ComputeOnce()
        self._keyring: ComputeOnce[Login | None] = ComputeOnce()
        self._accepted: dict[tuple[str, str], Login] = {}

    def register(self, written_url: str) -> str:
        """Expand the variables of a URL that the user wrote, keep its login, and return it without the login."""
        if written_url not in self._sites:
            register_address(written_url)
            self._sites[written_url] = _parse_site(written_url)
        return self._sites[written_url].url

    def find(self, url: str, written_url: str = "") -> Login | None:
        """Return the login to send to `url`. `written_url` is the registered URL that led there, if any."""
        accepted = self._accepted.get((origin(url), written_url))
        if accepted:
            return accepted
        site = self._site_with_login(url, written_url)
        if not site or not site.login:
            return self._from_netrc(url)
        if site.login.password:
            return site.login
        # A user with no password is either a token, or a name whose password is kept elsewhere.
        from_netrc = self._from_netrc(url)
        if from_netrc and from_netrc.user == site.login.user:
            return from_netrc
        return self._from_keyring(site.url, site.login.user) or site.login

    def find_another(self, url: str, written_url: str, refused: Login | None) -> Login | None:
        """Return a login to try after HTTP 401, if the request had no password. Later requests start with it."""
        if refused and refused.password:
            return None
        site = self._sites.get(written_url)
        service = site.url if site and origin(site.url) == origin(url) else origin(url)
        login = self._from_netrc(url)
        if not login and not refused:
            login = self._from_keyring(service, user="")
        if not login or login == refused:
            return None
        self._accepted[origin(url), written_url] = login
        return login

    def _site_with_login(self, url: str, written_url: str) -> _Site | None:
        """The site that led to the URL or, as in pip, the one on its host with the most similar path."""
        sites = [site for site in self._sites.copy().values() if site.login and origin(site.url) == origin(url)]
        own_site = self._sites.get(written_url)
        if own_site in sites:
            return own_site
        return max(sites, key=lambda site: _shared_segments(site.url, url), default=None)

    def _from_netrc(self, url: str) -> Login | None:
        return self._netrc.get(origin(url), lambda: _read_netrc(url))

    def _from_keyring(self, service: str, user: str) -> Login | None:
        if os.environ.get("UPDATER_KEYRING", "").strip().lower() not in ("1", "true"):
            return None
        # As in pip, an entry for the whole URL comes before one for its host.
        host = urlsplit(service).netloc
        return self._keyring.get((service, user), lambda: _ask_keyring(service, user) or _ask_keyring(host, user))


def origin(url: str) -> str:
    """Return the scheme, host and port of a URL, spelled the same for all URLs that share them."""
    return _origin_of("/".join(url.split("/", 3)[:3]))


@cache
def _origin_of(start_of_url: str) -> str:
    parts = urlsplit(without_credentials(start_of_url))
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}/"


def _shared_segments(first_url: str, second_url: str) -> int:
    count = 0
    for first, second in zip(first_url.rstrip("/").split("/"), second_url.split("/"), strict=False):
        if first != second:
            break
        count += 1
    return count


def _parse_site(written_url: str) -> _Site:
    # A variable may stand for a whole URL. Otherwise split first, so that a token may contain `/` or `@`.
    template = written_url if "://" in written_url else expand_variables(written_url)
    url = expand_variables(without_credentials(template))
    userinfo = USERINFO.search(template) or USERINFO.search(url)
    if not userinfo:
        return _Site(url, None)

    # A user with no password may be a token.
    user_template, _, password_template = userinfo[1].partition(":")
    secret_template = password_template or user_template
    secret = expand_variables(secret_template)
    register_password(secret, secret_template if VARIABLE.fullmatch(secret_template) else MASK)

    # One variable may stand for `user:password`.
    user, _, password = expand_variables(userinfo[1]).partition(":")
    register_password(unquote(password))
    return _Site(without_credentials(url), Login(unquote(user), unquote(password)))


def _read_netrc(url: str) -> Login | None:
    # Importing requests is slow, and most machines have no netrc.
    paths = os.environ.get("NETRC", ""), "~/.netrc", "~/_netrc"
    if not any(map(os.path.exists, map(os.path.expanduser, paths))):
        return None
    from requests.utils import get_netrc_auth

    entry = get_netrc_auth(url)
    if not entry:
        return None
    log.debug("netrc has a login for %s", origin(url))
    register_password(entry[1])
    return Login(*entry)


def _ask_keyring(service: str, user: str) -> Login | None:
    """Run the `keyring` command. It is not imported, because its backends are installed beside the command."""
    program = shutil.which("keyring")
    if not program:
        fix = "install keyring with the backend for your index, or unset UPDATER_KEYRING"
        raise EnvironmentFailure("UPDATER_KEYRING is set, and there is no keyring command on PATH", fix=fix)
    arguments = ["get", service, user] if user else ["--mode=creds", "--output=json", "get", service]
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    outcome = process.run([program, *arguments], env=environment, timeout=_KEYRING_TIMEOUT)
    if outcome.timed_out:
        raise EnvironmentFailure(f"keyring did not answer in {_KEYRING_TIMEOUT} s")
    if outcome.code or not outcome.stdout.strip():
        return None
    login = Login(user, outcome.stdout.rstrip("\r\n")) if user else _parse_credentials(outcome.stdout)
    register_password(login.password)
    return login


def _parse_credentials(output: str) -> Login:
    try:
        credentials = json.loads(output)
        return Login(str(credentials["username"]), str(credentials["password"]))
    except (ValueError, KeyError, TypeError):
        fix = "upgrade keyring to 25.2.1 or later, or put the user in the URL"
        raise EnvironmentFailure("the answer of keyring cannot be read", fix=fix) from None
