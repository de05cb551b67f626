"""Uploading a file to a mirror's folder or bucket. An existing file is never overwritten."""

from __future__ import annotations

import contextlib
import logging
import mmap
import os
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from updater.archives.probe import local_path
from updater.model.errors import EnvironmentFailure
from updater.project.config.archives import Mirror
from updater.system.http import retries
from updater.system.secrets import register_secret

_SECRETS = "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_SERVICE_ACCOUNT_KEY"
_SHORTEST_TIMEOUT = timedelta(minutes=10)
_SLOWEST_BYTES_PER_SECOND = 128 * 2**10

log = logging.getLogger(__name__)


def upload(root: Path, mirror: Mirror, mirror_path: str, file: IO[bytes]) -> bool:
    """Upload a file with one conditional request, which needs only the right to create. False if it already exists."""
    try:
        from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
    except ImportError:
        raise EnvironmentFailure("uploading needs obstore", fix="install hermetic-updater[mirror]") from None
    for name in _SECRETS:
        register_secret(os.environ.get(name, ""))
    key = unquote(mirror_path.partition("?")[0])
    log.info("uploading %s/%s", mirror.upload, key)

    # A conditional write needs the whole file as one buffer. A mapping gives that without reading it into memory.
    size = file.seek(0, os.SEEK_END)
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
    try:
        store = _open_store(root, mirror, size)
        # Some stores ignore the condition on a write, so ask first as well. A writer may not be allowed to ask.
        with contextlib.suppress(FileNotFoundError, BaseError):
            store.head(key)
            return False
        store.put(key, memoryview(content), mode="create")
    except (AlreadyExistsError, PreconditionError):
        return False
    except (BaseError, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise EnvironmentFailure(f"cannot upload to {mirror.upload}: {reason}") from None
    return True


def _open_store(root: Path, mirror: Mirror, size: int) -> Any:
    from obstore.store import GCSStore, LocalStore, S3Store

    timeout = max(_SHORTEST_TIMEOUT, timedelta(seconds=size / _SLOWEST_BYTES_PER_SECOND))
    options: dict[str, Any] = {
        "retry_config": {"max_retries": retries()},
        # Plain http is used only where the user names such an endpoint. These options hide AWS_ALLOW_HTTP.
        "client_options": {"timeout": timeout, "allow_http": True},
    }
    if mirror.upload.startswith("s3://"):
        if mirror.region:
            options["region"] = mirror.region
        return S3Store.from_url(mirror.upload, **options)
    if mirror.upload.startswith("gs://"):
        return GCSStore.from_url(mirror.upload, **options)
    folder = local_path(mirror.upload) if "://" in mirror.upload else root / mirror.upload
    return LocalStore(folder, mkdir=True)
