"""`${VAR}` in URLs, and keeping secrets out of everything that is shown or stored.

A value is hidden wherever it could leak, and no further: `${PART}` may stand for "simple", and
a package called simple-app must keep its name.
"""

from __future__ import annotations

import os
import re
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from updater.model.errors import UsageError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
USERINFO = re.compile(r"(?<=://)([^/\s]*)@")
MASK = "****"

_URL = re.compile(r"(?<![a-z0-9+])[a-z0-9+]+://[^\s<>\"]+", re.IGNORECASE)
_URL_PART = re.compile(r"[^/?&=#]+")
# A password with an unescaped slash makes the URL invalid, and the error quotes that URL.
_USERINFO_WITH_SLASH = re.compile(r"(?<=://)[^/:@\[]+:(?![0-9]*/|\$\{)[^@]{1,2000}@")
_SECRET_NAME = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)
# The query parameters of signed URLs (S3, GCS, Azure, CloudFront, Akamai), and those that carry a token.
_SECRET_PARAMETER = r"""(?ix)
    (
        (?: [?&] | &amp; | \\u0026 )  # an ampersand is escaped in HTML, and may be in JSON
        (?: [a-z_-]{0,30} (?: signature | token | secret | password | credential | api[-_]?key ) _{0,2}
          | awsaccesskeyid | sig | key | auth | jwt | hmac | hdnts )
        =
    )
    (?! \$\{ ) [^&\s"'<>\#\\)]+
"""

_MIN_SECRET_LENGTH = 4
_MIN_TOKEN_LENGTH = 8


class _StandIn(NamedTuple):
    """What to show in place of a value."""

    text: str
    pattern: re.Pattern[str]
    """Matches the value where it is to be hidden."""
    urls_only: bool
    is_secret: bool
    """Whether data that contains the value may not be stored."""


# Process-wide, because any text on its way out may contain a secret that any layer has read.
_stand_ins: dict[str, _StandIn] = {}


def register_secret(secret: str, stand_in: str = MASK) -> None:
    """Hide a value in all output from now on. A short one is hidden only where it is a whole word."""
    if len(secret) < _MIN_SECRET_LENGTH:
        return
    for spelling in _spellings(secret):
        pattern = re.escape(spelling)
        if len(secret) < _MIN_TOKEN_LENGTH:
            pattern = rf"(?<![\w-]){pattern}(?![\w-])"
        if spelling not in _stand_ins or _stand_ins[spelling].urls_only:
            _stand_ins[spelling] = _StandIn(stand_in, re.compile(pattern), urls_only=False, is_secret=True)


def register_password(password: str, stand_in: str = MASK) -> None:
    """Hide a password, unless it is a plain word such as "test". Masking that in a sentence would give it away."""
    if not _is_plain_word(password):
        register_secret(password, stand_in)


def register_url_tokens(url: str) -> None:
    """Hide the parts of a URL from the environment that look generated. Some indexes take a token in the path."""
    for part in _URL_PART.findall(without_credentials(url)):
        if re.fullmatch(r"[\w-]{16,}", part) and re.search("[0-9]", part):
            _register_url_part(part, MASK)


def _register_url_part(value: str, stand_in: str) -> None:
    if not value:
        return
    may_be_token = len(value) >= _MIN_TOKEN_LENGTH and not _is_plain_word(value)
    for spelling in _spellings(value):
        pattern = re.compile(rf"(?<![\w.%+-]){re.escape(spelling)}(?![\w%+-]|\.\w)")
        _stand_ins.setdefault(spelling, _StandIn(stand_in, pattern, urls_only=True, is_secret=may_be_token))


def _spellings(value: str) -> set[str]:
    return {value, *(quote(value, safe=safe, errors="surrogateescape") for safe in ("/", ""))}


def _is_plain_word(value: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][a-z]{0,11}", value))


def expand_variables(text: str) -> str:
    """Replace each `${VAR}` in a URL or a part of one. From now on, output shows the variable for its value."""
    for name in VARIABLE.findall(text):
        value = _variable_value(name)
        if not value:
            raise UsageError(f"{name} is not set, and {redact(text)} needs it", fix=f"export {name}=...")
        if _SECRET_NAME.search(name):
            register_password(value, f"${{{name}}}")
        if "/" in value:
            register_url_tokens(value)
    for part in _URL_PART.findall(text):
        if VARIABLE.search(part):
            _register_url_part(without_credentials(_substitute(part)).rstrip("/"), part)
    return _substitute(text)


def _substitute(text: str) -> str:
    return VARIABLE.sub(lambda match: _variable_value(match[1]), text)


def _variable_value(name: str) -> str:
    # A value that was pasted, or read from a file, often ends in a newline.
    return os.environ.get(name, "").strip()


def without_credentials(url: str) -> str:
    """Return a URL without its `user:password@`."""
    return USERINFO.sub("", url)


def has_literal_credentials(url: str) -> bool:
    """Return whether a URL's password, or a token in the user's place, is written out and not a `${VAR}`."""
    userinfo = USERINFO.search(url)
    if not userinfo:
        return False
    password_or_token = userinfo[1].rstrip(":").rpartition(":")[2]
    return bool(VARIABLE.sub("", password_or_token))


def is_signed_url(url: str) -> bool:
    """Return whether a URL's query has a signature or token that is written out."""
    return bool(re.search(_SECRET_PARAMETER, url))


def mask_signatures(text: str) -> str:
    """Mask the value of each signature or token in the query strings of a URL or a page of URLs."""
    return re.sub(_SECRET_PARAMETER, rf"\1{MASK}", text)


def redact(text: str) -> str:
    """Return text with every known secret, and every login and signature in a URL, hidden."""
    text = _replace_values(text, urls_only=False)
    if "://" in text:
        text = _URL.sub(lambda match: _redact_url(match[0]), text)
    return text


def excerpt(text: str, length: int = 80) -> str:
    """Return the start of a text, for a message. It is redacted first, since half a login cannot be recognized."""
    return redact(text)[:length]


def _redact_url(url: str) -> str:
    url = USERINFO.sub(partial(_redact_userinfo, url.partition("://")[0]), url)
    if not USERINFO.search(url):
        url = _USERINFO_WITH_SLASH.sub(f"{MASK}@", url)
    return mask_signatures(_replace_values(url, urls_only=True))


def _redact_userinfo(scheme: str, match: re.Match[str]) -> str:
    userinfo = match[1]
    # Over HTTP a user with no password may be a token. Over SSH it is a name such as "git".
    if scheme.endswith("ssh") and ":" not in userinfo:
        return match[0]
    return f"{MASK}@" if has_literal_credentials(f"://{userinfo}@") else match[0]


def _replace_values(text: str, *, urls_only: bool) -> str:
    # Longest first, since one value may contain another.
    for value, stand_in in sorted(_stand_ins.copy().items(), key=lambda item: -len(item[0])):
        if stand_in.urls_only == urls_only and value in text:
            text = stand_in.text.join(stand_in.pattern.split(text))
    return text


def contains_secret(data: bytes) -> bool:
    """Return whether data contains a registered secret, and so may not be written to disk."""
    for value, stand_in in _stand_ins.copy().items():
        is_present = stand_in.is_secret and value.encode(errors="surrogateescape") in data
        if is_present and stand_in.pattern.search(data.decode(errors="surrogateescape")):
            return True
    return False
