"""Files that get into a wheel from a build folder that was not clean."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.wheeltest.modules import ModuleTree, is_helper_path, module_name
from updater.wheeltest.wheel import SITE, Wheel, display_path

_LITTER = re.compile(
    r"(\.(orig|rej|swp|swo|(c|cc|cpp)\.(o|obj))|~|/\.DS_Store|/Thumbs\.db|/\.coverage)$"
    r"|/(\.git|\.hg|\.mypy_cache|\.pytest_cache|\.ruff_cache|\.ipynb_checkpoints|CMakeFiles)/"
    rf"|^{SITE}/(build/(lib|temp|bdist)[^/]*|[^/]+\.egg-info)/"
)
_BUILT_FOR = re.compile(r"\.(?:cpython-|cp)(3\d+)[a-z]*-[\w-]+\.(?:so|pyd)$")


def is_litter(path: str) -> bool:
    """Return whether a file is one that an editor, a tool or Python itself leaves behind."""
    return bool(_LITTER.search(path)) or "/__pycache__/" in path


def leftover_findings(wheel: Wheel) -> Iterator[Finding]:
    """Yield a warning for each kind of leftover."""
    # Tests of tools have such files on purpose.
    paths = [path for path in wheel.files if not is_helper_path(path, wheel.name)]
    kinds = {
        "bytecode from the build, which may be stale": _bytecode(wheel, paths),
        "a module that a package of the same name hides": _hidden_modules(paths),
        "an extension module for another Python": _other_builds(wheel, paths),
        "files of an editor or a build tool": [path for path in paths if _LITTER.search(path)],
    }
    for kind, found in kinds.items():
        if found:
            yield Finding(
                code=Code.LEFTOVER,
                summary=f"it has {kind}: {abbreviate([display_path(path) for path in found])}",
                fix="delete the build folder, or build from a clean checkout",
                severity="warning",
            )


def _bytecode(wheel: Wheel, paths: list[str]) -> list[str]:
    """A package that is released with no source has its bytecode in place of it."""
    has_source = any(path.endswith(".py") for path in wheel.files)
    return [path for path in paths if path.endswith((".pyc", ".pyo")) and (has_source or "/__pycache__/" in path)]


def _hidden_modules(paths: list[str]) -> list[str]:
    packages = ModuleTree.from_paths(paths).packages
    return [path for path in paths if module_name(path) in packages]


def _other_builds(wheel: Wheel, paths: list[str]) -> list[str]:
    """Those beside the right build. With none beside it, the wheel does not fit its tag."""
    pythons = {tag.interpreter.removeprefix("cp") for tag in wheel.tags if tag.abi.startswith("cp")}
    builds = {path: found[1] for path in paths if (found := _BUILT_FOR.search(posixpath.basename(path)))}
    fitting = {module_name(path) for path, python in builds.items() if python in pythons}
    return [path for path, python in builds.items() if python not in pythons and module_name(path) in fitting]
