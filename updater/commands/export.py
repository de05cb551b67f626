"""`updater export`: the locks as standard pylock.toml files."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Callable, Sequence
from typing import Any

import tomlkit
from packaging.pylock import Pylock

from updater.index.client import IndexClient
from updater.lockfile.verify_pin import local_path
from updater.lockfile.workspace import Workspace
from updater.model.errors import Refusal
from updater.model.lock import Lock, Pin
from updater.model.release import File, is_wheel
from updater.model.target import DEFAULT_SET
from updater.project.config.sets import LockSet, LockSpec
from updater.system.secrets import VARIABLE, contains_secret, without_credentials
from updater.system.threads import parallel_map

_AT_ONCE = 16


def plan_export(
    workspace: Workspace, specs: Sequence[LockSpec], folder: str | None, *, offline: bool
) -> dict[str, bytes]:
    """The format wants each file's address, which a lock leaves out, so the index is asked."""
    config, files = workspace.config, {}
    with contextlib.closing(IndexClient(config.root, offline=offline)) as client:
        for spec, lock in workspace.verified_locks(specs).items():
            lock_set = config.sets[spec.set_name]
            where = posixpath.dirname(spec.path) if folder is None else folder
            parts = [spec.set_name.replace(".", "-")] * (spec.set_name != DEFAULT_SET)
            parts.append(spec.python.slug(lock_set.free_threaded_suffix).replace(".", "-"))
            parts += [spec.targets[0].platform.slug] * ("{platform}" in lock_set.output)
            path = posixpath.normpath(posixpath.join(where, f"pylock.{'-'.join(parts)}.toml"))
            files[path] = _document(client, lock_set, spec, lock, where).encode()
    return files


def _document(client: IndexClient, lock_set: LockSet, spec: LockSpec, lock: Lock, folder: str) -> str:
    def place(pin: Pin, file: File) -> dict[str, Any]:
        if pin.source.folder:
            return {"path": posixpath.relpath(client.root / local_path(pin, file), client.root / folder)}
        url = without_credentials(pin.source.url or _address(client, lock_set, pin, file))
        if VARIABLE.search(url) or contains_secret(url.encode()):
            fix = "give the login as user:${TOKEN}@ or in netrc"
            raise Refusal(f"the address of {file.name} holds a secret, which pylock.toml cannot leave out", fix=fix)
        return {"url": url}

    python = spec.python
    hosts = dict.fromkeys((target.platform.system, target.platform.machine) for target in spec.targets)
    document = {
        "lock-version": "1.0",
        "created-by": "hermetic-updater",
        "requires-python": f"=={python.short}.*" if python.patch is None else f"=={python.version}",
        "environments": [
            f"sys_platform == '{system}' and platform_machine == '{machine}'" for system, machine in hosts
        ],
        "packages": parallel_map(lambda pin: _package(pin, place), lock.pins, _AT_ONCE),
    }
    Pylock.from_dict(document)
    return tomlkit.dumps(document)


def _address(client: IndexClient, lock_set: LockSet, pin: Pin, file: File) -> str:
    listing = client.project_page(pin.name, lock_set.index_named(pin.source.index))
    for link in listing.versions.get(pin.version, ()):
        if link.name == file.name and link.sha256 in ("", file.sha256):
            return client.url(link)
    raise Refusal(f"{file.name} is not in {listing.where} with its locked hash", fix="updater check --online")


def _package(pin: Pin, place: Callable[[Pin, File], dict[str, Any]]) -> dict[str, Any]:
    def entry(file: File) -> dict[str, Any]:
        return {**place(pin, file), "hashes": {"sha256": file.sha256}}

    package: dict[str, Any] = {"name": pin.name, "version": str(pin.version)}
    package |= {"marker": pin.marker.replace('"', "'")} if pin.marker else {}
    if pin.source.url:
        return {**package, "archive": entry(pin.files[0])}
    if wheels := [{"name": file.name, **entry(file)} for file in pin.files if is_wheel(file.name)]:
        package["wheels"] = wheels
    # The format has room for one source archive, and knows .tar.gz and .zip.
    sources = sorted(
        (file for file in pin.files if file.name.endswith((".tar.gz", ".zip"))),
        key=lambda file: file.name.endswith(".zip"),
    )
    if sources:
        package["sdist"] = {"name": sources[0].name, **entry(sources[0])}
    elif not wheels:
        package["archive"] = entry(pin.files[0])
    return package
