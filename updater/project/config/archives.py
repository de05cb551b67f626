"""[tool.updater.archives], and the mirrors that hold copies of them."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from updater.project.config.table import Table

Attribute = str | int | bool | list[str] | dict[str, str]

REPOSITORY_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
TYPES = (
    *("zip", "jar", "war", "aar", "nupkg", "whl", "tar", "tar.gz", "tgz", "tar.xz", "txz", "tar.zst", "tzst"),
    *("tar.bz2", "tbz", "ar", "deb", "7z"),
)
# What http_archive takes, other than the attributes that are worked out here.
_PASSED_THROUGH: dict[str, type] = {
    **dict.fromkeys(["add_prefix", "build_file", "build_file_content", "canonical_id", "netrc", "patch_tool"], str),
    **dict.fromkeys(["remote_module_file_integrity", "workspace_file", "workspace_file_content"], str),
    **dict.fromkeys(["patch_args", "patch_cmds", "patch_cmds_win", "patches", "remote_module_file_urls"], list),
    **dict.fromkeys(["auth_patterns", "files", "remote_file_integrity", "remote_patches", "repo_mapping"], dict),
    **dict.fromkeys(["patch_strip", "remote_patch_strip"], int),
}
_KEYS = {"url", "sha256", "integrity", "strip_prefix", "type", "mirrors", *_PASSED_THROUGH}


@dataclass(frozen=True)
class Mirror:
    url: str
    """Where everyone reads it, with no slash at the end."""
    upload: str = ""
    """Where `archive sync` writes: a folder, gs:// or s3://."""

    def url_of(self, origin: str) -> str:
        return f"{self.url}/{origin.partition('://')[2].lstrip('/')}"

    def key_of(self, origin: str) -> str:
        """The name of the object that `url_of` serves."""
        parts = urlsplit(origin)
        return unquote(parts.netloc + parts.path).lstrip("/")


@dataclass(frozen=True)
class Archive:
    """What the configuration says of one archive."""

    name: str
    url: str
    sha256: str = ""
    strip_prefix: str | None = None
    """None asks for it to be found."""
    type: str = ""
    mirrors: tuple[Mirror, ...] = ()
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    line: int | None = None


def parse_url(text: str) -> str:
    """Raises ValueError. The message never repeats the URL, which may hold a password."""
    url = text.strip().partition("#")[0]
    if not re.fullmatch(r"(https?://[^/?]|file:///).*", url):
        raise ValueError("it must start with https://, http:// or file:///")
    if "${" in url or "@" in urlsplit(url).netloc:
        raise ValueError("it is written into Bazel files, so it can hold no login or variable; put the login in netrc")
    if not re.fullmatch(r"[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]+", url):
        raise ValueError("Bazel cannot read it: percent-encode spaces and other special characters")
    if {".", ".."} & set(unquote(urlsplit(url).path).split("/")):
        raise ValueError("its path must hold no . or .. segment")
    urlsplit(url).port  # noqa: B018 (raises for a bad port)
    return url


def parse_checksum(text: str) -> tuple[str, str]:
    """The algorithm and hex digest of a sha256, or of an `integrity` value. Raises ValueError."""
    text = text.strip()
    if found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text, re.IGNORECASE):
        return "sha256", found[1].lower()
    if found := re.fullmatch(r"sha(1|256|384|512)-([A-Za-z0-9+/]+={0,2})", text):
        digest = base64.b64decode(found[2] + "==")
        if len(digest) * 8 == (160 if found[1] == "1" else int(found[1])):
            return f"sha{found[1]}", digest.hex()
    raise ValueError("it is neither 64 hex digits nor an integrity value such as sha256-BASE64")


def read_mirrors(table: Table) -> tuple[Mirror, ...]:
    value = table.values.get("mirrors", [])
    mirrors: dict[str, Mirror] = {}
    for item in value if isinstance(value, list) else [value]:
        values = item if isinstance(item, dict) else {"url": item}
        entry = Table(values, table.path, table.text, (*table.keys, "mirrors"))
        entry.allow_only({"url", "upload"})
        url = table.convert("mirrors", parse_url, entry.string("url")).rstrip("/")
        upload = entry.string("upload").strip() or _store_behind(url)
        if "://" in upload and not re.fullmatch(r"(gs|s3)://[\w.-]+(/.*)?|file:///.*", upload):
            raise entry.error("upload", "upload must be a folder, gs://BUCKET/PREFIX or s3://BUCKET/PREFIX")
        mirrors.setdefault(url, Mirror(url, upload.rstrip("/")))
    return tuple(mirrors.values())


def _store_behind(url: str) -> str:
    if found := re.fullmatch(r"https://storage\.googleapis\.com/(.+)", url):
        return f"gs://{found[1]}"
    if found := re.fullmatch(r"https://([\w.-]+)\.s3(?:[.-][\w-]+)?\.amazonaws\.com(/.*)?", url):
        return f"s3://{found[1]}{found[2] or ''}"
    return url if url.startswith("file:") else ""


def read_archive(name: str, table: Table, mirrors: tuple[Mirror, ...], default_url: str = "") -> Archive:
    """Keys may be spelled as in Bazel or as in the rest of the configuration: build_file or build-file."""
    if not REPOSITORY_NAME.fullmatch(name):
        raise table.error(
            "", f"an archive cannot be called {name!r}", "start with a letter; use letters, digits, . - and _"
        )
    table.allow_only({*_KEYS, *(key.replace("_", "-") for key in _KEYS)})
    spelled: dict[str, str] = {}
    for key in table.values:
        if spelled.setdefault(key.replace("-", "_"), key) != key:
            raise table.error(key, f"{key} is given twice, in two spellings")
    if "url" not in table and not default_url:
        raise table.error("", f"the archive {name} needs a url")
    if {"build_file", "build_file_content"} <= spelled.keys():
        raise table.error(spelled["build_file"], "Bazel takes build_file or build_file_content, not both")
    return Archive(
        name=name,
        url=table.convert("url", parse_url, table.string("url", default_url)),
        sha256=_sha256(table),
        strip_prefix=table.string(spelled["strip_prefix"]).strip("/") if "strip_prefix" in spelled else None,
        type=table.choice("type", TYPES, "") if "type" in table else "",
        mirrors=read_mirrors(table) if "mirrors" in table else mirrors,
        attributes={
            attribute: _attribute(table, spelled[attribute], kind)
            for attribute, kind in _PASSED_THROUGH.items()
            if attribute in spelled
        },
        line=table.line("url"),
    )


def _sha256(table: Table) -> str:
    digests = set()
    for key in "sha256", "integrity":
        if table.string(key):
            algorithm, digest = table.convert(key, parse_checksum, table.string(key))
            digests.add(digest)
            if algorithm != "sha256" or len(digests) > 1:
                raise table.error(key, "an archive is pinned by one sha256", f"remove {key}")
    return "".join(digests)


def _attribute(table: Table, key: str, kind: type) -> Attribute:
    if kind is list:
        return list(table.strings(key))
    if kind is dict:
        return table.string_table(key)
    if kind is str:
        return table.string(key)
    if type(number := table.values[key]) is not int:
        raise table.error(key, f"{key} must be a whole number")
    return number
