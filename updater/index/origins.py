"""The address of a locked file, for generated files that are committed and so may contain no secret."""

from __future__ import annotations

from enum import Enum

from updater.index.addresses import secret_source
from updater.index.client import IndexClient
from updater.index.downloads import find_link, hash_mismatch
from updater.model.errors import Refusal
from updater.model.lock import Pin
from updater.model.release import File
from updater.project.config.sets import LockSet
from updater.system.secrets import VARIABLE, contains_login, mask_variables, without_credentials


class NoAddress(Enum):
    """Why a file has no address that may be written down. Each value can follow "the address of FILE"."""

    SIGNED = "has a query, which may be a signature"
    VARIABLE = "contains a login or the value of a variable"


def locked_file_address(client: IndexClient, lock_set: LockSet, pin: Pin, file: File) -> str | NoAddress:
    """Return the absolute URL of a file that is not in the workspace, without a login or fragment.

    The file is not downloaded. Raises Refusal if its index no longer lists it, or lists it with another hash.
    """
    if pin.source.url:
        url = without_credentials(pin.source.url.partition("#")[0])
        return NoAddress.VARIABLE if VARIABLE.search(url) else url

    link = find_link(client, lock_set, pin, file)
    if link.sha256 not in ("", file.sha256):
        raise Refusal.from_findings([hash_mismatch(pin, file.name, file.sha256, link.sha256)])
    url = without_credentials(client.url(link))
    if "?" in url:
        return NoAddress.SIGNED
    written = secret_source(lock_set.index_named(pin.source.index))
    if mask_variables(url, written) != url or contains_login(url.encode()):
        return NoAddress.VARIABLE
    return url
