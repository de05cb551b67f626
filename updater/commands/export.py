"""`updater export`: the locks as standard pylock.toml files (PEP 751)."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import tomlkit
from packaging.markers import Marker
from packaging.pylock import (
    Package,
    PackageArchive,
    PackageDirectory,
    PackageSdist,
    PackageWheel,
    Pylock,
    PylockValidationError,
)
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version

from updater.index.client import IndexClient
from updater.index.origins import NoAddress, locked_file_address
from updater.index.pages import url_subdirectory
from updater.lockfile.local_files import local_path
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding, merge_findings
from updater.model.lock import Lock, Pin
from updater.model.markers import marker_for, marker_matches
from updater.model.release import File, is_wheel, wheels_for
from updater.model.target import DEFAULT_SET, Target
from updater.project.config.sets import LockSet, LockSpec
from updater.system.text import read_text
from updater.system.threads import parallel_map

_PARALLEL_REQUESTS = 16
# The suffix that a standard name has for each kind of source archive that the format knows, the preferred one first.
_SDIST_SUFFIXES = {".tar.gz": ".tar.gz", ".tgz": ".tar.gz", ".zip": ".zip"}
_CREATOR = "hermetic-updater"
_ADDRESS_FIXES = {
    NoAddress.SIGNED: "install from the lock itself, with updater venv or pip install -r",
    NoAddress.VARIABLE: "write the address out in the configuration, with any login as user:${TOKEN}@ or in netrc",
}
_KEY_ORDER = ("lock-version", "created-by", "requires-python", "environments", "packages")


def plan_export(
    workspace: Workspace, specs: Sequence[LockSpec], folder: str | None, *, offline: bool
) -> dict[str, bytes]:
    """Return the content of each lock's pylock file by its path. With no `folder`, it is beside its lock.

    The format has each file's address, which a lock leaves out, so this asks the index. Raises Refusal.
    """
    config = workspace.config
    files = {}
    errors: list[Finding] = []
    with contextlib.closing(IndexClient(config.root, offline=offline)) as client:
        for spec, lock in workspace.verified_locks(specs).items():
            lock_set = config.sets[spec.set_name]
            destination = posixpath.dirname(spec.path) if folder is None else folder
            path = posixpath.normpath(posixpath.join(destination, _file_name(lock_set, spec)))
            errors += _foreign_file(config.root, path)
            locator = _Locator(client, lock_set, destination)
            pylock = _make_pylock(spec, lock, locator, list(_member_packages(workspace, spec, locator)))
            files[path] = config.with_header(_as_toml(pylock)).encode()
            errors += lock_set.accept.remaining(_missing_sources(pylock, spec, lock))
    if errors:
        raise Refusal.from_findings(merge_findings(errors), "Nothing was changed.")
    return files


def _foreign_file(root: Path, path: str) -> Iterator[Finding]:
    text = read_text(root, path) or ""
    if text.strip() and not re.search(rf"""(?m)^created-by *= *["']{_CREATOR}["']""", text):
        summary = f"{_CREATOR} did not create this file, so it is not replaced"
        yield Finding(code=Code.FOREIGN_FILE, summary=summary, fix="move or delete it, or use --output", path=path)


def relative_path(root: PurePath, path: str, folder: str) -> str:
    """Return the way from a folder to a file, both relative to `root`, with forward slashes on every system."""
    return posixpath.relpath((root / path).as_posix(), (root / folder).as_posix())


@dataclass(frozen=True)
class _Locator:
    """Says where a locked file is, for a pylock file in `folder`."""

    client: IndexClient
    lock_set: LockSet
    folder: str

    def path(self, pin: Pin, file: File) -> str | None:
        if not pin.source.folder:
            return None
        return relative_path(self.client.root, local_path(pin, file), self.folder)

    def url(self, pin: Pin, file: File) -> str | None:
        if pin.source.folder:
            return None
        address = locked_file_address(self.client, self.lock_set, pin, file)
        if isinstance(address, str):
            return address
        finding = Finding(
            code=Code.SIGNED_ADDRESS if address is NoAddress.SIGNED else Code.SECRET_IN_URL,
            summary=f"the address of {file.name} {address.value}, and pylock.toml cannot leave that out",
            fix=_ADDRESS_FIXES[address],
            package=pin.name,
        )
        raise Refusal.from_findings([finding])


def _file_name(lock_set: LockSet, spec: LockSpec) -> str:
    parts = []
    if spec.set_name != DEFAULT_SET:
        parts.append(spec.set_name)
    parts.append(spec.python.slug(lock_set.free_threaded_suffix))
    if "{platform}" in lock_set.output:
        parts.append(spec.targets[0].platform.slug)
    # The format allows no dot in this part of the name.
    name = "-".join(parts).replace(".", "-")
    return f"pylock.{name}.toml"


def _make_pylock(spec: LockSpec, lock: Lock, locator: _Locator, members: list[Package]) -> Pylock:
    python = spec.python
    pinned = parallel_map(lambda pin: _make_package(pin, locator), _pins_of(spec, lock), _PARALLEL_REQUESTS)
    pylock = Pylock(
        lock_version=Version("1.0"),
        created_by=_CREATOR,
        requires_python=SpecifierSet(f"=={python.short}.*" if python.patch is None else f"=={python.version}"),
        environments=[Marker(marker) for marker in dict.fromkeys(map(_environment, spec.targets))],
        packages=[*pinned, *members],
    )
    try:
        pylock.validate()
    except PylockValidationError as error:
        raise Refusal(f"this lock cannot be written as a pylock.toml: {error}", path=lock.path) from None
    return pylock


def _member_packages(workspace: Workspace, spec: LockSpec, locator: _Locator) -> Iterator[Package]:
    by_target = {target: workspace.needed_members(spec.set_name, target) for target in spec.targets}
    members = {name: member for needed in by_target.values() for name, member in needed.items() if member.is_package}
    for name, member in sorted(members.items()):
        targets = [target for target, needed in by_target.items() if name in needed]
        path = relative_path(locator.client.root, member.folder, locator.folder)
        yield Package(
            name=canonicalize_name(name),
            marker=Marker(marker_for(targets, spec.targets)) if len(targets) < len(spec.targets) else None,
            directory=PackageDirectory(path=path, editable=True),
        )


def _pins_of(spec: LockSpec, lock: Lock) -> list[Pin]:
    """A lock that several Pythons share has pins that only the others install."""
    return [pin for pin in lock.pins if any(marker_matches(pin.marker, target) for target in spec.targets)]


def _environment(target: Target) -> str:
    return f"sys_platform == '{target.platform.system}' and platform_machine == '{target.platform.machine}'"


def _make_package(pin: Pin, locator: _Locator) -> Package:
    package = Package(
        name=canonicalize_name(pin.name),
        version=pin.version,
        marker=Marker(pin.marker) if pin.marker else None,
    )
    if not pin.source.url:
        wheels = [_make_wheel(pin, file, locator) for file in pin.files if is_wheel(file.name)]
        sdist = _make_sdist(pin, locator)
        if wheels or sdist:
            return replace(package, wheels=wheels or None, sdist=sdist)
    return replace(package, archive=_make_archive(pin, pin.files[0], locator))


def _make_wheel(pin: Pin, file: File, locator: _Locator) -> PackageWheel:
    return PackageWheel(
        name=file.name,
        url=locator.url(pin, file),
        path=locator.path(pin, file),
        hashes={"sha256": file.sha256},
    )


def _make_sdist(pin: Pin, locator: _Locator) -> PackageSdist | None:
    """The format has room for one source archive."""
    for suffix, standard_suffix in _SDIST_SUFFIXES.items():
        for file in pin.files:
            if file.name.endswith(suffix):
                return PackageSdist(
                    name=_standard_sdist_name(pin, file, standard_suffix),
                    url=locator.url(pin, file),
                    path=locator.path(pin, file),
                    hashes={"sha256": file.sha256},
                )
    return None


def _standard_sdist_name(pin: Pin, file: File, suffix: str) -> str:
    """Installers read the package and version from `name`, which need not be the last part of the address.

    Archives from before PEP 625 have names such as old-1.0-1.tar.gz, from which they cannot.
    """
    with contextlib.suppress(InvalidSdistFilename):
        if parse_sdist_filename(file.name) == (pin.name, pin.version):
            return file.name
    return f"{pin.name.replace('-', '_')}-{pin.version}{suffix}"


def _make_archive(pin: Pin, file: File, locator: _Locator) -> PackageArchive:
    return PackageArchive(
        url=locator.url(pin, file),
        path=locator.path(pin, file),
        hashes={"sha256": file.sha256},
        subdirectory=url_subdirectory(pin.source.url) or None,
    )


def _as_toml(pylock: Pylock) -> str:
    """The short keys come first, and markers have single quotes, which TOML need not escape."""
    values = pylock.to_dict()
    document = {key: values[key] for key in _KEY_ORDER}
    document["environments"] = [marker.replace('"', "'") for marker in document["environments"]]
    for package in document["packages"]:
        if "marker" in package:
            package["marker"] = package["marker"].replace('"', "'")
        if "sdist" in package:
            # After the wheels.
            package["sdist"] = package.pop("sdist")
    return tomlkit.dumps(document)


def _missing_sources(pylock: Pylock, spec: LockSpec, lock: Lock) -> Iterator[Finding]:
    for pin, package in zip(_pins_of(spec, lock), pylock.packages, strict=False):
        if package.sdist or package.archive:
            continue
        for target, target_id in zip(spec.targets, spec.target_ids, strict=True):
            if lock.pins_for(target).get(pin.name) is pin and not wheels_for(target, pin.files):
                yield Finding(
                    code=Code.UNEXPORTED_SOURCE,
                    summary=f"the source archive of {pin} would be left out: beside wheels, it must be .tar.gz or .zip",
                    fix="put {platform} in output, so that each platform has its own lock",
                    path=lock.path,
                    line=pin.line,
                    package=pin.name,
                    targets=(target_id,),
                    in_lock=True,
                )
