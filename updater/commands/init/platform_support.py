"""Asking the index what a set's existing pins need: which platforms, which floors, which source builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from updater.index.client import IndexClient
from updater.lockfile.workspace import Workspace
from updater.model.codes import Code
from updater.model.graph import Graph
from updater.model.target import Platform, Target
from updater.project.config.sets import LockSpec
from updater.resolver.candidates import Candidates
from updater.resolver.greedy import greedy_resolve
from updater.resolver.options import LockOptions
from updater.resolver.preferences import request_for
from updater.resolver.problem import ResolutionProblem, initial_problem
from updater.resolver.target_index import Rejection
from updater.system.threads import parallel_map

_AT_ONCE = 16


@dataclass
class Needs:
    """What it takes for the pins to stay where they are."""

    floors: dict[str, tuple[tuple[int, int], str]] = field(default_factory=dict)
    """By glibc or macos: the floor, and a package that needs it."""
    source: set[str] = field(default_factory=set)
    yanked: set[str] = field(default_factory=set)
    unpinned: set[str] = field(default_factory=set)
    """Packages that the inputs reach and the lock does not have, or that cannot be had at all."""

    def within(self, base: Needs) -> bool:
        """Whether another platform comes at no cost to the first, whose glibc floor it would share."""
        own, allowed = (each.floors.get("glibc", ((0, 0), ""))[0] for each in (self, base))
        return (
            own <= allowed
            and self.source <= base.source
            and self.yanked <= base.yanked
            and self.unpinned <= base.unpinned
        )


def survey(workspace: Workspace, client: IndexClient, specs: Sequence[LockSpec], platform: Platform) -> Needs:
    """No package's code is run: the user has not yet allowed any."""
    needs = Needs()
    for spec in specs:
        problem = _problem_for(workspace, client, spec, platform)
        candidates = Candidates(problem)
        pins = [pin for name, pin in problem.request.locked.items() if candidates.allows(name, pin.version)]
        parallel_map(problem.index.project_page, [pin.name for pin in pins], _AT_ONCE)
        for pin in pins:
            _note(needs, problem.target, pin.name, candidates.installable_files(pin.name, pin.version))
    raised = replace(platform, min_version=needs.floors.get(platform.runtime, (platform.min_version, ""))[0])
    for spec in specs:
        problem = _problem_for(workspace, client, spec, raised)
        graph = _walk(problem, needs)
        needs.unpinned |= {*graph.missing, *(graph.releases.keys() - problem.request.locked.keys())}
    return needs


def _problem_for(workspace: Workspace, client: IndexClient, spec: LockSpec, platform: Platform) -> ResolutionProblem:
    options = LockOptions()
    return initial_problem(request_for(workspace, spec, Target(spec.python, platform), options), client, options)


def _note(needs: Needs, target: Target, name: str, links: object) -> None:
    if not isinstance(links, Rejection):
        return
    runtime = target.platform.runtime
    if floor := target.min_version_needed(links.wheels):
        needs.floors[runtime] = max(needs.floors.get(runtime, (floor, name)), (floor, name), key=lambda each: each[0])
    elif links.has_source:
        needs.source.add(name)
    elif links.code == Code.YANKED:
        needs.yanked.add(name)
    else:
        needs.unpinned.add(name)


def _walk(problem: ResolutionProblem, needs: Needs) -> Graph:
    """What the inputs reach. A package that is not pinned yet may need a source build too."""
    while True:
        assumed_source = frozenset(needs.source)
        graph, candidates = greedy_resolve(replace(problem, assumed_source=assumed_source))
        for name in graph.missing:
            for version in problem.index.project_page(name).versions:
                links = candidates.installable_files(name, version)
                if (
                    not graph.requirements_rejecting(name, version)
                    and isinstance(links, Rejection)
                    and links.has_source
                    and not links.wheels
                ):
                    needs.source.add(name)
        if needs.source <= assumed_source:
            return graph
