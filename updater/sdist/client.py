"""Opening an index client that can build source archives."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from updater.index.client import IndexClient


@contextlib.contextmanager
def open_client(root: Path, *, offline: bool = False, refresh: bool = False) -> Iterator[IndexClient]:
    """Yield a client for resolving."""
    with contextlib.closing(IndexClient(root, offline=offline, refresh=refresh)) as client:
        yield client
