"""Which files Bazel needs, as follows from the locks and from what is recorded. Nothing here uses the network."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from packaging.version import Version

from updater.archives.sealed_toml import seal_of
from updater.bazel.context import Context
from updater.bazel.downloads.lock import Build, BuildKey, Interpreter, InterpreterKey, Tool
from updater.lockfile.local_files import local_path
from updater.model.builds import BuildTool, violated_constraint
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin, moved_tool
from updater.model.release import File, Source, files_for, is_wheel
from updater.model.target import Target
from updater.project.config.sets import LockSet
from updater.system.digests import file_sha256
from updater.system.secrets import without_credentials

# The end of rules_python's name for a platform, by `Platform.runtime`.
_SYSTEM_NAMES = {
    "glibc": "unknown-linux-gnu",
    "musl": "unknown-linux-musl",
    "macos": "apple-darwin",
    "": "pc-windows-msvc",
}


@dataclass(frozen=True)
class NeededFile:
    """The file of a pin that Bazel takes on one target."""

    lock_set: LockSet
    target: Target
    pin: Pin
    file: File
    runtime: Mapping[str, Pin] = field(default_factory=dict, compare=False)
    """The pins of the target. A build has those of its tools that are among them, if it can."""

    @property
    def source(self) -> str:
        """The checksum of the place that the configuration takes it from."""
        return source_checksum(self.lock_set, self.pin.source)

    @property
    def build_key(self) -> BuildKey:
        """For a source archive, the key of its build."""
        return BuildKey(self.pin.name, self.file, self.lock_set.name, str(self.target))


@dataclass
class Needs:
    """All that Bazel may download, and the builds that lead to some of it."""

    files: list[NeededFile] = field(default_factory=list)
    builds: dict[BuildKey, Build] = field(default_factory=dict)
    unlocked_builds: list[NeededFile] = field(default_factory=list)
    """The source archives whose build tools are not known."""

    @property
    def remote_files(self) -> list[NeededFile]:
        """Each file that is not in the workspace, once."""
        by_file: dict[File, NeededFile] = {}
        for needed in self.files:
            if not needed.pin.source.folder:
                by_file.setdefault(needed.file, needed)
        return list(by_file.values())


def source_checksum(lock_set: LockSet, source: Source) -> str:
    """Return a short stand-in for a source's address, which may have a token in its path."""
    address = source.folder or source.url or lock_set.index_named(source.index).url
    return seal_of([without_credentials(address).rstrip("/")])


def hub_files(context: Context) -> Iterator[NeededFile]:
    """Yield the file of each pin on each target of each hermetic hub."""
    if not context.settings.hermetic:
        return
    for spec, lock in context.locks.items():
        lock_set = context.config.sets[spec.set_name]
        known_indexes = {"", *(index.name for index in lock_set.bound_indexes)}
        for target in spec.targets:
            pins = lock.pins_for(target)
            for pin in pins.values():
                # A lock that this run did not select may be out of date, or another tool's.
                files = [file for file in files_for(target, pin.files) if file.name]
                if files and pin.source.index in known_indexes:
                    yield NeededFile(lock_set, target, pin, files[0], pins)


def find_needs(context: Context, build_of: Callable[[NeededFile], Build | None]) -> Needs:
    """Return the hubs' files with the tools of their builds, given a function that knows each build."""
    needs = Needs()

    def add(needed: NeededFile, building: tuple[str, ...]) -> None:
        needs.files.append(needed)
        if is_wheel(needed.file.name):
            return
        if needed.pin.name in building:
            raise _needs_itself(needed, building)
        build = needs.builds.get(needed.build_key) or build_of(needed)
        if build is None:
            needs.unlocked_builds.append(needed)
            return
        needs.builds[needed.build_key] = build
        for tool in tool_files(context, needed, build):
            add(tool, (*building, needed.pin.name))

    for needed in hub_files(context):
        if not context.settings.has_target(needed.pin.name):
            add(needed, ())
    return needs


def tool_files(context: Context, archive: NeededFile, build: Build) -> list[NeededFile]:
    """Return the files of a build's tools. One that the configuration no longer allows is left out."""
    files = []
    for tool in build.tools:
        pin = _allowed_pin(context, archive, tool)
        if pin:
            files.append(NeededFile(archive.lock_set, archive.target, pin, tool.file, archive.runtime))
    return files


