"""The step `binaries`: each compiled file can be loaded or run on the platforms of the tag. It runs on any host."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.model.wording import abbreviate, count
from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.context import WheelSession
from updater.wheeltest.members import is_executable
from updater.wheeltest.modules import is_helper_path, module_name
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.tags import BINARY_FORMATS, PlatformTag, platforms_of
from updater.wheeltest.wheel import display_path

_EXTENSION_NAMES = ("*.cpython-*.so", "*.abi3*.so", "*.pypy*.so", "*.pyd")


def check_binaries(session: WheelSession) -> Verdict:
    """Check the architecture, the stack and the executable bit of the binaries."""
    wheel = session.wheel
    platforms = platforms_of(wheel)
    # A test may have a binary for another CPU, or a broken one, on purpose.
    binaries = {path: binary for path, binary in wheel.binaries.items() if not is_helper_path(path, wheel.name)}
    if not binaries:
        return skipped("it has no binary")
    if not platforms:
        return skipped("it is not tagged for Linux, macOS or Windows")

    findings: list[Finding] = []
    native: dict[str, Binary] = {}
    for platform in platforms:
        for architecture in platform.architectures:
            fitting = {path: binary for path, binary in binaries.items() if _fits(binary, platform, architecture)}
            findings += _wrong_architecture(binaries, fitting, platform, architecture)
            native |= fitting
    findings += [*_damaged(binaries), *_executable_stack(native), *_not_executable(session, native)]
    machines = ", ".join(dict.fromkeys(f"{platform.system} {platform.machine}" for platform in platforms))
    return Verdict.from_findings(dict.fromkeys(findings), f"{count(len(native), 'file')} for {machines}")


def is_extension(path: str, binary: Binary) -> bool:
    """Return whether a binary is a module that Python imports, rather than a library that a module loads."""
    if any(fnmatchcase(path, pattern) for pattern in _EXTENSION_NAMES):
        return True
    return bool(module_name(path) and binary.python_symbols)


def _fits(binary: Binary, platform: PlatformTag, architecture: str) -> bool:
    return binary.format == BINARY_FORMATS[platform.system] and architecture in binary.architectures


def _wrong_architecture(
    binaries: Mapping[str, Binary], fitting: Mapping[str, Binary], platform: PlatformTag, architecture: str
) -> Iterator[Finding]:
    """A wheel may bring files for other hosts, as a debugger does. So this is about those that must load here."""
    has_build = {_name(path) for path in fitting}
    linked = {library.lower() for binary in fitting.values() for library in binary.needed}
    wrong = []
    for path, binary in binaries.items():
        if not binary.architectures or binary.kind == "other" or _name(path) in has_build:
            continue
        if platform.system == "Windows" and binary.format == "PE" and binary.kind == "program":
            # Windows runs the programs of its other architectures.
            continue
        is_native_format = binary.format == BINARY_FORMATS[platform.system]
        is_needed = posixpath.basename(path).lower() in linked or path.startswith("/venv/bin/")
        if (is_extension(path, binary) and (is_native_format or not fitting)) or is_needed or not fitting:
            wrong.append(path)
    if wrong:
        found = sorted({f"{binaries[path].format} {name}" for path in wrong for name in binaries[path].architectures})
        yield Finding(
            code=Code.WRONG_ARCHITECTURE,
            summary=f"the tag promises {platform.system} on {architecture}, which cannot load {_list(wrong)}",
            fix=f"build for {architecture}, or correct the tag",
            details=(f"built as {', '.join(found)}",),
        )


def _damaged(binaries: Mapping[str, Binary]) -> Iterator[Finding]:
    damaged = [path for path, binary in binaries.items() if binary.kind == "damaged" and binary.format == "ELF"]
    libraries = [path for path in damaged if ".so" in posixpath.basename(path)]
    if libraries:
        summary = f"{_list(libraries)} cannot be read as ELF: it is cut short or damaged"
        yield Finding(code=Code.BAD_BINARY, summary=summary, fix="build the wheel again")


def _executable_stack(native: Mapping[str, Binary]) -> Iterator[Finding]:
    paths = [path for path, binary in native.items() if binary.kind == "library" and binary.needs_executable_stack]
    if paths:
        yield Finding(
            code=Code.EXECUTABLE_STACK,
            summary=f"{_list(paths)} asks for an executable stack, so glibc 2.41 and later refuse to load it",
            fix="link it with -Wl,-z,noexecstack, or run patchelf --clear-execstack on it",
        )


def _not_executable(session: WheelSession, native: Mapping[str, Binary]) -> Iterator[Finding]:
    wheel = session.wheel
    programs = [path for path in _programs(native) if not is_executable(wheel.files[path])]
    if not programs:
        return
    # A package that was released like this may set the bit itself.
    earlier = session.earlier
    known = [path for path in programs if earlier and path in earlier.files and not is_executable(earlier.files[path])]
    by_severity: dict[Severity, list[str]] = {"warning": known, "error": sorted(set(programs) - set(known))}
    for severity, paths in by_severity.items():
        if paths:
            yield Finding(
                code=Code.NOT_EXECUTABLE,
                summary=f"the program {_list(paths)} has no executable bit",
                fix="chmod +x it before the build, and pack the wheel with a tool that keeps modes",
                severity=severity,
                details=(f"it had none in {earlier} either",) if severity == "warning" else (),
            )


def _programs(native: Mapping[str, Binary]) -> list[str]:
    return [
        path
        for path, binary in native.items()
        if binary.kind == "program" and binary.format != "PE" and ".so" not in posixpath.basename(path)
    ]


def _name(path: str) -> str:
    """What the builds of one file for several hosts have in common."""
    return posixpath.basename(path).partition(".")[0]


def _list(paths: Collection[str]) -> str:
    return abbreviate([display_path(path) for path in paths])
