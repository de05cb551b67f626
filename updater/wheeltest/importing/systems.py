"""Signs that a module is for another operating system, or for a Python that was built with other parts."""

from __future__ import annotations

import re
import sys

from updater.wheeltest.probe import Raised

# The words for an operating system, or for an API that only it has, in names, conditions and messages.
_SYSTEM_WORDS = {
    "win32": {"win", "win32", "win64", "win10", "windows", "nt", "winapi", "wintypes", "windll", "winreg", "msvc"},
    "darwin": {"darwin", "macos", "macosx", "osx", "mac", "cocoa", "fsevents", "kqueue"},
    "linux": {"linux", "inotify", "epoll"},
    "other": {"bsd", "freebsd", "openbsd", "netbsd", "sunos", "solaris", "aix", "cygwin", "android", "ios"}
    | {"emscripten", "pyodide", "wasi", "jython"},
}
_SYSTEM_SPECIFIC_NAME = re.compile(
    r"\b(windll|WinDLL|oledll|OleDLL|WINFUNCTYPE|WinError|HRESULT|WindowsError|getwindowsversion|startfile|O_BINARY"
    r"|STARTUPINFO|CREATE_NEW_\w+|SIGBREAK|CTRL_\w+_EVENT|ProactorEventLoop|Windows\w+Policy|kqueue|kevent|KQ_\w+)\b"
)
_SYSTEM_ERRORS = ("ImportError", "AttributeError", "AssertionError", "OSError", "ValueError", "RuntimeError")
_SYSTEM_TEST = re.compile(r"sys\.platform|os\.name|platform\.system")
# Parts of the standard library that depend on the system, or on how Python was built. So do the private ones.
_OPTIONAL_STANDARD_MODULES = {
    *("msvcrt", "nt", "winreg", "winsound", "msilib", "fcntl", "grp", "posix", "pwd", "resource", "syslog", "termios"),
    *("curses", "readline", "tkinter", "turtle", "idlelib", "dbm", "sqlite3", "ensurepip", "test"),
}
_WINDOWS_PACKAGE = re.compile(r"win32\w*|pywintypes|pythoncom|winerror|ntsecuritycon|comtypes|wmi")


def is_for_another_system(module: str, error: Raised) -> bool:
    """Return whether an error, or the name of the module that it ended, says that the module is for another system."""
    if error.type in ("AttributeError", "ImportError", "NameError") and _SYSTEM_SPECIFIC_NAME.search(error.message):
        return True
    if error.explicit and (_SYSTEM_TEST.search(error.source) or names_another_system(error.message)):
        return True
    if error.type not in _SYSTEM_ERRORS:
        return False
    return any(names_another_system(name.partition(".")[2]) for name in (module, error.raised_in))


def names_another_system(text: str) -> bool:
    """Return whether a text has a word for some operating system, and none for this one."""
    words = set(re.findall("[a-z0-9]+", text.lower()))
    systems = {system for system, names in _SYSTEM_WORDS.items() if words & names}
    return bool(systems) and sys.platform not in systems


def is_optional_standard_module(name: str) -> bool:
    """Return whether a Python of any version may lack a top-level module of the standard library."""
    return name in _OPTIONAL_STANDARD_MODULES or (name.startswith("_") and name in sys.stdlib_module_names)


def is_package_of_another_system(name: str) -> bool:
    """Return whether a top-level module is one that cannot be installed on this system."""
    return sys.platform != "win32" and bool(_WINDOWS_PACKAGE.fullmatch(name))
