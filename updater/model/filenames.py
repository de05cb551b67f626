"""The names of wheels and source archives."""

from __future__ import annotations

import re
from urllib.parse import unquote

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

SOURCE_SUFFIXES = (".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz", ".tar")
SAFE_FILENAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]*")
"""A name from an index goes into locks and onto disks, so it may hold nothing that either would act on."""


def source_stem(filename: str) -> str | None:
    return next((filename[: -len(suffix)] for suffix in SOURCE_SUFFIXES if filename.endswith(suffix)), None)


def name_and_version(filename: str) -> tuple[str, Version] | None:
    if not SAFE_FILENAME.fullmatch(filename):
        return None
    try:
        if filename.endswith(".whl"):
            return parse_wheel_filename(filename)[:2]
        name, _, version = (source_stem(filename) or "").rpartition("-")
        return canonicalize_name(name, validate=True), Version(version)
    except ValueError:
        return None


def url_filename(url: str) -> str:
    return unquote(re.split("[?#]", url)[0].rpartition("/")[2])
