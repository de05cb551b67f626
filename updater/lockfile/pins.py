"""One pin of a lock: a hashed requirement, then its records and their seal in comments."""

from __future__ import annotations

import hashlib
import re
from functools import cache

from packaging.version import InvalidVersion, Version

from updater.lockfile.header import describe_platforms, describe_pythons
from updater.lockfile.statements import Statement
from updater.model.dependency import Dependency, parse_dependency, with_extras
from updater.model.filenames import name_and_version, url_filename
from updater.model.lock import Edge, LockHeader, Pin
from updater.model.release import File, Source

_SEALED_RECORDS = {
    "version",
    "index",
    "folder",
    "yanked",
    "file",
    "dependency-metadata",
    "requires-python",
    "lacks-extra",
    "requires",
    "on",
}
# An option, a path or a URL with no package name.
_UNNAMED = re.compile(r"[-./]|[\w+]+:|\S+\.whl\s*(;|$)")

_parse_version = cache(Version)


def seal_scope(header: LockHeader) -> str:
    """Return the part of a header that every seal covers. A pin from another target's lock has the wrong edges."""
    return f"{describe_pythons(header)} {describe_platforms(header)}"


def _seal(scope: str, statement: str, records: list[str]) -> str:
    words = " ".join([scope, statement, *records]).split()
    return hashlib.sha256(" ".join(words).encode("utf-8", "replace")).hexdigest()[:8]


def render_pin(pin: Pin, scope: str) -> str:
    """Return the lines of a pin, sealed for a `seal_scope`."""
    statement = [_render_requirement(pin), *(f"--hash=sha256:{file.sha256}" for file in pin.files)]
    records = _render_records(pin)
    comments = [f"via {parent}" for parent in pin.via]
    comments += records
    comments.append(f"seal {_seal(scope, ' '.join(statement), records)}")
    return " \\\n    ".join(statement) + "".join(f"\n    # {comment}" for comment in comments)


def _render_requirement(pin: Pin) -> str:
    requirement = with_extras(pin.name, pin.extras)
    requirement += f" @ {pin.source.url}" if pin.source.url else f"=={pin.version}"
    return f"{requirement} ; {pin.marker}" if pin.marker else requirement


def _render_records(pin: Pin) -> list[str]:
    records = []
    if pin.source.url:
        records.append(f"version {pin.version}")
    if pin.source.index:
        records.append(f"index {pin.source.index}")
    if pin.source.folder:
        records.append(f"folder {pin.source.folder}")
    if pin.yanked:
        records.append("yanked")
    records += [f"file {file.name}" for file in pin.files]
    if pin.declared_metadata:
        records.append(f"dependency-metadata {pin.declared_metadata}")
    if pin.requires_python:
        records.append(f"requires-python {pin.requires_python}")
    records += [f"lacks-extra {extra}" for extra in sorted(pin.undeclared_extras)]
    records += map(_render_edge, pin.edges)
    return records


def _render_edge(edge: Edge) -> str:
    if edge.only_on:
        return f"on {','.join(edge.only_on)} requires {edge.dependency}"
    return f"requires {edge.dependency}"


def parse_pin(statement: Statement, scope: str | None) -> Pin | None:
    """Read a pin. `scope` is None in another tool's lock.

    Returns None for a statement that pip could read and that pins nothing. Raises ValueError if pip could not.
    """
    text = statement.text
    requirement, _, options = text.partition(" --")
    if _UNNAMED.match(requirement):
        return None
    dependency = parse_dependency(requirement.strip().removesuffix(";"))
    records = _Records(statement.comments)
    version = _pinned_version(dependency, records)
    if version is None:
        return None

    hashes = re.findall(r"hash[= ]sha256:(\w+)", options)
    filenames = records.all("file")
    if len(filenames) != len(hashes):
        filenames = [""] * len(hashes)
    sealed = scope is not None and _seal(scope, text, records.sealed) in records.all("seal")
    try:
        edges = tuple(_parse_edge(record) for record in records.sealed if record.startswith(("requires ", "on ")))
    except ValueError:
        edges = ()
        sealed = False
    return Pin(
        name=dependency.name,
        version=version,
        extras=dependency.extras,
        marker=dependency.marker,
        files=tuple(map(File, filenames, hashes)),
        edges=edges,
        undeclared_extras=frozenset(records.all("lacks-extra")),
        requires_python=records.first("requires-python"),
        source=Source(index=records.first("index"), folder=records.first("folder"), url=dependency.url),
        yanked=bool(records.all("yanked")),
        declared_metadata=records.first("dependency-metadata"),
        via=tuple(records.all("via")),
        sealed=sealed and bool(hashes) and all(filenames),
        line=statement.line,
    )


class _Records:
    """The comments of a pin, by their first word."""

    def __init__(self, comments: list[str]) -> None:
        self.sealed: list[str] = []
        """Those that the seal covers, whole and in order."""
        self._values: dict[str, list[str]] = {}
        for comment in comments:
            key, _, value = comment.partition(" ")
            self._values.setdefault(key, []).append(value.strip())
            if key in _SEALED_RECORDS:
                self.sealed.append(comment)

    def all(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def first(self, key: str) -> str:
        return self._values.get(key, [""])[0]


def _pinned_version(dependency: Dependency, records: _Records) -> Version | None:
    if dependency.url and not records.first("version"):
        parsed = name_and_version(url_filename(dependency.url))
        return parsed[1] if parsed else None
    if dependency.url:
        text = records.first("version")
    elif dependency.specifier.startswith("=="):
        text = dependency.specifier.lstrip("=")
    else:
        return None
    try:
        return _parse_version(text)
    except InvalidVersion:
        return None


@cache
def _parse_edge(record: str) -> Edge:
    prefix, _, dependency = record.partition("requires ")
    only_on = prefix.removeprefix("on ").replace(",", " ").split()
    return Edge(parse_dependency(dependency), tuple(only_on))
