"""Text files as editors save them."""

from __future__ import annotations

import codecs
import errno
import re
import stat
from pathlib import Path

import webencodings

from updater.model.errors import UsageError

MAX_FILE_SIZE = 32 * 2**20

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BAD_PATH_REASONS = {
    errno.ELOOP: "this symbolic link leads back to itself",
    errno.ENAMETOOLONG: "this path is too long",
}


def read_text(root: Path, path: str, limit: int = MAX_FILE_SIZE) -> str | None:
    """Return the text of a workspace file as `decode` gives it, or None if there is no such file."""
    data = read_bytes(root, path, limit)
    return None if data is None else decode(data, path)


def read_bytes(root: Path, path: str, limit: int = MAX_FILE_SIZE) -> bytes | None:
    """Return the content of a workspace file, or None if there is none. Raises UsageError past `limit` bytes."""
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
    """Encode edited text with the encoding, byte-order mark and line endings that the user's file had."""
    original_text, encoding = webencodings.decode(original, webencodings.UTF8, errors="surrogateescape")
    mark = next(filter(original.startswith, _BYTE_ORDER_MARKS), b"")
    if "\r\n" in original_text:
        text = text.replace("\n", "\r\n")
    return mark + text.encode(encoding.name, "surrogateescape")
