"""What one target can install from the indexes, and why it cannot install the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from packaging.version import Version

from updater.index.client import GitRequest, IndexClient
from updater.index.metadata import Metadata
from updater.index.pages import NO_INDEX_PAGE, FileKind, Link, ProjectPage, VersionFiles, file_link
from updater.model.active import Overrides, active_dependencies
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.model.git import COMMIT, is_git_url, parse_git_url
from updater.model.markers import normalize_requires_python, supports_python
from updater.model.release import File, Release, Source, files_for, index_source, public_version
from updater.project.policy import source_of
from updater.resolver.newer_hosts import wheels_for_newer_hosts
from updater.resolver.request import TargetRequest
from updater.resolver.version_masks import bits_of, masks_of_page
from updater.system.secrets import has_literal_credentials

_IS_YANKED = attrgetter("yanked")
_SHA256 = attrgetter("sha256")
_MAX_ASSUMED_SIZE = 64 * 2**20
"""A larger source archive is not downloaded only to learn what else a refusal could say."""


class Rejection(NamedTuple):
    """Why a target cannot use a version."""

    code: Code
    reason: str
    """Follows the name of the release, as in "scipy 1.11.3 needs Python <3.13"."""
    fix: str = ""
    has_source: bool = False
    """Whether allowing a source build would make it usable."""
    wheels: tuple[str, ...] = ()
    """The tags of the wheels that it has for other targets."""


class TargetIndex:
    """The indexes as the target and policy of one request see them.

    Every answer follows from the request and the question alone, so threads may share an instance.
    """

    def __init__(
        self,
        client: IndexClient,
        request: TargetRequest,
        *,
        now: datetime | None = None,
        upgrades: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """Files that are too new as of `now` are rejected, unless the request has their version already.

        A git requirement stays at its locked commit, unless `upgrades` is true of its package.
        """
        self.upgrades = upgrades
        self.client = client
        self.request = request
        self.policy = request.policy
        self.target = request.target
        self.now = now or datetime.now(timezone.utc)
        self.project_page = cache(self._fetch_page)
        """Gives the files of a package, from the one source that the policy allows for it."""
        self._files = cache(self._select_files)
        self._releases: dict[tuple[str, Version, bool], Release | Rejection] = {}
        self._dependencies: dict[tuple[int, frozenset[str]], tuple[Release, list[Dependency]]] = {}
        self.has_final_release = cache(self._has_final_release)
        """Says whether a package's specifier matches a final release that is not yanked, installable or not."""
        # This is asked of most files, and few differ in it.
        self._supports_python = cache(lambda requires_python: supports_python(requires_python, self.target.python))

    def installable_files(self, name: str, version: Version, *, assume_source: bool = False) -> list[Link] | Rejection:
        """Return the files of a version that the target may use, best first. No metadata is read.

        With `assume_source`, answer as if `allow-sdist` named the package.
        """
        return self._files(name, version, assume_source)

    def file_test(self, name: str, *, assume_source: bool = False) -> Callable[[Version], bool]:
        """Return a quick test of whether a listed version has `installable_files`."""
        if self.policy.lock_set.has_cutoff or any(line.hashes for line in self.request.lines_for(name)):
            select = partial(self.installable_files, name, assume_source=assume_source)
            return lambda version: not isinstance(select(version), Rejection)

        versions = self.project_page(name).versions
        takes_yanked = name in self.policy.lock_set.allow_yanked

        def has_files(version: Version) -> bool:
            listed = versions[version]
            positions = self._compatible(name, listed, assume_source)
            return any(takes_yanked or not listed.kinds[position].yanked for position in positions)

        return has_files

    def has_read(self, name: str, version: Version) -> bool:
        """Return whether `read_release` has been called for a version, so that calling it again runs no build."""
        return (name, version, False) in self._releases or (name, version, True) in self._releases

    def read_release(
        self, name: str, version: Version, links: list[Link], sealed: Release | None
    ) -> Release | Rejection:
        """Read the metadata of the best of some `installable_files`. The release's files may still lack hashes.

        `sealed` is what a lock records of the package. It spares reading, or building, the same file again.
        """
        key = name, version, sealed is not None
        return self._releases.get(key) or self._releases.setdefault(key, self._read(name, version, links, sealed))

    def source_of(self, name: str, link: Link) -> Source:
        """Return the source that a lock records for a file of a package."""
        if link.base:
            return index_source(self.policy.lock_set.index_for(name, self.target.platform).name)
        return source_of(link.git or link.href)

    def with_input_hashes(self, name: str, links: list[Link]) -> list[Link]:
        """Return the files that the `--hash` options of the package's input lines allow."""
        for line in self.request.lines_for(name):
            if not line.hashes:
                continue
            # The hashes of a line that names one file say nothing about the others.
            named_file = line.dependency.url or line.local_path
            links = [
                link for link in links if named_file not in ("", link.href) or self.client.sha256(link) in line.hashes
            ]
        return links

    def dependencies_of(self, release: Release, extras: frozenset[str], overrides: Overrides) -> list[Dependency]:
        """Return `active_dependencies` of a release. Each search asks for the same ones again."""
        if not release.requires or overrides is not self.policy.overrides:
            return active_dependencies(release.requires, self.target, extras, overrides)
        # The entry keeps the release, so that no other gets its id.
        key = id(release), extras
        if key not in self._dependencies:
            self._dependencies[key] = release, active_dependencies(release.requires, self.target, extras, overrides)
        return self._dependencies[key][1]

    def _has_final_release(self, name: str, specifier: str) -> bool:
        page = self.project_page(name)
        masks = masks_of_page(page)
        takes_yanked = name in self.policy.lock_set.allow_yanked
        for version in map(masks.version, bits_of(masks.matching(specifier))):
            if not version.is_prerelease and (takes_yanked or not page.versions[version].is_yanked):
                return True
        return False

    def _fetch_page(self, name: str) -> ProjectPage:
        lines = self.request.lines_for(name)
        files = self.policy.direct_files(name, lines)
        if files:
            self._refuse_source_url(name, files, lines)
            links = [self._git_archive(name, file) if is_git_url(file) else file_link(file) for file in files]
            return self.client.files_page(name, links, self.policy, self.target)
        if name in self.policy.members:
            return replace(
                NO_INDEX_PAGE,
                where=f"any index that may be asked, since it is the member {self.policy.members[name].folder}",
            )
        if self.policy.inputs.no_index:
            return replace(NO_INDEX_PAGE, where=self.request.local_files_name)
        lock_set = self.policy.lock_set
        return self.client.project_page(name, lock_set.index_for(name, self.target.platform), lock_set)

    def _git_archive(self, name: str, url: str) -> Link:
        of_bases = [pin for lock in self.policy.base_locks.values() for pin in lock.git_pins]
        own = [self.request.locked[name]] if name in self.request.locked else []
        pins = [pin for pin in (*of_bases, *own, *self.policy.git_pins) if pin.name == name and pin.commit]
        kept = [pin for pin in pins if pin.source.git == url and (pin in of_bases or not self.upgrades(name))]
        commit = kept[0].commit if kept else ""
        adopted, wanted = self.policy.foreign_commits.get(name), parse_git_url(url)
        is_free = self.upgrades(name) or COMMIT.fullmatch(wanted.ref)
        if not commit and not is_free and adopted and adopted.is_in_repository_of(wanted):
            commit = adopted.ref
        return self.client.git_archive(GitRequest(name, url, commit, pins, self.policy))

    def _refuse_source_url(self, name: str, files: list[str], lines: Sequence[InputLine]) -> None:
        """Even the version of a source archive at a URL may take a build to learn, so this cannot wait."""
        archives = [file for file in files if is_git_url(file) or ("://" in file and ".whl" not in file)]
        if archives and not self.policy.allows_sdist(name):
            finding = Finding(
                code=Code.NO_WHEEL,
                summary=f"{archives[0]} is {'built from source' if is_git_url(archives[0]) else 'a source archive'}",
                fix=f'add allow-sdist = ["{name}"] to [tool.updater]',
                path=lines[0].path,
                line=lines[0].line,
                package=name,
            )
            raise Refusal.from_findings([finding])

    def _select_files(self, name: str, version: Version, assume_source: bool) -> list[Link] | Rejection:
        page = self.project_page(name)
        listed = page.versions.get(version)
        if not listed:
            return Rejection(Code.NOT_FOUND, f"is not in {page.where}")

        links: list[Link] = [listed[position] for position in self._compatible(name, listed, assume_source)]
        if not links:
            return self._incompatibility(name, listed.kinds)

        yanked = list(filter(_IS_YANKED, links))
        if yanked and name not in self.policy.lock_set.allow_yanked:
            links = [link for link in links if not link.yanked]
        if not links:
            note = next((f" ({link.yanked})" for link in yanked if isinstance(link.yanked, str)), "")
            return Rejection(Code.YANKED, f"was yanked{note}", f'add allow-yanked = ["{name}"]')

        if not (links := self._before_cutoff(name, version, links)):
            fix = f'wait, or add cooldown-exempt = ["{name}"]'
            return Rejection(Code.TOO_NEW, "is newer than the cooldown or exclude-newer allows", fix)

        links = self.with_input_hashes(name, links)
        if not links:
            fix = "correct or remove the hash"
            return Rejection(Code.WRONG_HASH, "has no installable file with the --hash given", fix)
        return files_for(self.target, links) if len(links) > 1 else links

    def _compatible(self, name: str, listed: VersionFiles, assume_source: bool) -> list[int]:
        """The positions of the files that the target can install, in a form that the policy allows."""
        positions = []
        if not self.policy.inputs.source_only(name):
            positions += listed.wheel_positions(self.target)
        if assume_source or self.policy.allows_sdist(name):
            positions += listed.source_positions()
        return [position for position in positions if self._supports_python(listed.kinds[position].requires_python)]

    def _incompatibility(self, name: str, kinds: Sequence[FileKind]) -> Rejection:
        for_python = [kind for kind in kinds if self._supports_python(kind.requires_python)]
        if not for_python:
            requires_python = normalize_requires_python(kinds[0].requires_python)
            return Rejection(Code.REQUIRES_PYTHON, f"needs Python {requires_python}")
        has_source = any(not kind.tags for kind in for_python) and not self.policy.inputs.wheels_only(name)
        wheels = tuple(kind.tags for kind in for_python if kind.tags)
        return Rejection(Code.NO_WHEEL, "has no wheel", has_source=has_source, wheels=wheels)

    def _before_cutoff(self, name: str, version: Version, links: list[Link]) -> list[Link]:
        is_from_index = bool(links[0].base)
        cutoff = self.policy.lock_set.upload_cutoff(name, self.now)
        if not cutoff or not is_from_index:
            return links
        if version in self.request.known_versions.get(name, ()):
            return links
        times = [_upload_time(link) for link in links]
        if not any(times):
            where = self.project_page(name).where
            raise UsageError(
                f"{where} gives no upload times for {name}, so no date can be applied to it",
                fix=f'add cooldown-exempt = ["{name}"] to [tool.updater]; patterns work too',
            )
        return [link for link, time in zip(links, times, strict=True) if time and time < cutoff]

    def _read(self, name: str, version: Version, links: list[Link], sealed: Release | None) -> Release | Rejection:
        best = links[0]
        if not best.tags:
            # PEP 625: .tar.gz is the standard format.
            best = min(links, key=lambda link: (link.name.endswith(".zip"), link.name))
        source = self.source_of(name, best)
        if not best.base:
            links = [link for link in links if self.source_of(name, link) == source]
        files = tuple([File(link.name, link.sha256) for link in links])
        yanked = any(map(_IS_YANKED, links))

        declared = self.policy.lock_set.declared_metadata(name, version)
        if sealed and not declared and self._records_file(sealed, best, source):
            if (sealed.files, sealed.source, sealed.yanked) == (files, source, yanked):
                return sealed
            return replace(sealed, files=files, source=source, yanked=yanked)

        if declared:
            requires_python = normalize_requires_python(declared.requires_python)
            metadata = Metadata(name, version, declared.requires, declared.extras, requires_python)
        elif best.tags or self.policy.allows_sdist(name):
            metadata = self.client.release_metadata(name, best, self.policy, self.target)
        else:
            metadata = self._assumed_metadata(name, version, best)
        if not declared and (self.policy.lock_set.all_hashes or not all(map(_SHA256, links))):
            metadata = self._with_newer_hosts(name, version, source, metadata)
        rejection = self._check_metadata(name, version, source, metadata)
        if rejection:
            return rejection
        return Release(
            name=name,
            version=version,
            requires=metadata.requires,
            extras=metadata.extras,
            requires_python=metadata.requires_python or normalize_requires_python(best.requires_python),
            files=files,
            source=source,
            yanked=yanked,
            declared_metadata=declared.checksum if declared else "",
            risks=frozenset([Code.OTHER_PYTHON] if metadata.is_from_other_python else []),
        )

    def _records_file(self, sealed: Release, best: Link, source: Source) -> bool:
        """Whether a lock has the dependencies of this very file."""
        if sealed.declared_metadata:
            return False
        if (
            not best.tags
            and sealed.build_settings != self.policy.lock_set.build_settings(sealed.name).metadata_checksum
        ):
            return False
        if not best.tags:
            return File(best.name, self.client.sha256(best)) in files_for(self.target, sealed.files)
        # With all hashes, a pin also has the dependencies of wheels that may have been added since.
        if self.policy.lock_set.all_hashes or sealed.source != source:
            return False
        locked = sealed.files if len(sealed.files) == 1 else files_for(self.target, sealed.files)
        return bool(locked) and locked[0] == (best.name, best.sha256)

    def _with_newer_hosts(self, name: str, version: Version, source: Source, metadata: Metadata) -> Metadata:
        """The pin will list the wheels for newer hosts too, so what those require must be locked as well."""
        if self.policy.inputs.source_only(name):
            return metadata
        requires = set(metadata.requires)
        for link in wheels_for_newer_hosts(self.target, self.project_page(name).versions[version]):
            other = self.client.metadata_in_file(link) if self.source_of(name, link) == source else None
            requires.update(other.requires if other else ())
        return replace(metadata, requires=tuple(sorted(requires, key=str)))

    def _assumed_metadata(self, name: str, version: Version, archive: Link) -> Metadata:
        """The source build is only assumed, so the package's code must not run.

        A wheel for another target says more than most source archives do, and costs less to read.
        """
        wheels = [link for link in self.project_page(name).versions[version] if link.tags]
        if not wheels and archive.size > _MAX_ASSUMED_SIZE:
            return Metadata(name, version)
        return self.client.metadata_in_file(wheels[0] if wheels else archive) or Metadata(name, version)

    def _check_metadata(self, name: str, version: Version, source: Source, metadata: Metadata) -> Rejection | None:
        expected_versions = [version]
        if source.url:
            # Installers let the name of a wheel at a URL have a local version that its metadata lacks.
            expected_versions.append(public_version(version))
        if metadata.name != name or metadata.version not in expected_versions:
            return Rejection(Code.BAD_METADATA, f"calls itself {metadata.name} {metadata.version}")
        if metadata.problem:
            return Rejection(Code.BAD_METADATA, f"has metadata that pip refuses: {metadata.problem}")
        if not self._supports_python(metadata.requires_python):
            return Rejection(Code.REQUIRES_PYTHON, f"needs Python {metadata.requires_python}")

        if not metadata.requires_from_urls:
            return None
        extras = [extra for line in self.request.lines_for(name) for extra in line.dependency.extras]
        for dependency in active_dependencies(metadata.requires_from_urls, self.target, extras, self.policy.overrides):
            rejection = self.check_url(dependency)
            if rejection:
                return rejection
        return None

    def check_url(self, dependency: Dependency) -> Rejection | None:
        """Reject a release's dependency on a URL, unless an input names that URL too."""
        if not dependency.url:
            return None
        named_urls = {line.dependency.url.partition("#")[0] for line in self.request.lines_for(dependency.name)}
        if dependency.url.partition("#")[0] in named_urls and not has_literal_credentials(dependency.url):
            return None
        fix = f"if you trust that address, add {dependency.without_marker} to an input"
        return Rejection(Code.BAD_METADATA, f"takes {dependency.name} from a URL that no input names", fix)


def _upload_time(link: Link) -> datetime | None:
    # PEP 700: always in UTC. Python 3.10 reads neither the Z nor most fractions of a second.
    try:
        return datetime.fromisoformat(link.uploaded[:19]).replace(tzinfo=timezone.utc)
    except ValueError:
        return None
