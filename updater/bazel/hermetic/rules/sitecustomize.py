"""Does for wheels what Python does only for its own site-packages, where all of them would share one folder.

Each wheel that needs it has a copy in a folder beside its site-packages, and the first copy on sys.path serves all.
"""

from __future__ import annotations

import importlib.util
import site
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_SHARED_INIT = b"# Other wheels may have parts of this package."


class _PartFinder:
    """Adds a plugin's folders to the package of its host, where the host comes first on sys.path."""

    def __init__(self, roots: list[Path]) -> None:
        self._parts = {"": roots}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        parts = [folder / last for folder in self._parts.get(parent, []) if _is_part(folder / last)]
        if not parts:
            return None
        self._parts[name] = parts
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.submodule_search_locations, list):
            known = set(map(Path, spec.submodule_search_locations))
            spec.submodule_search_locations += [str(part) for part in parts if part not in known]
        return spec


def _is_part(folder: Path) -> bool:
    """Whether a folder belongs to a package that its wheel does not own."""
    init = folder / "__init__.py"
    return folder.is_dir() and (not init.exists() or _SHARED_INIT in init.read_bytes())


def _lines(file: Path) -> list[str]:
    lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def _read_startup_files(roots: list[Path]) -> None:
    """From Python 3.15 on, a .start file takes the place of the code in the .pth file of the same name (PEP 829)."""
    starts = [file for root in roots for file in sorted(root.glob("[!.]*.start")) if sys.version_info >= (3, 15)]
    for root in roots:
        for file in sorted(root.glob("[!.]*.pth")):
            if file.with_suffix(".start") in starts:
                sys.path += [str(root / line) for line in _lines(file) if (root / line).exists()]
            # This kind would hide the parts that other wheels add to a namespace package.
            elif not file.name.endswith("-nspkg.pth"):
                site.addpackage(str(root), file.name, None)
    for file in starts:
        import pkgutil
        import traceback

        for entry_point in _lines(file):
            try:
                pkgutil.resolve_name(entry_point)()
            except Exception:
                # Python too reports these, and goes on.
                traceback.print_exc()


def _start() -> None:
    entries = list(dict.fromkeys(sys.path))
    hooks = [entry for entry in entries if Path(entry).name == "updater_startup"]
    roots = [Path(hook).with_name("site-packages") for hook in hooks]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _PartFinder(roots))
    _read_startup_files(roots)

    # This module takes the place of any other sitecustomize, so it runs that one too.
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in entries if entry not in hooks])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_start()
