"""Quoting a line from a user, an index or a program in a message, without the tokens that it may contain."""

from __future__ import annotations

import re

from updater.system.secrets import USERINFO, VARIABLE, has_literal_credentials, redact

_HOST = re.compile(r"[\w.${}-]+(:[0-9]{1,5})?(?=[/?#]|$)")
_LONG_WORD = re.compile(r"(?<![A-Za-z0-9])(?<!--hash=sha256:)[A-Za-z0-9]{16,}")
_TOKEN_VARIABLE = "${TOKEN}"


def excerpt(line: str, max_length: int = 80) -> str:
    """Return the start of a line, with each URL cut down to its host and anything like a token masked.

    It is redacted before it is cut, since half a login cannot be recognized.
    """
    words = []
    length = 0
    for word in redact(line).split():
        words.append(_LONG_WORD.sub(_mask_if_generated, _without_secrets(word)))
        length += len(words[-1]) + 1
        if length > max_length:
            words[-1] = "..."
            break
    return " ".join(words)


def _without_secrets(word: str) -> str:
    scheme, separator, rest = word.partition("://")
    if not separator:
        login, at, address = word.rpartition("@")
        return f"****@{address}" if at and ":" in login else word
    address = rest.rpartition("@")[2]
    host = _HOST.match(address)
    if not host:
        return f"{scheme}://..."
    has_more = address[host.end() :].strip("/")
    return f"{scheme}://{host[0]}/..." if has_more else f"{scheme}://{host[0]}"


def _mask_if_generated(word: re.Match[str]) -> str:
    return "****" if _looks_generated(word[0]) else word[0]


def _looks_generated(text: str) -> bool:
    """A word of a name or a path has letters of one case, and no digits."""
    return any(not (word.isalpha() and word[1:].islower()) for word in _LONG_WORD.findall(text))


def url_for_configuration(url: str) -> str:
    """Return an index's URL for a suggested setting, with a variable in place of anything like a token."""
    if has_literal_credentials(url):
        user, has_password, _ = USERINFO.findall(url)[0].rstrip(":").partition(":")
        keeps_user = has_password and not _looks_generated(user)
        login = f"{user}:{_TOKEN_VARIABLE}" if keeps_user else _TOKEN_VARIABLE
        url = USERINFO.sub(lambda _: f"{login}@", url, count=1)
    elif "@" in USERINFO.sub("", url):
        # A password with an unescaped slash.
        url = f"{url.partition('://')[0]}://USER:{_TOKEN_VARIABLE}@{url.rpartition('@')[2]}"
    address, has_query, _ = url.partition("?")
    parts = address.split("/")
    for index, part in enumerate(parts[3:], 3):
        if _looks_generated(VARIABLE.sub("", part)):
            parts[index] = _TOKEN_VARIABLE
    return "/".join(parts) + ("?..." if has_query else "")
