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
    root: Path, *, offline: bool = False, refresh: bool = False, options: ResolveOptions | None = None
) -> Iterator[IndexClient]:
    """Yield a client for resolving. On leaving, builds that are still running are killed.

    `options` are those of the run. Its engine and the changed files that it accepts apply to build tools too.
    """
    tool_options = ResolveOptions(engine=options.engine, accept_changed=options.accept_changed) if options else None
    with (
        contextlib.closing(BackendRunner(tool_options)) as builder,
        contextlib.closing(IndexClient(root, offline=offline, refresh=refresh, builder=builder)) as client,
    ):
        yield client
