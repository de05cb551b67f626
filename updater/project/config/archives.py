"""[tool.updater.archives], and the mirrors that keep copies of downloads."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from updater.model.values import dataclass
from updater.project.config.table import Table

Attribute = str | int | bool | list[str] | dict[str, str] | dict[str, list[str]]

REPOSITORY_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
TYPES = (
    *("zip", "jar", "war", "aar", "nupkg", "whl", "tar", "tar.gz", "tgz", "tar.xz", "txz", "tar.zst", "tzst"),
    *("tar.bz2", "tbz", "ar", "deb", "7z"),
)
# The attributes of http_archive that are passed on as they are, by type.
_STRINGS = (
    *("add_prefix", "build_file", "build_file_content", "canonical_id", "netrc", "patch_tool"),
    *("remote_module_file_integrity", "workspace_file", "workspace_file_content"),
)
_LISTS = "patch_args", "patch_cmds", "patch_cmds_win", "patches", "remote_module_file_urls"
_STRING_TABLES = "auth_patterns", "files", "remote_file_integrity", "remote_patches", "repo_mapping"
_LIST_TABLES = ("remote_file_urls",)
_NUMBERS = "patch_strip", "remote_patch_strip"
_PASSED_ON = (*_STRINGS, *_LISTS, *_STRING_TABLES, *_LIST_TABLES, *_NUMBERS)
_KEYS = {"url", "sha256", "integrity", "strip_prefix", "type", "mirrors", *_PASSED_ON}

_DIGEST_BITS = {"sha1": 160, "sha256": 256, "sha384": 384, "sha512": 512}
# The bucket is in the host name or, if not, is the first part of the path.
_GCS_URL = re.compile(r"https?://(?:(?P<bucket>[\w.-]+)\.)?storage\.googleapis\.com(?P<path>/.*)?")
_S3_URL = re.compile(
    r"https?://(?:(?P<bucket>[\w.-]+)\.)?s3(?P<endpoint>[.-][\w.-]+)?\.amazonaws\.com(?:\.cn)?(?P<path>/.*)?"
)
_AWS_REGION = re.compile(r"(?<=[.-])[a-z]{2}(?:-[a-z]+)+-[0-9]+$")


class Mirror(NamedTuple):
    """A server that keeps copies of downloads."""

    url: str
    """Where everyone reads it, with no slash at the end."""
    upload: str = ""
    """Where `archive sync` writes: a folder, gs:// or s3://."""
    region: str = ""
    """The AWS region, if the URL names one."""

    def url_of(self, mirror_path: str) -> str:
        """Return the URL of a file on this mirror."""
        return f"{self.url}/{mirror_path}"


@dataclass(frozen=True)
class Archive:
    """One table in [tool.updater.archives]."""

    name: str
    url: str
    sha256: str = ""
    strip_prefix: str | None = None
    """None if it is to be detected."""
    type: str = ""
    mirrors: tuple[Mirror, ...] = ()
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    """Those that are passed on to http_archive."""
    line: int | None = None

    @property
    def mirror_path(self) -> str:
        """Its path on a mirror."""
        return host_and_path(self.url)

    @property
    def remote_files(self) -> list[tuple[tuple[str, ...], str]]:
        """The URLs and the integrity of each patch or file that Bazel downloads besides the archive."""
        attributes: Mapping[str, Any] = self.attributes
        files: list[tuple[tuple[str, ...], str]] = []
        for url, integrity in attributes.get("remote_patches", {}).items():
            files.append(((url,), integrity))
        for name, urls in attributes.get("remote_file_urls", {}).items():
            files.append((tuple(urls), attributes.get("remote_file_integrity", {}).get(name, "")))
        module_file_urls = attributes.get("remote_module_file_urls")
        if module_file_urls:
            files.append((tuple(module_file_urls), attributes.get("remote_module_file_integrity", "")))
        return files


def host_and_path(url: str) -> str:
    """Return a URL without its scheme. By Bazel's convention, that is a download's path on a mirror."""
    return url.partition("://")[2].lstrip("/")


def parse_url(text: str) -> str:
    """Return a URL that may be written into Bazel files. Raises ValueError, without the URL: it may have a password."""
    url = text.strip().partition("#")[0]
    if not re.fullmatch(r"(https?://[^/?]|file:///).*", url):
        raise ValueError("it must start with https://, http:// or file:///")
    if "${" in url or "@" in urlsplit(url).netloc:
        raise ValueError(
            "it is written into Bazel files, so it cannot have a login or a variable; put the login in netrc"
        )
    if not re.fullmatch(r"[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]+", url):
        raise ValueError("Bazel cannot read it: percent-encode spaces and other special characters")
    if {".", ".."} & set(unquote(urlsplit(url).path).split("/")):
        raise ValueError("its path must have no . or .. segment")
    urlsplit(url).port  # noqa: B018 (raises for a bad port)
    return url


