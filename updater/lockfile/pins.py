"""One pin of a lock: a hashed requirement, then its records and their seal in comments."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from packaging.version import Version

from updater.lockfile.built_records import BUILD_RECORDS, parse_build, render_build
from updater.lockfile.header import describe_platforms, describe_pythons
from updater.lockfile.local_files import folder_of, parse_wheel_path, render_path
from updater.lockfile.statements import Statement
from updater.lockfile.urls import source_url
from updater.model.codes import Code
from updater.model.dependency import Dependency, parse_dependency, with_extras
from updater.model.filenames import name_and_version, url_filename
from updater.model.lock import Edge, LockHeader, Pin
from updater.model.release import File, Source, index_source
from updater.model.risks import SOURCE_RISKS
from updater.model.target import PLATFORM_NAMES
from updater.system.secrets import mask_query, without_credentials

# The comments that a seal covers. A person's comment may start with the same word, so the whole form must match.
_RECORD = re.compile(
    rf"""
      file \s .+ \.(whl|zip|tgz|tar|tar\.\w+)
    | (on \s+ \S+ \s+)? requires \s .+
    | (requires-python|folder|lacks-extra|dependency-metadata) \s .+
    | index \s+ \S+
    | git \s+ git\+\S+
    | commit \s+ [0-9a-f]{{40,64}}
    | build-requires \s .+
    | build-settings \s+ [0-9a-f]{{8}}
    | {BUILD_RECORDS}
    | version \s+ [0-9]\S*
    | risk \s+ ({"|".join(SOURCE_RISKS)})
    | yanked
    | unlisted-hash
    """,
    re.VERBOSE,
)
_SEAL = re.compile(r"seal [0-9a-f]{8}")
_HASH_OPTION = re.compile(r"--hash[= ]sha256:(\w+)")
# An option, a path or a URL with no package name.
_UNNAMED = re.compile(r"[-./]|[\w+]+:|\S+\.whl\s*(;|$)")

_parse_version = cache(Version)


def seal_scope(header: LockHeader) -> str:
    """Return the part of a header that every seal covers. A pin from another target's lock has the wrong edges."""
    return f"{describe_pythons(header)} {describe_platforms(header)}"


def _seal(scope: str, statement: str, records: list[str]) -> str:
    words = " ".join([scope, statement, *records]).split()
    return hashlib.sha256(" ".join(words).encode("utf-8", "replace")).hexdigest()[:8]


def was_sealed_with(pin: Pin, files: tuple[File, ...], header: LockHeader) -> bool:
    """Return whether an edited pin had these hashes when it was locked, and nothing but the hashes was changed."""
    original = replace(pin, files=files)
    return pin.seal == _seal(seal_scope(header), " ".join(_render_statement(original)), _render_records(original))


def is_generated_comment(comment: str) -> bool:
    """Return whether a comment below a pin, without its `#`, has the form of one that we write."""
    return comment.startswith("via ") or bool(_RECORD.fullmatch(comment) or _SEAL.fullmatch(comment))


def render_pin(pin: Pin, scope: str) -> str:
    """Return the lines of a pin, sealed for a `seal_scope`."""
    statement = _render_statement(pin)
    records = _render_records(pin)
    comments = [f"via {parent}" for parent in pin.via]
    comments += records
    comments.append(f"seal {_seal(scope, ' '.join(statement), records)}")
    return " \\\n    ".join(statement) + "".join(f"\n    # {comment}" for comment in comments)


def _render_statement(pin: Pin) -> list[str]:
    return [_render_requirement(pin), *(f"--hash=sha256:{file.sha256}" for file in pin.files)]


def _render_requirement(pin: Pin) -> str:
    name = with_extras(pin.name, pin.extras)
    if pin.source.url:
        requirement = f"{name} @ {pin.written_url or pin.source.url}"
    elif pin.source.folder and not pin.find_links:
        requirement = render_path(pin)
    elif pin.exact:
        requirement = f"{name}==={pin.version}"
    else:
        requirement = f"{name}=={pin.version}"
    return f"{requirement} ; {pin.marker}" if pin.marker else requirement


def _render_records(pin: Pin) -> list[str]:
    records = []
    git = pin.as_source().source.git
    if pin.source.url or pin.source.git:
        records.append(f"version {pin.version}")
    if git:
        records += [f"git {git}", f"commit {pin.commit}"]
    if pin.source.index:
        records.append(f"index {pin.source.index}")
    if pin.find_links:
        records.append(f"folder {pin.source.folder}")
    if pin.yanked:
        records.append("yanked")
    if pin.has_unlisted_hash:
        records.append("unlisted-hash")
    records += [f"risk {code}" for code in sorted(pin.risks)]
    records += [f"file {file.name}" for file in pin.files]
    records += render_build(pin)
    records += [f"build-requires {dependency}" for dependency in pin.build_requires]
    if pin.build_settings:
        records.append(f"build-settings {pin.build_settings}")
    if pin.declared_metadata:
        records.append(f"dependency-metadata {pin.declared_metadata}")
    if pin.requires_python:
        records.append(f"requires-python {pin.requires_python}")
    records += [f"lacks-extra {extra}" for extra in sorted(pin.undeclared_extras)]
    records += map(_render_edge, pin.edges)
    return records


