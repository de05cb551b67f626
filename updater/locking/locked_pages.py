"""Asking for the pages of all locked packages at once, as the first step of a run that reads every pin again."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from updater.index.client import IndexClient
from updater.lockfile.verify import locked_graph
from updater.lockfile.workspace import Workspace
from updater.locking.options import LockOptions
from updater.locking.preferences import request_for
from updater.project.config.sets import LockSpec
from updater.system.cores import on_one_core


def request_locked_pages(
    workspace: Workspace, specs: Iterable[LockSpec], options: LockOptions, client: IndexClient
) -> None:
    """Start the requests for one target of each set. The resolver asks for the few that only the others need.

    An error is cached, and is raised only if the solution needs the package.
    """
    one_of_each_set = {spec.set_name: spec for spec in specs if spec in workspace.locks}
    with on_one_core():
        for spec in one_of_each_set.values():
            _request_pages(workspace, spec, options, client)


def _request_pages(workspace: Workspace, spec: LockSpec, options: LockOptions, client: IndexClient) -> None:
    target = spec.targets[0]
    request = request_for(workspace, spec, target, options, aligned=False)
    lock_set = request.policy.lock_set
    # The search goes from the inputs downwards too, so it can start before the last page has arrived.
    for name in locked_graph(workspace.locks[spec], target, request.policy).releases:
        if name in request.locked and request.may_guess_index(name):
            index = lock_set.index_for(name, target.platform)
            client.ahead.start(partial(client.project_page, name, index, lock_set))
