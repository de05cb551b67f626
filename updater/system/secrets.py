"""`${VAR}` in URLs, and keeping secrets out of everything that is shown or stored.

A secret is known by where it came from, never by how it looks. It is a login, whatever a variable puts into an
address, or a query. A variable's value is hidden in addresses and no further: `${PART}` may stand for "simple",
and a package called simple-app must keep its name.
"""

from __future__ import annotations

import os
import re
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, unquote

from updater.model.errors import UsageError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
USERINFO = re.compile(r"(?<=://)([^/\s]*)@")
MASK = "****"

_URL = re.compile(r"(?<![a-z0-9+])[a-z0-9+]+://[^\s<>\"]+", re.IGNORECASE)
_URL_PART = re.compile(r"[^/?&=#]+")
_SCHEME = re.compile(r"^https?://", re.IGNORECASE)
_QUERY = re.compile(r"\?([^#']*[^#'.,:;)])")
# A password with an unescaped slash makes the URL invalid, and the error quotes that URL.
_USERINFO_WITH_SLASH = re.compile(r"(?<=://)[^/:@\[]+:(?![0-9]*/|\$\{)[^@]{1,2000}@")
# As in `?raw=true`. These have no room for a secret.
_FLAG_VALUES = ("0", "1", "false", "true")

_MIN_SECRET_LENGTH = 4
_MAX_WORD_LENGTH = 7
"""A value this short is hidden only as a whole word, since it is part of too many others."""


class _StandIn(NamedTuple):
    """What to show in place of a value."""

    text: str
    pattern: re.Pattern[str]
    """Matches the value where it is to be hidden."""
    in_urls: str | None
    """The start of the URLs in which it is hidden. None for a login, which is hidden in any text."""

    def applies_to(self, url: str | None) -> bool:
        if self.in_urls is None or url is None:
            return self.in_urls is None and url is None
        return url.startswith(self.in_urls)


# Process-wide, because any text on its way out may contain a secret that any layer has read.
_stand_ins: dict[tuple[str, str | None], _StandIn] = {}


def register_secret(secret: str, stand_in: str = MASK) -> None:
    """Hide a value in all output from now on."""
    if len(secret) >= _MIN_SECRET_LENGTH:
        _register(secret, stand_in, in_urls=None)


def register_password(password: str, stand_in: str = MASK) -> None:
    """Hide a password in all output. One such as "test" is hidden only in URLs: a sentence would give it away."""
    if not re.fullmatch("[A-Za-z][a-z]{0,11}", password):
        register_secret(password, stand_in)


def _register(value: str, stand_in: str, *, in_urls: str | None) -> None:
    for spelling in _spellings(value):
        _stand_ins.setdefault((spelling, in_urls), _StandIn(stand_in, _pattern(spelling), in_urls))


def _spellings(value: str) -> set[str]:
    return {value, unquote(value), *(quote(value, safe=safe, errors="surrogateescape") for safe in ("/", ""))}


def _pattern(value: str) -> re.Pattern[str]:
    if len(value) > _MAX_WORD_LENGTH:
        return re.compile(re.escape(value), re.IGNORECASE)
    return re.compile(rf"(?<![\w.%+-]){re.escape(value)}(?![\w%+-]|\.\w)")


def expand_variables(text: str) -> str:
    """Replace each `${VAR}` in a URL or a login. Raises UsageError if one is not set."""
    for name in VARIABLE.findall(text):
        if not _variable_value(name):
            raise UsageError(f"{name} is not set, and {redact(text)} needs it", fix=f"export {name}=...")
    return substitute_variables(text)


def substitute_variables(text: str) -> str:
    """Replace each `${VAR}` that is set, and leave the others."""
    return VARIABLE.sub(lambda match: _variable_value(match[1]) or match[0], text)


def _variable_value(name: str) -> str:
    # A value that was pasted, or read from a file, often ends in a newline.
    return os.environ.get(name, "").strip()


def register_address(written_url: str) -> None:
    """From now on, hide in every URL what the variables of this one put into it."""
    written = without_credentials(written_url)
    for part in filter(VARIABLE.search, _URL_PART.findall(written)):
        value = _bare_address(substitute_variables(part))
        if value:
            _register(value, part, in_urls="")
    # On other hosts the folders of a value are left alone, or "simple" would be hidden in the address of every index.
    site = "/".join(_bare_address(substitute_variables(written)).split("/")[:3])
    for part in variable_parts(written):
        if part not in site:
            _register(part, MASK, in_urls=f"{site}/")


