"""The step `runpath`: each binary reaches the libraries that a rule names, or that it reached in an earlier release.

No rule can be inferred from one wheel: some binary of even a broken one reaches each library.
"""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate, count
from updater.project.config.table import suggest_spelling
from updater.wheeltest.binaries import elf
from updater.wheeltest.binaries.binary import Binary
from updater.wheeltest.checks.reach import VenvLayout
from updater.wheeltest.context import VenvSession
from updater.wheeltest.selection import declares
from updater.wheeltest.shipped import ExtraContents
from updater.wheeltest.steps import Row, Verdict, skipped
from updater.wheeltest.wheel import Wheel, display_path, unversioned_path

_Reach = Mapping[str, list[str] | None]
"""The libraries that each binary reaches, by installed path. None for a file that is not valid ELF."""


def check_runpath(session: VenvSession) -> Verdict:
    """Check the `runpath` rules, and compare with the release of `--against`."""
    if session.host.target.platform.system != "linux":
        return skipped("only Linux binaries have a RUNPATH")
    rules = session.tests.runpath
    libraries = sorted(path for wheel in session.library_wheels for path in wheel.libraries)
    earlier = _earlier_wheels(session)
    if not libraries and not rules and not earlier:
        return skipped("the extra ships no shared library" if session.extra else "no dependency ships a CUDA library")
    layout = VenvLayout((path for wheel in session.wheels for path in wheel.files), libraries)
    reach = _reach(session, layout, {session.wheel, *earlier})
    if not reach and not rules:
        return skipped(f"{session.wheel} has no ELF binary")

    findings: list[Finding] = []
    for binary, wanted in rules.items():
        findings += _rule_findings(binary, wanted, reach, libraries, session.bazel_layout)
    compared = 0
    if earlier:
        comparison = _Comparison(session, earlier, layout, libraries)
        findings += comparison.findings(reach)
        compared = comparison.binaries_compared
    rows = _table(reach, rules)
    if not rules and not compared:
        reason = "nothing to check by: use --against latest, or write a runpath rule"
        if earlier:
            reason = "nothing to check by: no binary of the earlier release reached these libraries"
        return Verdict("skipped", reason, rows=tuple(rows))
    parts = [f"{count(len(rules), 'rule')} met"] if rules else []
    if compared:
        releases = ", ".join(map(str, earlier.values()))
        parts.append(f"{compared} of its binaries reached libraries in {releases}, and none lost any")
    return Verdict.from_findings(findings, "; ".join(parts), rows)


def _earlier_wheels(session: VenvSession) -> dict[Wheel, Wheel]:
    """The earlier release of each wheel under test in this venv. A plugin may be the one that opens the libraries."""
    context = session.context
    if session.bazel_layout:
        return {}
    candidates = {wheel: context.earlier_wheel(wheel) for wheel in session.wheels if wheel in context.locker.wheels}
    return {wheel: earlier for wheel, earlier in candidates.items() if earlier}


def _reach(session: VenvSession, layout: VenvLayout, whole: Collection[Wheel]) -> _Reach:
    """For all binaries of the wheels in `whole`, and those of any other that a rule names."""
    reach = {}
    for wheel in session.wheels:
        paths = {path for pattern in session.tests.runpath for path in wheel.files if _is_named(path, pattern)}
        if wheel in whole:
            paths.update(wheel.elf_binaries)
        if paths and session.bazel_layout:
            layout = VenvLayout(wheel.files, wheel.libraries if wheel in session.library_wheels else ())
        for path, binary in wheel.binaries_among(paths).items():
            is_readable = binary.format == "ELF" and binary.kind != "damaged"
            reach[path] = layout.reachable(path, binary.search_path) if is_readable else None
    return reach


