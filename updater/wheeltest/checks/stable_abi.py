"""The step `stable-abi`: an abi3 wheel uses only what every Python of its tag has (PEP 384). It runs on any host.

The list of the stable ABI is abi3info's, which abi3audit uses too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate, count
from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.checks.binaries import is_extension
from updater.wheeltest.context import WheelSession
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.tags import oldest_python
from updater.wheeltest.wheel import Wheel, display_path

_SYMBOLS_SHOWN = 6
# Parts of the C API of which nothing is stable. Other libraries have names that start with Py too, as PySide does.
_UNSTABLE_FAMILIES = {
    *("PyAsyncGen", "PyBytesWriter", "PyCell", "PyCode", "PyConfig", "PyContext", "PyContextVar", "PyCoro"),
    *("PyFunction", "PyGen", "PyHash", "PyInstanceMethod", "PyLongWriter", "PyMethod", "PyMonitoring", "PyMutex"),
    *("PyODict", "PyPickleBuffer", "PyRun", "PyStaticMethod", "PyClassMethod", "PyTime", "PyTraceMalloc"),
    *("PyUnicodeWriter", "PyUnstable"),
}


def is_abi3(session: WheelSession) -> bool:
    """Return whether a wheel's tag promises the stable ABI."""
    return any(tag.abi.startswith("abi3") for tag in session.wheel.tags)


def check_stable_abi(session: WheelSession) -> Verdict:
    """Compare the symbols that each extension module needs with the stable ABI of the oldest Python."""
    wheel = session.wheel
    # A module that is named for one Python is loaded by no other. The step `contents` is about those.
    modules = {
        path: binary
        for path, binary in wheel.binaries.items()
        if (binary.python_symbols or is_extension(path, binary)) and not re.search(r"\.(cpython-|cp3)\d", path)
    }
    if not modules:
        return skipped("it has no extension module")
    findings = [finding for path, binary in modules.items() for finding in _findings(wheel, path, binary)]
    summary = f"{count(len(modules), 'module')} within the stable ABI of Python 3.{oldest_python(wheel)}"
    return Verdict.from_findings(findings, summary)


def _findings(wheel: Wheel, path: str, binary: Binary) -> Iterator[Finding]:
    stable = _stable_symbols()
    oldest = oldest_python(wheel)
    families = _UNSTABLE_FAMILIES | {_family(name) for name in stable}
    unstable = [name for name in binary.python_symbols - stable.keys() if _family(name) in families]
    pythons = [name for name in binary.needed if re.match(r"(lib)?python3\.?\d", name)]
    # ELF does not say which library a symbol is from, and one such as PySide's defines what the stable ABI lacks.
    shims = [name for name in binary.needed if ".abi3." in name and binary.format != "PE" and not pythons]
    unstable += pythons
    if unstable:
        yield Finding(
            code=Code.UNSTABLE_ABI,
            summary=f"{display_path(path)} uses {abbreviate(sorted(unstable), _SYMBOLS_SHOWN)}, outside the stable ABI",
            fix=f"compile it with Py_LIMITED_API=0x03{oldest:02X}0000, or build a wheel for each Python",
            severity="warning" if shims else "error",
            details=(f"that is harmless if {abbreviate(shims)} defines them",) if shims else (),
        )
    too_new = sorted(name for name in binary.python_symbols if stable.get(name, 0) > oldest)
    if too_new:
        needed = max(stable[name] for name in too_new)
        names = abbreviate(too_new, _SYMBOLS_SHOWN)
        yield Finding(
            code=Code.UNSTABLE_ABI,
            summary=f"{display_path(path)} uses {names}, outside the stable ABI of Python 3.{oldest}",
            fix=f"compile it with Py_LIMITED_API=0x03{oldest:02X}0000, or tag the wheel cp3{needed}-abi3",
        )


def _family(symbol: str) -> str:
    return symbol.lstrip("_").partition("_")[0]


@cache
def _stable_symbols() -> dict[str, int]:
    """The minor version of Python 3 in which each became stable."""
    # Its import builds some thousand objects, and few wheels are abi3.
    import abi3info

    return {symbol.name: item.added.minor for symbol, item in (abi3info.FUNCTIONS | abi3info.DATAS).items()}
