"""Reducing the body of a page to what a run needs of it. These functions are pure, so any process can run them."""

from __future__ import annotations

import hashlib
from itertools import islice
from typing import NamedTuple

from updater.index.entries import Entry, Groups, encode_groups, group_by_stem, group_by_version
from updater.index.page_parser import ParsedPage, may_have_secrets, parse_page, render_entries, without_secrets
from updater.system.compression import gunzip

MAX_PAGE_SIZE = 128 * 2**20

_GROUPS_AT_HAND = 12


class Digest(NamedTuple):
    """What a page says, with the files of only its newest versions. `FileList` describes the last two fields."""

    sha256: str
    """Of the body that it was made from."""
    base_href: str
    status: str
    status_reason: str
    labels: list[str]
    at_hand: Groups


class CleanCopy(NamedTuple):
    """A page for the cache: not compressed, so that it can be searched for secrets, and with none in its links."""

    digest: Digest
    body: bytes
    is_masked: bool
    """Whether a link has lost its query or its login."""


def digest_page(
    body: bytes, name: str | None, *, length_was_checked: bool, wants_copy: bool
) -> tuple[Digest, CleanCopy | None]:
    """Return a page's digest, and a clean copy if one is wanted or a link may have a secret. See `parse_page`."""
    text = gunzip(body, MAX_PAGE_SIZE)
    parsed = parse_page(text, name, length_was_checked=length_was_checked)
    digest = _digest(parsed, name, body)
    if not wants_copy and not may_have_secrets(text):
        return digest, None
    masked = without_secrets(parsed)
    copy = render_entries(masked.entries)
    is_masked = masked is not parsed
    return digest, CleanCopy(_digest(masked, name, copy) if is_masked else digest, copy, is_masked)


def all_groups(body: bytes, name: str | None) -> Groups:
    """Return the files under each label of a page that has been digested before."""
    parsed = parse_page(gunzip(body, MAX_PAGE_SIZE), name, length_was_checked=True)
    return encode_groups(_groups(parsed, name).items())


def _digest(parsed: ParsedPage, name: str | None, body: bytes) -> Digest:
    groups = _groups(parsed, name)
    at_hand = encode_groups(islice(groups.items(), _GROUPS_AT_HAND))
    sha256 = hashlib.sha256(body).hexdigest()
    return Digest(sha256, parsed.base_href, parsed.status, parsed.status_reason, list(groups), at_hand)


def _groups(parsed: ParsedPage, name: str | None) -> dict[str, list[Entry]]:
    by_stem = group_by_stem(parsed.entries)
    return group_by_version(name, by_stem) if name else by_stem
