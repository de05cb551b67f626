"""Bringing a pin's file into a folder, under its name only once its hash is the lock's."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from pathlib import Path

from updater.index.client import Catalog
from updater.index.pages import Link
from updater.lockfile.verify_pin import local_path
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.lock import Pin
from updater.model.release import File, files_for
from updater.model.target import Target
from updater.project.config.loader import LockSet
from updater.resolver.review import changed_file
from updater.system.digests import file_sha256

DRAFTS = ".updater-*.part"
"""What a killed run may leave. No installer takes it for a package."""

log = logging.getLogger(__name__)


def file_of(pin: Pin, target: Target) -> File:
    """The one that an installer on the target would pick."""
    return files_for(target, pin.files)[0]


def fetch(catalog: Catalog, lock_set: LockSet, pin: Pin, file: File, path: Path) -> bool:
    """False where the right bytes were there already."""
    if path.is_file():
        if file_sha256(path) == file.sha256:
            return False
        log.warning("%s is there with other bytes than the lock's, and is fetched again", path.name)
    link = _link(catalog, lock_set, pin, file)
    if link.sha256 not in ("", file.sha256):
        raise Refusal.of([changed_file(pin, file.name, file.sha256, link.sha256)])
    draft = path.with_name(DRAFTS.replace("*", f"{os.getpid()}-{threading.get_ident()}"))
    try:
        with catalog.open(link) as (source, digest):
            if digest != file.sha256:
                raise Refusal.of([changed_file(pin, file.name, file.sha256, digest)])
            with draft.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
                copy.flush()
                os.fsync(copy.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _link(catalog: Catalog, lock_set: LockSet, pin: Pin, file: File) -> Link:
    if pin.source.folder or pin.source.url:
        return Link(file.name, pin.source.url or local_path(pin, file))
    listing = catalog.listing(pin.name, lock_set.index_for(pin.name))
    if links := [link for link in listing.versions.get(pin.version, ()) if link.name == file.name]:
        return next((link for link in links if link.sha256 == file.sha256), links[0])
    summary = f"{file.name} is locked, and is not in {listing.where}"
    raise Refusal.of([Finding("not-found", summary, f"updater lock -P {pin.name}", package=pin.name)])