def without_secrets(dependency: Dependency) -> Dependency:
    """Return a dependency as a lock records it. A URL that an override replaces may have a login or a token."""
    return replace(dependency, url=mask_query(without_credentials(dependency.url))) if dependency.url else dependency


def _render_edge(edge: Edge) -> str:
    if edge.only_on:
        return f"on {','.join(edge.only_on)} requires {edge.dependency}"
    return f"requires {edge.dependency}"


def parse_pin(statement: Statement, scope: str | None) -> Pin | None:
    """Read a pin. `scope` is None in another tool's lock.

    Returns None for a statement that pip could read and that pins nothing. Raises ValueError if pip could not.
    """
    text = statement.text
    requirement = text.partition(" --")[0]
    options = text.removeprefix(requirement)
    dependency = parse_wheel_path(requirement)
    if dependency is None:
        if _UNNAMED.match(requirement):
            return None
        dependency = parse_dependency(requirement.removesuffix(";"))
    records = _Records(statement.comments)
    version = _pinned_version(dependency, records)
    if version is None:
        return None

    hashes = _HASH_OPTION.findall(options)
    filenames = records.all("file")
    if len(filenames) != len(hashes):
        filenames = [""] * len(hashes)
    pin = Pin(
        name=dependency.name,
        version=version,
        extras=dependency.extras,
        marker=dependency.marker,
        files=tuple(map(File, filenames, hashes)),
        edges=tuple(map(_parse_edge, records.all("edge"))),
        undeclared_extras=frozenset(records.all("lacks-extra")),
        requires_python=records.first("requires-python"),
        source=_source(dependency, records),
        find_links=bool(records.first("folder")),
        yanked=bool(records.all("yanked")),
        exact=dependency.specifier.startswith("==="),
        declared_metadata=records.first("dependency-metadata"),
        risks=frozenset(map(Code, records.all("risk"))),
        build_requires=tuple(map(parse_dependency, records.all("build-requires"))),
        build_settings=records.first("build-settings"),
        built_from=parse_build(records.all) if records.all("built-from") else None,
        was_built=bool(records.all("was-built")),
        has_unlisted_hash=bool(records.all("unlisted-hash")),
        written_url="" if dependency.url == source_url(dependency.url) else dependency.url,
        seal=records.seal,
        via=tuple(records.all("via")),
        line=statement.line,
    )
    is_complete = bool(hashes) and all(filenames)
    if scope is not None and is_complete:
        if _seal(scope, text, records.sealed) == records.seal:
            return pin
        is_respelled = _only_spelling_differs(pin, dependency, requirement, options)
        if is_respelled and _seal(scope, " ".join(_render_statement(pin)), records.sealed) == records.seal:
            return pin
    return replace(pin, sealed=False)


def _only_spelling_differs(pin: Pin, dependency: Dependency, requirement: str, options: str) -> bool:
    """Return whether a statement says nothing more than the one that we would write for its pin."""
    has_other_options = _HASH_OPTION.sub("", options).strip()
    # uv refuses a semicolon with no marker after it.
    if has_other_options or requirement.endswith(";"):
        return False
    if folder_of(dependency.url):
        return url_filename(dependency.url) == pin.files[0].name
    return bool(dependency.url) or dependency.specifier.lstrip("=") == str(pin.version)


def _source(dependency: Dependency, records: _Records) -> Source:
    folder = folder_of(dependency.url)
    if folder:
        return Source(folder=folder, git="" if records.all("built-from") else records.first("git"))
    if not dependency.url and not records.first("folder"):
        return index_source(records.first("index"))
    return Source(index=records.first("index"), folder=records.first("folder"), url=source_url(dependency.url))


class _Records:
    """The records among the comments of a pin. They end with its seal."""

    def __init__(self, comments: list[str]) -> None:
        self.sealed: list[str] = []
        """Those that the seal covers, whole and in order."""
        self.seal = ""
        self._values: dict[str, list[str]] = {}
        for comment in comments:
            key, value = _read_comment(comment)
            if key == "seal":
                self.seal = value
                break
            self._values.setdefault(key, []).append(value)
            if key not in ("via", ""):
                self.sealed.append(comment)

    def all(self, key: str) -> Sequence[str]:
        return self._values.get(key, ())

    def first(self, key: str) -> str:
        return self._values[key][0] if key in self._values else ""


@cache
def _read_comment(comment: str) -> tuple[str, str]:
    """Return a comment's key and value. A person's has no key. A project's locks share most of their comments."""
    key, _, value = comment.partition(" ")
    if key != "via" and not (_SEAL if key == "seal" else _RECORD).fullmatch(comment):
        return "", comment
    if key not in ("requires", "on", "build-requires"):
        return key, value.strip()
    try:
        _parse_edge(comment.removeprefix("build-"))
    except ValueError:
        # If it was a record before an edit, the seal no longer matches.
        return "", comment
    return (key, value.strip()) if key == "build-requires" else ("edge", comment)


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
    except ValueError:
        return None


@cache
def _parse_edge(record: str) -> Edge:
    prefix, _, dependency = record.partition("requires ")
    only_on = []
    for place in prefix.removeprefix("on ").replace(",", " ").split():
        python, slash, platform = place.rpartition("/")
        only_on.append(python + slash + PLATFORM_NAMES.get(platform, platform))
    return Edge(parse_dependency(dependency), tuple(only_on))
