"""A resolution problem: one question about one target. To ask a related one, copy it with `dataclasses.replace`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Protocol

from packaging.version import Version

from updater.index.client import IndexClient
from updater.lockfile.verify_pin import find_pin_problem
from updater.model.active import Exclusion, Overrides
from updater.model.dependency import Dependency, InputLine
from updater.model.graph import Graph, build_graph
from updater.model.release import Release
from updater.model.target import Target, TargetId
from updater.model.values import dataclass
from updater.resolver.options import ResolveOptions
from updater.resolver.request import Reuse, TargetRequest
from updater.resolver.target_index import TargetIndex


class ReadsAhead(Protocol):
    """Is told what a search is about to need."""

    def follow(self, problem: ResolutionProblem, dependencies: Iterable[Dependency]) -> None:
        """Start reading the best release of each dependency, and of its dependencies in turn."""

    def read_versions(self, problem: ResolutionProblem, name: str, versions: Iterable[Version]) -> None:
        """Start reading some releases of a package."""


@dataclass(frozen=True, kw_only=True)
class ResolutionProblem:
    """Some input lines, and limits on the releases that may meet them. `Candidates` applies the limits."""

    index: TargetIndex
    prefetcher: ReadsAhead | None = None
    """Reads ahead for this target and for those that are solved beside it."""
    lines: Sequence[InputLine]

    preferred: Mapping[str, Sequence[Version]] = field(default_factory=dict)
    """Versions to stay at, best first."""
    pinned: frozenset[str] = frozenset()
    """The packages whose first preferred version is the target's own pin, which outranks other preferences."""
    movable: frozenset[str] | None = frozenset()
    """The packages that may leave their preferred version. None stands for all of them."""
    minimal_upgrade: frozenset[str] = frozenset()
    """Preferred packages that, if they must move, go to the first release that fits instead of the newest."""

    forced: Mapping[str, Version] = field(default_factory=dict)
    """If one of these packages is needed, it has this version."""
    choices: Mapping[str, Collection[Version]] = field(default_factory=dict)
    """If one of these packages is needed, it has one of these versions. A search tries them in this order."""
    lower_bounds: Mapping[str, Version] = field(default_factory=dict)
    limits: Sequence[Dependency] = ()
    """Constraints that no input has, and that no message quotes."""

    all_prereleases: bool = False
    """The `--pre` flag."""
    asked_prereleases: frozenset[str] = frozenset()
    """Packages whose pre-releases are candidates, since some release may ask for them."""

    records: Mapping[str, Release] = field(default_factory=dict)
    """Locked releases that still fit the policy. They are used as they are, with no request to an index."""
    sealed: Mapping[str, Release] = field(default_factory=dict)
    """Locked releases whose dependencies are used again if the same file is chosen."""

    ignored: frozenset[str] = frozenset()
    """Packages that are treated as if no release required them, to find what else is in the way."""
    assumed_source: frozenset[str] = frozenset()
    """Packages that are treated as if `allow-sdist` named them, for the same purpose. Their code is never run."""
    assumed_prereleases: frozenset[str] = frozenset()
    """Packages that are treated as if an input named a pre-release of them."""
    assumed_overrides: Mapping[str, InputLine] = field(default_factory=dict)
    """More entries of `override-dependencies`."""

    @property
    def request(self) -> TargetRequest:
        """The request that the problem arose from."""
        return self.index.request

    @property
    def target(self) -> Target:
        """The Python and platform to resolve for."""
        return self.index.target

    @property
    def target_id(self) -> TargetId:
        """Identifies the target in findings and results."""
        return self.index.request.target_id

    @cached_property
    def overrides(self) -> Overrides:
        """The policy's overrides, with the assumed ones, and with the `ignored` packages excluded too."""
        overrides = self.index.policy.overrides
        if not self.ignored and not self.assumed_overrides:
            return overrides
        return replace(
            overrides,
            replacements={**overrides.replacements, **{name: [line] for name, line in self.assumed_overrides.items()}},
            exclusions=(*overrides.exclusions, *map(Exclusion, sorted(self.ignored))),
        )

    def is_recorded(self, release: Release) -> bool:
        """Return whether a release was taken from the lock, and not from an index."""
        return release is self.records.get(release.name)

    def forcing(self, versions: Mapping[str, Version]) -> ResolutionProblem:
        """Return a copy in which these versions are forced too."""
        return replace(self, forced={**self.forced, **versions})

    def for_request(self, request: TargetRequest) -> ResolutionProblem:
        """Return a copy for a request that has another target or policy."""
        own_lines = set(self.request.lines)
        added_lines = [line for line in self.lines if line not in own_lines]
        index = TargetIndex(self.index.client, request, now=self.index.now, upgrades=self.index.upgrades)
        return replace(self, index=index, lines=[*request.lines, *added_lines])

    def graph_of(self, releases: Mapping[str, Release]) -> Graph:
        """Return the graph that the lines lead to, with these releases."""
        return build_graph(self.target, self.lines, lambda name, _: releases.get(name), self.overrides)

    def knowing_extras(self, extras: Mapping[str, Collection[str]]) -> ResolutionProblem:
        """Return the problem without the records that do not say what these extras need. With none, return self."""
        incomplete = {name for name, release in self.sealed.items() if not release.knows_extras(extras.get(name, ()))}
        if not incomplete:
            return self
        return replace(
            self,
            records={name: release for name, release in self.records.items() if name not in incomplete},
            sealed={name: release for name, release in self.sealed.items() if name not in incomplete},
        )

    def adapted_to(self, graph: Graph) -> ResolutionProblem:
        """Return the problem with what was learned in finding a graph, for further questions about that graph."""
        asked = {
            name
            for name, release in graph.releases.items()
            if release.version.is_prerelease and not self.is_recorded(release)
        }
        problem = self.knowing_extras(graph.extras)
        return replace(problem, asked_prereleases=self.asked_prereleases | asked) if asked else problem


