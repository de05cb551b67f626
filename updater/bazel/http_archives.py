"""The stanza of an archive: its verified mirrors first, then its origin."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass

from updater.archives.lock import GOOD, Record
from updater.bazel.syntax import call, comment
from updater.project.config.archives import Archive
from updater.project.config.bazel import RULES_PYTHON, RulesRelease

HTTP_RULES = "@bazel_tools//tools/build_defs/repo:http.bzl"

_SUFFIXES = {
    "zip": (".zip", ".jar", ".war", ".aar"),
    "tar.gz": (".tar.gz", ".tgz"),
    "tar.xz": (".tar.xz", ".txz"),
    "tar.zst": (".tar.zst", ".tzst"),
    "ar": (".ar", ".deb"),
}


@dataclass(frozen=True)
class Pinned:
    archive: Archive
    record: Record

    @property
    def urls(self) -> list[str]:
        good = [mirror for mirror in self.archive.mirrors if self.record.mirrors.get(mirror.url) == GOOD]
        return [*(mirror.url_of(self.archive.url) for mirror in good), self.archive.url]

    @property
    def strip_prefix(self) -> str:
        if self.archive.strip_prefix is not None:
            return self.archive.strip_prefix
        release = None if self.record.verified else RulesRelease.named_by(self.archive.url)
        return f"{RULES_PYTHON}-{release}" if release else self.record.strip_prefix

    @property
    def type(self) -> str:
        """Empty where Bazel can tell it from the first URL."""
        kind = self.record.type
        is_plain = self.urls[0].endswith(_SUFFIXES.get(kind, f".{kind}")) and "?" not in self.urls[0]
        return self.archive.type or ("" if is_plain else kind)


def http_archive(pinned: Pinned) -> str:
    return _caveat(pinned) + call(
        "http_archive",
        name=pinned.archive.name,
        sha256=pinned.record.sha256,
        strip_prefix=pinned.strip_prefix or None,
        type=pinned.type or None,
        urls=pinned.urls,
        **pinned.archive.attributes,
    )


def archive_override(pinned: Pinned) -> str:
    """For a module, which bzlmod would otherwise take from a registry."""
    attributes = dict(pinned.archive.attributes)
    patch_args = attributes.pop("patch_args", None)
    if isinstance(patch_args, list) and (strip := re.fullmatch(r"-p([0-9]{1,2})", "".join(patch_args))):
        attributes["patch_strip"] = int(strip[1])
    elif patch_args:
        attributes["patch_args"] = patch_args
    return _caveat(pinned) + call(
        "archive_override",
        module_name=pinned.archive.name,
        integrity="sha256-" + base64.b64encode(bytes.fromhex(pinned.record.sha256)).decode(),
        strip_prefix=pinned.strip_prefix or None,
        urls=pinned.urls,
        **attributes,
    )


def _caveat(pinned: Pinned) -> str:
    return "" if pinned.record.verified else comment("Declared, and not yet verified: updater lock --refresh") + "\n"
