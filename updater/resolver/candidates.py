"""The releases that a resolution problem allows."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from packaging.version import Version

from updater.index.pages import Link
from updater.model.active import overridden_dependencies
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.release import Release, wheels_for
from updater.resolver.prereleases import needs_asking
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection
from updater.resolver.version_masks import VersionMasks, bits_of, masks_of_page

_MAX_EXTRAS_LISTED = 20
_MAX_VERSIONS_FOR_A_GUESS = 12
"""A package with no wheel for a target has seldom had one, and its older versions take longer to look up."""


class Candidates:
    """Says which releases may be part of a solution to one problem. Threads may share an instance."""

    def __init__(self, problem: ResolutionProblem) -> None:
        self.problem = problem
        self._index = problem.index
        self._preferred_versions: dict[str, Version | None] = {}
        self._from_lines: dict[str, set[Dependency]] = {}
        for dependency in *(line.dependency for line in problem.lines), *problem.limits:
            self._from_lines.setdefault(dependency.name, set()).add(dependency)

    def allows(self, name: str, version: Version) -> bool:
        """Return whether the problem's lines and bounds allow a version. The index is not asked."""
        problem = self.problem
        if name in problem.lower_bounds and version < problem.lower_bounds[name]:
            return False
        if name in problem.choices and version not in problem.choices[name]:
            return False
        return all(dependency.allows(version) for dependency in self._from_lines.get(name, ()))

    def version_masks(self, name: str) -> VersionMasks:
        """Return the masks of a package's versions: those on its page, and the one that its lock records."""
        page = self._index.project_page(name)
        record = self.problem.records.get(name)
        if record and record.version not in page.versions:
            return VersionMasks(sorted([*page.newest_first, record.version], reverse=True))
        return masks_of_page(page)

    def allowed_mask(self, name: str, masks: VersionMasks) -> int:
        """Return the mask of the versions for which `allows` is true."""
        problem = self.problem
        mask = masks.all
        if name in problem.lower_bounds:
            mask &= masks.at_least(problem.lower_bounds[name])
        if name in problem.choices:
            mask &= sum(map(masks.bit, problem.choices[name]))
        for dependency in self._from_lines.get(name, ()):
            mask &= masks.matching(dependency.specifier)
        return mask

    def installable_files(self, name: str, version: Version) -> list[Link] | Rejection:
        """Return the files of a version that the target may use, best first. No metadata is read."""
        return self._index.installable_files(name, version, assume_source=name in self.problem.assumed_source)

    def release(self, name: str, version: Version) -> Release | Rejection:
        """Return a release as the target would install it. This reads its metadata, which may take a source build."""
        release = self._record(name, version) or self._read_release(name, version)
        if self.problem.overrides.members and isinstance(release, Release):
            release = self._rejected_by_a_member(release) or release
        if isinstance(release, Rejection) or name not in self._from_lines:
            return release
        # Without this rejection the solver would go back to a release that lacks the extra, and hide the real conflict.
        requested = {extra for dependency in self._from_lines[name] for extra in dependency.extras}
        missing = sorted(requested - release.extras)
        if missing:
            declared = _describe_extras(release, missing[0])
            return Rejection(Code.NO_SUCH_EXTRA, f"has no extra {missing[0]}", f"correct the extra: {declared}")
        return release

    def release_without_build(self, name: str, version: Version) -> Release | Rejection | None:
        """Like `release`, but None if that would run a package's code."""
        return None if self.needs_new_build(name, version) else self.release(name, version)

    def is_usable(self, name: str, version: Version) -> bool:
        """Return whether a version is allowed and installs. Its dependencies are not considered."""
        return self.allows(name, version) and isinstance(self.release(name, version), Release)

    def needs_build(self, name: str, version: Version) -> bool:
        """Return whether reading a release's metadata may take a source build."""
        policy = self._index.policy
        if not policy.allows_sdist(name) or policy.lock_set.declared_metadata(name, version):
            return False
        if self._record(name, version):
            return False
        return self.is_source_only(name, version)

    def needs_new_build(self, name: str, version: Version) -> bool:
        """Like `needs_build`, but False if the metadata has been read already."""
        return self.needs_build(name, version) and not self._index.has_read(name, version)

    def is_source_only(self, name: str, version: Version) -> bool:
        """Return whether the target would install a version from its source archive."""
        record = self._record(name, version)
        if record:
            return not wheels_for(self._index.target, record.files)
        links = self.installable_files(name, version)
        return not isinstance(links, Rejection) and not links[0].tags

    def prefers_wheel(self, name: str) -> bool:
        """Return whether an older release with a wheel outranks a newer one that would have to be built."""
        policy = self._index.policy
        return policy.inputs.prefer_binary and policy.allows_sdist(name)

    def preferred_version(self, name: str) -> Version | None:
        """Return the version that a package keeps unless a requirement rules it out, if there is one."""
        if name in self.problem.forced:
            return self.problem.forced[name]
        if name not in self.problem.preferred and not self._index.policy.inputs.prefer_binary:
            return None
        if name not in self._preferred_versions:
            usable = (version for version in self._preferences(name) if self.is_usable(name, version))
            self._preferred_versions[name] = next(usable, None)
        return self._preferred_versions[name]

    def may_leave_record(self, name: str) -> bool:
        """Return whether a package is free to move, and prefers the version that its lock records."""
        problem = self.problem
        version = problem.records[name].version
        if name in problem.forced or not (problem.movable is None or name in problem.movable):
            return False
        return version in problem.preferred.get(name, ())[:1] and self.is_usable(name, version)

    def installable_versions(self, name: str, wanted: Callable[[Version], bool] | None = None) -> Iterator[Version]:
        """Yield the versions that have a file for the target, whatever the lines and bounds say.

        The best comes first: the newest or, if `resolution` says so, the oldest.
        `wanted` is a filter that is applied first, since it costs less than looking at a version's files.
        """
        masks = self.version_masks(name)
        return self._installable(name, filter(wanted, self._best_first(name, masks, masks.all)))

    def versions(self, name: str, dependencies: Sequence[Dependency] = ()) -> Iterator[Version]:
        """Yield the versions that a solution may have and that meet some dependencies, best first."""
        only_version = self.only_version(name)
        masks = VersionMasks([only_version]) if only_version else self.version_masks(name)
        mask = self.allowed_mask(name, masks)
        for dependency in dependencies:
            mask &= masks.matching(dependency.specifier)
        versions = self._best_first(name, masks, mask)
        return versions if only_version else self._installable(name, versions)

    def has_versions(self, name: str) -> bool:
        """Return whether `versions` yields any."""
        return next(self.versions(name), None) is not None

    def only_version(self, name: str) -> Version | None:
        """Return the version of a package that the problem does not let move, if it is such a package."""
        problem = self.problem
        if name not in problem.forced and (problem.movable is None or name in problem.movable):
            return None
        return self.preferred_version(name)

    def likely_version(self, dependency: Dependency) -> Version | None:
        """Guess which version a dependency will get. No metadata is read."""
        name = dependency.name
        masks = self.version_masks(name)
        mask = self.allowed_mask(name, masks) & masks.matching(dependency.specifier)
        preferred = [version for version in self.problem.preferred.get(name, ()) if masks.bit(version) & mask]
        for version in islice(chain(preferred, self._best_first(name, masks, mask)), _MAX_VERSIONS_FOR_A_GUESS):
            if not needs_asking(self.problem, name, version) and isinstance(
                self.installable_files(name, version), list
            ):
                return version
        return None

    def _best_first(self, name: str, masks: VersionMasks, mask: int) -> Iterator[Version]:
        return map(masks.version, bits_of(mask, oldest_first=self.problem.request.takes_lowest(name)))

    def _installable(self, name: str, versions: Iterable[Version]) -> Iterator[Version]:
        problem = self.problem
        has_files = self._index.file_test(name, assume_source=name in problem.assumed_source)
        for version in versions:
            if name not in problem.asked_prereleases and needs_asking(problem, name, version):
                continue
            if self._record(name, version) or has_files(version):
                yield version

    def _rejected_by_a_member(self, release: Release) -> Rejection | None:
        overrides = self.problem.overrides
        for dependency in overridden_dependencies(release.requires, self._index.target, (), overrides):
            member = overrides.members.get(dependency.name)
            if member and not member.meets(dependency):
                reason = f"needs {dependency.without_marker}, and {member.folder} has version {member.version}"
                return Rejection(Code.MEMBER_VERSION, reason, f'add override-dependencies = ["{member.name}"]')
        return None

    def _record(self, name: str, version: Version) -> Release | None:
        record = self.problem.records.get(name)
        return record if record and record.version == version else None

    def _read_release(self, name: str, version: Version) -> Release | Rejection:
        links = self.installable_files(name, version)
        if isinstance(links, Rejection):
            return links
        return self._index.read_release(name, version, links, self.problem.sealed.get(name))

    def _preferences(self, name: str) -> Iterator[Version]:
        preferred = self.problem.preferred.get(name, ())
        yield from preferred
        if name in self.problem.minimal_upgrade:
            yield from sorted(self.installable_versions(name, lambda version: version > preferred[-1]))
        if self.prefers_wheel(name):
            for version in self.installable_versions(name):
                if not self.is_source_only(name, version):
                    yield version


def _describe_extras(release: Release, missing: str) -> str:
    if not release.extras:
        return "it declares none"
    if len(release.extras) > _MAX_EXTRAS_LISTED:
        similar = difflib.get_close_matches(missing, sorted(release.extras))
        if similar:
            return f"it has {', '.join(similar)} and {len(release.extras) - len(similar)} others"
    return f"it has {', '.join(sorted(release.extras))}"
