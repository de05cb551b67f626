"""Locking the build tools of the source archives in a hermetic hub."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from updater.bazel.context import Context
from updater.bazel.downloads.lock import Backend, Build, BuildKey, Tool
from updater.bazel.downloads.needed import NeededFile, extra_requirements, has_current_settings, source_checksum
from updater.index.client import IndexClient
from updater.index.distributions import source_files
from updater.index.downloads import file_to_install, hash_mismatch
from updater.index.pages import url_subdirectory
from updater.locking.options import LockOptions
from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin, tools_used
from updater.model.target import Target
from updater.project.config.table import parse_toml
from updater.sdist.metadata import policy_on_host
from updater.sdist.tools import (
    build_requirements,
    configured_lines,
    lock_build_tools,
    parse_requirements,
    requirement_lines,
    runtime_constraints,
)
from updater.sdist.wheels import Environment, WheelFetcher
from updater.system.interpreters import current_platform, nearest_interpreter
from updater.system.secrets import without_credentials
from updater.system.text import decode

# PEP 517: the backend of a project that names none.
_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


@dataclass
class ToolLocker:
    """Resolves build tools under the rules of their set. A recorded tool keeps its version for as long as it fits."""

    context: Context
    client: IndexClient
    options: LockOptions
    recorded: Mapping[BuildKey, Build]
    warnings: list[Finding]
    """Warnings are added to this list."""
    _backends: dict[tuple[BuildKey, Target], Backend] = field(default_factory=dict)

    def lock(self, archive: NeededFile) -> Build:
        """Return the build of a source archive on its target. Raises Refusal if no tools fit."""
        policy = self.context.policies[archive.lock_set.name]
        backend = self._backend(archive)
        lines = requirement_lines(archive.file.name, parse_requirements(backend.requires))
        lines += configured_lines(archive.pin.name, policy)
        lines += [InputLine(package, "-P", 0, constraint=True) for package in self.options.packages]
        lines += runtime_constraints(archive.pin.name, policy, archive.runtime)
        preferred = self._preferred(archive)
        pins = lock_build_tools(
            self.client, policy, archive.target, lines, preferred, self._tool_options, archive.runtime
        )
        return Build(
            backend=backend,
            extra_requires=extra_requirements(archive),
            settings=archive.lock_set.build_settings(archive.pin.name).metadata_checksum,
            tools=tuple(self._tool(archive, pin) for pin in sorted(pins, key=lambda pin: pin.name)),
        )

    @property
    def _tool_options(self) -> LockOptions:
        return LockOptions(engine=self.options.engine, accept_changed=self.options.accept_changed)

    def _preferred(self, archive: NeededFile) -> dict[str, Version]:
        """The tools of the same package, whatever its version. Those of this very target come first."""
        own = archive.build_key
        keys = [key for key in self.recorded if key.package == own.package]
        keys.sort(key=lambda key: (key.set_name == own.set_name, key.target == own.target, key == own))
        versions = {tool.name: tool.version for key in keys for tool in self.recorded[key].tools}
        return {name: version for name, version in versions.items() if not self.options.upgrades(name)}

    def _tool(self, archive: NeededFile, pin: Pin) -> Tool:
        file = file_to_install(pin, archive.target)
        (used,) = tools_used([(pin.name, pin.version)], archive.runtime, archive.target)
        tool = Tool(pin.name, pin.version, file, source_checksum(archive.lock_set, pin.source), used.pinned)
        if pin.source.git and not used.pinned:
            message = f"{archive.pin} is built with {pin.name} from git, and only a pin's commit can be locked"
            raise Refusal(message, fix=f"list {pin.name} in an input")
        if pin.source.folder or pin.name in self.options.accept_changed:
            return tool
        for known in (known for build in self.recorded.values() for known in build.tools):
            if (known.file.name, known.source) == (file.name, tool.source) and known.file != file:
                raise Refusal.from_findings([hash_mismatch(pin, file.name, known.file.sha256, file.sha256)])
        return tool

    def _backend(self, archive: NeededFile) -> Backend:
        recorded = self.recorded.get(archive.build_key)
        asks_again = self.options.refresh and not self.options.offline
        if recorded and has_current_settings(recorded, archive) and not asks_again:
            return recorded.backend

        python, interpreter = nearest_interpreter(archive.target.python)
        host = Target(python, current_platform() or archive.target.platform)
        key = archive.build_key._replace(target=""), host
        if key not in self._backends:
            self._backends[key] = self._read_backend(archive, host, interpreter)
        return self._backends[key]

    def _read_backend(self, archive: NeededFile, host: Target, interpreter: Path) -> Backend:
        pin = replace(archive.pin, files=(archive.file,))
        policy = policy_on_host(self.context.policies[archive.lock_set.name], archive.target, host)
        subdirectory = url_subdirectory(pin.source.url)
        with tempfile.TemporaryDirectory(prefix="updater-build-", ignore_cleanup_errors=True) as scratch:
            preferred = self._preferred(archive)
            fetcher = WheelFetcher(self.client, policy, Path(scratch), preferred=preferred, options=self._tool_options)
            path = fetcher.fetch(pin, archive.file)
            lines = build_requirements(pin.name, path, policy, subdirectory)
            # With `dependency-metadata`, the user has asked that `lock` runs none of the package's code.
            if not pin.declared_metadata:
                try:
                    lines = fetcher.tool_requirements(pin, Environment(host, interpreter, archive.runtime))
                except Refusal as refusal:
                    self.warnings.append(_not_asked(archive, refusal))
            with path.open("rb") as file:
                data = source_files(file, path.name, ["pyproject.toml"], subdirectory).get("pyproject.toml", b"")

        build_system = parse_toml(decode(data, "pyproject.toml"), "pyproject.toml").table("build-system")
        configured = configured_lines(pin.name, policy)
        return Backend(
            name=build_system.string("build-backend", _LEGACY_BACKEND),
            path=build_system.strings("backend-path"),
            subdirectory=subdirectory,
            requires=tuple(
                sorted({without_credentials(str(line.dependency)) for line in lines if line not in configured})
            ),
        )


def _not_asked(archive: NeededFile, refusal: Refusal) -> Finding:
    return Finding(
        code=Code.BUILD_FAILED,
        summary=f"the backend of {archive.file.name} does not run on this host, so only its declared tools are locked",
        details=tuple(finding.message for finding in refusal.findings),
        fix="if its build under Bazel lacks a tool, add that to extra-build-dependencies",
        package=archive.pin.name,
        severity="warning",
    )
