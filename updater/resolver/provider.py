"""What the solver is told about one problem: which versions to try, what they need, and why some cannot be used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from packaging.version import Version

from updater.model.active import active_dependencies
from updater.model.dependency import Dependency
from updater.model.graph import Graph
from updater.model.release import Release
from updater.resolver.candidates import Candidates
from updater.resolver.prereleases import NOT_ASKED_FOR, asks_for_prerelease, needs_asking, unrequested_prereleases
from updater.resolver.problem import ResolutionProblem
from updater.resolver.proof import Needs, Unusable
from updater.resolver.pubgrub import ABSENT, ANY, Incompatibility
from updater.resolver.target_index import Rejection
from updater.resolver.version_masks import VersionMasks, bits_of

_TRIES_BEFORE_READING_AHEAD = 3
_MAX_READ_AHEAD = 48
_MAX_PARENT_RELEASES = 8
"""How many releases of each parent to read, in search of one that asks for a pre-release."""


Package = str
"""What the solver decides on: `name` or `name[extra]`. The second needs the same version of the first."""


@cache
def _packages_of(name: str, extras: frozenset[str]) -> tuple[Package, ...]:
    return (*(f"{name}[{extra}]" for extra in sorted(extras)), name)


@cache
def name_of(package: Package) -> str:
    """Return a package's name without its extra."""
    return package.partition("[")[0]


class StartAgain(Exception):
    """Something that the solver was told is no longer true."""

    def __init__(self, problem: ResolutionProblem) -> None:
        self.problem = problem


class NeedsBuild(Exception):
    """Going on would run a package's code."""


