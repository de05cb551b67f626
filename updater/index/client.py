"""The index client: the one object through which a run reads pages, metadata and files."""

from __future__ import annotations

import contextlib
import copy
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from packaging.version import Version

from updater.index.cache import METADATA, PAGES, Cache
from updater.index.file_reader import FileReader
from updater.index.metadata import Metadata
from updater.index.page_reader import PageReader
from updater.index.pages import Link, ProjectPage, file_link, page_from_links
from updater.index.remarks import source_risks
from updater.index.source_traits import SourceTraits, read_source_traits
from updater.lockfile.local_files import local_path
from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.filenames import name_and_version
from updater.model.finding import Finding
from updater.model.git import version_of
from updater.model.lock import Pin
from updater.model.release import Release, is_wheel
from updater.model.target import Target
from updater.model.values import dataclass
from updater.project.config.indexes import Index
from updater.project.config.sets import LockSet
from updater.project.policy import Policy
from updater.system.credential_helpers import CredentialHelpers
from updater.system.http import CONNECTIONS, HttpClient
from updater.system.interpreters import current_platform
from updater.system.paths import is_file
from updater.system.threads import ComputeOnce, Pool

_MAX_STUB_SIZE = 2**20
"""An archive with declared metadata is downloaded only to see whether it is a stub, which has no code."""


@dataclass(frozen=True)
class BuildRequest:
    """A source archive whose metadata only its build backend can tell."""

    name: str
    link: Link
    policy: Policy
    target: Target


MetadataBuilder = Callable[["IndexClient", BuildRequest], Metadata]
"""Runs a build backend. It needs the resolver for the build tools, so it is passed in from `updater.sdist`."""


class GitRequest(NamedTuple):
    """A git requirement that needs a source archive."""

    name: str
    url: str
    commit: str
    """Empty if the ref is to be looked up."""
    pins: Sequence[Pin]
    """The locks' pins of the package from git, whose archives need not be made again."""
    policy: Policy


GitArchiver = Callable[["IndexClient", GitRequest], Link]
"""Makes an archive, and puts it among the client's `new_files`. It comes from `updater.sdist` too."""


