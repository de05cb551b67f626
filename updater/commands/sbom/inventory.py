"""All that some targets are made of. What several of them have is listed once."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cyclonedx.model.license import License
from packageurl import PackageURL

from updater.archives.records import read_pinned_archives
from updater.commands.sbom.licenses import licenses_in_metadata, licenses_in_project
from updater.commands.sbom.purls import purl_of_archive, purl_of_member, purl_of_pin
from updater.commands.selected_targets import LockedTarget
from updater.index.client import IndexClient
from updater.index.downloads import file_to_install, find_link, hash_mismatch
from updater.lockfile.local_files import local_path
from updater.model.errors import Refusal
from updater.model.lock import Pin
from updater.model.release import File, files_for
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.inputs.project_file import read_project_file
from updater.system.http import CONNECTIONS
from updater.system.threads import parallel_map


class _LockedFile(NamedTuple):
    lock_set: LockSet
    pin: Pin
    file: File


@dataclass
class Item:
    """A pin, a member or a Bazel archive."""

    purl: PackageURL
    hashes: set[str] = field(default_factory=set)
    """The sha256 of each file of it that one of the targets can install."""
    facts: set[tuple[str, str]] = field(default_factory=set)
    """What CycloneDX has no field for, as names and values."""
    needs: set[str] = field(default_factory=set)
    """The purls of its dependencies."""
    licenses: list[License] = field(default_factory=list)
    is_direct: bool = False
    """Whether the project itself asks for it."""


def take_inventory(
    config: Config, targets: Sequence[LockedTarget], *, with_licenses: bool, offline: bool
) -> list[Item]:
    """Return the packages of some targets, and the Bazel archives. Only the licences of pins need the index."""
    archives = _archive_items(config)
    items: dict[PackageURL, Item] = {}
    first_files: dict[PackageURL, _LockedFile] = {}
    for target in targets:
        by_name = {}
        for name in {need.dependency.name for need in target.needs}:
            member = target.policy.members.get(name)
            lock_set = target.policy.lock_set
            purl = purl_of_member(member) if member else purl_of_pin(target.pins[name], lock_set)
            item = by_name[name] = items.setdefault(purl, Item(purl))
            item.facts.add(("target", str(target.id)))
            if member:
                item.facts.add(("member", member.folder))
                if with_licenses and not item.licenses:
                    item.licenses = licenses_in_project(read_project_file(config.root, member.folder).table("project"))
            else:
                pin = target.pins[name]
                _add_files(item, pin, target)
                first_files.setdefault(purl, _LockedFile(lock_set, pin, file_to_install(pin, target.target)))
        _add_edges(by_name, target)

    if with_licenses:
        purls = sorted(first_files, key=str)
        with contextlib.closing(IndexClient(config.root, offline=offline)) as client:
            found = parallel_map(lambda purl: _read_licenses(client, first_files[purl]), purls, CONNECTIONS)
        for purl, licenses in zip(purls, found, strict=True):
            items[purl].licenses = licenses
    return [*items.values(), *archives]


def _add_files(item: Item, pin: Pin, target: LockedTarget) -> None:
    for file in files_for(target.target, pin.files):
        item.hashes.add(file.sha256)
        item.facts.add(("file", f"{local_path(pin, file) if pin.source.folder else file.name} sha256:{file.sha256}"))
    if pin.built_from:
        archive = pin.built_from.archive
        item.facts.add(("built-from", f"{archive.name} sha256:{archive.sha256}"))
    if index_name := pin.as_source().source.index:
        item.facts.add(("index", index_name))


def _add_edges(items: dict[str, Item], target: LockedTarget) -> None:
    references = {name: str(item.purl) for name, item in items.items()}
    for need in target.needs:
        if not need.parent:
            items[need.dependency.name].is_direct = True
        elif need.parent != need.dependency.name:
            items[need.parent].needs.add(references[need.dependency.name])


def _read_licenses(client: IndexClient, locked: _LockedFile) -> list[License]:
    """The metadata must be that of the locked file, or the same locks could give another result."""
    link = find_link(client, *locked)
    sha256 = client.sha256(link)
    if sha256 != locked.file.sha256:
        raise Refusal.from_findings([hash_mismatch(locked.pin, locked.file.name, locked.file.sha256, sha256)])
    return licenses_in_metadata(client.metadata_headers(link))


def _archive_items(config: Config) -> list[Item]:
    archives, findings = read_pinned_archives(config)
    errors = [finding for finding in findings if finding.severity == "error"]
    if errors:
        raise Refusal.from_findings(errors, "The locks must be current first.")
    return [
        Item(purl_of_archive(pinned), {pinned.record.sha256}, {("bazel-archive", pinned.archive.name)}, is_direct=True)
        for pinned in archives
    ]
