"""The downloads that Starlark files declare: their URLs and checksums, or why those are not known."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from updater.model.errors import UsageError
from updater.project.config.archives import parse_checksum
from updater.starlark.calls import Call, Query, Span
from updater.starlark.files import StarlarkFiles
from updater.starlark.operations import MORE_KEYWORDS, Unknown, first_unknown
from updater.starlark.scanner import Scanner
from updater.system.paths import workspace_path

# Wrappers keep the rule's name at the end of theirs, as tf_http_archive does.
_HTTP_RULES = "http_archive", "http_file", "http_jar", "archive_override"
_GIT_RULES = "git_repository", "git_override"
_CONTEXT_METHODS = ".download", ".download_and_extract"
_CONTEXT_PARAMETERS = "url", "output", "sha256"
# Other rules pair their keywords by a prefix: jar_urls and jar_sha256.
_URL_KEYWORD = re.compile(r"(\w+_|)urls?")
_CHECKSUM_KEYWORD = re.compile(r"(\w+_|)(?:sha256|integrity)")
_OVERLAY_PREFIX = "remote_file_"
_FORWARDED_PARAMETERS = {"name", "url", "urls", "sha256", "version", MORE_KEYWORDS}


@dataclass(frozen=True)
class Download:
    """One file that Bazel downloads, from the first of its URLs that works."""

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
    def location(self) -> str:
        """`path:line`, or the path alone for a whole file."""
        return f"{self.path}:{self.line}" if self.line else self.path


def find_downloads(base: Path, paths: Sequence[str]) -> list[Download]:
    """Return the downloads in files, and in the Starlark files under folders. Paths are relative to `base`.

    Raise UsageError, naming every file that cannot be read or parsed.
    """
    files = StarlarkFiles(base)
    scanner = Scanner(files, Query(matches=_is_download, is_clue=_is_clue))
    found = [file for path in paths for file in files.repository_files(workspace_path(base, path))]
    for file in found:
        scanner.run(file)
    for file in found:
        scanner.run_unreached(file)
    if scanner.errors:
        raise UsageError.from_findings(scanner.errors)

    downloads = _read_calls(scanner.calls)
    downloads += [Download(gap.path, gap.line, "?", unevaluated=gap.reason) for gap in scanner.gaps]
    return sorted(dict.fromkeys(downloads), key=lambda download: (download.path, download.line))


def _is_clue(word: str) -> bool:
    if word.endswith((*_HTTP_RULES, *_GIT_RULES)) or f".{word}" in _CONTEXT_METHODS:
        return True
    return word in ("url", "urls") or bool(_CHECKSUM_KEYWORD.fullmatch(word))


def _is_download(call: Call) -> bool:
    if call.name.endswith((*_HTTP_RULES, *_GIT_RULES)):
        return True
    if call.name in ("load", "fail", "print"):
        return False
    has_url = "url" in call.keywords or "urls" in call.keywords
    has_checksum = any(map(_CHECKSUM_KEYWORD.fullmatch, call.keywords))
    if call.parameters is not None:
        # A function of this repository counts only where its body shows no download. See _read_calls.
        return has_url and has_checksum and "name" in call.keywords
    if call.name.endswith(_CONTEXT_METHODS) and (has_url or call.arguments):
        return True
    return has_checksum or (has_url and "name" in call.keywords)


def _read_calls(calls: list[Call]) -> list[Download]:
    wrappers = {caller for call in calls for caller in call.callers}
    explained: set[Span] = set()
    placed: list[tuple[Span, Download]] = []
    for call in calls:
        if call in wrappers:
            continue
        chain = _forwarding_chain(call)
        explained.update(inner.span for inner in chain[:-1])
        span = chain[-1].span
        blank = Download(span.path, span.line, _repository_name(chain))
        placed += [(span, download) for download in _read_call(call, blank)]
    # A wrapper cannot be evaluated alone. That is no gap if it was evaluated for its callers.
    return [download for span, download in placed if not (download.unevaluated and span in explained)]


def _forwarding_chain(call: Call) -> list[Call]:
    """A call, then the callers that passed its URL or name down. The last is where a person would edit it."""
    chain = [call]
    for caller in reversed(call.callers):
        has_arguments = caller.arguments or caller.keywords
        if not has_arguments or not _FORWARDED_PARAMETERS & (caller.parameters or set()):
            break
        chain.append(caller)
    return chain


def _repository_name(chain: list[Call]) -> str:
    names = [call.string("name") or call.string("module_name") for call in chain]
    return next(filter(None, names), "?")


def _read_call(call: Call, blank: Download) -> Iterator[Download]:
    if call.name.endswith(_GIT_RULES):
        remote = call.string("remote") or "its remote"
        yield replace(blank, unevaluated=f"{remote} is cloned with git, which is not tried")
        return

    keywords = dict(call.keywords)
    if call.name.endswith(_CONTEXT_METHODS):
        keywords.update(zip(_CONTEXT_PARAMETERS, call.arguments, strict=False))
    for prefix in _prefixes(call, keywords):
        attributes = {name: keywords.get(prefix + name) for name in ("url", "urls", "sha256", "integrity")}
        yield _read_file(blank, attributes, keywords.get(MORE_KEYWORDS))

    integrities = keywords.get("remote_file_integrity") or {}
    for name, urls in _entries(keywords.get("remote_file_urls")):
        integrity = integrities.get(name) if isinstance(integrities, dict) else integrities
        yield _read_file(blank, {"urls": urls, "integrity": integrity})
    for url, integrity in _entries(keywords.get("remote_patches")):
        yield _read_file(blank, {"url": url, "integrity": integrity})


def _prefixes(call: Call, keywords: Mapping[str, Any]) -> list[str]:
    """One prefix for each file that a call downloads. The main file's is empty."""
    prefixes = set()
    if call.name.endswith((*_HTTP_RULES, *_CONTEXT_METHODS)) or "url" in keywords or "urls" in keywords:
        prefixes.add("")
    for keyword, value in keywords.items():
        match = _CHECKSUM_KEYWORD.fullmatch(keyword)
        if call.name.endswith(_HTTP_RULES):
            match = match or _URL_KEYWORD.fullmatch(keyword)
        if match and value:
            prefixes.add(match[1])
    return sorted(prefixes - {_OVERLAY_PREFIX})