class _Comparison:
    """What the binaries of an earlier release reached, in its own venv or in this one."""

    def __init__(
        self, session: VenvSession, earlier: Mapping[Wheel, Wheel], layout: VenvLayout, libraries: Sequence[str]
    ) -> None:
        self.binaries_compared = 0
        self._session = session
        self._earlier = earlier
        self._libraries = libraries
        # The libraries may have moved since, as from nvidia/cublas/lib to nvidia/cu13/lib.
        self._layouts = [layout, self._earlier_layout()]

    def findings(self, reach: _Reach) -> Iterator[Finding]:
        allowed = self._session.settings.allow_removed
        for wheel, earlier in self._earlier.items():
            earlier_paths = {unversioned_path(path): path for path in earlier.elf_binaries}
            for path, binary in wheel.elf_binaries.items():
                earlier_path = path if path in earlier.elf_binaries else earlier_paths.get(unversioned_path(path))
                if not earlier_path or binary.kind == "damaged":
                    continue
                before = [
                    library
                    for layout in self._layouts
                    for library in layout.reachable(earlier_path, earlier.elf_binaries[earlier_path].search_path)
                ]
                self.binaries_compared += bool(before)
                lost = self._lost(path, binary, before, _stems(reach[path] or ()))
                lost = [library for library in lost if not any(_is_library(library, name) for name in allowed)]
                if lost and not any(_is_named(path, pattern) for pattern in allowed):
                    yield self._finding(path, lost, earlier)

    def _lost(self, path: str, binary: Binary, before: Sequence[str], now: set[str]) -> list[str]:
        lost_stems = _stems(before) - now
        lost = [library for library in self._libraries if elf.library_stem(library) in lost_stems]
        # A library that is no longer shipped counts only if the binary still looks in its folder, and nothing is left
        # of that folder. NVIDIA renames single libraries between releases.
        by_folder: dict[str, list[str]] = {}
        for library in self._layouts[1].reachable(path, binary.search_path):
            by_folder.setdefault(posixpath.dirname(library), []).append(library)
        for libraries in by_folder.values():
            if _stems(libraries).isdisjoint(_stems(self._libraries)):
                lost += [library for library in libraries if elf.library_stem(library) in lost_stems]
        return lost

    def _finding(self, path: str, lost: Sequence[str], earlier: Wheel) -> Finding:
        finding = _unreachable(path, lost, bazel_layout=False)
        if not set(lost) & set(self._libraries):
            finding = replace(finding, fix="require the package that ships it again, or name it in allow-removed")
        return replace(finding, details=(f"in {earlier} it could",))

    def _earlier_layout(self) -> VenvLayout:
        session = self._session
        wheel = self._earlier.get(session.wheel)
        if wheel is None or not declares(wheel, session.extra):
            return VenvLayout((), ())
        locker = replace(session.context.locker, wheels=tuple(self._earlier.values()))
        extra_contents = ExtraContents(locker, wheel, session.lock.target)
        files = extra_contents.of(session.extra).files_by_package
        bare = extra_contents.of("").files_by_package if session.extra else {}
        current = {other.name for other in session.library_wheels}
        libraries = [
            path
            for package, paths in files.items()
            for path in paths
            if elf.library_stem(path) and (package in current or package not in bare)
        ]
        return VenvLayout([*wheel.files, *(path for paths in files.values() for path in paths)], libraries)


def _rule_findings(
    binary: str, wanted: Sequence[str], reach: _Reach, libraries: Sequence[str], bazel_layout: bool
) -> Iterator[Finding]:
    wanted_paths = []
    for name in wanted:
        paths = [path for path in libraries if _is_library(path, name)]
        wanted_paths += paths
        if not paths:
            fix = suggest_spelling(name, _stems(libraries))
            yield Finding(code=Code.NO_SUCH_LIBRARY, summary=f"no wheel to check against ships {name}", fix=fix)
    # A pattern may match other files too.
    readable = {path: reached for path, reached in reach.items() if reached is not None}
    named = [path for path in readable if _is_named(path, binary)]
    if not named:
        fix = suggest_spelling(binary, {posixpath.basename(path) for path in readable})
        yield Finding(code=Code.NO_SUCH_BINARY, summary=f"no wheel here has a readable ELF binary {binary}", fix=fix)
    for path in named:
        reached = _stems(readable[path])
        lost = [library for library in wanted_paths if elf.library_stem(library) not in reached]
        if lost:
            yield _unreachable(path, lost, bazel_layout)


def _unreachable(binary: str, libraries: Sequence[str], bazel_layout: bool) -> Finding:
    origin = posixpath.dirname(binary)
    folders = sorted({posixpath.relpath(posixpath.dirname(library), origin) for library in libraries})
    fix = "add to its RUNPATH: " + ":".join(f"$ORIGIN/{folder}" for folder in folders)
    if bazel_layout:
        fix = "no RUNPATH leads to another wheel's folder: load the libraries by their paths"
    summary = f"{display_path(binary)} cannot reach {', '.join(sorted(_stems(libraries)))} through RUNPATH"
    return Finding(code=Code.UNREACHABLE_LIBRARY, summary=summary, fix=fix)


def _is_named(path: str, pattern: str) -> bool:
    """By the end of its path, or by its name before `.so`."""
    if "/" in pattern:
        return fnmatchcase(path, f"*/{pattern}")
    return elf.matches_library(posixpath.basename(path), [pattern, f"{pattern}.*.so"])


def _is_library(path: str, name: str) -> bool:
    return _is_named(path, name) or _is_named(path, f"lib{name}")


def _stems(libraries: Iterable[str]) -> set[str]:
    return set(map(elf.library_stem, libraries))


def _table(reach: _Reach, patterns: Collection[str]) -> list[Row]:
    """A binary that a rule names has its own row. The others share one where they reach the same."""
    rows = [("binary", "reaches")]
    groups: dict[str, list[str]] = {}
    for path, libraries in reach.items():
        cell = "(not readable as ELF)"
        if libraries is not None:
            cell = " ".join(sorted(_stems(libraries))) or "none"
        if any(_is_named(path, pattern) for pattern in patterns):
            rows.append((display_path(path), cell))
        else:
            groups.setdefault(cell, []).append(posixpath.basename(path))
    return rows + [(abbreviate(names, 2), cell) for cell, names in groups.items()]
