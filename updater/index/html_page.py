"""The HTML form of the simple repository API (PEP 503), which is also that of a flat page of links."""

from __future__ import annotations

import re
from html.parser import HTMLParser

import msgspec
from packaging.utils import canonicalize_name

from updater.index.entries import Entry
from updater.model.filenames import url_filename

_HEADING_TAGS = ("title", "h1")


class HtmlPage(HTMLParser):
    """The anchors, headings and `<meta>` values of a page."""

    def __init__(self, body: bytes) -> None:
        super().__init__()
        self.base_href = ""
        self.anchors: list[dict[str, str | None]] = []
        self.meta: dict[str, str] = {}
        self._headings: list[str] = []
        self._in_heading = False
        self._ended_tags: set[str] = set()
        self._in_anchor = False

        text = body.decode("utf-8-sig", errors="replace")
        try:
            self.feed(text)
        except AssertionError:
            # This is how some versions of html.parser report a marked section that they do not know.
            raise ValueError("its HTML is damaged") from None
        self._ends_inside_tag = text.rfind("<") > text.rfind(">")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a":
            self._in_anchor = True
            self._in_heading = False
            if attributes.get("href"):
                self.anchors.append(attributes)
        elif tag == "base" and not self.base_href:
            self.base_href = attributes.get("href") or ""
        elif tag == "meta":
            self.meta[attributes.get("name") or ""] = attributes.get("content") or ""
        elif tag in _HEADING_TAGS:
            self._in_heading = True

    def handle_endtag(self, tag: str) -> None:
        self._ended_tags.add(tag)
        if tag == "a":
            self._in_anchor = False
        elif tag in _HEADING_TAGS:
            self._in_heading = False

    def handle_data(self, data: str) -> None:
        if self._in_heading:
            self._headings.append(data.strip())

    def is_cut_short(self, *, length_was_checked: bool) -> bool:
        """Return whether the page stops early. HTML may leave out `</body>` and `</html>`, so that alone is no sign."""
        if self._ended_tags & {"body", "html"}:
            return False
        ends_inside_anchor = self._in_anchor and "a" in self._ended_tags
        if self._ends_inside_tag or ends_inside_anchor:
            return True
        return not length_was_checked

    def is_page_of(self, name: str) -> bool:
        """Return whether the page presents itself as an index's list for a package, as "Links for lib" does."""
        if "pypi:repository-version" in self.meta:
            return True
        for heading in self._headings:
            # The last two are the headings of web servers that list a folder.
            match = re.search(r"(?i)(?:^|links for |index of \S*?|listing for \S*?)([\w.-]+)/?$", heading[:500])
            if match and canonicalize_name(match[1]) == name:
                return True
        return False


def anchor_entry(anchor: dict[str, str | None]) -> Entry:
    """Return the entry that the JSON form would have for an anchor. As in pip, the anchor's text is not used."""
    url, _, fragment = (anchor["href"] or "").strip().partition("#")
    # PEP 714 renamed the attribute.
    metadata = anchor.get("data-core-metadata") or anchor.get("data-dist-info-metadata") or ""
    return Entry(
        filename=url_filename(url),
        url=url,
        requires_python=anchor.get("data-requires-python"),
        yanked=anchor.get("data-yanked") or "data-yanked" in anchor,
        hashes=_raw(_parse_hashes(fragment)),
        upload_time=_raw(anchor.get("data-upload-time")),
        core_metadata=_raw(_parse_hashes(metadata) or metadata == "true"),
    )


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def _parse_hashes(text: str) -> dict[str, str]:
    """Parse `sha256=...`, which may be one of several parameters."""
    return dict(re.findall(r"(?:^|&)(\w+)=([^&]+)", text))
