"""Core metadata: METADATA in a wheel, PKG-INFO in a source archive."""

from __future__ import annotations

import re
from dataclasses import dataclass
from email.parser import HeaderParser
from functools import cache

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from updater.model.dependency import Dependency, parse_dependency
from updater.model.markers import normalize_requires_python

MAX_METADATA_SIZE = 16 * 2**20


@dataclass(frozen=True)
class Metadata:
    name: str
    version: Version | None
    requires: tuple[Dependency, ...] = ()
    extras: frozenset[str] = frozenset()
    requires_python: str = ""
    static: bool = True
    """In a source archive: every wheel built from it will have these dependencies."""
    flaw: str = ""
    """Why installers refuse it."""


def headers_of(data: bytes) -> bytes:
    """Without the description, which is most of the file."""
    return re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0]


@cache
def parse_metadata(headers: bytes) -> Metadata | None:
    """None where the bytes are not metadata at all."""
    message = HeaderParser().parsestr(headers.decode("utf-8-sig", errors="replace"))

    def values(field: str) -> list[str]:
        return [" ".join(str(value).split()) for value in message.get_all(field, [])]

    if not (values("Name") and values("Version")):
        return None
    spec = re.match(r"([0-9]{1,3})\.([0-9]{1,3})", "".join(values("Metadata-Version")))
    spec_version = (int(spec[1]), int(spec[2])) if spec else (1, 0)
    flaw = f"Metadata-Version {spec_version[0]} is unknown" if spec_version >= (3, 0) else ""
    requires = set()
    for text in values("Requires-Dist"):
        try:
            requires.add(parse_dependency(text))
        except ValueError:
            flaw = f"{text[:200]!r} is not a valid requirement"
    try:
        version = Version(values("Version")[0])
    except InvalidVersion:
        version = None
    # Some old wheels use extras that they do not list, and uv installs those.
    extras = {*map(canonicalize_name, values("Provides-Extra")), *(e for each in requires for e in each.marker_extras)}
    dynamic = {field.lower() for field in values("Dynamic")}
    return Metadata(
        canonicalize_name(values("Name")[0]),
        version,
        tuple(sorted(requires, key=str)),
        frozenset(extra for extra in extras if re.fullmatch("[a-z0-9]([a-z0-9-]*[a-z0-9])?", extra)),
        normalize_requires_python("".join(values("Requires-Python")[:1])),
        spec_version >= (2, 2) and not dynamic & {"requires-dist", "provides-extra"},
        flaw,
    )