def variable_parts(written_url: str) -> list[str]:
    """Return each host, folder and parameter that variables put into an address, in every spelling. Longest first."""
    parts: set[str] = set()
    for name in VARIABLE.findall(without_credentials(written_url)):
        value = _variable_value(name)
        # The value of UPDATER_INDEX_URL may name variables in its turn.
        for part in _URL_PART.findall(_SCHEME.sub("", substitute_variables(without_credentials(value)))):
            parts |= _spellings(part) | {re.sub(r":[0-9]+$", "", part)}
    return sorted(filter(None, parts), key=lambda part: (-len(part), part))


def mask_variables(text: str, written_url: str) -> str:
    """Hide what the variables of an address gave, in text that it led to: a link on its page, or an error."""
    parts = variable_parts(written_url)
    if not parts:
        return text
    written = _bare_address(written_url)
    pieces = text.split(_bare_address(substitute_variables(written)))
    for part in parts:
        pieces = [_pattern(part).sub(MASK, piece) for piece in pieces]
    return written.join(pieces)


def _bare_address(url: str) -> str:
    return without_query(without_credentials(url)).rstrip("/")


def without_credentials(url: str) -> str:
    """Return a URL without its `user:password@`."""
    return USERINFO.sub("", url)


def without_query(url: str) -> str:
    """Return a URL up to its query, which may be a signature in any format."""
    return url.partition("?")[0]


def has_literal_credentials(url: str) -> bool:
    """Return whether a URL's password, or a token in the user's place, is written out and not a `${VAR}`."""
    userinfo = USERINFO.search(url)
    # Over HTTP a user with no password may be a token. Over SSH it is a name such as "git".
    if not userinfo or (url[: userinfo.start()].endswith("ssh://") and ":" not in userinfo[1]):
        return False
    password_or_token = userinfo[1].rstrip(":").rpartition(":")[2]
    return bool(VARIABLE.sub("", password_or_token))


def has_literal_query(url: str) -> bool:
    """Return whether a URL's query has a value that is written out, and is more than a flag."""
    query = url.partition("#")[0].partition("?")[2]
    values = [parameter.partition("=")[2] or parameter for parameter in query.split("&") if parameter]
    return not all(VARIABLE.fullmatch(value) or value.lower() in _FLAG_VALUES for value in values)


def mask_query(url: str) -> str:
    """Return a URL with its query masked, if that is written out."""
    return _QUERY.sub(lambda query: f"?{MASK}" if has_literal_query(query[0]) else query[0], url, count=1)


def redact(text: str) -> str:
    """Return text with every known secret, and every login and query in a URL, hidden."""
    text = _replace_values(text, url=None)
    if "://" in text:
        text = _URL.sub(lambda match: _redact_url(match[0]), text)
    return text


def _redact_url(url: str) -> str:
    url = USERINFO.sub(partial(_redact_userinfo, url.partition("://")[0]), url)
    if not USERINFO.search(url):
        url = _USERINFO_WITH_SLASH.sub(f"{MASK}@", url)
    return mask_query(_replace_values(url, url=without_credentials(url)))


def _redact_userinfo(scheme: str, match: re.Match[str]) -> str:
    return f"{MASK}@" if has_literal_credentials(f"{scheme}://{match[1]}@") else match[0]


def _replace_values(text: str, *, url: str | None) -> str:
    """Hide the logins in any text or, if the text is a `url`, the values of variables."""
    # Longest first, since one value may contain another.
    for (value, _), stand_in in sorted(_stand_ins.copy().items(), key=lambda item: -len(item[0][0])):
        if value in text and stand_in.applies_to(url):
            text = stand_in.text.join(stand_in.pattern.split(text))
    return text


def has_logins() -> bool:
    """Return whether any password or token is registered."""
    return any(stand_in.in_urls is None for stand_in in _stand_ins.copy().values())


def contains_login(data: bytes) -> bool:
    """Return whether data contains a registered password or token, and so may not be written to disk."""
    for (value, _), stand_in in _stand_ins.copy().items():
        is_present = stand_in.in_urls is None and value.encode(errors="surrogateescape") in data
        if is_present and stand_in.pattern.search(data.decode(errors="surrogateescape")):
            return True
    return False