def _entries(value: Any) -> list[tuple[Any, Any]]:
    """The entries of a dict attribute. One that is not known counts as one unknown entry."""
    if isinstance(value, dict):
        return [(item if key == MORE_KEYWORDS else key, item) for key, item in value.items()]
    return [(value, value)] if isinstance(value, Unknown) else []


def _read_file(blank: Download, attributes: Mapping[str, Any], more_keywords: Any = None) -> Download:
    urls = [*_as_list(attributes.get("url")), *_as_list(attributes.get("urls"))]
    checksums = {name: attributes[name] for name in ("sha256", "integrity") if attributes.get(name)}
    download = replace(blank, urls=tuple(dict.fromkeys(url for url in urls if isinstance(url, str))))

    values = [*urls, *checksums.values()]
    unknown = first_unknown(values)
    if not unknown and not (urls and checksums):
        unknown = first_unknown([more_keywords])
    if unknown:
        download = replace(download, unevaluated=f"{unknown.source} has no constant value")
    elif not urls or not all(isinstance(value, str) for value in values):
        return replace(download, unevaluated="it has no URL, or a URL or checksum that is not a string")
    elif len(checksums) > 1:
        return replace(download, invalid="it has both sha256 and integrity")

    for name, text in checksums.items():
        if isinstance(text, str):
            download = _with_checksum(download, name, text)
    return download


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []


def _with_checksum(download: Download, attribute: str, text: str) -> Download:
    form = "64 hex digits" if attribute == "sha256" else "like sha256-BASE64"
    invalid = replace(download, invalid=f"its {attribute} is not {form}")
    try:
        algorithm, digest = parse_checksum(text)
    except ValueError:
        return invalid
    # Our configuration takes either form under either key, and a `sha256:` prefix. Bazel does not.
    is_plain_hex = text.lower() == digest
    if ":" in text or is_plain_hex != (attribute == "sha256"):
        return invalid
    return replace(download, algorithm=algorithm, digest=digest)
