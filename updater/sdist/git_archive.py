"""Turning a commit into a source archive that has the same bytes on every host."""

from __future__ import annotations

import io
import logging
import struct
import tarfile
import tempfile
import zlib
from pathlib import Path

from updater.index.client import GitRequest, IndexClient
from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, source_metadata, tar_members
from updater.index.metadata import parse_metadata
from updater.index.pages import Link, file_link
from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.git import SOURCES_FOLDER, archive_name, parse_git_url
from updater.sdist.errors import BuildError, build_failure
from updater.sdist.git_checkout import Remote
from updater.sdist.unpack import project_folder
from updater.sdist.wheels import Environment, WheelFetcher
from updater.system.process import ProcessGroup

MAX_ARCHIVE_SIZE = 96 * 2**20
"""The archive is committed, and the large hosts of git repositories refuse a file of 100 MiB."""

_MODIFIED = 946_684_800
"""The start of 2000. A wheel cannot state a time before 1980."""
_LFS_POINTER = b"version https://git-lfs."
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_MAX_STORED_BLOCK = 0xFFFF

log = logging.getLogger(__name__)


def archive_commit(
    client: IndexClient,
    request: GitRequest,
    fetcher: WheelFetcher,
    environment: Environment,
    scratch: Path,
    processes: ProcessGroup,
) -> Link:
    """Return the archive of the commit that a request leads to. A new one is put among the client's `new_files`."""
    if client.http.offline:
        raise EnvironmentFailure(f"{request.url} must be fetched", fix="run again without --offline")
    url = parse_git_url(request.url)
    remote = Remote(url, scratch, processes)
    log.info("fetching %s with git", request.name)
    commit = request.commit or remote.find_commit()
    if link := client.locked_archive(request, commit):
        return link

    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        checkout = Path(folder, "checkout").resolve()
        commit = remote.check_out(commit, checkout)
        if link := client.locked_archive(request, commit):
            return link
        title = f"{request.name} at {commit[:12]}"
        try:
            project = project_folder(checkout, url.subdirectory, inside=checkout)
            with fetcher.prepare_folder(request.name, title, project, environment, "sdist") as prepared:
                content = normalized(prepared.backend.build("sdist", Path(folder, "dist")), title)
            metadata = parse_metadata(source_metadata(io.BytesIO(content), "archive.tar.gz", ""))
            if not metadata or not metadata.version:
                raise BuildError("its backend wrote no PKG-INFO with a name and a version")
        except (BuildError, *DAMAGED_ARCHIVE_ERRORS) as error:
            raise build_failure(request.name, f"cannot make a source archive of {title}", BuildError(error)) from None
    if metadata.name != request.name:
        raise Refusal(f"{request.url} is {metadata.name}, not {request.name}", fix="correct the name or #subdirectory")

    link = file_link(f"{SOURCES_FOLDER}/{archive_name(request.name, metadata.version, commit)}")
    staged = Path(tempfile.mkdtemp(dir=scratch), link.name)
    staged.write_bytes(content)
    client.new_files[link.href] = staged
    return link._replace(git=request.url)


def normalized(path: Path, title: str) -> bytes:
    """Return a .tar.gz without what depends on the host: order, times, owners, modes and the compressor."""
    contents: dict[str, tuple[tarfile.TarInfo, bytes]] = {}
    size = 0
    with tarfile.open(path) as archive:
        for member in tar_members(archive):
            if member.isdir() or ".git" in member.name.split("/"):
                continue
            size += member.size
            if size > MAX_ARCHIVE_SIZE:
                raise _too_large(title)
            file = None if member.issym() else archive.extractfile(member)
            data = file.read() if file else b""
            if data.startswith(_LFS_POINTER):
                raise Refusal(
                    f"{title} keeps {member.name} in Git LFS", fix="install git-lfs, and run: git lfs install"
                )
            contents[member.name] = _plain_member(member, len(data)), data

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as archive:
        for name in sorted(contents):
            member, data = contents[name]
            archive.addfile(member, io.BytesIO(data))
    if buffer.tell() > MAX_ARCHIVE_SIZE:
        raise _too_large(title)
    return _stored_gzip(buffer.getvalue())


def _plain_member(original: tarfile.TarInfo, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(original.name)
    member.size = size
    member.mtime = _MODIFIED
    member.mode = 0o755 if original.mode & 0o100 else 0o644
    if original.issym():
        member.type, member.linkname, member.mode = tarfile.SYMTYPE, original.linkname, 0o777
    return member


def _stored_gzip(data: bytes) -> bytes:
    """RFC 1951 and 1952, with no compression. zlib and zlib-ng give different bytes, and git compresses the file."""
    parts = [_GZIP_HEADER]
    for start in range(0, len(data), _MAX_STORED_BLOCK):
        block = data[start : start + _MAX_STORED_BLOCK]
        is_last = start + len(block) == len(data)
        parts += [struct.pack("<?HH", is_last, len(block), len(block) ^ 0xFFFF), block]
    return b"".join([*parts, struct.pack("<II", zlib.crc32(data), len(data))])


def _too_large(title: str) -> Refusal:
    message = f"the source archive of {title} is over the limit of {MAX_ARCHIVE_SIZE >> 20} MiB, too large to commit"
    return Refusal(message, fix="publish a wheel or a source archive of it, and name that by URL")