def initial_problem(request: TargetRequest, client: IndexClient, options: ResolveOptions) -> ResolutionProblem:
    """Return the problem that a request poses: meet its lines, and move nothing that the options do not upgrade."""
    bounds = [
        InputLine(Dependency(package.name, specifier=package.specifier), "-P", 0, constraint=True)
        for package in options.packages
        if package.specifier
    ]
    known = request.known_versions if request.keeps_pins and not options.upgrade else {}
    preferred = {name: versions for name, versions in known.items() if not options.upgrades(name)}
    sealed = _sealed_releases(request, options)
    reused = () if options.upgrade else [name for name in sealed if _can_use_record(request, name, options)]
    return ResolutionProblem(
        index=TargetIndex(client, request, upgrades=options.upgrades),
        lines=[*request.lines, *bounds],
        preferred=preferred,
        pinned=frozenset(request.locked).intersection(preferred),
        minimal_upgrade=request.minimal_upgrade.intersection(preferred),
        all_prereleases=options.pre,
        records={name: sealed[name] for name in reused},
        sealed=sealed,
    )


def _sealed_releases(request: TargetRequest, options: ResolveOptions) -> dict[str, Release]:
    """The releases of the sealed pins that record every extra that the input lines ask for.

    One with a risk that is not accepted is read again if that is possible, since this host may not have the risk.
    """
    if request.reuse is Reuse.NOTHING:
        return {}
    target = request.target
    accepted = request.policy.lock_set.accept
    reads_wheels = options.refresh or request.reuse is Reuse.BUILT_METADATA
    releases = {}
    for name, pin in request.locked.items():
        if not pin.sealed or ((reads_wheels or name in options.accept_changed) and not pin.builds_from_source(target)):
            continue
        if pin.risks and not options.offline and not all(accepted.covers(risk, name) for risk in pin.risks):
            continue
        releases[name] = pin.release(target)
    for line in request.lines:
        name = line.dependency.name
        if name in releases and not releases[name].knows_extras(line.dependency.extras):
            del releases[name]
    return releases


def _can_use_record(request: TargetRequest, name: str, options: ResolveOptions) -> bool:
    if request.reuse is not Reuse.ALL or options.refreshes(name):
        return False
    pin = request.locked[name]
    return not find_pin_problem(pin, request.target, request.policy, request.lines_for(name), request.local_digests)
