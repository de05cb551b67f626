"""Opening the compressed body of a response, within a limit."""

from __future__ import annotations

import zlib

_GZIP_START = b"\x1f\x8b"


def gunzip(body: bytes, limit: int) -> bytes:
    """Return a body uncompressed, if it is compressed. Raises ValueError unless it is whole and within `limit`."""
    parts = []
    size = 0
    while body.startswith(_GZIP_START):
        decompressor = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        try:
            parts.append(decompressor.decompress(body, limit + 1 - size))
        except zlib.error as error:
            raise ValueError(f"it cannot be uncompressed: {error}") from None
        size += len(parts[-1])
        if size > limit:
            raise ValueError(over_the_limit(limit))
        if not decompressor.eof:
            raise ValueError("it is cut short")
        body = decompressor.unused_data
    return b"".join(parts) if parts else body


def over_the_limit(limit: int) -> str:
    """Return the reason for refusing a body that is too large."""
    return f"the answer is over the limit of {limit >> 20} MiB"
