"""Uploading a file to a mirror's folder or bucket. An existing file is never overwritten."""

from __future__ import annotations

import contextlib
import json
import logging
import mmap
import os
import shutil
import uuid
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from updater.archives.probe import local_path
from updater.model.errors import EnvironmentFailure
from updater.project.config.archives import Mirror
from updater.system import process
from updater.system.excerpt import excerpt
from updater.system.http import retries
from updater.system.secrets import register_secret

_SECRETS = "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_SERVICE_ACCOUNT_KEY"
_AWS_OPTIONS = {"AccessKeyId": "access_key_id", "SecretAccessKey": "secret_access_key", "SessionToken": "session_token"}
_AWS_TIMEOUT = 120
_SHORTEST_TIMEOUT = timedelta(minutes=10)
_SLOWEST_BYTES_PER_SECOND = 128 * 2**10

log = logging.getLogger(__name__)


def upload(root: Path, mirror: Mirror, mirror_path: str, file: IO[bytes]) -> bool:
    """Put a file on a mirror. Returns False if it is there already."""
    key = unquote(mirror_path.partition("?")[0])
    log.info("uploading %s/%s", mirror.upload, key)
    try:
        if mirror.upload.startswith(("s3://", "gs://")):
            return _upload_to_bucket(mirror, key, file)
        folder = local_path(mirror.upload) if "://" in mirror.upload else root / mirror.upload
        return _copy_to_folder(folder / key, file)
    except (OSError, ValueError) as error:
        raise _failure(mirror, error) from None


def _copy_to_folder(path: Path, file: IO[bytes]) -> bool:
    """The file gets its name only once it is whole."""
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".updater-{uuid.uuid4().hex}.part")
    try:
        file.seek(0)
        with partial.open("xb") as copy:
            shutil.copyfileobj(file, copy)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return True


def _upload_to_bucket(mirror: Mirror, key: str, file: IO[bytes]) -> bool:
    """It takes one conditional request, which needs only the right to create."""
    try:
        from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
    except ImportError:
        fix = "install hermetic-updater with its extra: pip install '.[mirror]' in its checkout"
        raise EnvironmentFailure("uploading to a bucket needs obstore", fix=fix) from None
    for name in _SECRETS:
        register_secret(os.environ.get(name, ""))

    # A conditional write needs the whole file as one buffer. A mapping gives that without reading it into memory.
    size = file.seek(0, os.SEEK_END)
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
    try:
        store = _open_store(mirror, size)
        # Some stores ignore the condition on a write, so ask first as well. A writer may not be allowed to ask.
        with contextlib.suppress(FileNotFoundError, BaseError):
            store.head(key)
            return False
        store.put(key, memoryview(content), mode="create")
    except (AlreadyExistsError, PreconditionError):
        return False
    except BaseError as error:
        raise _failure(mirror, error) from None
    return True


def _failure(mirror: Mirror, error: Exception) -> EnvironmentFailure:
    reason = str(error).partition("\n")[0]
    return EnvironmentFailure(f"cannot upload to {mirror.upload}: {reason}")


def _open_store(mirror: Mirror, size: int) -> Any:
    from obstore.store import GCSStore, S3Store

    timeout = max(_SHORTEST_TIMEOUT, timedelta(seconds=size / _SLOWEST_BYTES_PER_SECOND))
    options: dict[str, Any] = {
        "retry_config": {"max_retries": retries()},
        # Plain http is used only where the user names such an endpoint. These options hide AWS_ALLOW_HTTP.
        "client_options": {"timeout": timeout, "allow_http": True},
    }
    if mirror.upload.startswith("gs://"):
        return GCSStore.from_url(mirror.upload, **options)
    if mirror.region:
        options["region"] = mirror.region
    profile = os.environ.get("AWS_PROFILE")
    if profile and not os.environ.get("AWS_ACCESS_KEY_ID"):
        options |= _credentials_of_profile(profile)
    return S3Store.from_url(mirror.upload, **options)


def _credentials_of_profile(profile: str) -> dict[str, str]:
    """obstore reads no profile, and would go on to the host's own role. The AWS CLI knows every kind of profile."""
    program = shutil.which("aws")
    fix = "log in with version 2 of the AWS CLI, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    if not program:
        raise EnvironmentFailure("AWS_PROFILE is set, and there is no aws command on PATH to read it", fix=fix)
    command = [program, "configure", "export-credentials", "--format", "process"]
    outcome = process.run(command, env=os.environ, timeout=_AWS_TIMEOUT)
    if outcome.code:
        message = f"aws cannot give the credentials of the profile {profile}: {excerpt(outcome.stderr.strip(), 200)}"
        raise EnvironmentFailure(message, fix=fix)
    answer = json.loads(outcome.stdout)
    credentials = {option: answer[key] for key, option in _AWS_OPTIONS.items() if answer.get(key)}
    for value in credentials.values():
        register_secret(value)
    return credentials
