"""What one target can install from the index, and why it cannot install the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import NamedTuple

from packaging.version import Version

from updater.index.client import Catalog
from updater.index.metadata import Metadata
from updater.index.pages import Link, Listing
from updater.model.dependency import Dependency, InputLine
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.model.markers import spell_requires_python, supports
from updater.model.release import File, Release, Source, files_for
from updater.model.target import Target
from updater.project.policy import Rules, source_of
from updater.system.secrets import has_literal_credentials
from updater.system.threads import Once


class Obstacle(NamedTuple):
    """Why a version is out of a target's reach."""

    code: str
    reason: str
    """Follows the name of the release, as in "scipy 1.11.3 needs Python <3.13"."""
    fix: str = ""
    has_source: bool = False
    """Allowing a source build would lift it."""
    wheels: tuple[str, ...] = ()
    """The tags of the wheels that it has for other targets."""


@dataclass(frozen=True)
class Past:
    """What the existing locks say about a target."""

    records: dict[str, Release]
    """Sealed pins that still fit the rules. They are served as they stand, with no request."""
    sealed: dict[str, Release]
    """All sealed pins. The edges of a source build are reused for as long as its bytes are the same."""
    locked: dict[str, set[Version]]
    """Versions that the matrix already has, which neither the clock nor the pre-release rule hides."""


