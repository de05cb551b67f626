"""The stanza of an archive: its verified mirrors first, then its origin."""

from __future__ import annotations

import base64
import re

from updater.archives.pinned import PinnedArchive
from updater.bazel.syntax import call, comment

HTTP_RULES = "@bazel_tools//tools/build_defs/repo:http.bzl"


def http_archive(pinned: PinnedArchive) -> str:
    return _caveat(pinned) + call(
        "http_archive",
        name=pinned.archive.name,
        sha256=pinned.record.sha256,
        strip_prefix=pinned.strip_prefix or None,
        type=pinned.type or None,
        urls=pinned.urls,
        **pinned.archive.attributes,
    )


def archive_override(pinned: PinnedArchive) -> str:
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


def _caveat(pinned: PinnedArchive) -> str:
    return "" if pinned.record.verified else comment("Declared, and not yet verified: updater lock --refresh") + "\n"