class IndexClient:
    """Reads each page, metadata file and hash once for a whole run. Any thread may use it.

    With `offline` it makes no request. With `refresh` it replaces each cache entry that it would have read.
    Without a `builder` it runs no package's code; `updater.sdist.client.open_client` gives one that has a builder.
    """

    def __init__(
        self,
        root: Path,
        *,
        offline: bool = False,
        refresh: bool = False,
        builder: MetadataBuilder | None = None,
        archiver: GitArchiver | None = None,
    ) -> None:
        self.root = root
        self.http = HttpClient(offline=offline, helpers=CredentialHelpers(root, only_if_refused=True))
        self.ahead = Pool(CONNECTIONS)
        """For fetching what will probably be needed."""
        self._build_chain: tuple[tuple[str, str], ...] = ()
        """The packages and source archives whose build tools this client is finding, outermost first."""
        self._builder = builder
        self._archiver = archiver
        self.new_files: dict[str, Path] = {}
        """Files that this run has made for the workspace, by the path that they will have there."""
        self._cache = Cache(METADATA, refresh=refresh and not offline)
        self._page_cache = Cache(PAGES, refresh=refresh and not offline)
        self._pages = PageReader(root, self.http, self._page_cache)
        self._files = FileReader(root, self.new_files, self.http, self._cache)
        self._built: ComputeOnce[bytes] = ComputeOnce()
        self._source_traits: ComputeOnce[SourceTraits] = ComputeOnce()

    def close(self) -> None:
        """Stop fetching ahead, and write the cache."""
        self.ahead.close()
        self._pages.close()
        self._cache.flush()
        self._page_cache.flush()

    def project_page(self, name: str, index: Index, lock_set: LockSet | None = None) -> ProjectPage:
        """Return a package's page on an index. A redirect to another of the set's indexes is not followed."""
        return self._pages.project_page(name, index, lock_set)

    def files_page(self, name: str, links: list[Link], policy: Policy, target: Target) -> ProjectPage:
        """Return a page of the files that the inputs name for a package."""
        versions = [(self._version_of_file(name, link, policy, target), link) for link in links]
        where = ", ".join(link.git or link.href for link in links)
        return page_from_links([(version, link) for version, link in versions if version], where)

    def git_archive(self, request: GitRequest) -> Link:
        """Return the archive of a git requirement. Unless a lock has it, this runs git and the package's code."""
        link = self.locked_archive(request, request.commit)
        if link:
            return link
        if not self._archiver:
            message = f"no lock has an archive of {request.name} from {request.url}"
            raise EnvironmentFailure(message, fix=f"list {request.name} in an input, then: updater lock")
        return self._archiver(self, request)

    def locked_archive(self, request: GitRequest, commit: str) -> Link | None:
        """Return the archive that a lock has of a commit, if the workspace still has it."""
        for pin in request.pins:
            link = file_link(local_path(pin, pin.files[0]))._replace(git=request.url)
            if pin.commit == commit and is_file(self.path_of(link.href)) and self.sha256(link) == pin.files[0].sha256:
                return link
        return None

    def path_of(self, workspace_path: str) -> Path:
        """Return where a file of the workspace is, or waits to be saved."""
        return self._files.path_of(workspace_path)

    def _version_of_file(self, name: str, link: Link, policy: Policy, target: Target) -> Version | None:
        """The name of a source archive at a URL, such as main.zip or repo-v2.zip, need not have its version."""
        if link.git:
            return version_of(link.name)
        named_package, named_version = name_and_version(link.name) or ("", None)
        if link.tags or link.is_local:
            return named_version

        # With `dependency-metadata`, the user has asked that no build is run.
        declared_versions = [version for package, version in policy.lock_set.dependency_metadata if package == name]
        if declared_versions:
            in_file = self.metadata_in_file(link)
            if in_file and in_file.version:
                return in_file.version
            if len(declared_versions) == 1 and declared_versions[0]:
                return declared_versions[0]
            if named_package == name:
                return named_version
        return self.release_metadata(name, link, policy, target).version

    def url(self, link: Link) -> str:
        """Return the absolute URL of a link, with variables expanded and without a fragment or the user's login."""
        return self._files.url(link)

    def sha256(self, link: Link) -> str:
        """Return the sha256 that the index lists, or download and hash the file."""
        return self._files.sha256(link)

    def open(self, link: Link, expected_sha256: str = "") -> contextlib.AbstractContextManager[tuple[IO[bytes], str]]:
        """Open a file, and give its sha256 too. It is checked against its page, unless the caller expects a hash."""
        return self._files.open(link, expected_sha256)

    def wheel_members(self, link: Link) -> list[str]:
        """Return the names of a wheel's members. A large wheel is not downloaded if its server serves ranges."""
        return self._files.wheel_members(link)

    def metadata_in_file(self, link: Link) -> Metadata | None:
        """Return the metadata in a file, and run no code. For a source archive it may be missing or not static."""
        return self._files.metadata(link)

    def metadata_headers(self, link: Link) -> bytes:
        """Return all fields of the metadata in a file, as text. Empty for a source archive that has none."""
        return self._files.metadata_headers(link)

    def release_metadata(self, name: str, link: Link, policy: Policy, target: Target) -> Metadata:
        """Return the metadata of the wheel that a file is or builds into. This may run a source archive's code."""
        in_file = self.metadata_in_file(link)
        if in_file and (link.tags or in_file.static):
            return in_file
        if link.tags:
            raise EnvironmentFailure(f"{link.name} has no readable metadata")
        if not self._builder:
            raise EnvironmentFailure(f"{link.name} must be built to learn its dependencies", fix="updater lock")
        return self._builder(self, BuildRequest(name, link, policy, target))

    def with_source_facts(self, release: Release, lock_set: LockSet, target: Target, *, with_extras: bool) -> Release:
        """Return a chosen release with what the source archive that the target builds shows. No code is run."""
        link = _archive_of(release, self._page_of(release, lock_set, target))
        settings = lock_set.build_settings(release.name)
        release = replace(release, build_settings=settings.metadata_checksum)
        if release.declared_metadata and link.size > _MAX_STUB_SIZE and not settings.match_runtime:
            return replace(release, risks=frozenset())

        def read_traits() -> SourceTraits:
            with self.open(link) as (file, _):
                return read_source_traits(file, link.name, link.subdirectory, with_extras=with_extras)

        traits = self._source_traits.get((link.base, link.href, with_extras), read_traits)
        if release.declared_metadata or traits.has_static_dependencies:
            risks = source_risks(SourceTraits(is_stub=traits.is_stub), None, target.platform)
        else:
            in_file = self.metadata_in_file(link)
            built_on = None if in_file and in_file.static else current_platform()
            risks = source_risks(traits, built_on, target.platform) | (release.risks & {Code.OTHER_PYTHON})
        return replace(release, risks=risks, build_requires=traits.build_requires)

    def _page_of(self, release: Release, lock_set: LockSet, target: Target) -> ProjectPage | None:
        if release.source.url or release.source.folder:
            return None
        return self._pages.page_if_read(release.name, lock_set.index_for(release.name, target.platform))

    def cached_build(self, key: str, build: Callable[[], bytes]) -> bytes:
        """Return the result of a build from this run or the cache, or else run it."""

        def load_or_build() -> bytes:
            result = self._cache.get(key)
            if result is None:
                result = build()
                self._cache.put(key, result)
                # A build is too costly to lose if the run is killed.
                self._cache.flush()
            return result

        return self._built.get(key, load_or_build)

    def for_build_of(self, name: str, filename: str) -> IndexClient:
        """Return a client for finding the build tools of a source archive. It shares all but running builds.

        Builds that need each other would otherwise wait for each other for ever. This way the cycle is an error.
        """
        chain = (*self._build_chain, (name, filename))
        if (name, filename) in self._build_chain:
            cycle = " -> ".join(package for package, _ in chain[chain.index((name, filename)) :])
            finding = Finding(
                code=Code.BUILD_FAILED,
                summary=f"{filename} needs itself in order to build",
                details=(cycle,),
                fix="let one of these come as a wheel: take it out of allow-sdist or --no-binary",
            )
            raise Refusal.from_findings([finding])
        client = copy.copy(self)
        client._build_chain = chain
        client._built = ComputeOnce()
        return client


def _archive_of(release: Release, page: ProjectPage | None) -> Link:
    archives = [file.name for file in release.files if not is_wheel(file.name)]
    if page is None:
        return Link(archives[0], release.source.url or posixpath.join(release.source.folder, archives[0]))
    return next(link for link in page.versions[release.version] if link.name in archives)
