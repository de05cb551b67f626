"""What one target can install from the index, and why it cannot install the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import NamedTuple

from packaging.version import Version

from updater.index.client import IndexClient
from updater.index.metadata import Metadata
from updater.index.pages import Link, ProjectPage
from updater.model.codes import Code
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.model.markers import normalize_requires_python, supports_python
from updater.model.release import File, Release, Source, files_for
from updater.model.target import Target
from updater.project.policy import Policy, source_of
from updater.resolver.request import FIND_LINKS_ONLY
from updater.system.secrets import has_literal_credentials
from updater.system.threads import ComputeOnce


class Rejection(NamedTuple):
    """Why a version is out of a target's reach."""

    code: Code
    reason: str
    """Follows the name of the release, as in "scipy 1.11.3 needs Python <3.13"."""
    fix: str = ""
    has_source: bool = False
    """Allowing a source build would lift it."""
    wheels: tuple[str, ...] = ()
    """The tags of the wheels that it has for other targets."""


@dataclass(frozen=True)
class LockedState:
    """What the existing locks say about a target."""

    records: dict[str, Release]
    """Sealed pins that still fit the rules. They are served as they stand, with no request."""
    sealed: dict[str, Release]
    """All sealed pins. The edges of a source build are reused for as long as its bytes are the same."""
    locked: dict[str, set[Version]]
    """Versions that the matrix already has, which neither the clock nor the pre-release rule hides."""


