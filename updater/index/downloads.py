"""Bringing a pin's file into a folder, under its name only once its hash is the lock's."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from pathlib import Path

from updater.index.client import IndexClient
from updater.index.pages import Link
from updater.lockfile.verify_pin import local_path
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, files_for
from updater.model.target import Target
from updater.project.config.sets import LockSet
from updater.system.digests import file_sha256

PARTIAL_DOWNLOADS = ".updater-*.part"
"""What a killed run may leave. No installer takes it for a package."""

log = logging.getLogger(__name__)


def file_to_install(pin: Pin, target: Target) -> File:
    """The one that an installer on the target would pick."""
    return files_for(target, pin.files)[0]


def download_locked_file(client: IndexClient, lock_set: LockSet, pin: Pin, file: File, path: Path) -> bool:
    """False where the right bytes were there already."""
    if path.is_file():
        if file_sha256(path) == file.sha256:
            return False
        log.warning("%s is there with other bytes than the lock's, and is fetched again", path.name)
    link = _link(client, lock_set, pin, file)
    if link.sha256 not in ("", file.sha256):
        raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, link.sha256)])
    draft = path.with_name(PARTIAL_DOWNLOADS.replace("*", f"{os.getpid()}-{threading.get_ident()}"))
    try:
        with client.open(link) as (source, digest):
            if digest != file.sha256:
                raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, digest)])
            with draft.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
                copy.flush()
                os.fsync(copy.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def hash_mismatch(pin: Pin, filename: str, locked: str, found: str, fix: str | None = None) -> Finding:
    fix = fix or f"find out why; if you trust the new file, updater lock --accept-changed {pin.name}"
    details = f"locked: sha256:{locked}", f"now:    sha256:{found}"
    summary = f"{filename} has other bytes than when it was locked"
    return Finding(code=Code.CHANGED_FILE, summary=summary, fix=fix, package=pin.name, details=details)


def _link(client: IndexClient, lock_set: LockSet, pin: Pin, file: File) -> Link:
    if pin.source.folder or pin.source.url:
        return Link(file.name, pin.source.url or local_path(pin, file))
    listing = client.project_page(pin.name, lock_set.index_named(pin.source.index))
    if links := [link for link in listing.versions.get(pin.version, ()) if link.name == file.name]:
        return next((link for link in links if link.sha256 == file.sha256), links[0])
    summary = f"{file.name} is locked, and is not in {listing.where}"
    raise Refusal.from_findings(
        [Finding(code=Code.NOT_FOUND, summary=summary, fix=f"updater lock -P {pin.name}", package=pin.name)]
    )
