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
from updater.resolver.options import LockOptions
from updater.resolver.preferences import TargetJob, make_job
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
        job = make_job(workspace, client, spec, Target(spec.python, platform), LockOptions())
        view = job.offer.view
        pins = [pin for name, pin in job.pinned.items() if job.offer.allows(name, pin.version)]
        parallel_map(view.project_page, [pin.name for pin in pins], _AT_ONCE)
        for pin in pins:
            _note(needs, job, pin.name, view.links(pin.name, pin.version))
    raised = replace(platform, min_version=needs.floors.get(platform.runtime, (platform.min_version, ""))[0])
    for spec in specs:
        job = make_job(workspace, client, spec, Target(spec.python, raised), LockOptions())
        graph = _walk(job, needs)
        needs.unpinned |= {*graph.missing, *(graph.releases.keys() - job.pinned.keys())}
    return needs


def _note(needs: Needs, job: TargetJob, name: str, links: object) -> None:
    if not isinstance(links, Rejection):
        return
    runtime = job.target.platform.runtime
    if floor := job.target.min_version_needed(links.wheels):
        needs.floors[runtime] = max(needs.floors.get(runtime, (floor, name)), (floor, name), key=lambda each: each[0])
    elif links.has_source:
        needs.source.add(name)
    elif links.code == Code.YANKED:
        needs.yanked.add(name)
    else:
        needs.unpinned.add(name)


def _walk(job: TargetJob, needs: Needs) -> Graph:
    """What the inputs reach. A package that is not pinned yet may need a source build too."""
    view = job.offer.view
    while True:
        view.assumed_source |= needs.source
        graph = replace(job.offer).guess()
        for name in graph.missing:
            for version in view.project_page(name).versions:
                links = view.links(name, version)
                if (
                    not graph.requirements_rejecting(name, version)
                    and isinstance(links, Rejection)
                    and links.has_source
                    and not links.wheels
                ):
                    needs.source.add(name)
        if needs.source <= view.assumed_source:
            return graph