class TargetIndex:
    def __init__(
        self,
        client: IndexClient,
        policy: Policy,
        target: Target,
        past: LockedState,
        *,
        cutoff: datetime | None,
        pre: bool,
        lines: list[InputLine] | None = None,
        local_files_name: str = FIND_LINKS_ONLY,
    ) -> None:
        self.client, self.policy, self.target = client, policy, target
        self.lines = policy.lines_for(target) if lines is None else lines
        self._local_files_name = local_files_name
        self.records, self.locked, self._sealed = dict(past.records), past.locked, dict(past.sealed)
        self.assumed_source: set[str] = set()
        """Packages shown as if `allow-sdist` named them, to find what else blocks. Their code is never run."""
        self._cutoff, self._pre = cutoff, pre
        self._written: dict[str, list[InputLine]] = {}
        for line in self.lines:
            self._written.setdefault(line.dependency.name, []).append(line)
        self._openers: dict[str, set[Dependency]] = {}
        self._fits: dict[str, bool] = {"": False}
        self._finals: ComputeOnce[bool] = ComputeOnce()
        self._listings: ComputeOnce[ProjectPage] = ComputeOnce()
        self._releases: ComputeOnce[Release | Rejection] = ComputeOnce()

    def project_page(self, name: str) -> ProjectPage:
        return self._listings.get(name, lambda: self._list(name))

    def _list(self, name: str) -> ProjectPage:
        if files := self.policy.direct_files(name, self._written.get(name, ())):
            if sources := [file for file in files if "://" in file and ".whl" not in file]:
                self._require_source_build(name, sources[0])
            return self.client.direct_files_page(files, self.policy.lock_set, self.target.python)
        if self.policy.inputs.no_index:
            return ProjectPage({}, self._local_files_name, found=False)
        return self.client.project_page(name, self.policy.lock_set.index_for(name, self.target.platform))

    def _require_source_build(self, name: str, url: str) -> None:
        """Even the version of such an archive may take a build to learn, so this cannot wait for the solver."""
        if not self.policy.allows_sdist(name):
            line = self._written[name][0]
            fix = f'add allow-sdist = ["{name}"] to [tool.updater]'
            raise Refusal.from_findings(
                [
                    Finding(
                        code=Code.NO_WHEEL,
                        summary=f"{url} is a source archive",
                        fix=fix,
                        path=line.path,
                        line=line.line,
                        package=name,
                    )
                ]
            )

    def versions(self, name: str, wanted: Callable[[Version], bool] | None = None) -> Iterator[Version]:
        """Those that the page does not rule out, newest first. `wanted` spares judging the files of the others."""
        listed: Iterable[Version] = self.project_page(name).versions
        if (record := self.records.get(name)) and record.version not in self.project_page(name).versions:
            listed = sorted([*listed, record.version], reverse=True)
        return (each for each in filter(wanted, listed) if self._is_recorded(name, each) or self._shows(name, each))

    def release(self, name: str, version: Version) -> Release | Rejection:
        """The release as this target would install it. Hashes may be missing until `with_hashes`."""
        if (record := self.records.get(name)) and record.version == version:
            return record
        if isinstance(links := self.links(name, version), Rejection):
            return links
        key = name, version, name in self._sealed
        return self._releases.get(key, lambda: self._read(name, version, files_for(self.target, links)))

    def forget(self, name: str) -> None:
        """Stop serving a package from the lock, whose record lacks something that is needed."""
        self.records.pop(name, None)
        self._sealed.pop(name, None)

    def open_prereleases(self, dependency: Dependency) -> bool:
        """Show the pre-releases that a dependency admits if no final release meets it. True if that is news."""
        name = dependency.name
        if dependency in self._openers.get(name, ()) or self._has_final(dependency):
            return False
        self._openers[name] = {*self._openers.get(name, ()), dependency}
        return any(map(dependency.allows, self.project_page(name).versions))

    def needs_build(self, name: str, version: Version) -> bool:
        if self._is_recorded(name, version) or isinstance(links := self.links(name, version), Rejection):
            return False
        return not links[0].tags

    def prefers_wheel(self, name: str) -> bool:
        """Whether an older release with a wheel outranks a newer one that would have to be built."""
        return self.policy.inputs.prefer_binary and self.policy.allows_sdist(name)

    def with_hashes(self, release: Release) -> Release:
        """The release with the files that its pin will list."""
        every = self.policy.lock_set.all_hashes and not release.source.url and not release.source.folder
        if release is self.records.get(release.name):
            return release if every else replace(release, files=tuple(files_for(self.target, release.files)))
        links = self.project_page(release.name).versions[release.version]
        if every:
            links = [link for link in links if not (link.tags and self.policy.inputs.source_only(release.name))]
            links = self._with_input_hashes(release.name, links)
        else:
            names = {file.name for file in release.files}
            links = [
                link for link in links if link.name in names and self._source(release.name, link) == release.source
            ]
        return replace(release, files=tuple(File(link.name, self.client.sha256(link)) for link in links))

    def _is_recorded(self, name: str, version: Version) -> bool:
        return (record := self.records.get(name)) is not None and record.version == version

    def _shows(self, name: str, version: Version) -> bool:
        return not isinstance(self.links(name, version), Rejection)

    def links(self, name: str, version: Version) -> list[Link] | Rejection:
        """The files of a version that the target may pick from, judged by the page alone."""
        listing = self.project_page(name)
        if not (listed := listing.versions.get(version)):
            return Rejection(Code.NOT_FOUND, f"is not in {listing.where}")
        if version.is_prerelease and not self._takes_prerelease(name, version):
            return Rejection(Code.PRE_RELEASE, "is a pre-release", "name it in an input, or lock with --pre")
        python = self.target.python
        if not (able := [link for link in listed if supports_python(link.requires_python, python)]):
            return Rejection(
                Code.REQUIRES_PYTHON, f"needs Python {normalize_requires_python(listed[0].requires_python)}"
            )
        wheels = [] if self.policy.inputs.source_only(name) else [link for link in able if self._installs(link.tags)]
        may_build = name in self.assumed_source or self.policy.allows_sdist(name)
        if not (links := wheels + [link for link in able if may_build and not link.tags]):
            return self._no_wheel(name, able)
        if name not in self.policy.lock_set.allow_yanked:
            why = next((f" ({link.yanked})" for link in links if isinstance(link.yanked, str)), "")
            if not (links := [link for link in links if not link.yanked]):
                return Rejection(Code.YANKED, f"was yanked{why}", f'add allow-yanked = ["{name}"]')
        if not (links := self._old_enough(name, version, links)):
            fix = f'wait, or add cooldown-exempt = ["{name}"]'
            return Rejection(Code.TOO_NEW, "is newer than the cooldown or exclude-newer allows", fix)
        if not (links := self._with_input_hashes(name, links)):
            return Rejection(
                Code.WRONG_HASH, "has no installable file with the --hash given", "correct or remove the hash"
            )
        return links

    def _installs(self, tags: str) -> bool:
        if (fits := self._fits.get(tags)) is None:
            fits = self._fits[tags] = self.target.rank(tags) is not None
        return fits

    def _no_wheel(self, name: str, links: list[Link]) -> Rejection:
        has_source = any(not link.tags for link in links) and not self.policy.inputs.wheels_only(name)
        return Rejection(
            Code.NO_WHEEL, "has no wheel", has_source=has_source, wheels=tuple(link.tags for link in links if link.tags)
        )

    def _takes_prerelease(self, name: str, version: Version) -> bool:
        """Decided from the whole list: with the final releases hidden, an engine would take a release candidate."""
        inputs, lines = self.policy.inputs, self._written.get(name, ())
        if version in self.locked.get(name, ()) or any(line.dependency.url for line in lines):
            return True
        if inputs.refuses_prereleases(name):
            return False
        return (
            self._pre
            or inputs.takes_prereleases(name)
            or any(line.dependency.names_prerelease or not self._has_final(line.dependency) for line in lines)
            or any(opener.allows(version) for opener in self._openers.get(name, ()))
            or not self._has_final(Dependency(name))
        )

    def _has_final(self, dependency: Dependency) -> bool:
        def search() -> bool:
            versions = self.project_page(dependency.name).versions
            return any(not version.is_prerelease and dependency.allows(version) for version in versions)

        return self._finals.get(dependency, search)

    def _old_enough(self, name: str, version: Version, links: list[Link]) -> list[Link]:
        lock_set = self.policy.lock_set
        if not self._cutoff or not links[0].base or name in lock_set.cooldown_exempt:
            return links
        if version in self.locked.get(name, ()):
            return links
        times = [_moment(link.uploaded) for link in links]
        if not any(times):
            message = (
                f"{self.project_page(name).where} gives no upload times for {name}, so no date can be applied to it"
            )
            raise UsageError(message, fix=f'add cooldown-exempt = ["{name}"] to [tool.updater]; patterns work too')
        return [link for link, time in zip(links, times, strict=True) if time and time < self._cutoff]

    def _with_input_hashes(self, name: str, links: list[Link]) -> list[Link]:
        for line in self._written.get(name, ()):
            if line.hashes:
                own = line.dependency.url or line.local_path
                links = [
                    link for link in links if own not in ("", link.href) or self.client.sha256(link) in line.hashes
                ]
        return links

    def _source(self, name: str, link: Link) -> Source:
        return (
            Source(index=self.policy.lock_set.index_for(name, self.target.platform).name)
            if link.base
            else source_of(link.href)
        )

    def _read(self, name: str, version: Version, links: list[Link]) -> Release | Rejection:
        best = links[0] if links[0].tags else min(links, key=lambda link: (link.name.endswith(".zip"), link.name))
        source = self._source(name, best)
        links = [link for link in links if self._source(name, link) == source]
        files = tuple(File(link.name, link.sha256) for link in links)
        yanked = any(link.yanked for link in links)
        old = None if best.tags else self._sealed.get(name)
        if old and File(best.name, self.client.sha256(best)) in files_for(self.target, old.files):
            return replace(old, files=files, source=source, yanked=yanked)
        if best.tags or self.policy.allows_sdist(name):
            metadata = self.client.metadata(best, self.policy.lock_set, self.target.python)
        else:
            metadata = self.client.declared_metadata(best) or Metadata(name, version)
        if flaw := self._flaw(name, version, metadata):
            return flaw
        requires_python = metadata.requires_python or normalize_requires_python(best.requires_python)
        return Release(name, version, metadata.requires, metadata.extras, None, requires_python, files, source, yanked)

    def _flaw(self, name: str, version: Version, metadata: Metadata) -> Rejection | None:
        if (metadata.name, metadata.version) != (name, version):
            return Rejection(Code.BAD_METADATA, f"calls itself {metadata.name} {metadata.version}")
        if metadata.flaw:
            return Rejection(Code.BAD_METADATA, f"has metadata that pip refuses: {metadata.flaw}")
        if not supports_python(metadata.requires_python, self.target.python):
            return Rejection(Code.REQUIRES_PYTHON, f"needs Python {metadata.requires_python}")
        asked = [extra for line in self._written.get(name, ()) for extra in line.dependency.extras]
        for dependency in metadata.requires:
            if dependency.url and dependency.applies_to(self.target, asked):
                named = {line.dependency.url for line in self._written.get(dependency.name, ())}
                if dependency.url.partition("#")[0] not in named or has_literal_credentials(dependency.url):
                    fix = f"if you trust that address, add {dependency.without_marker} to an input"
                    return Rejection(Code.BAD_METADATA, f"takes {dependency.name} from a URL that no input names", fix)
        return None


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc)
    except ValueError:
        return None
