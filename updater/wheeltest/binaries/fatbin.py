"""The headers of CUDA's device code. They are the same in every format of binary, and are never compressed."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)

_CONTAINER = struct.Struct("<8xQ")
_ENTRY = struct.Struct("<HHIQ8xHHI8xQ")
_KINDS: dict[int, Literal["PTX", "SASS"]] = {1: "PTX", 2: "SASS"}
_COMPRESSED_FOR_SIZE = 0x8000
_ONE_ARCHITECTURE = 0x100000
_ONE_FAMILY = 0x200000


class Image(NamedTuple):
    """Some kernels, compiled for one architecture."""

    kind: Literal["PTX", "SASS"]
    """SASS is machine code. The driver compiles PTX when it is first used."""
    architecture: int
    """86 for sm_86 and compute_86."""
    suffix: str
    """The `a` of sm_90a, or the `f` of sm_100f."""
    version: tuple[int, int]
    """Of the PTX instruction set, or of the format of SASS."""
    is_compressed_for_size: bool


Container = frozenset[Image]
"""The builds of one source file. The driver picks one of them, so one must fit the GPU."""


def read_containers(data: mmap.mmap, ignored: Sequence[range]) -> tuple[Container, ...]:
    """Return the containers anywhere in a file, except those that start in the ignored ranges."""
    containers = []
    start = data.find(MAGIC, 0)
    while start >= 0:
        images, end = _read_container(data, start)
        if images and not any(start in part for part in ignored):
            containers.append(frozenset(images))
        start = data.find(MAGIC, end)
    return tuple(containers)


def _read_container(data: mmap.mmap, start: int) -> tuple[list[Image], int]:
    """Return the images, and where to search on. There are none if the magic was only a constant in some code."""
    position = start + _CONTAINER.size
    if position > len(data):
        return [], len(data)
    end = position + _CONTAINER.unpack_from(data, start)[0]
    images = []
    while position + _ENTRY.size <= end <= len(data):
        kind, version, header_size, size, minor, major, architecture, flags = _ENTRY.unpack_from(data, position)
        if version >> 8 != 1 or header_size < _ENTRY.size or position + header_size + size > end:
            break
        if kind in _KINDS:
            suffix = "a" if flags & _ONE_ARCHITECTURE else "f" if flags & _ONE_FAMILY else ""
            images.append(Image(_KINDS[kind], architecture, suffix, (major, minor), bool(flags & _COMPRESSED_FOR_SIZE)))
        position += header_size + size
    return (images if position == end else []), position
