"""Which modules of a wheel to import."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from updater.model.codes import Code
from updater.model.errors import Refusal, UsageError
from updater.model.finding import Finding
from updater.project.config.wheel import WheelSettings
from updater.system.text import decode, read_text
from updater.wheeltest.wheel import SITE, Wheel

MAX_LIST_SIZE = 2**20
# A bare libx.so is a library for the loader, and no module.
_MODULE = re.compile(r"(?!lib\w+\.so$)(\w+)(?:\.pyc?|(?:\.(?:cp|abi3)[\w-]*)?\.(?:so|pyd))")


def modules_to_import(wheel: Wheel, settings: WheelSettings, root: Path) -> list[str]:
    """Sorted, so each follows its parents. Raises Refusal for a list that cannot be used."""
    if settings.imports is None and not settings.imports_file:
        names = set(filter(_is_public, packages_of(wheel)))
    else:
        names = set(_listed(wheel, settings.imports_file, root)) if settings.imports_file else set()
        for pattern in settings.imports or ():
            is_pattern = "*" in pattern or "?" in pattern
            if not (found := _matching(packages_of(wheel), pattern) if is_pattern else {pattern}):
                raise _refusal(f"no package of {wheel} matches {pattern}, which imports lists")
            names |= found
    for pattern in settings.skip_imports:
        names -= _matching(names, pattern) | _matching(names, f"{pattern}.*")
    return sorted(names)


def packages_of(wheel: Wheel) -> set[str]:
    """Every package, and each module that stands outside any: at the top, or in a namespace."""
    modules = []
    for path, _ in wheel.placed():
        *folders, filename = path.removeprefix(f"{SITE}/").split("/")
        if (found := _MODULE.fullmatch(filename)) and all(part.isidentifier() for part in (*folders, found[1])):
            modules.append((*folders, found[1]))
    packages = {parts[:-1] for parts in modules if parts[-1] == "__init__" and len(parts) > 1}
    loose = {parts for parts in modules if not any(parts[:end] in packages for end in range(1, len(parts)))}
    return {".".join(parts) for parts in packages | loose}


def _is_public(name: str) -> bool:
    """Bundled tests need pytest, which is no dependency."""
    return not any(part.startswith("_") or part in ("tests", "conftest") for part in name.split("."))


def _matching(names: Iterable[str], pattern: str) -> set[str]:
    return {name for name in names if fnmatchcase(name, pattern)}


def _listed(wheel: Wheel, path: str, root: Path) -> Iterator[str]:
    inside = wheel.read(path, MAX_LIST_SIZE)
    text = read_text(root, path, MAX_LIST_SIZE) if inside is None else decode(inside, path)
    if text is None:
        raise _refusal(f"the imports-file {path} is neither in the wheel nor in the workspace")
    names = [(number, line.partition("#")[0].strip()) for number, line in enumerate(text.split("\n"), 1)]
    if not (names := [(number, name) for number, name in names if name]):
        raise _refusal(f"the imports-file {path} lists no module")
    for number, name in names:
        if not all(part.isidentifier() for part in name.split(".")):
            fault, fix = f"{name[:80]!r} is not a module's name", "write one dotted name a line"
            if inside is None:
                raise UsageError(fault, fix=fix, path=path, line=number)
            raise _refusal(f"{path}:{number}: {fault}", fix)
        yield name


def _refusal(summary: str, fix: str = "correct it in [tool.updater.wheel]") -> Refusal:
    return Refusal.from_findings([Finding(code=Code.BAD_IMPORT_LIST, summary=summary, fix=fix)])
