"""Asking the index what a set's existing pins need: which platforms, which floors, which source builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from updater.index.client import Catalog
from updater.lockfile.workspace import Workspace
from updater.model.graph import Graph
from updater.model.target import Platform, Target
from updater.project.config.loader import LockSpec
from updater.resolver.options import Request
from updater.resolver.preferences import Job, make_job
from updater.resolver.target_index import Obstacle
from updater.system.threads import parallel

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


def survey(workspace: Workspace, catalog: Catalog, specs: Sequence[LockSpec], platform: Platform) -> Needs:
    """No package's code is run: the user has not yet allowed any."""
    needs = Needs()
    for spec in specs:
        job = make_job(workspace, catalog, spec, Target(spec.python, platform), Request())
        view = job.offer.view
        pins = [pin for name, pin in job.pinned.items() if job.offer.allows(name, pin.version)]
        parallel(view.listing, [pin.name for pin in pins], _AT_ONCE)
        for pin in pins:
            _note(needs, job, pin.name, view.links(pin.name, pin.version))
    raised = replace(platform, floor=needs.floors.get(platform.runtime, (platform.floor, ""))[0])
    for spec in specs:
        job = make_job(workspace, catalog, spec, Target(spec.python, raised), Request())
        graph = _walk(job, needs)
        needs.unpinned |= {*graph.missing, *(graph.releases.keys() - job.pinned.keys())}
    return needs


def _note(needs: Needs, job: Job, name: str, links: object) -> None:
    if not isinstance(links, Obstacle):
        return
    runtime = job.target.platform.runtime
    if floor := job.target.floor_needed(links.wheels):
        needs.floors[runtime] = max(needs.floors.get(runtime, (floor, name)), (floor, name), key=lambda each: each[0])
    elif links.has_source:
        needs.source.add(name)
    elif links.code == "yanked":
        needs.yanked.add(name)
    else:
        needs.unpinned.add(name)


def _walk(job: Job, needs: Needs) -> Graph:
    """What the inputs reach. A package that is not pinned yet may need a source build too."""
    view = job.offer.view
    while True:
        view.assumed_source |= needs.source
        graph = replace(job.offer).guess()
        for name in graph.missing:
            for version in view.listing(name).versions:
                links = view.links(name, version)
                if (
                    not graph.against(name, version)
                    and isinstance(links, Obstacle)
                    and links.has_source
                    and not links.wheels
                ):
                    needs.source.add(name)
        if needs.source <= view.assumed_source:
            return graph
