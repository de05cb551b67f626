"""The build tools of a source archive: what it asks for, and locking that under the project's policy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from packaging.version import Version

from updater.index.client import IndexClient
from updater.index.distributions import ARCHIVE_FORMAT_ERRORS, source_files
from updater.lockfile.format import read_lock
from updater.model.active import NO_OVERRIDES
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine, parse_dependency
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.model.lock import Lock, Pin
from updater.model.release import files_for
from updater.model.target import Target
from updater.project.config.table import parse_toml
from updater.project.policy import Policy
from updater.resolver.options import ResolveOptions
from updater.resolver.request import TargetRequest
from updater.sdist.errors import BuildError
from updater.system.excerpt import excerpt
from updater.system.text import decode

EVERY_PACKAGE = "*"
"""As a key of `LockSet.extra_build_dependencies`, for the tools of every build."""

# PEP 517: what a project that declares nothing is built with.
_LEGACY_REQUIREMENTS = ("setuptools>=40.8.0",)


def build_requirements(name: str, archive: Path, policy: Policy, subdirectory: str = "") -> list[InputLine]:
    """Return what the archive of a package declares for its build, and what the settings add. No code is run.

    Raises Refusal if the archive cannot be read.
    """
    try:
        with archive.open("rb") as file:
            declared = declared_requirements(file, archive.name, subdirectory)
    except BuildError as error:
        summary = f"cannot read what {archive.name} needs to build: {error}"
        raise Refusal.from_findings([Finding(code=Code.BUILD_FAILED, summary=summary, package=name)]) from None
    return [*requirement_lines(archive.name, declared), *configured_lines(name, policy)]


def declared_requirements(file: IO[bytes], filename: str, subdirectory: str) -> list[Dependency]:
    """Return `build-system.requires` of the project in an archive. Raises BuildError."""
    try:
        return requirements_in(
            source_files(file, filename, ["pyproject.toml"], subdirectory).get("pyproject.toml", b"")
        )
    except ARCHIVE_FORMAT_ERRORS as error:
        raise BuildError(str(error)) from None


def requirements_in(pyproject: bytes) -> list[Dependency]:
    """Return `build-system.requires` of a pyproject.toml, which may be empty. Raises BuildError."""
    try:
        document = parse_toml(decode(pyproject, "pyproject.toml"), "pyproject.toml")
        return parse_requirements(document.table("build-system").strings("requires", _LEGACY_REQUIREMENTS))
    except UsageError as error:
        raise BuildError(f"its pyproject.toml is not valid: {error}") from None


def parse_requirements(texts: Iterable[str]) -> list[Dependency]:
    """Parse the requirements that a project gives for its build. Raises BuildError."""
    dependencies = []
    for text in map(str, texts):
        try:
            dependencies.append(parse_dependency(text.strip()))
        except ValueError as error:
            raise BuildError(f"its build requirement {excerpt(text, 200)!r} is not valid: {error}") from None
    return dependencies


def requirement_lines(filename: str, dependencies: Iterable[Dependency]) -> list[InputLine]:
    """Return build requirements as lines for the resolver, whose messages then name the archive."""
    return [InputLine(dependency, f"building {filename}", 0) for dependency in dependencies]


def configured_lines(name: str, policy: Policy) -> list[InputLine]:
    """Return a package's `extra-build-dependencies`, and the `build-constraint-dependencies`."""
    extra = policy.lock_set.extra_build_dependencies
    return [*extra.get(name, ()), *extra.get(EVERY_PACKAGE, ()), *policy.lock_set.build_constraint_dependencies]


def runtime_constraints(name: str, policy: Policy, runtime: Mapping[str, Pin]) -> list[InputLine]:
    """Return a line for each tool of a package that `match-runtime` holds at its locked version."""
    settings = policy.lock_set.build_settings(name)
    return [
        replace(line, dependency=Dependency(tool, specifier=f"=={runtime[tool].version}"), constraint=True)
        for line in settings.extra_dependencies
        if (tool := line.dependency.name) in settings.match_runtime and tool in runtime
    ]


