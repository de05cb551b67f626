"""A part of probe.py: refuses what an import must not do, and notes which module tried.

It sees only Python code, from Python 3.8 on. `updater.wheeltest.no_network` stops the rest on Linux.
"""

import errno
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

AF_INET = 2
AF_INET6 = {"linux": 10, "win32": 23}.get(sys.platform, 30)
TERMINALS = ("/dev/tty", "/dev/pts/", "/dev/ptmx", "/dev/console", "CONIN$", "CONOUT$")
LOOKUPS = ("socket.gethostbyname", "socket.gethostbyaddr", "socket.getaddrinfo")
PROMPTS = ("builtins.input", "builtins.breakpoint", "pty.spawn")
EVENTS = {*LOOKUPS, *PROMPTS, "socket.__new__", "socket.connect", "socket.sendto", "open", "webbrowser.open"}


class Guard:
    def __init__(self, note: "Callable[[str, str], None]") -> None:
        """`note` is given the module and what it tried."""
        self.note = note

    def install(self) -> None:
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(lambda event, arguments: self.audit(event, arguments) if event in EVENTS else None)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(WatchedInput(self)), encoding="utf-8")

    def audit(self, event: str, arguments: "tuple[Any, ...]") -> None:
        action = action_of(event, arguments)
        if action:
            self.note(running_module(), action)
            raise PermissionError(errno.EPERM, "wheel test lets no import " + action)

    def saw_input(self) -> None:
        self.note(running_module(), "read from the terminal")


class WatchedInput(io.FileIO):
    """Standard input, which is empty."""

    def __init__(self, guard: Guard) -> None:
        super().__init__(0, closefd=False)
        self.guard = guard

    def readinto(self, buffer: "Any") -> int:
        self.guard.saw_input()
        return 0

    def readall(self) -> bytes:
        self.guard.saw_input()
        return b""


def action_of(event: str, arguments: "tuple[Any, ...]") -> str:
    """Return what an audit event (PEP 578) tries, or nothing if an import may do that."""
    if event == "open":
        path = os.fsdecode(arguments[0]) if isinstance(arguments[0], (str, bytes, os.PathLike)) else ""
        return "open the terminal " + path if path.startswith(TERMINALS) else ""
    if event in LOOKUPS:
        host = os.fsdecode(arguments[0]) if isinstance(arguments[0], (str, bytes)) else ""
        port = arguments[1] if len(arguments) > 1 else None
        if host and port:
            return f"connect to {host}:{port}"
        return "" if is_this_host(host) else "look up " + host
    if event == "socket.__new__":
        # urllib3 and others make an IPv6 socket only to learn whether they can. Windows makes a socket pair by TCP.
        return "open a network socket" if arguments[1] == AF_INET and not is_making_pair() else ""
    if event in ("socket.connect", "socket.sendto"):
        is_network = arguments[0].family in (AF_INET, AF_INET6) and not is_making_pair()
        return f"connect to {arguments[1][0]}:{arguments[1][1]}" if is_network else ""
    return "read from the terminal" if event in PROMPTS else "open a browser"


def is_this_host(host: str) -> bool:
    import _socket

    return host in ("", "localhost", "::1", "0.0.0.0", _socket.gethostname()) or host.startswith("127.")


def frames() -> "list[FrameType]":
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        found.append(frame)
        frame = frame.f_back
    return found


def is_making_pair() -> bool:
    return any(frame.f_code.co_name in ("socketpair", "_fallback_socketpair") for frame in frames())


def running_module() -> str:
    """The innermost module that is being imported, or nothing on another thread."""
    names = [frame.f_globals.get("__name__") for frame in frames() if frame.f_code.co_name == "<module>"]
    return next((name for name in names if isinstance(name, str) and name != "__main__"), "")
