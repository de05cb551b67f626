"""Lost files: types, whole kinds of data, programs and executable bits. Single data files come and go."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest.comparing.comparison import Comparison, matches_path
from updater.wheeltest.leftovers import is_litter
from updater.wheeltest.members import is_executable
from updater.wheeltest.modules import is_helper_path, module_name, parents_of
from updater.wheeltest.tags import platforms_of
from updater.wheeltest.wheel import SITE, Wheel, display_path, unversioned_path

_MAX_SOURCE_SIZE = 2**24
_CODE = re.compile(r"\.(py[cdio]?|dll|dylib|so(\.[\w.]+)?)$|/py\.typed$")
# No code reads these: documents, hidden files, and the sources of extension modules.
_NOT_DATA = re.compile(
    r"\.(c|cc|cpp|cxx|pyx|rs|o)$|/\.[^/]*$|/(Makefile|CMakeLists\.txt|MANIFEST\.in)$"
    r"|/([A-Z_-]{4,}|(?i:readme|licen[cs]e|changelog)[\w-]*)(\.(txt|md|rst|[A-Z][\w-]*))?$"
)


def compare_files(comparison: Comparison) -> list[str]:
    """Report the lost files that users depend on. Return all that are gone, as people know them."""
    earlier = comparison.earlier
    gone = _gone_files(comparison)
    used = [path for path in gone if not is_helper_path(path, earlier.name) and not is_litter(path)]
    programs = [path for path in used if _is_program(earlier, path)]
    kinds = {
        "typing marker": [path for path in used if path.endswith("/py.typed") and _has_package(comparison, path)],
        "stub": [path for path in used if path.endswith(".pyi") and _loses_types(comparison, path)],
        "program": [path for path in programs if not _is_replaced(comparison, path)],
    }
    for kind, paths in kinds.items():
        comparison.report_gone(kind, comparison.not_allowed(map(display_path, paths), matches_path))
    _compare_data(comparison, [path for path in used if path not in programs])
    _compare_modes(comparison)
    return [display_path(path) for path in gone]


def _gone_files(comparison: Comparison) -> list[str]:
    earlier = comparison.earlier
    binaries = {unversioned_path(path) for path in comparison.wheel.binaries}
    return [
        path
        for path in sorted(earlier.files.keys() - comparison.present)
        if not path.startswith(f"{SITE}/{earlier.dist_info}/")
        and not (path in earlier.binaries and unversioned_path(path) in binaries)
    ]


def _has_package(comparison: Comparison, marker: str) -> bool:
    """Whether a py.typed still has modules to speak for, and none above it does."""
    package = module_name(f"{posixpath.dirname(marker)}/__init__.py").removesuffix(".__init__")
    return comparison.modules.provides(package) and not _is_typed(comparison, package)


def _is_typed(comparison: Comparison, module: str) -> bool:
    packages = [*parents_of(module), module]
    return any(f"{SITE}/{package.replace('.', '/')}/py.typed" in comparison.present for package in packages)


def _loses_types(comparison: Comparison, stub: str) -> bool:
    """Whether what a stub described is still there, and has no annotations of its own."""
    stem = stub.removesuffix(".pyi")
    if f"{stem}/__init__.pyi" in comparison.present or f"{stem.removesuffix('/__init__')}.pyi" in comparison.present:
        return False
    module = module_name(f"{stem}.py").removesuffix(".__init__")
    if not module:
        # A package of stubs alone, whose folder is NAME-stubs (PEP 561).
        return "-stubs/" in stub and not posixpath.basename(stem).removesuffix("__init__").startswith("_")
    source = comparison.wheel.files.get(f"{stem}.py")
    if source and _is_typed(comparison, module):
        text = comparison.wheel.read(source.filename, _MAX_SOURCE_SIZE) or b""
        is_annotated = b"->" in text or (bool(text.strip()) and b"def " not in text)
        return not is_annotated
    if module in comparison.modules.modules:
        return True
    # A stub with no module of its own describes a part of an extension module, or only helps other stubs.
    had_module = module in comparison.earlier_modules.modules
    return not had_module and not any(path.endswith(".pyi") for path in comparison.present)


def _is_program(wheel: Wheel, path: str) -> bool:
    binary = wheel.binaries.get(path)
    return path.startswith("/venv/bin/") or (binary is not None and binary.kind == "program")


def _is_script(wheel: Wheel, path: str) -> bool:
    """Many modules start with `#!` and are never run as programs."""
    if posixpath.basename(posixpath.dirname(path)) == "bin":
        return not _CODE.search(path) or path in wheel.shebangs
    return path.endswith(".sh") or (path in wheel.shebangs and not module_name(path))


def _is_replaced(comparison: Comparison, program: str) -> bool:
    """By an entry point, or by a program of that name in another folder or with another version in its name."""

    def name(path: str) -> str:
        return re.sub(r"[-_.]v?\d[\w.]*", "", posixpath.basename(path)).removesuffix(".exe")

    wheel = comparison.wheel
    scripts = [entry_point.name for entry_point in wheel.entry_points if entry_point.is_script]
    if program.startswith("/venv/bin/"):
        return posixpath.basename(program).removesuffix(".exe") in scripts
    return name(program) in {name(path) for path in wheel.binaries}


def _compare_data(comparison: Comparison, gone: Sequence[str]) -> None:
    wheel = comparison.wheel
    remaining = {
        _suffix(path)
        for path in comparison.present
        if _is_data(path) and ".dist-info/" not in path and not is_helper_path(path, wheel.name)
    }
    by_suffix: dict[str, list[str]] = {}
    for path in filter(_is_data, gone):
        if _suffix(path) not in remaining:
            by_suffix.setdefault(_suffix(path), []).append(display_path(path))
    for suffix, paths in by_suffix.items():
        lost = comparison.not_allowed(paths, matches_path)
        if lost:
            kind = f"{suffix} file" if suffix else "data file with no suffix"
            summary = f"every {kind} of {comparison.earlier} is gone: {abbreviate(lost)}"
            fix = "check which data files the build includes or, if that is intended, name them in allow-removed"
            comparison.findings.append(Finding(code=Code.REMOVED, summary=summary, fix=fix))


def _is_data(path: str) -> bool:
    return not _CODE.search(path) and not _NOT_DATA.search(path)


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _compare_modes(comparison: Comparison) -> None:
    """Some builds make every file executable, so only a program or a script counts."""
    earlier, wheel = comparison.earlier, comparison.wheel
    if any(platform.system == "Windows" for platform in platforms_of(wheel)):
        return
    changed = [
        path
        for path, member in wheel.files.items()
        if path in earlier.files and is_executable(earlier.files[path]) and not is_executable(member)
    ]
    # The step `binaries` reports the compiled programs of a platform wheel, with or without a baseline.
    compiled = wheel.binaries if platforms_of(wheel) else {}
    programs = [
        display_path(path)
        for path in changed
        if path not in compiled
        and not is_helper_path(path, wheel.name)
        and (_is_program(wheel, path) or _is_script(wheel, path))
    ]
    lost = comparison.not_allowed(programs, matches_path)
    if lost:
        summary = f"{abbreviate(lost)} has lost the executable bit that it had in {earlier}"
        fix = "chmod +x it before the build, and pack the wheel with a tool that keeps modes"
        comparison.findings.append(Finding(code=Code.NOT_EXECUTABLE, summary=summary, fix=fix))
