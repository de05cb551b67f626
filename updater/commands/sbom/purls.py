"""Package URLs. Only a package from the public index has a `pkg:pypi` one with no qualifier.

An address is taken as it is written, less its login and query. No variable is filled in, so it has no secret, and
it is the same on every machine.
"""

from __future__ import annotations

from packageurl import PackageURL

from updater.archives.pinned import PinnedArchive
from updater.index.pages import url_subdirectory
from updater.model.git import parse_git_url
from updater.model.lock import Pin
from updater.model.members import Member
from updater.project.config.bazel import RulesRelease
from updater.project.config.indexes import public_index
from updater.project.config.sets import LockSet
from updater.system.secrets import without_credentials, without_query


def purl_of_pin(pin: Pin, lock_set: LockSet) -> PackageURL:
    """Return the purl of a pin. A wheel that `updater build` made has that of its source archive."""
    source = pin.as_source().source
    name, version = pin.name, str(pin.version)
    if source.git:
        url = parse_git_url(source.git)
        vcs_url = f"git+{_address(url.repository)}@{pin.commit}"
        return PackageURL("pypi", None, name, version, {"vcs_url": vcs_url}, url.subdirectory)
    if source.url:
        qualifiers = {"download_url": _address(source.url)}
        return PackageURL("pypi", None, name, version, qualifiers, url_subdirectory(source.url))
    if source.folder:
        return PackageURL("generic", None, name, version)
    index_url = _address(lock_set.index_named(source.index).url).rstrip("/")
    is_public = index_url in ("", public_index().rstrip("/"))
    return PackageURL("pypi", None, name, version, None if is_public else {"repository_url": index_url})


def purl_of_member(member: Member) -> PackageURL:
    """Return the purl of one of the project's own packages, which no index has."""
    return PackageURL("generic", None, member.name, str(member.version) if member.version else None)


def purl_of_archive(pinned: PinnedArchive) -> PackageURL:
    """Return the purl of a Bazel archive. Its version is known only for a release of rules_python."""
    archive = pinned.archive
    release = RulesRelease.named_by(archive.url)
    qualifiers = {"download_url": _address(archive.url), "checksum": f"sha256:{pinned.record.sha256}"}
    return PackageURL("generic", None, archive.name, str(release) if release else None, qualifiers)


def _address(url: str) -> str:
    return without_query(without_credentials(url.partition("#")[0]))