class TargetProvider:
    """Answers the solver's questions for one run."""

    def __init__(self, candidates: Candidates, at_record: Collection[str], *, may_build: bool) -> None:
        """The packages in `at_record` are given only their locked version, so that their pages are not read."""
        self._candidates = candidates
        self._problem = candidates.problem
        self._overrides = candidates.problem.overrides
        self._at_record = at_record
        self._may_build = may_build
        self._masks: dict[str, VersionMasks] = {}
        self._limits: dict[str, int] = {}
        self._releases: dict[tuple[str, int], Release] = {}
        self._best: dict[tuple[str, int], int] = {}
        """The choice within each mask. After a backtrack, most packages are decided again from the same mask."""
        self._tries: defaultdict[str, int] = defaultdict(int)
        self._needs: defaultdict[str, list[Needs]] = defaultdict(list)
        """All that the solver has been told of, by the package that they are on."""
        self._need_asking: defaultdict[str, int] = defaultdict(int)
        """The pre-releases that have been passed over, so that each further try does not look at them again."""
        self._prereleases_refused: set[str] = set()
        self.graph: Graph | None = None
        """The solution, once it has been accepted."""

    @property
    def has_backtracked(self) -> bool:
        """Whether a second version of any package has been tried."""
        return any(count > 1 for count in self._tries.values())

    def requirements(self) -> Iterator[Incompatibility[Package]]:
        """Yield what the input lines need. Constraints only limit the candidates."""
        for line in self._problem.lines:
            if not line.constraint:
                yield from self._incompatibilities({}, Needs(line.dependency, line))

    def choose(self, package: Package, allowed: Mapping[Package, int]) -> int | Incompatibility[Package]:
        """Return the best of the allowed versions that the target can use."""
        name = name_of(package)
        mask = allowed[package] & allowed[name]
        if not mask:
            return _same_version(package, allowed[package])

        return self._best.get((name, mask)) or self._choose_within(name, mask)

    def dependencies(self, package: Package, version: int) -> Iterator[Incompatibility[Package]]:
        """Yield what a release, or one of its extras, needs."""
        name, _, extra = package.removesuffix("]").partition("[")
        release = self._releases[name, version]
        if extra:
            yield _same_version(package, version)
            if not release.knows_extras([extra]):
                raise StartAgain(self._problem.knowing_extras({name: [extra]}))
        parent = {package: version}
        # If the release does not fit beside the packages that are known, the pages of the others need not be read.
        new = []
        for dependency in self._dependencies_of(release, extra):
            if dependency.name in self._masks:
                yield from self._incompatibilities(parent, Needs(dependency, release, extra))
            else:
                new.append(dependency)
        if new and self._problem.prefetcher:
            self._problem.prefetcher.follow(self._problem, new)
        for dependency in new:
            yield from self._incompatibilities(parent, Needs(dependency, release, extra))

    def review(self, solution: Mapping[Package, int]) -> Incompatibility[Package] | None:
        """Object to a pre-release that nothing in the solution asks for."""
        releases = {name: self._releases[name, bit] for name, bit in solution.items() if "[" not in name}
        graph = self._problem.graph_of(releases)
        for name in unrequested_prereleases(self._problem, graph):
            terms = {name: solution[name]}
            for parent, asking in self._releases_that_ask(name, graph).items():
                if parent in solution and parent != name:
                    terms[parent] = ~(asking | ABSENT) | solution[parent]
            return Incompatibility(terms, Unusable(name, {releases[name].version: NOT_ASKED_FOR}))
        self.graph = graph
        return None

    def _choose_within(self, name: str, mask: int) -> int | Incompatibility[Package]:
        rejections: dict[Version, Rejection] = {}
        for bit, version in self._best_first(name, mask, rejections):
            if (name, bit) not in self._releases:
                if not self._may_build and self._candidates.needs_new_build(name, version):
                    raise NeedsBuild(f"{name} {version} may have to be built")
                release = self._candidates.release(name, version)
                if isinstance(release, Rejection):
                    rejections[version] = release
                    continue
                self._releases[name, bit] = release
                self._tries[name] += 1
                if self._tries[name] > 1:
                    self._read_ahead(name, bit)
            self._best[name, mask] = bit
            return bit
        return Incompatibility({name: mask}, Unusable(name, rejections))

    def _list_versions(self, name: str) -> None:
        only_version = self._candidates.only_version(name)
        if name in self._at_record:
            only_version = self._problem.records[name].version
        masks = VersionMasks([only_version]) if only_version else self._candidates.version_masks(name)
        self._masks[name] = masks
        self._limits[name] = self._candidates.allowed_mask(name, masks)

    def _incompatibilities(self, parent: dict[Package, int], fact: Needs) -> list[Incompatibility[Package]]:
        dependency = fact.dependency
        name = dependency.name
        self._needs[name].append(fact)
        if name in self._prereleases_refused and asks_for_prerelease(self._problem.index, dependency):
            raise StartAgain(replace(self._problem, asked_prereleases=self._problem.asked_prereleases | {name}))
        if name not in self._masks:
            self._list_versions(name)

        mask = self._masks[name].matching(dependency.specifier) & self._limits[name]
        if not mask:
            return [Incompatibility(parent, fact)]
        incompatibilities = []
        for package in _packages_of(name, dependency.extras):
            # A release may depend on its own package.
            term = parent.get(package, ANY) & ~mask
            if term:
                incompatibilities.append(Incompatibility({**parent, package: term}, fact))
        return incompatibilities

    def _best_first(self, name: str, mask: int, rejections: dict[Version, Rejection]) -> Iterator[tuple[int, Version]]:
        """The versions of a mask, in the order to try them. Pre-releases that nothing asks for go to `rejections`."""
        masks = self._masks[name]
        preferred = self._candidates.preferred_version(name)
        if preferred and (bit := masks.bit(preferred) & mask):
            yield bit, preferred

        for bit in self._in_order(name, mask & ~self._need_asking[name]):
            version = masks.version(bit)
            if needs_asking(self._problem, name, version):
                self._need_asking[name] |= bit
            else:
                yield bit, version
        prereleases = [(bit, masks.version(bit)) for bit in self._in_order(name, mask & self._need_asking[name])]
        if prereleases and self._is_asked_for(name):
            yield from prereleases
        elif prereleases:
            self._prereleases_refused.add(name)
            rejections.update((version, NOT_ASKED_FOR) for _, version in prereleases)

    def _in_order(self, name: str, mask: int) -> Iterator[int]:
        choices = self._problem.choices.get(name)
        if choices is None:
            return bits_of(mask, oldest_first=self._problem.request.takes_lowest(name))
        return (bit for bit in map(self._masks[name].bit, choices) if bit & mask)

    def _read_ahead(self, name: str, tried: int) -> None:
        """The more releases of a package have failed, the more are likely to. They are read in growing batches."""
        prefetcher = self._problem.prefetcher
        if prefetcher is None:
            return
        masks = self._masks[name]
        prefetcher.read_versions(self._problem, name, [masks.version(tried)])
        tries = self._tries[name]
        if tries < _TRIES_BEFORE_READING_AHEAD or tries % (1 + min(tries, _MAX_READ_AHEAD) // 4):
            return
        # Those that the present parent rules out count too, since its older releases will ask for them.
        limit = self._limits[name]
        if name not in self._problem.choices:
            limit &= tried - 1 if self._problem.request.takes_lowest(name) else -tried << 1
        versions = map(masks.version, self._in_order(name, limit))
        wanted = (version for version in versions if not needs_asking(self._problem, name, version))
        prefetcher.read_versions(self._problem, name, islice(wanted, min(3 * tries, _MAX_READ_AHEAD)))

    def _dependencies_of(self, release: Release, extra: str) -> Sequence[Dependency]:
        """With an extra, only those that it adds."""
        index = self._problem.index
        always = index.dependencies_of(release, frozenset(), self._overrides)
        if not extra:
            return always
        with_extra = index.dependencies_of(release, release.extras & {extra}, self._overrides)
        without_extra = set(always)
        return [dependency for dependency in with_extra if dependency not in without_extra]

    def _is_asked_for(self, name: str) -> bool:
        index = self._problem.index
        dependencies = {need.dependency for need in self._needs[name]}
        return name in self._problem.asked_prereleases or any(asks_for_prerelease(index, each) for each in dependencies)

    def _releases_that_ask(self, name: str, graph: Graph) -> dict[str, int]:
        """The releases that are known to ask for pre-releases of a package, as a mask for each package of theirs."""
        needs = list(self._needs[name])
        origins = [origin for _, origin in graph.requirements[name] if isinstance(origin, Release)]
        for parent in dict.fromkeys(origin.name for origin in origins):
            for version in islice(self._candidates.versions(parent), _MAX_PARENT_RELEASES):
                release = self._candidates.release_without_build(parent, version)
                if isinstance(release, Release):
                    extras = graph.extras[parent] & release.extras
                    dependencies = active_dependencies(release.requires, graph.target, extras, self._overrides)
                    needs += [Needs(each, release) for each in dependencies if each.name == name]

        asking: dict[str, int] = {origin.name: 0 for origin in origins}
        for dependency, origin, _ in needs:
            if isinstance(origin, Release) and asks_for_prerelease(self._problem.index, dependency):
                asking[origin.name] = asking.get(origin.name, 0) | self._masks[origin.name].bit(origin.version)
        return asking


def _same_version(package: Package, mask: int) -> Incompatibility[Package]:
    return Incompatibility({package: mask, name_of(package): ~mask})
