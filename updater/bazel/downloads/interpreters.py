"""Reading the addresses and hashes of interpreters from the table in a release of rules_python. No Starlark is run."""

from __future__ import annotations

import ast
import re
import tempfile
from collections.abc import Collection, Mapping
from typing import IO, Any

from packaging.version import Version

from updater.archives.contents import NotAnArchive, TooLarge, inspect
from updater.archives.probe import bazel_client, probe
from updater.archives.records import read_records
from updater.archives.states import GOOD
from updater.bazel.context import Context
from updater.bazel.downloads.lock import Interpreter, InterpreterKey
from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, source_files
from updater.model.errors import EnvironmentFailure, UsageError
from updater.project.config.archives import Archive, parse_checksum, parse_url
from updater.project.config.bazel import RULES_PYTHON
from updater.system.text import decode

_VERSIONS = "python/versions.bzl"
_MANIFEST = "python/private/runtimes_manifest.txt"
"""It has the table from 2.1.0 on."""
_MANIFEST_LINE = re.compile(
    r"(?m)^(?P<sha256>[0-9a-f]{64}) +(?P<location>\S*cpython-(?P<version>[0-9a-z.]+)\+[0-9]+"
    r"-(?P<platform>\w+-\w+-(?:darwin|windows-msvc|linux-gnu|linux-musl))"
    r"(?P<options>-\S+?)?-(?P<flavor>install_only|install_only_stripped|full)\.tar\.\w+)$"
)
_FLAVORS = "install_only", "install_only_stripped", "full"
"""In rules_python's order of preference."""

# The builds of python-build-standalone from which on its files have other names.
_WINDOWS_WITHOUT_SHARED = 20250317
_AARCH64_WITH_PGO = 20250702
_FREE_THREADED_INSTALL_ONLY = 20260325

InterpreterTable = dict[str, dict[str, Interpreter]]
"""By full version, then by rules_python's name for the platform."""


def find_interpreters(
    context: Context, keys: Collection[InterpreterKey], *, offline: bool
) -> dict[InterpreterKey, Interpreter]:
    """Download the configured rules_python, and return its interpreter for each key."""
    line = context.config.table.table("bazel").line("mirror-interpreters")
    if offline:
        message = f"rules_python {context.release} must be downloaded, to read its table of interpreters"
        raise EnvironmentFailure(message, path=context.config.name, line=line, fix="run again without --offline")
    with tempfile.TemporaryFile() as file:
        _download_release(context, file, line)
        try:
            files = source_files(file, f"{RULES_PYTHON}.{inspect(file).type}", [_VERSIONS, _MANIFEST])
            table = parse_table(decode(files[_VERSIONS], _VERSIONS), decode(files.get(_MANIFEST, b""), _MANIFEST))
        except (NotAnArchive, TooLarge, LookupError, SyntaxError, TypeError, ValueError, *ARCHIVE_FORMAT_ERRORS):
            message = f"the archive of rules_python {context.release} has no table of interpreters that can be read"
            fix = "upgrade hermetic-updater, or remove mirror-interpreters"
            raise UsageError(message, path=context.config.name, line=line, fix=fix) from None
    return {key: _choose(table, key) for key in keys}


def parse_table(versions_bzl: str, manifest: str) -> InterpreterTable:
    """Return the table of a release, given those two of its files."""
    constants = _constants(versions_bzl)
    base_url = constants["DEFAULT_RELEASE_BASE_URL"]
    if manifest:
        return _from_manifest(manifest, base_url)
    return {version: _from_template(version, entry, base_url) for version, entry in constants["TOOL_VERSIONS"].items()}


