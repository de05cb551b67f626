"""The dependencies of a source archive, as far as they are known with no build. `init` runs no package's code."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from updater.commands.init.draft import Draft, DraftSet
from updater.index.client import BuildRequest, IndexClient
from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, source_files
from updater.index.metadata import Metadata
from updater.model.dependency import Dependency, parse_dependency
from updater.model.filenames import name_and_version
from updater.system.interpreters import nearest_interpreter

_NATIVE_BUILD_FILES = "meson.build", "CMakeLists.txt", "Cargo.toml"


def metadata_without_a_build(draft: Draft, client: IndexClient, request: BuildRequest) -> Metadata:
    """Stand in for a build backend: return what PKG-INFO lists, with what the existing lock says the package needs."""
    in_file = client.metadata_in_file(request.link)
    if in_file and in_file.static_dependencies:
        return in_file

    draft_set = draft.set_named(request.policy.lock_set.name)
    _, version = name_and_version(request.link.name) or ("", None)
    metadata = in_file or Metadata(request.name, version)
    lock = draft_set.locks.get(request.target.python)
    requires = list(metadata.requires)
    if not requires and not (lock and lock.records_dependencies):
        from_egg_info = _requires_in_egg_info(client, request)
        requires = from_egg_info or []
        if from_egg_info is None:
            draft_set.unknown_dependencies.add(request.name)
    pins = lock.pins_for(request.target) if lock else {}
    listed = {dependency.name for dependency in requires}
    for name, pin in pins.items():
        if lock and name not in listed and request.name in lock.parents(name):
            requires.append(Dependency(name, pin.extras, marker=pin.marker))
    extras = {extra for line in request.policy.inputs.lines for extra in line.dependency.extras}
    metadata = replace(metadata, requires=tuple(requires))
    draft_set.unbuilt.append((request, metadata))
    return replace(metadata, extras=metadata.extras | extras)


def _requires_in_egg_info(client: IndexClient, request: BuildRequest) -> list[Dependency] | None:
    """What setuptools recorded when the archive was made, or None if it has no such record."""
    stem = request.link.name.rpartition("-")[0].replace("-", "_")
    folders = [f"{parent}{stem}.egg-info" for parent in ("", "src/")]
    names = [f"{folder}/{name}" for folder in folders for name in ("PKG-INFO", "requires.txt")]
    files = _read_files(client, request, names)
    if not files:
        return None
    text = b"".join(content for name, content in files.items() if name.endswith(".txt")).decode(errors="replace")
    requires = []
    marker = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            # A section is [extra], [:marker] or [extra:marker].
            extra, _, condition = line.strip("[]").partition(":")
            marker = " and ".join(filter(None, [condition and f"({condition})", extra and f'extra == "{extra}"']))
            continue
        with contextlib.suppress(ValueError):
            requires.append(parse_dependency(f"{line} ; {marker}" if marker else line))
    return requires


def _read_files(client: IndexClient, request: BuildRequest, names: list[str]) -> dict[str, bytes]:
    try:
        with client.open(request.link) as (file, _):
            return source_files(file, request.link.name, names, request.link.subdirectory)
    except DAMAGED_ARCHIVE_ERRORS:
        return {}


def declare_metadata(draft_set: DraftSet, client: IndexClient) -> None:
    """Declare the dependencies of the pins that `lock` could probably not build, from what the existing lock says.

    Native code with no wheel for any Linux usually links a system library, which few machines have. And only a
    build under the target's own Python can tell a package's dependencies there.
    """
    entries: dict[tuple[str, str], set[str]] = {}
    hard_to_build = set()
    for request, metadata in draft_set.unbuilt:
        lock = draft_set.locks.get(request.target.python)
        pin = lock.pins_for(request.target).get(request.name) if lock else None
        is_in_use = request.target.platform.name in draft_set.platforms and request.target.python in draft_set.pythons
        if not (lock and pin and is_in_use and pin.version == metadata.version and lock.records_dependencies):
            continue
        key = request.name, str(pin.version)
        if key not in hard_to_build and _is_hard_to_build(client, request, metadata):
            hard_to_build.add(key)
        entries.setdefault(key, set()).update(map(str, metadata.requires))
    for name, version in sorted(hard_to_build):
        entry = {"name": name, "version": version, "requires-dist": sorted(entries[name, version])}
        draft_set.settings.setdefault("dependency-metadata", []).append(entry)
        draft_set.evidence.guess(f"the dependencies of {name} {version} are those in the lock, so it need not be built")


def _is_hard_to_build(client: IndexClient, request: BuildRequest, metadata: Metadata) -> bool:
    lock_set = request.policy.lock_set
    if not request.link.base or not metadata.version or lock_set.declared_metadata(request.name, metadata.version):
        return False
    if nearest_interpreter(request.target.python)[0].minor != request.target.python.minor:
        return True
    page = client.project_page(request.name, lock_set.index_for(request.name, request.target.platform), lock_set)
    if any("linux" in link.tags for link in page.versions.get(metadata.version, [])):
        return False
    files = _read_files(client, request, ["setup.py", *_NATIVE_BUILD_FILES])
    return b"ext_modules" in files.get("setup.py", b"") or any(name in files for name in _NATIVE_BUILD_FILES)
