"""Downloading a locked file into a folder. It gets its name there only once it has the lock's hash."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from pathlib import Path

from updater.index.client import IndexClient
from updater.index.pages import Link
from updater.lockfile.local_files import local_path
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.filenames import SOURCE_SUFFIXES, name_and_version
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, files_for, is_wheel, wheel_tags
from updater.model.target import Target
from updater.project.config.sets import LockSet
from updater.system.digests import file_sha256

PARTIAL_DOWNLOADS = ".updater-*.part"
"""The pattern of what a killed run may leave behind. No installer takes such a file for a package."""

log = logging.getLogger(__name__)


def file_to_install(pin: Pin, target: Target) -> File:
    """Return the file of a pin that an installer on the target would choose."""
    return files_for(target, pin.files)[0]


def stored_name(pin: Pin, file: File) -> str:
    """Return a file's name in a folder of packages. An archive from a URL, such as main.zip, is renamed."""
    if is_wheel(file.name) or name_and_version(file.name) == (pin.name, pin.version):
        return file.name
    suffix = next((suffix for suffix in SOURCE_SUFFIXES if file.name.endswith(suffix)), "")
    return f"{pin.name.replace('-', '_')}-{pin.version}{suffix}"


def download_locked_file(client: IndexClient, lock_set: LockSet, pin: Pin, file: File, path: Path) -> bool:
    """Make `path` the locked file, or raise Refusal. Returns False if it already was."""
    if path.is_file() and file_sha256(path) == file.sha256:
        log.debug("%s is already there", path)
        return False

    link = find_link(client, lock_set, pin, file)
    if link.sha256 not in ("", file.sha256):
        raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, link.sha256)])
    partial = path.with_name(PARTIAL_DOWNLOADS.replace("*", f"{os.getpid()}-{threading.get_ident()}"))
    try:
        with client.open(link, file.sha256) as (source, sha256):
            if sha256 != file.sha256:
                raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, sha256)])
            with partial.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
                copy.flush()
                os.fsync(copy.fileno())
        # Another download may have brought the same file by now. Any other may be one that someone built.
        if path.is_file() and file_sha256(path) != file.sha256:
            other = path.replace(path.with_name(f"{path.name}.{file_sha256(path)[:8]}.replaced"))
            log.warning("%s did not have the locked hash, and is kept as %s", path.name, other.name)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return True


def hash_mismatch(pin: Pin, filename: str, locked: str, found: str, fix: str | None = None) -> Finding:
    """Return the finding for a file whose sha256 is not the locked one."""
    return Finding(
        code=Code.CHANGED_FILE,
        summary=f"hash mismatch: {filename} changed after it was locked",
        fix=fix or f"find out why; if you trust the new file, updater lock --accept-changed {pin.name}",
        package=pin.name,
        details=(f"locked: sha256:{locked}", f"now:    sha256:{found}"),
    )


def find_link(client: IndexClient, lock_set: LockSet, pin: Pin, file: File) -> Link:
    """Return the link to a locked file. Raises Refusal if its index no longer lists it."""
    if pin.source.folder or pin.source.url:
        tags = wheel_tags(file.name) if is_wheel(file.name) else ""
        return Link(file.name, pin.source.url or local_path(pin, file), tags=tags)
    page = client.project_page(pin.name, lock_set.index_named(pin.source.index), lock_set)
    links = [link for link in page.versions.get(pin.version, ()) if link.name == file.name]
    if not links:
        finding = Finding(
            code=Code.NOT_FOUND,
            summary=f"{file.name} is locked, and is not in {page.where}",
            fix=page.hint or f"updater lock -P {pin.name}",
            package=pin.name,
        )
        raise Refusal.from_findings([finding])
    return next((link for link in links if link.sha256 == file.sha256), links[0])
