"""A download that a Starlark file declares: its URLs and checksum, or why they are not known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from updater.project.config.archives import parse_checksum
from updater.starlark.values import Unknown, first_unknown

_RULES = "http_archive", "http_file", "http_jar", "archive_override"


@dataclass(frozen=True)
class Stanza:
    path: str
    line: int
    name: str
    urls: tuple[str, ...] = ()
    algorithm: str = "sha256"
    digest: str = ""
    unevaluated: str = ""
    """Why some of it is not known."""
    invalid: str = ""
    """Why Bazel would refuse it."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


def is_rule(name: str) -> bool:
    """Wrappers keep the rule's name at the end of theirs, as tf_http_archive does."""
    return name.endswith(_RULES)


def is_download(name: str, keywords: Mapping[str, object]) -> bool:
    has = keywords.keys() & {"url", "urls"} and keywords.keys() & {"sha256", "integrity"}
    return is_rule(name) or bool(has and "name" in keywords)


def read_stanza(path: str, line: int, keywords: Mapping[str, Any]) -> Stanza:
    """The key `**` stands for keywords that are not known."""
    name = keywords.get("name") or keywords.get("module_name")
    stanza = Stanza(path, line, name if isinstance(name, str) else "?")
    listed = keywords.get("urls") or []
    urls = [*filter(None, [keywords.get("url")]), *(listed if isinstance(listed, list | tuple) else [listed])]
    checksums = {key: keywords[key] for key in ("sha256", "integrity") if keywords.get(key)}
    stanza = replace(stanza, urls=tuple(dict.fromkeys(url for url in urls if isinstance(url, str))))
    if unknown := first_unknown([*urls, *checksums.values(), *([] if urls and checksums else [keywords.get("**")])]):
        stanza = replace(stanza, unevaluated=f"{unknown.source} has no constant value")
    elif not urls or not all(isinstance(each, str) for each in [*urls, *checksums.values()]):
        return replace(stanza, unevaluated="it has no URL, or a URL or checksum that is not a string")
    if len(checksums) > 1 and not unknown:
        return replace(stanza, invalid="it has both sha256 and integrity")
    for key, text in checksums.items():
        if not isinstance(text, Unknown):
            stanza = _with_checksum(stanza, key, str(text) if isinstance(text, str) else "")
    return stanza


def _with_checksum(stanza: Stanza, key: str, text: str) -> Stanza:
    try:
        algorithm, digest = parse_checksum(text)
    except ValueError:
        algorithm = digest = ""
    if not digest or (key == "sha256") != (text.lower() == digest) or ":" in text:
        form = "64 hex digits" if key == "sha256" else "like sha256-BASE64"
        return replace(stanza, invalid=f"its {key} is not {form}")
    return replace(stanza, algorithm=algorithm, digest=digest)