def parse_checksum(text: str) -> tuple[str, str]:
    """Return the algorithm and hex digest of a sha256, or of an `integrity` value. Raises ValueError."""
    text = text.strip()
    hex_form = re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text, re.IGNORECASE)
    if hex_form:
        return "sha256", hex_form[1].lower()
    integrity = re.fullmatch(r"(sha[0-9]+)-([A-Za-z0-9+/]+={0,2})", text)
    if integrity:
        algorithm = integrity[1]
        digest = base64.b64decode(integrity[2] + "==")
        if len(digest) * 8 == _DIGEST_BITS.get(algorithm):
            return algorithm, digest.hex()
    raise ValueError("it is neither 64 hex digits nor an integrity value such as sha256-BASE64")


def read_mirrors(table: Table) -> tuple[Mirror, ...]:
    """Read the `mirrors` key of a table. Each entry is a URL, or a table with `url` and `upload`."""
    value = table.values.get("mirrors", [])
    items = value if isinstance(value, list) else [value]
    mirrors: dict[str, Mirror] = {}
    for item in items:
        values = item if isinstance(item, dict) else {"url": item}
        entry = Table(values, table.path, table.text, (*table.keys, "mirrors"))
        entry.allow_only({"url", "upload"})
        url = table.convert("mirrors", parse_url, entry.string("url")).rstrip("/")
        upload = entry.string("upload").strip() or _upload_location(url)
        if "://" in upload and not re.fullmatch(r"(gs|s3)://[\w.-]+(/.*)?|file:///.*", upload):
            raise entry.error("upload", "upload must be a folder, gs://BUCKET/PREFIX or s3://BUCKET/PREFIX")
        mirrors.setdefault(url, Mirror(url, upload.rstrip("/"), _aws_region(url)))
    return tuple(mirrors.values())


def _upload_location(url: str) -> str:
    """The bucket or folder that serves a URL, or nothing if the URL does not tell."""
    if url.startswith("file:"):
        return url
    for scheme, pattern in ("gs", _GCS_URL), ("s3", _S3_URL):
        match = pattern.fullmatch(url)
        if match and (match["bucket"] or match["path"]):
            bucket_and_prefix = (match["bucket"] or "") + (match["path"] or "")
            return f"{scheme}://{bucket_and_prefix.lstrip('/')}"
    return ""


def _aws_region(url: str) -> str:
    match = _S3_URL.fullmatch(url)
    region = _AWS_REGION.search(match["endpoint"] or "") if match else None
    return region[0] if region else ""


def read_archive(name: str, table: Table, mirrors: tuple[Mirror, ...], default_url: str = "") -> Archive:
    """Read an archive's table. A key may be spelled as in Bazel or as in TOML: build_file or build-file."""
    if not REPOSITORY_NAME.fullmatch(name):
        fix = "start with a letter; use letters, digits, . - and _"
        raise table.error("", f"an archive cannot be called {name!r}", fix)
    table.allow_only({*_KEYS, *(key.replace("_", "-") for key in _KEYS)})
    key_of: dict[str, str] = {}
    for key in table.values:
        if key_of.setdefault(key.replace("-", "_"), key) != key:
            raise table.error(key, f"{key} is given twice, in two spellings")
    if "url" not in table and not default_url:
        raise table.error("", f"the archive {name} needs a url")
    if "build_file" in key_of and "build_file_content" in key_of:
        raise table.error(key_of["build_file"], "Bazel takes build_file or build_file_content, not both")
    return Archive(
        name=name,
        url=table.convert("url", parse_url, table.string("url", default_url)),
        sha256=_read_sha256(table),
        strip_prefix=table.string(key_of["strip_prefix"]).strip("/") if "strip_prefix" in key_of else None,
        type=table.choice("type", TYPES, "") if "type" in table else "",
        mirrors=read_mirrors(table) if "mirrors" in table else mirrors,
        attributes={
            attribute: _read_attribute(table, key) for attribute, key in key_of.items() if attribute in _PASSED_ON
        },
        line=table.line("url"),
    )


def _read_sha256(table: Table) -> str:
    sha256 = ""
    for key in "sha256", "integrity":
        if table.string(key):
            algorithm, digest = table.convert(key, parse_checksum, table.string(key))
            if algorithm != "sha256" or sha256 not in ("", digest):
                raise table.error(key, "an archive is pinned by one sha256", f"remove {key}")
            sha256 = digest
    return sha256


def _read_attribute(table: Table, key: str) -> Attribute:
    attribute = key.replace("-", "_")
    if attribute in _STRINGS:
        return table.string(key)
    if attribute in _LISTS:
        return list(table.strings(key))
    if attribute in _STRING_TABLES:
        return table.string_table(key)
    if attribute in _LIST_TABLES:
        entries = table.table(key)
        return {name: list(entries.strings(name)) for name in entries.values}
    number = table.values[key]
    if type(number) is not int:
        raise table.error(key, f"{key} must be a whole number")
    return number