def extra_requirements(archive: NeededFile) -> tuple[str, ...]:
    """Return the `extra-build-dependencies` of a source archive, as a build records them."""
    lines = archive.lock_set.extra_build_dependencies.get(archive.pin.name, ())
    return tuple(sorted({without_credentials(str(line.dependency)) for line in lines}))


def has_current_settings(build: Build, archive: NeededFile) -> bool:
    """Return whether a record is whole, and was made under the package's present build settings."""
    checksum = archive.lock_set.build_settings(archive.pin.name).metadata_checksum
    return build.sealed and build.extra_requires == extra_requirements(archive) and build.settings == checksum


def current_build(context: Context, builds: Mapping[BuildKey, Build], archive: NeededFile) -> Build | None:
    """Return the recorded build of a source archive, if it still follows from the configuration."""
    build = builds.get(archive.build_key)
    if build is None or not has_current_settings(build, archive):
        return None
    tools = [BuildTool(tool.name, tool.version, tool.pinned) for tool in build.tools]
    constraints = [line for line in archive.lock_set.build_constraint_dependencies if line.applies_to(archive.target)]
    if violated_constraint(tools, constraints) or moved_tool(tools, archive.runtime, archive.target):
        return None
    for tool in build.tools:
        pin = archive.runtime.get(tool.name)
        # `updater build` has made a wheel of the tool since.
        if pin and pin.built_from and pin.built_from.archive == tool.file:
            return None
    return build if len(tool_files(context, archive, build)) == len(build.tools) else None


def interpreter_targets(context: Context) -> dict[InterpreterKey, tuple[LockSet, Target]]:
    """Return the interpreters to mirror, each with a target that uses it."""
    if not context.settings.mirror_interpreters:
        return {}
    targets = {}
    for lock_set in context.sets:
        for target in (target for spec in lock_set.locks for target in spec.targets):
            cpu = "x86_64" if target.platform.machine in ("x86_64", "AMD64") else "aarch64"
            platform = f"{cpu}-{_SYSTEM_NAMES[target.platform.runtime]}"
            if target.python.free_threaded:
                platform += "-freethreaded"
            targets[InterpreterKey(target.python.version, platform, str(context.release))] = lock_set, target
    return targets


def interpreter_files(context: Context, interpreters: Mapping[InterpreterKey, Interpreter]) -> Iterator[NeededFile]:
    """Yield the archive of each known interpreter. Like a pin that is a URL, it has one origin and one hash."""
    for key, (lock_set, target) in interpreter_targets(context).items():
        interpreter = interpreters.get(key)
        if interpreter and interpreter.url:
            pin = Pin("python", Version(interpreter.version), source=Source(url=interpreter.url))
            yield NeededFile(lock_set, target, pin, interpreter.file)


def _allowed_pin(context: Context, archive: NeededFile, tool: Tool) -> Pin | None:
    locked = archive.runtime.get(tool.name)
    if locked and tool.file in locked.files:
        return locked if source_checksum(archive.lock_set, locked.source) == tool.source else None
    policy = context.policies[archive.lock_set.name]
    lines = [line for line in policy.lines_for(archive.target) if line.dependency.name == tool.name]
    sources = policy.sources(tool.name, lines, archive.target)
    source = next((source for source in sources if source_checksum(archive.lock_set, source) == tool.source), None)
    if source is None or source.git or not files_for(archive.target, [tool.file]):
        return None
    pin = Pin(tool.name, tool.version, files=(tool.file,), source=source)
    if source.folder:
        path = context.config.root / local_path(pin, tool.file)
        return pin if path.is_file() and file_sha256(path) == tool.file.sha256 else None
    return pin if source.url or is_wheel(tool.file.name) or policy.allows_sdist(tool.name) else None


def _needs_itself(archive: NeededFile, building: Iterable[str]) -> Refusal:
    finding = Finding(
        code=Code.BUILD_FAILED,
        summary=f"{archive.file.name} needs itself in order to build",
        details=(" -> ".join([*building, archive.pin.name]),),
        fix="let one of these come as a wheel: take it out of allow-sdist",
        package=archive.pin.name,
    )
    return Refusal.from_findings([finding])
