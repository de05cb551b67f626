"""Starting processes that cannot make a network socket, whatever their language.

On Linux that is a seccomp filter. Unlike a network namespace, it needs no privilege, so it works in a container too.
"""

from __future__ import annotations

import ctypes
import errno
import logging
import platform
import socket
import struct
import sys
from collections.abc import Callable
from typing import TypeVar

from updater.system.threads import in_background

_Result = TypeVar("_Result")

_PR_SET_SECCOMP = 22
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_MODE_FILTER = 2
# The kernel's name for each architecture, and its number for the system call socket().
_SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}

# Classic BPF, and the offsets in struct seccomp_data.
_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000

log = logging.getLogger(__name__)


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def without_network(start_process: Callable[[], _Result]) -> _Result:
    """Make a call on a thread of its own. A filter binds only that thread, and all that it starts."""

    def call() -> _Result:
        if sys.platform == "linux":
            _forbid_network_sockets()
        return start_process()

    return in_background(call).result()


def _forbid_network_sockets() -> None:
    """Unix sockets stay, since NVIDIA's driver and multiprocessing need them."""
    architecture, socket_call = _SOCKET_CALLS[platform.machine()]
    # A jump gives the number of instructions to pass over if the values are equal, and if they are not.
    instructions = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_JUMP_IF_EQUAL, 0, 6, architecture),
        (_LOAD, 0, 0, _CALL),
        (_JUMP_IF_EQUAL, 0, 4, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_JUMP_IF_EQUAL, 1, 0, socket.AF_INET),
        (_JUMP_IF_EQUAL, 0, 1, socket.AF_INET6),
        (_RETURN, 0, 0, _FAIL | errno.EPERM),
        (_RETURN, 0, 0, _ALLOW),
    ]
    program = _Program(len(instructions), b"".join(_INSTRUCTION.pack(*fields) for fields in instructions))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0):
        # As under QEMU's emulation of another CPU. The guard in the probe still stops Python code.
        log.debug("the kernel takes no seccomp filter: %s", errno.errorcode.get(ctypes.get_errno()))
