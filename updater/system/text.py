"""Text files as editors save them."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

import webencodings

from updater.model.errors import UsageError

MAX_FILE_SIZE = 32 * 2**20
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode(data: bytes, path: str) -> str:
    """UTF-8, or what a byte-order mark says, with every line ending as a newline.

    Other bytes are kept as they are, so that an accent in a comment neither stops a run nor is lost in an edit.
    """
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors="surrogateescape")[0]
    except UnicodeDecodeError as error:
        raise UsageError(f"this is not text: {error}", path=path, fix="save it as UTF-8") from None
    if "\0" in text:
        raise UsageError("this holds NUL bytes, so it is not UTF-8 text", path=path, fix="save it as UTF-8")
    return re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text


def read_text(root: Path, path: str, limit: int = MAX_FILE_SIZE) -> str | None:
    """The text of a workspace file, or None where there is none."""
    try:
        with (root / path).open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except IsADirectoryError:
        raise UsageError("this is a folder, not a file", path=path) from None
    if len(data) > limit:
        raise UsageError(f"this file is over the limit of {limit >> 20} MiB", path=path)
    return decode(data, path)


def encode_like(original: bytes, text: str) -> bytes:
    """Edited text, with the encoding, byte-order mark and line endings that the user's file had."""
    before, encoding = webencodings.decode(original, webencodings.UTF8, errors="surrogateescape")
    mark = next((mark for mark in _MARKS if original.startswith(mark)), b"")
    text = text.replace("\n", "\r\n") if "\r\n" in before else text
    return mark + text.encode(encoding.name, "surrogateescape")