def lock_build_tools(
    client: IndexClient,
    policy: Policy,
    target: Target,
    lines: Sequence[InputLine],
    preferred: Mapping[str, Version] | None = None,
    options: ResolveOptions | None = None,
    runtime: Mapping[str, Pin] | None = None,
) -> tuple[Pin, ...]:
    """Resolve build requirements for the target on which the build runs. Raises Refusal if nothing fits.

    The policy's rules on sources, dates, builds and hashes apply. Its versions do not: as in pip and uv,
    a build has an environment of its own, which constraints and overrides do not reach.

    `runtime` has the pins that the result will run with. A tool that is one of them is that pin, if the build takes it.
    """
    runtime = runtime or {}
    versions = {**(preferred or {}), **{name: pin.version for name, pin in runtime.items()}}
    requirements = [line for line in lines if line.applies_to(target)]
    if all(line.constraint for line in requirements):
        return ()
    project_lines = policy.lines_for(target)
    source_lines = [_as_source_only(line) for line in project_lines if line.dependency.url or line.local_path]
    _refuse_unnamed_urls(requirements, source_lines)

    lock_set = replace(policy.lock_set, all_hashes=False, resolution="highest")
    request = TargetRequest(
        target=target,
        policy=replace(policy, lock_set=lock_set, overrides=NO_OVERRIDES),
        requirements=[*map(_without_url, requirements), *source_lines],
        preferred={name: [version] for name, version in versions.items()},
        trusted_locks=_existing_locks(client.root, policy),
    )
    # Opening a client imports this module, and its first requests should not wait for the resolver's import.
    from updater.resolver.resolve import resolve

    solution = resolve([request], client, options or ResolveOptions()).only_solution()
    return tuple(
        _locked_file(pin, runtime, target) or _with_input_hashes(pin, project_lines) for pin in solution.pins.values()
    )


def _locked_file(tool: Pin, runtime: Mapping[str, Pin], target: Target) -> Pin | None:
    """The lock's own pin may be a wheel that `updater build` made."""
    pin = runtime.get(tool.name)
    return pin if pin and pin.built_from and pin.version == tool.version and files_for(target, pin.files) else None


def _as_source_only(line: InputLine) -> InputLine:
    """A line that says where a package comes from, and does not ask for it."""
    return replace(line, dependency=replace(line.dependency, extras=frozenset()), constraint=True)


def _without_url(line: InputLine) -> InputLine:
    return replace(line, dependency=replace(line.dependency, url=""))


def _refuse_unnamed_urls(requirements: Iterable[InputLine], source_lines: Iterable[InputLine]) -> None:
    """Like any dependency, a build tool may come from a URL only if an input names that URL."""
    named = {(line.dependency.name, line.dependency.url.partition("#")[0]) for line in source_lines}
    for line in requirements:
        dependency = line.dependency
        if dependency.url and (dependency.name, dependency.url.partition("#")[0]) not in named:
            finding = Finding(
                code=Code.WRONG_SOURCE,
                summary=f"{line.path} takes {dependency.name} from a URL that no input names",
                fix=f"if you trust that address, add {dependency.without_marker} to a constraints file",
                package=dependency.name,
            )
            raise Refusal.from_findings([finding])


def _existing_locks(root: Path, policy: Policy) -> list[Lock]:
    paths = dict.fromkeys(spec.path for spec in policy.lock_set.locks)
    locks = [read_lock(root, path) for path in paths]
    return [lock for lock in locks if lock and lock.header]


def _with_input_hashes(pin: Pin, project_lines: Iterable[InputLine]) -> Pin:
    """If an input gives `--hash` for this very release, keep only the files that have one of those hashes."""
    for line in project_lines:
        dependency = line.dependency
        if not line.hashes or dependency.name != pin.name or not dependency.allows(pin.version):
            continue
        files = tuple(file for file in pin.files if file.sha256 in line.hashes)
        if not files:
            finding = Finding(
                code=Code.WRONG_HASH,
                summary=f"the build tool {pin} has no installable file with the --hash given",
                fix="correct the hash, or add that of the file for this host",
                path=line.path,
                line=line.line,
                package=pin.name,
            )
            raise Refusal.from_findings([finding])
        pin = replace(pin, files=files)
    return pin
