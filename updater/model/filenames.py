"""The file names of wheels and source archives."""

from __future__ import annotations

import re
from urllib.parse import unquote

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

SOURCE_SUFFIXES = (".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz", ".tar")
SAFE_FILENAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]*")
"""A name from an index is written to locks and used as a path, so it may contain no special character."""


def source_stem(filename: str) -> str | None:
    """Return a source archive's name without its suffix, or None if the file is not a source archive."""
    for suffix in SOURCE_SUFFIXES:
        if filename.endswith(suffix):
            return filename.removesuffix(suffix)
    return None


def name_and_version(filename: str) -> tuple[str, Version] | None:
    """Return the package and version in the name of a wheel or source archive, or None if it has none."""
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
    """Return the last part of a URL's path, with percent-escapes decoded."""
    path = re.split("[?#]", url)[0].removeprefix("file:")
    return unquote(path.rpartition("/")[2])
