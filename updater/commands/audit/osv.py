"""A client for the OSV API: batched queries for the ids of advisories, then each advisory once."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from updater.system.http import HttpClient, HttpError, Reply

BATCH_SIZE = 1000
"""The most queries that the service takes in one request."""
MAX_PAGES = 100
QUERY_TIMEOUT = 90
"""Seconds. The service may work on a batch for 35 before it answers with the first page."""
SEVERITIES = ("low", "moderate", "high", "critical")

_MAX_RESPONSE_SIZE = 32 * 2**20
_MAX_SUMMARY_LENGTH = 200
_EMBEDDED_MALICIOUS_CODE = "CWE-506"

_Parsed = TypeVar("_Parsed")

log = logging.getLogger(__name__)


class PackageVersion(NamedTuple):
    """What OSV is asked about."""

    name: str
    version: Version


@dataclass(frozen=True)
class AffectedRange:
    """The versions from `introduced` up to `fixed`, or through `last_affected`, or with no end."""

    package: str
    introduced: Version
    fixed: Version | None = None
    last_affected: Version | None = None

    def contains(self, version: Version) -> bool:
        """Return whether a version is affected."""
        if self.fixed and version >= self.fixed:
            return False
        if self.last_affected and version > self.last_affected:
            return False
        return version >= self.introduced


@dataclass(frozen=True, kw_only=True)
class Advisory:
    """One database's record of a vulnerability."""

    id: str
    aliases: frozenset[str]
    summary: str
    ranges: tuple[AffectedRange, ...]
    withdrawn: bool
    rating: str
    """One of `SEVERITIES`, or empty if the database gives none."""
    cvss_vector: str
    is_malware: bool


class _ResultPage(NamedTuple):
    advisory_ids: list[str]
    next_page_token: str


class OsvClient:
    """Asks one OSV service. An answer that is missing or malformed is an HttpError, never an empty result."""

    def __init__(self, url: str) -> None:
        self._http = HttpClient()
        self._url = self._http.register(url).rstrip("/")

    def advisory_ids(self, packages: Sequence[PackageVersion]) -> dict[PackageVersion, list[str]]:
        """Return the ids of the advisories that affect each of these."""
        log.info("asking OSV about %d pins", len(packages))
        advisory_ids: dict[PackageVersion, list[str]] = {package: [] for package in packages}
        page_tokens = dict.fromkeys(packages, "")
        for _ in range(MAX_PAGES):
            pages = self._query(page_tokens)
            for package, page in pages.items():
                advisory_ids[package] += page.advisory_ids
            page_tokens = {package: page.next_page_token for package, page in pages.items() if page.next_page_token}
            if not page_tokens:
                return advisory_ids
        raise HttpError(self._url, f"the answer runs past {MAX_PAGES} pages")

    def advisory(self, advisory_id: str) -> Advisory:
        """Fetch one advisory."""
        reply = self._http.get(f"{self._url}/v1/vulns/{quote(advisory_id, safe='')}", limit=_MAX_RESPONSE_SIZE)
        return _parse(reply, _read_advisory)

    def _query(self, page_tokens: Mapping[PackageVersion, str]) -> dict[PackageVersion, _ResultPage]:
        queries = [_make_query(package, page_token) for package, page_token in page_tokens.items()]
        pages = []
        for start in range(0, len(queries), BATCH_SIZE):
            batch = queries[start : start + BATCH_SIZE]
            url = f"{self._url}/v1/querybatch"
            reply = self._http.post_json(url, {"queries": batch}, limit=_MAX_RESPONSE_SIZE, timeout=QUERY_TIMEOUT)
            results = _parse(reply, _read_results)
            if len(results) != len(batch):
                raise HttpError(reply.url, f"it answered {len(batch)} queries with {len(results)} results")
            pages += results
        return dict(zip(page_tokens, pages, strict=True))


def _make_query(package: PackageVersion, page_token: str) -> dict[str, object]:
    # OSV knows torch 2.5.0, and not 2.5.0+cpu.
    query: dict[str, object] = {
        "package": {"name": package.name, "ecosystem": "PyPI"},
        "version": package.version.public,
    }
    if page_token:
        query["page_token"] = page_token
    return query


def _parse(reply: Reply, read: Callable[[Any], _Parsed]) -> _Parsed:
    try:
        return read(json.loads(reply.body))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise HttpError(reply.url, "this is not an answer of the OSV API") from None


def _read_results(response: Any) -> list[_ResultPage]:
    return [
        _ResultPage([str(record["id"]) for record in result.get("vulns", [])], result.get("next_page_token", ""))
        for result in response["results"]
    ]


def _read_advisory(record: Any) -> Advisory:
    advisory_id = str(record["id"])
    aliases = frozenset(map(str, record.get("aliases") or ()))
    summary = " ".join(str(record.get("summary") or record.get("details") or "").split())
    # The schema leaves this table to each database. These are the keys of GitHub's.
    database_specific = record.get("database_specific") or {}
    rating = str(database_specific.get("severity")).lower().replace("medium", "moderate")
    weaknesses = database_specific.get("cwe_ids") or ()
    # MAL is the prefix of the OpenSSF's database of malicious packages.
    listed_as_malicious = any(name.startswith("MAL-") for name in (advisory_id, *aliases))
    vectors = [str(score["score"]) for score in record.get("severity") or () if score["type"].startswith("CVSS")]
    return Advisory(
        id=advisory_id,
        aliases=aliases,
        summary=summary[:_MAX_SUMMARY_LENGTH],
        ranges=tuple(_read_ranges(record)),
        withdrawn=bool(record.get("withdrawn")),
        rating=rating if rating in SEVERITIES else "",
        cvss_vector=vectors[0][:_MAX_SUMMARY_LENGTH] if vectors else "",
        is_malware=listed_as_malicious or _EMBEDDED_MALICIOUS_CODE in weaknesses,
    )


def _read_ranges(record: Any) -> Iterator[AffectedRange]:
    for affected in record.get("affected") or ():
        package = affected.get("package", {})
        if package.get("ecosystem") != "PyPI":
            continue
        for timeline in affected.get("ranges") or ():
            if timeline["type"] != "GIT":
                yield from _ranges_from_events(canonicalize_name(package["name"]), timeline["events"])


def _ranges_from_events(package: str, events: list[dict[str, str]]) -> Iterator[AffectedRange]:
    timeline = []
    for event in events:
        for kind, text in event.items():
            try:
                # "0" stands for a version that sorts before every other.
                timeline.append((Version("0.dev0" if text == "0" else text), kind))
            except InvalidVersion:
                log.debug("OSV names a version of %s that is not valid: %r", package, text)

    introduced = None
    # Events come in any order. At one version, "fixed" sorts before "introduced", and that before "last_affected".
    for version, kind in sorted(timeline):
        if kind == "introduced":
            introduced = introduced or version
        elif introduced and kind == "fixed":
            yield AffectedRange(package, introduced, fixed=version)
            introduced = None
        elif introduced and kind == "last_affected":
            yield AffectedRange(package, introduced, last_affected=version)
            introduced = None
    if introduced:
        yield AffectedRange(package, introduced)
