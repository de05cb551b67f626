"""`${VAR}` in URLs, and keeping what it stands for out of everything that is shown or stored."""

from __future__ import annotations

import os
import re
from urllib.parse import quote

from updater.model.errors import UsageError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
USERINFO = re.compile(r"(?<=://)([^/\s]*)@")
# Hiding a shorter value would garble unrelated words.
_SHORTEST_SECRET = 4

_stand_ins: dict[str, str] = {}


def register_secret(secret: str, stand_in: str = "****") -> None:
    if len(secret) >= _SHORTEST_SECRET:
        for spelling in secret, quote(secret), quote(secret, safe=""):
            _stand_ins.setdefault(spelling, stand_in)


def expand_variables(text: str) -> str:
    """Fill in each `${VAR}`, and treat its value as a secret from now on."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1], "").strip()):
            raise UsageError(f"{match[1]} is not set, and {redact(text)} needs it", fix=f"export {match[1]}=...")
        register_secret(found, match[0])
        return found

    return VARIABLE.sub(value, text)


def without_credentials(url: str) -> str:
    return USERINFO.sub("", url)


def has_literal_credentials(url: str) -> bool:
    """Whether the password, or a token in the user's place, is spelled out and not a `${VAR}`."""
    found = USERINFO.search(url)
    return bool(found and VARIABLE.sub("", found[1].rstrip(":").rpartition(":")[2]))


def redact(text: str) -> str:
    text = USERINFO.sub(lambda found: "****@" if has_literal_credentials(f"://{found[0]}") else found[0], text)
    for secret, stand_in in sorted(_stand_ins.copy().items(), key=lambda item: -len(item[0])):
        text = text.replace(secret, stand_in)
    return text


def contains_secret(data: bytes) -> bool:
    return any(secret.encode() in data for secret in _stand_ins.copy())
