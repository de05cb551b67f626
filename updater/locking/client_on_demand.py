"""One index client for resolving and for the download lock, so that no page is read twice."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from updater.locking.options import LockOptions

if TYPE_CHECKING:
    from updater.index.client import IndexClient

GetClient = Callable[[], "IndexClient"]
"""Returns the run's index client, and opens it on the first call."""


@contextlib.contextmanager
def client_on_demand(root: Path, options: LockOptions) -> Iterator[GetClient]:
    """Yield a `GetClient`. A run that never calls it does not pay for importing the HTTP stack."""
    with contextlib.ExitStack() as stack:

        @cache
        def get_client() -> IndexClient:
            from updater.sdist.client import open_client

            client = open_client(root, offline=options.offline, refresh=options.refresh, options=options, uses_git=True)
            return stack.enter_context(client)

        yield get_client
