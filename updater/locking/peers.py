"""The targets of other sets that have a say in the versions of a layer, because of `align = "all"`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from updater.index.client import IndexClient
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.plan import align_group
from updater.locking.preferences import request_for
from updater.model.finding import has_errors
from updater.model.target import TargetId
from updater.project.config.sets import LockSpec
from updater.resolver.options import ResolveOptions
from updater.resolver.request import TargetRequest
from updater.resolver.resolve import Resolution, solve_peers
from updater.resolver.solution import Solution


class Peers:
    """Solves each peer once, and carries its solution from one layer to the next."""

    def __init__(self, client: IndexClient, options: LockOptions) -> None:
        self._client = client
        self._options = options
        self._solutions: dict[TargetId, Solution] = {}
        self._seen: set[LockSpec] = set()

    def of(self, workspace: Workspace, specs: Sequence[LockSpec], movable: Collection[LockSpec]) -> list[Solution]:
        """Return the peers of some locks. Only those of the `movable` locks may take other versions."""
        groups = {align_group(spec, self._options) for spec in specs if spec in movable} - {None}
        own_sets = {spec.set_name for spec in specs}
        others = [spec for spec in workspace.config.locks if spec.set_name not in own_sets]
        others = [spec for spec in others if align_group(spec, self._options) in groups]

        new = [spec for spec in others if spec not in self._seen]
        self._seen.update(new, specs)
        later = [request for spec in new if spec in movable for request in self._requests(workspace, spec)]
        # The base locks of a later layer are about to change, so they do not count yet.
        later = [replace(each, requirements=[line for line in each.lines if not line.from_lock]) for each in later]
        self._keep(solve_peers(later, self._client, self._options))

        current = [spec for spec in new if spec not in movable and _is_current(workspace, spec)]
        requests = [request for spec in current for request in self._requests(workspace, spec)]
        self._keep(map(_fixed, solve_peers(requests, self._client, ResolveOptions(offline=self._options.offline))))
        target_ids = [target_id for spec in others for target_id in spec.target_ids]
        return [self._solutions[target_id] for target_id in target_ids if target_id in self._solutions]

    def update(self, resolution: Resolution) -> None:
        """Take note of a finished layer, whose versions no later one can change."""
        self._keep(resolution.peers)
        self._keep(_fixed(solution) for solution in resolution.solutions.values())

    def _keep(self, solutions: Iterable[Solution]) -> None:
        self._solutions |= {solution.problem.target_id: solution for solution in solutions}

    def _requests(self, workspace: Workspace, spec: LockSpec) -> list[TargetRequest]:
        return [request_for(workspace, spec, target, self._options, aligned=True) for target in spec.targets]


def _is_current(workspace: Workspace, spec: LockSpec) -> bool:
    return not has_errors(workspace.verify_lock(spec, workspace.locks.get(spec)))


def _fixed(solution: Solution) -> Solution:
    return Solution(solution.graph, solution.problem.forcing(solution.graph.versions))
