"""The call that downloads an archive: from its verified mirrors first, then from its origin."""

from __future__ import annotations

import base64
import re

from updater.archives.pinned import PinnedArchive
from updater.bazel.syntax import call, comment, lines

HTTP_RULES = "@bazel_tools//tools/build_defs/repo:http.bzl"


def http_archive(pinned: PinnedArchive, variable: str = "http_archive") -> str:
    """Return the archive's http_archive call. `variable` is what the file calls that rule."""
    statement = call(
        variable,
        name=pinned.archive.name,
        sha256=pinned.record.sha256,
        strip_prefix=pinned.strip_prefix or None,
        type=pinned.type or None,
        urls=pinned.urls,
        **pinned.archive.attributes,
    )
    return lines(_unverified_comment(pinned), statement)


def archive_override(pinned: PinnedArchive) -> str:
    """Return the call that makes bzlmod take a module from the archive, and not from a registry."""
    attributes = dict(pinned.archive.attributes)
    patch_args = attributes.pop("patch_args", None)
    # Bazel 7's archive_override has patch_strip and no patch_args.
    strip = re.fullmatch(r"-p([0-9]{1,2})", "".join(patch_args)) if isinstance(patch_args, list) else None
    if strip:
        attributes["patch_strip"] = int(strip[1])
    elif patch_args:
        attributes["patch_args"] = patch_args
    statement = call(
        "archive_override",
        module_name=pinned.archive.name,
        integrity="sha256-" + base64.b64encode(bytes.fromhex(pinned.record.sha256)).decode(),
        strip_prefix=pinned.strip_prefix or None,
        urls=pinned.urls,
        **attributes,
    )
    return lines(_unverified_comment(pinned), statement)


def _unverified_comment(pinned: PinnedArchive) -> str:
    return "" if pinned.record.verified else comment("Declared, and not yet verified: updater lock --refresh")
