"""The step `runpath`: which binary can reach which of an extra's libraries, told from the archives alone."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import count
from updater.project.config.table import suggest_spelling
from updater.wheeltest import elf
from updater.wheeltest.steps import Verdict, judge, skipped, some
from updater.wheeltest.wheel import SITE, Wheel, shown

Policy = Sequence[tuple[str, Sequence[str]]]


def libraries_of(wheels: Sequence[Wheel]) -> list[str]:
    """The shared libraries that these wheels install, by their paths in a venv."""
    return sorted(path for wheel in wheels for path, _ in wheel.placed() if elf.library_stem(posixpath.basename(path)))


def check_runpath(
    wheel: Wheel, installed: Sequence[Wheel], shipped: Sequence[Wheel], rules: Policy, *, apart: bool
) -> Verdict:
    """`shipped` are the extra's own among the `installed` wheels. With `apart`, each wheel has a folder to itself."""
    libraries = libraries_of(shipped)
    if not libraries and not rules:
        return skipped("the extra ships no shared library")
    reach: dict[str, list[str] | None] = {}
    for owner in dict.fromkeys([wheel, *installed]):
        # A rule may name a binary of another wheel, such as a plugin that the extra brings.
        named = [each for each in owner.placed() if any(_is_named(each[0], binary) for binary, _ in rules)]
        if members := sorted({*named, *(elf.binaries(owner) if owner == wheel else ())}, key=lambda each: each[0]):
            folders = _folders([owner] if apart else installed)
            visible = libraries_of([owner] * (owner in shipped)) if apart else libraries
            for path, entries in elf.search_paths(owner, members):
                searched = {_follow(entry, path, folders) for entry in entries or ()}
                found = [library for library in visible if posixpath.dirname(library) in searched]
                reach[path] = None if entries is None else found
    if not reach and not rules:
        return skipped(f"{wheel} has no ELF binary")
    findings = [each for binary, wanted in rules for each in _faults(binary, wanted, reach, libraries, apart)]
    summary = f"{count(len(rules), 'rule')} met" if rules else "no runpath rule is configured, so this is only a table"
    return judge(findings, summary, _table(reach, rules))


def _folders(wheels: Sequence[Wheel]) -> set[str]:
    direct = {posixpath.dirname(path) for wheel in wheels for path, _ in wheel.placed()}
    return {*direct, *(str(parent) for folder in direct for parent in PurePosixPath(folder).parents)}


def _follow(entry: str, binary: str, folders: set[str]) -> str | None:
    """The folder of the venv that a RUNPATH entry leads to. As for the loader, each one on the way must exist."""
    if not (found := re.fullmatch(r"\$(?:ORIGIN|\{ORIGIN\})(/.*)?", entry)):
        return None
    here = posixpath.dirname(binary)
    for part in filter(None, (found[1] or "").split("/")):
        here = posixpath.normpath(f"{here}/{part}")
        if re.fullmatch(r"/venv/lib/python3\.[0-9]+t?", here):
            here = posixpath.dirname(SITE)
        if here not in folders or here == "/":
            return None
    return here


def _is_named(path: str, pattern: str) -> bool:
    """By the end of its path, or by its name before `.so`."""
    name = posixpath.basename(path)
    if "/" in pattern:
        return fnmatchcase(path, f"*/{pattern}")
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.so*") or fnmatchcase(name, f"{pattern}.*.so")


def _faults(
    binary: str, wanted: Sequence[str], reach: Mapping[str, list[str] | None], libraries: Sequence[str], apart: bool
) -> Iterator[Finding]:
    places = {name: [path for path in libraries if _is_library(path, name)] for name in wanted}
    for name in (name for name in wanted if not places[name]):
        fix = suggest_spelling(name, {_stem(path) for path in libraries})
        yield Finding(code=Code.NO_SUCH_LIBRARY, summary=f"the extra ships no library {name}", fix=fix)
    # A pattern may take in other files too.
    if not (paths := [path for path in reach if _is_named(path, binary) and reach[path] is not None]):
        fix = suggest_spelling(binary, {posixpath.basename(path) for path in reach if reach[path] is not None})
        yield Finding(code=Code.NO_SUCH_BINARY, summary=f"no wheel here has a readable ELF binary {binary}", fix=fix)
    for path in paths:
        reached = {_stem(library) for library in reach[path] or ()}
        lost = {_stem(each): each for name in wanted for each in places[name] if _stem(each) not in reached}
        if lost:
            folders = {posixpath.relpath(posixpath.dirname(each), posixpath.dirname(path)) for each in lost.values()}
            fix = f"add to its RUNPATH: {':'.join(f'$ORIGIN/{folder}' for folder in sorted(folders))}"
            fix = "no RUNPATH leads to another wheel's folder: load the libraries by their paths" if apart else fix
            yield Finding(
                code=Code.UNREACHABLE_LIBRARY,
                summary=f"{shown(path)} cannot reach {', '.join(lost)} through RUNPATH",
                fix=fix,
            )


def _is_library(path: str, name: str) -> bool:
    return _is_named(path, name) or _is_named(path, f"lib{name}")


def _stem(path: str) -> str:
    return elf.library_stem(posixpath.basename(path))


def _table(reach: Mapping[str, list[str] | None], rules: Policy) -> list[tuple[str, str]]:
    """A binary that a rule names has its own row. The others share one where they reach the same."""
    named, groups = [], dict[str, list[str]]()
    for path, libraries in reach.items():
        cell = "(not readable as ELF)" if libraries is None else " ".join(sorted(set(map(_stem, libraries)))) or "none"
        if any(_is_named(path, binary) for binary, _ in rules):
            named.append((shown(path), cell))
        else:
            groups.setdefault(cell, []).append(posixpath.basename(path))
    return [("binary", "reaches"), *named, *((some(names, 2), cell) for cell, names in groups.items())]
