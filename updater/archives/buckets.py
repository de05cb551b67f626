"""Putting a file in a folder or bucket, never over another."""

from __future__ import annotations

import contextlib
import logging
import os
import uuid
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from updater.archives.probe import local_path
from updater.model.errors import EnvironmentFailure
from updater.system.http import retries
from updater.system.secrets import register_secret

LARGEST_SINGLE_PUT = 8 * 2**20
_SECRETS = "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_SERVICE_ACCOUNT_KEY"

log = logging.getLogger(__name__)


def upload(root: Path, destination: str, key: str, file: IO[bytes]) -> bool:
    """False where the key is taken. A folder is relative to `root`."""
    try:
        from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
    except ImportError:
        raise EnvironmentFailure("uploading needs obstore", fix="install hermetic-updater[mirror]") from None
    for name in _SECRETS:
        register_secret(os.environ.get(name, ""))
    log.info("uploading %s/%s", destination, key)
    try:
        store = _store(root, destination)
        # Some stores ignore the condition on a write, so ask first as well. A writer may not be allowed to ask.
        with contextlib.suppress(FileNotFoundError, BaseError):
            store.head(key)
            return False
        _create(store, key, file)
    except (AlreadyExistsError, PreconditionError):
        return False
    except (BaseError, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise EnvironmentFailure(f"cannot upload to {destination}: {reason}") from None
    return True


def _store(root: Path, destination: str) -> Any:
    from obstore.store import GCSStore, LocalStore, S3Store

    options: dict[str, Any] = {
        "retry_config": {"max_retries": retries()},
        # Plain http is used only where the user names such an endpoint. These options hide AWS_ALLOW_HTTP.
        "client_options": {"timeout": timedelta(minutes=10), "allow_http": True},
    }
    if destination.startswith("s3://"):
        return S3Store.from_url(destination, copy_if_not_exists="multipart", **options)
    if destination.startswith("gs://"):
        return GCSStore.from_url(destination, **options)
    return LocalStore(local_path(destination) if "://" in destination else root / destination, mkdir=True)


def _create(store: Any, key: str, file: IO[bytes]) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= LARGEST_SINGLE_PUT:
        store.put(key, file.read(), mode="create")
        return
    # A conditional write holds the whole file in memory, and a streamed one cannot be conditional. A copy can.
    draft = f"{key}.{uuid.uuid4().hex}.part"
    try:
        store.put(draft, iter(lambda: file.read(2**20), b""), use_multipart=True, max_concurrency=2)
        store.copy(draft, key, overwrite=False)
    finally:
        with contextlib.suppress(FileNotFoundError):
            store.delete(draft)
