"""The download lock: where each file can be had, what builds each source archive, and which interpreters are used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import quote as quote_url

from packaging.version import Version

from updater.archives.sealed_toml import parse_blocks, quote, render_blocks, seal_of
from updater.archives.states import GOOD
from updater.bazel.generated_files import DOWNLOAD_LOCK
from updater.model.filenames import url_filename
from updater.model.release import File
from updater.project.config.archives import Mirror, parse_checksum
from updater.project.config.loader import Config
from updater.project.config.table import Table
from updater.system.text import read_text


@dataclass(frozen=True, kw_only=True)
class FileRecord:
    """The addresses of one wheel, source archive or interpreter."""

    file: File
    source: str
    """The checksum of the index or URL that it was locked from. If that is changed, so must the origin be."""
    origin: str = ""
    """Empty if it has no address that may be written down."""
    mirrors: Mapping[str, str] = field(default_factory=dict)
    """What each configured mirror last answered, by its URL."""

    def urls(self, mirrors: Iterable[Mirror]) -> list[str]:
        """Return the copies on the verified mirrors, then the origin."""
        return self.all_urls(mirror for mirror in mirrors if self.mirrors.get(mirror.url) == GOOD)

    def all_urls(self, mirrors: Iterable[Mirror]) -> list[str]:
        """Return where these mirrors would have it, whether or not they do, then the origin."""
        urls = [mirror.url_of(mirror_path(self.file)) for mirror in mirrors]
        return [*urls, self.origin] if self.origin else urls


class Tool(NamedTuple):
    """A locked build tool."""

    name: str
    version: Version
    file: File
    source: str
    """As in `FileRecord`."""
    pinned: str = ""
    """As in `BuildTool`."""


class BuildKey(NamedTuple):
    """Identifies the build of a source archive on one target of one set."""

    package: str
    archive: File
    set_name: str
    target: str


@dataclass(frozen=True, kw_only=True)
class Backend:
    """How a source archive says that it is built (PEP 517)."""

    name: str
    path: tuple[str, ...] = ()
    subdirectory: str = ""
    requires: tuple[str, ...] = ()
    """What it declares, and what the backend asked for."""


@dataclass(frozen=True, kw_only=True)
class Build:
    """All that Bazel needs to build a source archive with no network."""

    backend: Backend
    extra_requires: tuple[str, ...] = ()
    """The `extra-build-dependencies` that the tools were locked with."""
    settings: str = ""
    """`BuildSettings.metadata_checksum`, since the settings may change what the backend asks for."""
    tools: tuple[Tool, ...] = ()
    sealed: bool = True
    """Whether the record's checksum matches. If not, only the versions of its tools are used."""


class InterpreterKey(NamedTuple):
    """Identifies the interpreter that a release of rules_python has for a configured Python."""

    python: str
    platform: str
    """As rules_python names it, such as x86_64-unknown-linux-gnu."""
    rules_python: str


@dataclass(frozen=True, kw_only=True)
class Interpreter:
    """An entry of rules_python's table of interpreters. It is empty if the table has none for the platform."""

    version: str = ""
    url: str = ""
    sha256: str = ""
    strip_prefix: str = ""

    @property
    def file(self) -> File:
        """Its archive."""
        return File(url_filename(self.url), self.sha256)


@dataclass(frozen=True)
class DownloadLock:
    """The content of the download lock."""

    files: dict[File, FileRecord] = field(default_factory=dict)
    builds: dict[BuildKey, Build] = field(default_factory=dict)
    interpreters: dict[InterpreterKey, Interpreter] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.files or self.builds or self.interpreters)


def mirror_path(file: File) -> str:
    """Return a file's path on a mirror. It does not depend on any index."""
    return f"sha256/{file.sha256}/{quote_url(file.name)}"


def read_download_lock(config: Config) -> DownloadLock:
    """Read the lock, with both sides of any merge conflict. An edited record of a file or interpreter is left out."""
    lock = DownloadLock()
    for side in parse_blocks(read_text(config.root, DOWNLOAD_LOCK) or "", DOWNLOAD_LOCK, _parse_document):
        lock.files.update(side.files)
        lock.builds.update(side.builds)
        lock.interpreters.update(side.interpreters)
    return lock