def _download_release(context: Context, file: IO[bytes], line: int | None) -> None:
    """A mirror can stand in only if the release is a configured archive, whose sha256 is known."""
    configured = [archive for archive in context.settings.archives if archive.name == RULES_PYTHON]
    archive = configured[0] if configured else Archive(RULES_PYTHON, context.release.url)
    record = read_records(context.config).get(RULES_PYTHON)
    sha256 = archive.sha256 or (record.sha256 if record and record.sealed else "")
    mirror_urls = [mirror.url_of(archive.mirror_path) for mirror in archive.mirrors] if sha256 else []
    http = bazel_client(context.config.root)
    for url in *mirror_urls, archive.url:
        result = probe(http, url, sha256, into=file)
        if result.state == GOOD:
            return
    raise EnvironmentFailure(
        f"cannot read the table of interpreters: {result.url} {result.detail}",
        path=context.config.name,
        line=line,
        fix=f"try again later, or give a url in [tool.updater.archives.{RULES_PYTHON}]",
    )


def _choose(table: InterpreterTable, key: InterpreterKey) -> Interpreter:
    """As rules_python does, take the newest patch release, whether or not it has the platform."""
    versions = [version for version in table if f"{version}.".startswith(f"{key.python}.")]
    if not versions:
        return Interpreter()
    return table[max(versions, key=Version)].get(key.platform, Interpreter())


def _constants(text: str) -> dict[str, Any]:
    """The variables of a file whose values are literals, or other such variables."""
    constants: dict[str, Any] = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name(id=other)) if other in constants:
                constants[name] = constants[other]
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant() | ast.Dict() as value):
                if not any(isinstance(node, ast.Name) for node in ast.walk(value)):
                    constants[name] = ast.literal_eval(value)
    return constants


def _interpreter(version: str, base_url: str, location: str, sha256: str, strip_prefix: str) -> Interpreter:
    url = parse_url(location if "://" in location else f"{base_url}/{location}")
    return Interpreter(
        version=str(Version(version)), url=url, sha256=parse_checksum(sha256)[1], strip_prefix=strip_prefix
    )


def _from_manifest(manifest: str, base_url: str) -> InterpreterTable:
    table: InterpreterTable = {}
    for entry in sorted(_MANIFEST_LINE.finditer(manifest), key=lambda entry: _FLAVORS.index(entry["flavor"])):
        platform = entry["platform"] + ("-freethreaded" if "freethreaded" in (entry["options"] or "") else "")
        strip_prefix = "python/install" if entry["flavor"] == "full" else "python"
        interpreter = _interpreter(entry["version"], base_url, entry["location"], entry["sha256"], strip_prefix)
        table.setdefault(entry["version"], {}).setdefault(platform, interpreter)
    return table


def _from_template(version: str, entry: Mapping[str, Any], base_url: str) -> dict[str, Interpreter]:
    interpreters = {}
    for platform, sha256 in entry["sha256"].items():
        template = _for_platform(entry["url"], platform)
        build = _build_name(platform, int(template.split("/")[-2]))
        fields = {
            "build": build,
            "ext": "tar.zst" if build.endswith("full") else "tar.gz",
            "platform": platform.removesuffix("-freethreaded"),
            "python_version": version,
        }
        location = template
        for name, value in fields.items():
            location = location.replace(f"{{{name}}}", value)
        strip_prefix = _for_platform(entry.get("strip_prefix", ""), platform)
        interpreters[platform] = _interpreter(version, base_url, location, sha256, strip_prefix)
    return interpreters


def _for_platform(value: str | Mapping[str, str], platform: str) -> str:
    return value if isinstance(value, str) else value[platform]


def _build_name(platform: str, build_date: int) -> str:
    """What rules_python's get_release_info puts in place of {build}."""
    is_windows = "windows" in platform
    if not platform.endswith("-freethreaded") or build_date >= _FREE_THREADED_INSTALL_ONLY:
        name = "install_only"
    elif is_windows:
        name = "freethreaded+pgo-full"
    elif platform.startswith(("x86_64", "aarch64" if build_date >= _AARCH64_WITH_PGO else "aarch64-apple")):
        name = "freethreaded+pgo+lto-full"
    else:
        name = "freethreaded+lto-full"
    return f"shared-{name}" if is_windows and build_date < _WINDOWS_WITHOUT_SHARED else name
