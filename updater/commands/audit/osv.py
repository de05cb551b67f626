"""The OSV API: batched queries for ids, then each advisory once."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from updater.system.http import HttpClient, HttpError, Reply

BATCH = 1000
"""The most queries that the service takes in one request."""
MAX_PAGES = 100
_MAX_ANSWER = 32 * 2**20
_Read = TypeVar("_Read")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Span:
    """Versions from `introduced` up to `fixed`, or through `last`, or with no end."""

    package: str
    introduced: Version
    fixed: Version | None = None
    last: Version | None = None

    def holds(self, version: Version) -> bool:
        return (
            self.introduced <= version
            and not (self.fixed and version >= self.fixed)
            and not (self.last and version > self.last)
        )


@dataclass(frozen=True)
class Advisory:
    id: str
    aliases: frozenset[str]
    summary: str
    spans: tuple[Span, ...]
    withdrawn: bool


class Osv:
    def __init__(self, url: str) -> None:
        self._http = HttpClient()
        self._url = self._http.register(url).rstrip("/")

    def ids(self, pins: Sequence[tuple[str, Version]]) -> dict[tuple[str, Version], list[str]]:
        log.info("asking OSV about %d pins", len(pins))
        found: dict[tuple[str, Version], list[str]] = {pin: [] for pin in pins}
        pending = dict.fromkeys(pins, "")
        for _ in range(MAX_PAGES):
            asked, pending = list(pending.items()), {}
            for start in range(0, len(asked), BATCH):
                batch = asked[start : start + BATCH]
                for (pin, _), (ids, token) in zip(batch, self._query(batch), strict=True):
                    found[pin] += ids
                    # Only the queries that have more are sent again.
                    pending |= {pin: token} if token else {}
            if not pending:
                return found
        raise HttpError(self._url, f"the answer runs past {MAX_PAGES} pages")

    def _query(self, batch: list[tuple[tuple[str, Version], str]]) -> list[tuple[list[str], str]]:
        def read(answer: Any) -> list[tuple[list[str], str]]:
            if len(results := answer["results"]) != len(batch):
                raise ValueError
            return [
                ([str(each["id"]) for each in result.get("vulns", [])], result.get("next_page_token", ""))
                for result in results
            ]

        queries = [
            # OSV knows torch 2.5.0, and not 2.5.0+cpu.
            {"package": {"name": name, "ecosystem": "PyPI"}, "version": version.public}
            | ({"page_token": token} if token else {})
            for (name, version), token in batch
        ]
        return _parse(self._http.post_json(f"{self._url}/v1/querybatch", {"queries": queries}, limit=_MAX_ANSWER), read)

    def advisory(self, id: str) -> Advisory:
        return _parse(self._http.get(f"{self._url}/v1/vulns/{quote(id, safe='')}", limit=_MAX_ANSWER), _advisory)


def _parse(reply: Reply, read: Callable[[Any], _Read]) -> _Read:
    try:
        return read(json.loads(reply.body))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise HttpError(reply.url, "this is not an answer of the OSV API") from None


def _advisory(record: Any) -> Advisory:
    spans = [
        span
        for affected in record.get("affected", [])
        if affected.get("package", {}).get("ecosystem") == "PyPI"
        for each in affected.get("ranges", [])
        if each["type"] != "GIT"
        for span in _spans(canonicalize_name(affected["package"]["name"]), each["events"])
    ]
    summary = " ".join(str(record.get("summary") or record.get("details") or "").split())
    aliases = frozenset(map(str, record.get("aliases") or ()))
    return Advisory(str(record["id"]), aliases, summary[:200], tuple(spans), bool(record.get("withdrawn")))


def _spans(package: str, events: list[dict[str, str]]) -> list[Span]:
    points = []
    for kind, text in (pair for event in events for pair in event.items()):
        try:
            points.append((Version("0.dev0" if text == "0" else text), kind))
        except InvalidVersion:
            continue
    spans, start = [], None
    # Events come in any order. At one version, "fixed" sorts before "introduced", and that before "last_affected".
    for version, kind in sorted(points):
        if kind == "introduced":
            start = start or version
        elif start and kind in ("fixed", "last_affected"):
            spans.append(Span(package, start, version) if kind == "fixed" else Span(package, start, last=version))
            start = None
    return [*spans, Span(package, start)] if start else spans