def render_download_lock(lock: DownloadLock) -> str:
    """Return the text of the lock. The targets on which a build is the same share one block."""
    targets_by_build: dict[tuple[BuildKey, Build], list[str]] = {}
    for key, build in sorted(lock.builds.items(), key=lambda item: item[0]):
        targets_by_build.setdefault((key._replace(target=""), build), []).append(key.target)
    return render_blocks(
        [
            *(_interpreter_block(key, lock.interpreters[key]) for key in sorted(lock.interpreters)),
            *(_build_block(key, targets, build) for (key, build), targets in targets_by_build.items()),
            *(_file_block(lock.files[file]) for file in sorted(lock.files, key=lambda file: (file.name.lower(), file))),
        ]
    )


def _assignments(values: Mapping[str, str | Iterable[str]]) -> list[str]:
    """Empty values are left out."""
    return [
        f"{key} = {quote(value)}" if isinstance(value, str) else f"{key} = [{', '.join(map(quote, value))}]"
        for key, value in values.items()
        if value
    ]


def _file_block(record: FileRecord) -> list[str]:
    values = {"name": record.file.name, "sha256": record.file.sha256, "source": record.source, "origin": record.origin}
    mirrors = {f"mirrors.{quote(url)}": state for url, state in sorted(record.mirrors.items())}
    return ["[[files]]", *_assignments(values | mirrors)]


def _build_block(key: BuildKey, targets: Iterable[str], build: Build) -> list[str]:
    values: dict[str, str | Iterable[str]] = {
        "package": key.package,
        "name": key.archive.name,
        "sha256": key.archive.sha256,
        "set": key.set_name,
        "targets": targets,
        "subdirectory": build.backend.subdirectory,
        "backend": build.backend.name,
        "backend-path": build.backend.path,
        "requires": build.backend.requires,
        "extra-requires": build.extra_requires,
        "settings": build.settings,
    }
    lines = ["[[builds]]", *_assignments(values)]
    for tool in build.tools:
        facts = {"version": str(tool.version), **tool.file._asdict(), "source": tool.source, "pinned": tool.pinned}
        lines.append(f"tools.{quote(tool.name)} = {{ {', '.join(_assignments(facts))} }}")
    return lines


def _interpreter_block(key: InterpreterKey, interpreter: Interpreter) -> list[str]:
    values = {
        "python": key.python,
        "platform": key.platform,
        "rules-python": key.rules_python,
        "version": interpreter.version,
        "url": interpreter.url,
        "sha256": interpreter.sha256,
        "strip-prefix": interpreter.strip_prefix,
    }
    return ["[[interpreters]]", *_assignments(values)]


def _parse_document(document: Table) -> Iterator[DownloadLock]:
    lock = DownloadLock()
    for table in document.array_of_tables("files"):
        record = FileRecord(
            file=_parse_file(table),
            source=table.string("source"),
            origin=table.string("origin"),
            mirrors=table.string_table("mirrors"),
        )
        if table.string("seal") == seal_of(_file_block(record)):
            lock.files[record.file] = record
    for table in document.array_of_tables("builds"):
        lock.builds.update(_parse_builds(table))
    for table in document.array_of_tables("interpreters"):
        key = InterpreterKey(table.string("python"), table.string("platform"), table.string("rules-python"))
        interpreter = Interpreter(
            version=table.string("version"),
            url=table.string("url"),
            sha256=table.string("sha256"),
            strip_prefix=table.string("strip-prefix"),
        )
        if table.string("seal") == seal_of(_interpreter_block(key, interpreter)):
            lock.interpreters[key] = interpreter
    yield lock


def _parse_file(table: Table) -> File:
    _, sha256 = table.convert("sha256", parse_checksum, table.string("sha256"))
    return File(table.string("name"), sha256)


def _parse_builds(table: Table) -> dict[BuildKey, Build]:
    backend = Backend(
        name=table.string("backend"),
        path=table.strings("backend-path"),
        subdirectory=table.string("subdirectory"),
        requires=table.strings("requires"),
    )
    tools = tuple(
        Tool(
            name,
            tool.convert("version", Version, tool.string("version")),
            _parse_file(tool),
            tool.string("source"),
            tool.string("pinned"),
        )
        for name, tool in table.tables("tools").items()
    )
    build = Build(
        backend=backend, extra_requires=table.strings("extra-requires"), settings=table.string("settings"), tools=tools
    )
    key = BuildKey(table.string("package"), _parse_file(table), table.string("set"), "")
    targets = table.strings("targets")
    build = replace(build, sealed=table.string("seal") == seal_of(_build_block(key, targets, build)))
    return {key._replace(target=target): build for target in targets}
