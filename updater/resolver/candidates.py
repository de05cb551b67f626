"""The releases that a resolution problem allows."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile

from packaging.version import Version

from updater.index.pages import Link
from updater.model.codes import Code
from updater.model.dependency import Dependency
from updater.model.release import Release, wheels_for
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

_MAX_EXTRAS_LISTED = 20
_PRERELEASE = Rejection(Code.PRE_RELEASE, "is a pre-release", "name it in an input, or lock with --pre")


class Candidates:
    """Says which releases may be part of a solution to one problem. Threads may share an instance."""

    def __init__(self, problem: ResolutionProblem) -> None:
        self.problem = problem
        self._index = problem.index
        self._preferred_versions: dict[str, Version | None] = {}
        self._from_lines: dict[str, set[Dependency]] = {}
        for line in problem.lines:
            self._from_lines.setdefault(line.dependency.name, set()).add(line.dependency)

    def allows(self, name: str, version: Version) -> bool:
        """Return whether the problem's lines and bounds allow a version. The index is not asked."""
        problem = self.problem
        if name in problem.lower_bounds and version < problem.lower_bounds[name]:
            return False
        if name in problem.choices and version not in problem.choices[name]:
            return False
        return all(dependency.allows(version) for dependency in self._from_lines.get(name, ()))

    def installable_files(self, name: str, version: Version) -> list[Link] | Rejection:
        """Return the files of a version that the target may use, wheels first. No metadata is read."""
        is_listed_prerelease = version.is_prerelease and version in self._index.project_page(name).versions
        if is_listed_prerelease and not self.allows_prerelease(name, version):
            return _PRERELEASE
        return self._index.installable_files(name, version, assume_source=name in self.problem.assumed_source)

    def release(self, name: str, version: Version) -> Release | Rejection:
        """Return a release as the target would install it. This reads its metadata, which may take a source build."""
        release = self._record(name, version) or self._read_release(name, version)
        if isinstance(release, Rejection):
            return release
        # Without this rejection an engine would go back to a release that lacks the extra, and hide the real conflict.
        requested = {extra for dependency in self._from_lines.get(name, ()) for extra in dependency.extras}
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
        if name not in self._preferred_versions:
            usable = (version for version in self._preferences(name) if self.is_usable(name, version))
            self._preferred_versions[name] = next(usable, None)
        return self._preferred_versions[name]

    def installable_versions(
        self, name: str, wanted: Callable[[Version], bool] | None = None, oldest: Version | None = None
    ) -> Iterator[Version]:
        """Yield the versions that have a file for the target, whatever the lines and bounds say.

        The best comes first: the newest or, if `resolution` says so, the oldest.
        `wanted` is a filter that is applied first, since it costs less than looking at a version's files.
        Nothing below `oldest` is looked at.
        """
        listed: Iterable[Version] = self._index.project_page(name).versions
        record = self.problem.records.get(name)
        if record and record.version not in listed:
            listed = sorted([*listed, record.version], reverse=True)
        if oldest:
            listed = takewhile(lambda version: version >= oldest, listed)
        if self.problem.request.takes_lowest(name):
            listed = sorted(listed)
        has_files = self._index.file_test(name, assume_source=name in self.problem.assumed_source)
        for version in filter(wanted, listed):
            if record and version == record.version:
                yield version
                continue
            if has_files(version) and (not version.is_prerelease or self.allows_prerelease(name, version)):
                yield version

    def versions(self, name: str, dependencies: Sequence[Dependency] = ()) -> Iterator[Version]:
        """Yield the versions that a solution may have and that meet some dependencies, best first."""

        def wanted(version: Version) -> bool:
            return self.allows(name, version) and all(dependency.allows(version) for dependency in dependencies)

        only_version = self.only_version(name)
        if only_version:
            return filter(wanted, [only_version])
        oldest = max(filter(None, [dependency.lower_bound for dependency in dependencies]), default=None)
        installable = self.installable_versions(name, wanted, oldest)
        if name in self.problem.choices:
            return filter(set(installable).__contains__, self.problem.choices[name])
        return installable

    def has_versions(self, name: str) -> bool:
        """Return whether `versions` yields any."""
        return next(self.versions(name), None) is not None

    def only_version(self, name: str) -> Version | None:
        """Return the version of a package that the problem does not let move, if it is such a package."""
        problem = self.problem
        if name not in problem.forced and (problem.movable is None or name in problem.movable):
            return None
        return self.preferred_version(name)

    def best_versions(self, name: str, dependencies: Sequence[Dependency]) -> Iterator[Version]:
        """Like `versions`, but start with the preferred version."""
        preferred = self.preferred_version(name)
        if preferred is None:
            yield from self.versions(name, dependencies)
            return
        if self.allows(name, preferred) and all(dependency.allows(preferred) for dependency in dependencies):
            yield preferred
        yield from (version for version in self.versions(name, dependencies) if version != preferred)

    def best_release(self, name: str, dependencies: Sequence[Dependency], max_reads: int) -> Release | None:
        """Return the first of `best_versions` whose metadata is acceptable, after reading at most `max_reads`."""
        for version in islice(self.best_versions(name, dependencies), max_reads):
            release = self.release(name, version)
            if isinstance(release, Release):
                return release
        return None

    def inputs_allow_prerelease(self, name: str, version: Version) -> bool:
        """Return whether a pre-release is allowed even if no release depends on one."""
        request = self.problem.request
        inputs = request.policy.inputs
        dependencies = [line.dependency for line in request.lines_for(name)]
        if version in request.known_versions.get(name, ()) or any(dependency.url for dependency in dependencies):
            return True
        if inputs.refuses_prereleases(name):
            return False
        if self.problem.all_prereleases or name in self.problem.assumed_prereleases or inputs.takes_prereleases(name):
            return True
        return any(map(self._index.asks_for_prerelease, [*dependencies, Dependency(name)]))

    def allows_prerelease(self, name: str, version: Version) -> bool:
        """Return whether the inputs, or a dependency that the problem knows of, allow a pre-release."""
        problem = self.problem
        if self.inputs_allow_prerelease(name, version):
            return True
        if name in problem.final_only or self._index.policy.inputs.refuses_prereleases(name):
            return False
        return any(
            dependency.name == name and dependency.allows(version) for dependency in problem.prerelease_dependencies
        )

    def _record(self, name: str, version: Version) -> Release | None:
        record = self.problem.records.get(name)
        return record if record and record.version == version else None

    def _read_release(self, name: str, version: Version) -> Release | Rejection:
        links = self.installable_files(name, version)
        if isinstance(links, Rejection):
            return links
        return self._index.read_release(name, version, links, self.problem.built_before.get(name))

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
