"""The address of a locked file, for generated files that are committed and so may contain no secret."""

from __future__ import annotations

from enum import Enum

from updater.index.addresses import is_replaced_by_mirror
from updater.index.client import IndexClient
from updater.index.downloads import find_link, hash_mismatch
from updater.model.errors import Refusal
from updater.model.lock import Pin
from updater.model.release import File
from updater.project.config.sets import LockSet
from updater.system.secrets import VARIABLE, is_signed_url, redact, without_credentials


class NoAddress(Enum):
    """Why a file has no address that may be written down. Each value can follow "FILE has no address: "."""

    LOCAL = "it is in the workspace"
    MIRROR = "this run reads its index through UPDATER_INDEX_URL"
    SIGNED = "its address is signed, and will expire"
    VARIABLE = "its address contains a secret or the value of a variable"


def locked_file_address(client: IndexClient, lock_set: LockSet, pin: Pin, file: File) -> str | NoAddress:
    """Return the absolute URL of a locked file, without a login or fragment. The file is not downloaded.

    Raises Refusal if its index no longer lists it, or lists it with another hash.
    """
    if pin.source.folder:
        return NoAddress.LOCAL
    if pin.source.url:
        url = pin.source.url.partition("#")[0]
    elif is_replaced_by_mirror(lock_set.index_named(pin.source.index)):
        return NoAddress.MIRROR
    else:
        link = find_link(client, lock_set, pin, file)
        if link.sha256 not in ("", file.sha256):
            raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, link.sha256)])
        url = client.url(link)

    url = without_credentials(url)
    if is_signed_url(url):
        return NoAddress.SIGNED
    if VARIABLE.search(url) or redact(url) != url:
        return NoAddress.VARIABLE
    return url
