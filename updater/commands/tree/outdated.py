"""The newest release of each pin, from the pin's own index."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.version import Version

from updater.commands.tree.merged import Package
from updater.index.client import IndexClient
from updater.model.errors import Refusal
from updater.project.config.sets import LockSet
from updater.system.http import CONNECTIONS
from updater.system.threads import parallel_map


def newer_releases(client: IndexClient, lock_set: LockSet, packages: Iterable[Package]) -> dict[Package, Version]:
    """Return the newest version of each package that has a newer one. Only those from an index are looked up."""
    from_indexes = [
        package for package in packages if not (package.member or package.source.url or package.source.folder)
    ]
    found = parallel_map(lambda package: _newer(client, lock_set, package), from_indexes, CONNECTIONS)
    return {package: version for package, version in zip(from_indexes, found, strict=True) if version}


def _newer(client: IndexClient, lock_set: LockSet, package: Package) -> Version | None:
    assert package.version
    page = client.project_page(package.name, lock_set.index_named(package.source.index), lock_set)
    if not page.found:
        raise Refusal(f"{package.name} is locked, and is not in {page.where}", fix=page.hint or None)
    return page.newest_after(package.version)
