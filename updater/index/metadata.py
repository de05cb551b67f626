"""Core metadata: METADATA in a wheel, PKG-INFO in a source archive."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.dependency import Dependency, parse_dependency
from updater.model.markers import normalize_requires_python
from updater.model.values import dataclass
from updater.system.excerpt import excerpt

MAX_METADATA_SIZE = 16 * 2**20

_BLANK_LINE = re.compile(rb"\n\r?\n")
# As in the `email` package, which pip uses: the first line that is neither a field nor part of one ends the fields.
_END_OF_FIELDS = re.compile(r"\n(?![!-9;-~]*:|[ \t]|From )")
_USED_FIELD = re.compile(
    r"\n(requires-dist|provides-extra|name|version|metadata-version|requires-python|dynamic):(.*(?:\n[ \t].*)*)",
    re.IGNORECASE | re.ASCII,
)
_VALID_EXTRA = re.compile("[a-z0-9]([a-z0-9-]*[a-z0-9])?")


@dataclass(frozen=True)
class Metadata:
    """The fields of a release's core metadata that a lock depends on."""

    name: str
    version: Version | None
    """None if it is not a valid version."""
    requires: tuple[Dependency, ...] = ()
    extras: frozenset[str] = frozenset()
    requires_python: str = ""
    """Normalized, and empty if it is not valid."""
    raw_requires_python: str = ""
    metadata_version: str = ""
    static_dependencies: bool = True
    """For a source archive: every wheel that is built from it has these dependencies and extras (PEP 643)."""
    static_requires_python: bool = True
    is_from_other_python: bool = False
    """Whether a build backend gave these dependencies under another version of Python than the target's."""
    problem: str = ""
    """Why installers refuse the release, if they do."""

    @cached_property
    def requires_from_urls(self) -> list[Dependency]:
        """Those of `requires` that name a URL."""
        return [dependency for dependency in self.requires if dependency.url]

    @property
    def static(self) -> bool:
        """Whether a source archive's build backend could tell nothing more."""
        return self.static_dependencies and self.static_requires_python


def headers_of(data: bytes) -> bytes:
    """Return a metadata file without its description, which is most of it."""
    blank_line = _BLANK_LINE.search(data)
    return data[: blank_line.start()].removesuffix(b"\r") if blank_line else data


@lru_cache(maxsize=128)
def parse_metadata(headers: bytes) -> Metadata | None:
    """Parse a metadata file as leniently as pip does. Returns None if it has no name or no version."""
    # `packaging.metadata` is not used: it is slow, and refuses many releases that pip and uv install.
    text = "\n" + headers.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    end = _END_OF_FIELDS.search(text)
    return _from_fields(tuple(_USED_FIELD.findall(text, 0, end.start() if end else len(text))))


@lru_cache(maxsize=128)
def _from_fields(pairs: tuple[tuple[str, str], ...]) -> Metadata | None:
    """The wheels of a release seldom differ in these fields, so they share one result."""
    fields = _Fields(pairs)
    if not fields.all("name") or not fields.all("version"):
        return None

    metadata_version = fields.first("metadata-version")
    format_version = _parse_format_version(metadata_version)
    problem = f"Metadata-Version {format_version[0]} is unknown" if format_version >= (3, 0) else ""
    requires = set()
    for text in fields.all("requires-dist"):
        try:
            requires.add(parse_dependency(text))
        except ValueError:
            problem = f"{excerpt(text, 200)!r} is not a valid requirement"

    extras: set[str] = set(map(canonicalize_name, fields.all("provides-extra")))
    # Some old wheels use extras that they do not list, and uv installs those.
    for dependency in requires:
        extras |= dependency.marker_extras

    # PEP 643: before version 2.2 of the format, every field of a source archive may change in a build.
    can_be_static = format_version >= (2, 2)
    dynamic = {field.lower() for field in fields.all("dynamic")}
    return Metadata(
        name=canonicalize_name(fields.first("name")),
        version=_parse_version(fields.first("version")),
        requires=tuple(sorted(requires, key=str)),
        extras=frozenset(filter(_VALID_EXTRA.fullmatch, extras)),
        requires_python=normalize_requires_python(fields.first("requires-python")),
        raw_requires_python=fields.first("requires-python"),
        metadata_version=metadata_version,
        static_dependencies=can_be_static and not dynamic & {"requires-dist", "provides-extra"},
        static_requires_python=can_be_static and "requires-python" not in dynamic,
        problem=problem,
    )


class _Fields:
    """The values of each field, including a field that is repeated against the rules."""

    def __init__(self, pairs: tuple[tuple[str, str], ...]) -> None:
        self._values: dict[str, list[str]] = {}
        for key, value in pairs:
            # A long value may be folded over several lines.
            self._values.setdefault(key.lower(), []).append(" ".join(value.split()))

    def all(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def first(self, key: str) -> str:
        return next(iter(self.all(key)), "")


def _parse_format_version(text: str) -> tuple[int, int]:
    match = re.match(r"([0-9]{1,3})\.([0-9]{1,3})", text)
    return (int(match[1]), int(match[2])) if match else (1, 0)


def _parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None