class View:
    def __init__(
        self, catalog: Catalog, rules: Rules, target: Target, past: Past, *, cutoff: datetime | None, pre: bool
    ) -> None:
        self.catalog, self.rules, self.target = catalog, rules, target
        self.lines = rules.inputs.on(target)
        self.records, self.locked, self._sealed = dict(past.records), past.locked, dict(past.sealed)
        self.assumed_source: set[str] = set()
        """Packages shown as if `allow-sdist` named them, to find what else blocks. Their code is never run."""
        self._cutoff, self._pre = cutoff, pre
        self._written: dict[str, list[InputLine]] = {}
        for line in self.lines:
            self._written.setdefault(line.dependency.name, []).append(line)
        self._openers: dict[str, set[Dependency]] = {}
        self._fits: dict[str, bool] = {"": False}
        self._finals: Once[bool] = Once()
        self._listings: Once[Listing] = Once()
        self._releases: Once[Release | Obstacle] = Once()

    def listing(self, name: str) -> Listing:
        return self._listings.get(name, lambda: self._list(name))

    def _list(self, name: str) -> Listing:
        if files := self.rules.direct_files(name, self._written.get(name, ())):
            if sources := [file for file in files if "://" in file and ".whl" not in file]:
                self._require_source_build(name, sources[0])
            return self.catalog.direct_listing(files, self.rules.lock_set, self.target.python)
        if self.rules.inputs.no_index:
            return Listing({}, "the --find-links folders, and --no-index rules out the rest", found=False)
        return self.catalog.listing(name, self.rules.lock_set.index_for(name))

    def _require_source_build(self, name: str, url: str) -> None:
        """Even the version of such an archive may take a build to learn, so this cannot wait for the solver."""
        if not self.rules.allows_sdist(name):
            line = self._written[name][0]
            fix = f'add allow-sdist = ["{name}"] to [tool.updater]'
            raise Refusal.of([Finding("no-wheel", f"{url} is a source archive", fix, line.path, line.line, name)])

    def versions(self, name: str, wanted: Callable[[Version], bool] | None = None) -> Iterator[Version]:
        """Those that the page does not rule out, newest first. `wanted` spares judging the files of the others."""
        listed: Iterable[Version] = self.listing(name).versions
        if (record := self.records.get(name)) and record.version not in self.listing(name).versions:
            listed = sorted([*listed, record.version], reverse=True)
        return (each for each in filter(wanted, listed) if self._is_recorded(name, each) or self._shows(name, each))

    def release(self, name: str, version: Version) -> Release | Obstacle:
        """The release as this target would install it. Hashes may be missing until `with_hashes`."""
        if (record := self.records.get(name)) and record.version == version:
            return record
        if isinstance(links := self.links(name, version), Obstacle):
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
        return any(map(dependency.admits, self.listing(name).versions))

    def needs_build(self, name: str, version: Version) -> bool:
        if self._is_recorded(name, version) or isinstance(links := self.links(name, version), Obstacle):
            return False
        return not links[0].tags

    def prefers_wheel(self, name: str) -> bool:
        """Whether an older release with a wheel outranks a newer one that would have to be built."""
        return self.rules.inputs.prefer_binary and self.rules.allows_sdist(name)

    def with_hashes(self, release: Release) -> Release:
        """The release with the files that its pin will list."""
        every = self.rules.lock_set.all_hashes and not release.source.url and not release.source.folder
        if release is self.records.get(release.name):
            return release if every else replace(release, files=tuple(files_for(self.target, release.files)))
        links = self.listing(release.name).versions[release.version]
        if every:
            links = [link for link in links if not (link.tags and self.rules.inputs.source_only(release.name))]
            links = self._with_input_hashes(release.name, links)
        else:
            names = {file.name for file in release.files}
            links = [
                link for link in links if link.name in names and self._source(release.name, link) == release.source
            ]
        return replace(release, files=tuple(File(link.name, self.catalog.sha256(link)) for link in links))

    def _is_recorded(self, name: str, version: Version) -> bool:
        return (record := self.records.get(name)) is not None and record.version == version

    def _shows(self, name: str, version: Version) -> bool:
        return not isinstance(self.links(name, version), Obstacle)

    def links(self, name: str, version: Version) -> list[Link] | Obstacle:
        """The files of a version that the target may pick from, judged by the page alone."""
        listing = self.listing(name)
        if not (listed := listing.versions.get(version)):
            return Obstacle("not-found", f"is not in {listing.where}")
        if version.is_prerelease and not self._takes_prerelease(name, version):
            return Obstacle("pre-release", "is a pre-release", "name it in an input, or lock with --pre")
        python = self.target.python
        if not (able := [link for link in listed if supports(link.requires_python, python)]):
            return Obstacle("requires-python", f"needs Python {spell_requires_python(listed[0].requires_python)}")
        wheels = [] if self.rules.inputs.source_only(name) else [link for link in able if self._installs(link.tags)]
        may_build = name in self.assumed_source or self.rules.allows_sdist(name)
        if not (links := wheels + [link for link in able if may_build and not link.tags]):
            return self._no_wheel(name, able)
        if name not in self.rules.lock_set.allow_yanked:
            why = next((f" ({link.yanked})" for link in links if isinstance(link.yanked, str)), "")
            if not (links := [link for link in links if not link.yanked]):
                return Obstacle("yanked", f"was yanked{why}", f'add allow-yanked = ["{name}"]')
        if not (links := self._old_enough(name, version, links)):
            fix = f'wait, or add cooldown-exempt = ["{name}"]'
            return Obstacle("too-new", "is newer than the cooldown or exclude-newer allows", fix)
        if not (links := self._with_input_hashes(name, links)):
            return Obstacle("wrong-hash", "has no installable file with the --hash given", "correct or remove the hash")
        return links

    def _installs(self, tags: str) -> bool:
        if (fits := self._fits.get(tags)) is None:
            fits = self._fits[tags] = self.target.rank(tags) is not None
        return fits

    def _no_wheel(self, name: str, links: list[Link]) -> Obstacle:
        has_source = any(not link.tags for link in links) and not self.rules.inputs.wheels_only(name)
        return Obstacle(
            "no-wheel", "has no wheel", has_source=has_source, wheels=tuple(link.tags for link in links if link.tags)
        )

    def _takes_prerelease(self, name: str, version: Version) -> bool:
        """Decided from the whole list: with the final releases hidden, an engine would take a release candidate."""
        inputs, lines = self.rules.inputs, self._written.get(name, ())
        if version in self.locked.get(name, ()) or any(line.dependency.url for line in lines):
            return True
        if inputs.refuses_prereleases(name):
            return False
        return (
            self._pre
            or inputs.takes_prereleases(name)
            or any(line.dependency.names_prerelease or not self._has_final(line.dependency) for line in lines)
            or any(opener.admits(version) for opener in self._openers.get(name, ()))
            or not self._has_final(Dependency(name))
        )

    def _has_final(self, dependency: Dependency) -> bool:
        def search() -> bool:
            versions = self.listing(dependency.name).versions
            return any(not version.is_prerelease and dependency.admits(version) for version in versions)

        return self._finals.get(dependency, search)

    def _old_enough(self, name: str, version: Version, links: list[Link]) -> list[Link]:
        lock_set = self.rules.lock_set
        if not self._cutoff or not links[0].base or name in lock_set.cooldown_exempt:
            return links
        if version in self.locked.get(name, ()):
            return links
        times = [_moment(link.uploaded) for link in links]
        if not any(times):
            message = f"{self.listing(name).where} gives no upload times for {name}, so no date can be applied to it"
            raise UsageError(message, fix=f'add cooldown-exempt = ["{name}"] to [tool.updater]; patterns work too')
        return [link for link, time in zip(links, times, strict=True) if time and time < self._cutoff]

    def _with_input_hashes(self, name: str, links: list[Link]) -> list[Link]:
        for line in self._written.get(name, ()):
            if line.hashes:
                own = line.dependency.url or line.local_path
                links = [
                    link for link in links if own not in ("", link.href) or self.catalog.sha256(link) in line.hashes
                ]
        return links

    def _source(self, name: str, link: Link) -> Source:
        return Source(index=self.rules.lock_set.index_for(name).name) if link.base else source_of(link.href)

    def _read(self, name: str, version: Version, links: list[Link]) -> Release | Obstacle:
        best = links[0] if links[0].tags else min(links, key=lambda link: (link.name.endswith(".zip"), link.name))
        source = self._source(name, best)
        links = [link for link in links if self._source(name, link) == source]
        files = tuple(File(link.name, link.sha256) for link in links)
        yanked = any(link.yanked for link in links)
        old = None if best.tags else self._sealed.get(name)
        if old and File(best.name, self.catalog.sha256(best)) in files_for(self.target, old.files):
            return replace(old, files=files, source=source, yanked=yanked)
        if best.tags or self.rules.allows_sdist(name):
            metadata = self.catalog.metadata(best, self.rules.lock_set, self.target.python)
        else:
            metadata = self.catalog.declared_metadata(best) or Metadata(name, version)
        if flaw := self._flaw(name, version, metadata):
            return flaw
        requires_python = metadata.requires_python or spell_requires_python(best.requires_python)
        return Release(name, version, metadata.requires, metadata.extras, None, requires_python, files, source, yanked)

    def _flaw(self, name: str, version: Version, metadata: Metadata) -> Obstacle | None:
        if (metadata.name, metadata.version) != (name, version):
            return Obstacle("bad-metadata", f"calls itself {metadata.name} {metadata.version}")
        if metadata.flaw:
            return Obstacle("bad-metadata", f"has metadata that pip refuses: {metadata.flaw}")
        if not supports(metadata.requires_python, self.target.python):
            return Obstacle("requires-python", f"needs Python {metadata.requires_python}")
        asked = [extra for line in self._written.get(name, ()) for extra in line.dependency.extras]
        for dependency in metadata.requires:
            if dependency.url and dependency.applies(self.target, asked):
                named = {line.dependency.url for line in self._written.get(dependency.name, ())}
                if dependency.url.partition("#")[0] not in named or has_literal_credentials(dependency.url):
                    fix = f"if you trust that address, add {dependency.unconditional} to an input"
                    return Obstacle("bad-metadata", f"takes {dependency.name} from a URL that no input names", fix)
        return None


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc)
    except ValueError:
        return None
