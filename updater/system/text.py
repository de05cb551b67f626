"""Text files as editors save them."""

from __future__ import annotations

import codecs
import contextlib
import errno
import hashlib
import re
import stat
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

import webencodings

from updater.model.errors import UsageError
from updater.system.paths import real_path

MAX_FILE_SIZE = 32 * 2**20

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE = re.compile(r"(?<![^\r\n])([^\r\n]*)(\r{0,2}\n|\r)")
_BAD_PATH_REASONS = {
    errno.ELOOP: "this symbolic link leads back to itself",
    errno.ENAMETOOLONG: "this path is too long",
}

# Process-wide, because any layer may read a file on any thread.
_watchers: list[dict[Path, str | None]] = []


def read_text(root: Path, path: str, limit: int = MAX_FILE_SIZE) -> str | None:
    """Return the text of a workspace file as `decode` gives it, or None if there is no such file."""
    data = read_bytes(root, path, limit)
    return None if data is None else decode(data, path)


def read_bytes(root: Path, path: str, limit: int = MAX_FILE_SIZE) -> bytes | None:
    """Return the content of a workspace file, or None if there is none. Raises UsageError past `limit` bytes."""
    data = _read(root, path, limit)
    for first_reads in _watchers:
        first_reads.setdefault(real_path(root / path), content_digest(data))
    return data


@contextlib.contextmanager
def watching_reads() -> Iterator[None]:
    """Keep the `content_digest` of each file, as it is when `read_bytes` first reads it."""
    _watchers.append({})
    try:
        yield
    finally:
        _watchers.pop()


def digests_when_first_read() -> Mapping[Path, str | None]:
    """Return what `watching_reads` has kept, by real path."""
    return _watchers[-1] if _watchers else {}


def content_digest(data: bytes | None) -> str | None:
    """Return the sha256 of a file's content, or None for a file that does not exist."""
    return None if data is None else hashlib.sha256(data).hexdigest()


def _read(root: Path, path: str, limit: int) -> bytes | None:
    try:
        status = (root / path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno in _BAD_PATH_REASONS:
            raise UsageError(_BAD_PATH_REASONS[error.errno], path=path) from None
        raise
    if stat.S_ISDIR(status.st_mode):
        raise UsageError("this is a folder, not a file", path=path)
    if stat.S_ISFIFO(status.st_mode):
        # Opening it would wait for a writer.
        raise UsageError("this is a pipe, not a file", path=path)
    with (root / path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UsageError(f"this file is over the limit of {limit >> 20} MiB", path=path)
    return data


def decode(data: bytes, path: str) -> str:
    """Return text as `decode_exactly` does, with every line ending as one newline. `path` is for messages."""
    return normalize_newlines(decode_exactly(data, path))


def normalize_newlines(text: str) -> str:
    """Return text with every line ending as one newline."""
    # A file that was converted to CRLF twice has \r\r\n.
    return re.sub(r"\r(?:\r?\n)?", "\n", text)


def decode_exactly(data: bytes, path: str) -> str:
    """Decode UTF-8, or what a byte-order mark says.

    Other bytes become surrogates, so that an accent in a comment neither stops a run nor is lost in an edit.
    """
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors="surrogateescape")[0]
    except UnicodeDecodeError as error:
        raise UsageError(f"this is not text: {error}", path=path, fix="save it as UTF-8") from None
    if "\0" in text:
        raise UsageError("this has NUL bytes, so it is not UTF-8 text", path=path, fix="save it as UTF-8")
    return text


def encode_like(original: bytes, text: str) -> bytes:
    """Encode edited text with the encoding and byte-order mark that the user's file had, and each line's ending."""
    original_text, encoding = webencodings.decode(original, webencodings.UTF8, errors="surrogateescape")
    mark = next(filter(original.startswith, _BYTE_ORDER_MARKS), b"")
    endings: dict[str, deque[str]] = {}
    for line, ending in _LINE.findall(original_text):
        endings.setdefault(line, deque()).append(ending)

    # A new line ends as the one above it does.
    ending = next(iter(endings.values()))[0] if endings else "\n"
    *lines, last = text.split("\n")
    ended = []
    for line in lines:
        ending = endings[line].popleft() if endings.get(line) else ending
        ended.append(line + ending)
    return mark + "".join([*ended, last]).encode(encoding.name, "surrogateescape")
