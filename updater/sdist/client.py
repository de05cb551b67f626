"""Opening an index client that can build source archives."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from updater.index.client import IndexClient
from updater.resolver.options import ResolveOptions
from updater.sdist.metadata import BackendRunner


@contextlib.contextmanager
def open_client(
    root: Path,
    *,
    offline: bool = False,
    refresh: bool = False,
    options: ResolveOptions | None = None,
    uses_git: bool = False,
) -> Iterator[IndexClient]:
    """Yield a client for resolving. On leaving, builds that are still running are killed.

    `options` are those of the run. Its engine and the changed files that it accepts apply to build tools too.
    Only with `uses_git` can a git requirement get an archive that no lock has.
    """
    tool_options = ResolveOptions(engine=options.engine, accept_changed=options.accept_changed) if options else None
    with contextlib.closing(BackendRunner(tool_options)) as runner:
        archiver = runner.git_archive if uses_git else None
        client = IndexClient(root, offline=offline, refresh=refresh, builder=runner.metadata, archiver=archiver)
        with contextlib.closing(client):
            yield client
