"""The address of each index, and which redirects stay within one."""

from __future__ import annotations

import contextlib
import re
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from updater.model.errors import UsageError
from updater.project.config.indexes import MIRROR_VARIABLE, Index, mirror_of_default_index, public_index
from updater.project.config.sets import LockSet
from updater.system.secrets import expand_variables, without_credentials

_PERMANENT_REDIRECTS = (301, 308)


def written_url(index: Index) -> str:
    """Return the URL to use for an index as the user wrote it, with any login and `${VAR}`."""
    if not index.name and mirror_of_default_index():
        return f"${{{MIRROR_VARIABLE}}}"
    return index.url or public_index()


def secret_source(index: Index) -> str:
    """Return the written address whose variables may be in the links of an index."""
    return written_url(index) if is_replaced_by_mirror(index) else index.url


def is_replaced_by_mirror(index: Index) -> bool:
    """Return whether UPDATER_INDEX_URL sends this run to another address than the one that is configured."""
    mirror = "" if index.name else mirror_of_default_index()
    return bool(mirror) and _location(mirror) != _location(index.url or public_index())


class Forwarded(Exception):
    """An index sent the request for a package on to another index."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url


class RedirectRule:
    """Keeps a package that is bound to an index from coming from another.

    pypiserver and GitLab answer a name that they do not have with a redirect to the public index,
    where anyone may have registered that name.
    """

    def __init__(self, name: str, index_url: str, lock_set: LockSet | None) -> None:
        self._name = name
        self._own_location = _location(index_url)
        self._other_locations = _index_locations(lock_set)

    def check(self, url: str, status: int = _PERMANENT_REDIRECTS[0]) -> None:
        """Raise Forwarded if the page of the package may not be taken from the target of a redirect."""
        target = _location(url)
        # One index's address may be the start of another's, so the longest match decides.
        own_match = len(self._own_location) if target.startswith(self._own_location) else 0
        if any(target.startswith(other) and len(other) > own_match for other in self._other_locations):
            raise Forwarded(url)

        # An index that has moved says so for good. A temporary redirect to the same package on
        # another host is a fallback, whether or not the configuration knows that host.
        is_other_host = target.partition("/")[0] != self._own_location.partition("/")[0]
        last_segment = target.rstrip("/").rpartition("/")[2]
        is_project_page = canonicalize_name(last_segment) == self._name and not urlsplit(url).query
        if is_other_host and is_project_page and status not in _PERMANENT_REDIRECTS:
            raise Forwarded(url)


def _index_locations(lock_set: LockSet | None) -> list[str]:
    """The locations of the public index, and of all that a set configures."""
    public_host = _location(public_index()).partition("/")[0]
    locations = [f"{public_host}/"]
    indexes = [lock_set.index, *lock_set.bound_indexes] if lock_set else []
    for index in indexes:
        for url in filter(None, {index.url, written_url(index)}):
            # An index whose variable is not set cannot be used in this run, so its address is unknown.
            with contextlib.suppress(UsageError, ValueError):
                locations.append(_location(expand_variables(without_credentials(url))))
    return locations


def _location(url: str) -> str:
    """`host/path/`, which is the same for each way to write an address."""
    parts = urlsplit(without_credentials(url))
    host = re.sub(r"\.?(:80|:443)?$", "", parts.netloc.lower(), count=1)
    return re.sub("/+", "/", f"{host}/{parts.path}/")
