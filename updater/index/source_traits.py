"""Signs, in a source archive's build files, that a lock cannot tell the whole truth about it. No code is run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, source_files

_MAX_SCRIPT_SIZE = 2**20
# NVIDIA's backends, which fetch the wheel from NVIDIA's own index.
_STUB_BACKEND = re.compile(rb"""(?m)^\s*build-backend\s*=\s*["'](wheel_stub|nvidia_stub)\b""")
_SYSTEM_NAMES = {"sys.platform", "os.name", "platform.system", "platform.platform", "sysconfig.get_platform"}
_MACHINE_NAMES = {"platform.machine", "platform.processor", "sysconfig.get_platform"}
_DEPENDENCY_ARGUMENTS = {"install_requires", "extras_require"}
_CHANGING_METHODS = {"append", "extend", "insert", "remove", "update", "add"}


@dataclass(frozen=True)
class SourceTraits:
    """What the build files of a source archive show."""

    is_stub: bool = False
    """Its backend downloads a wheel instead of building one."""
    varies_by_system: bool = False
    """Its setup.py chooses dependencies by the OS that it runs on, and not with markers."""
    varies_by_machine: bool = False


def read_source_traits(file: IO[bytes], filename: str, subdirectory: str) -> SourceTraits:
    """Return the traits of a source archive. One that cannot be read has none."""
    try:
        files = source_files(file, filename, ["pyproject.toml", "setup.py"], subdirectory)
    except DAMAGED_ARCHIVE_ERRORS:
        return SourceTraits()
    deciding_names = _names_that_decide_dependencies(files.get("setup.py", b""))
    return SourceTraits(
        is_stub=bool(_STUB_BACKEND.search(files.get("pyproject.toml", b""))),
        varies_by_system=bool(deciding_names & _SYSTEM_NAMES),
        varies_by_machine=bool(deciding_names & _MACHINE_NAMES),
    )


def _names_that_decide_dependencies(script: bytes) -> set[str]:
    """Follow assignments and the conditions around them back from `install_requires`, ignoring scopes."""
    if len(script) > _MAX_SCRIPT_SIZE:
        return set()
    depends_on: dict[str, set[str]] = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _record_dependencies(ast.parse(script), frozenset(), "", depends_on)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()

    reached: set[str] = set()
    pending = list(_DEPENDENCY_ARGUMENTS)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += depends_on.get(name, ())
    return reached


def _record_dependencies(
    node: ast.AST, conditions: frozenset[str], function: str, depends_on: dict[str, set[str]]
) -> None:
    """For each name that is given a value under `node`, note the names in the value and in the enclosing `if`s."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            depends_on.setdefault(alias.asname or alias.name, set()).add(f"{node.module}.{alias.name}")
    elif isinstance(node, ast.If):
        conditions |= _names_in(node.test)
    elif isinstance(node, ast.FunctionDef):
        function = node.name
    for name, value in _assignments(node, function):
        depends_on.setdefault(name, set()).update(conditions, _names_in(value))
    for child in ast.iter_child_nodes(node):
        _record_dependencies(child, conditions, function, depends_on)


def _assignments(node: ast.AST, function: str) -> Iterator[tuple[str, ast.AST]]:
    """Each name that a node sets or adds to, with the value."""
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield _target_name(target), node.value
    elif isinstance(node, ast.AugAssign | ast.AnnAssign) and node.value:
        yield _target_name(node.target), node.value
    elif isinstance(node, ast.Return) and node.value:
        yield function, node.value
    elif isinstance(node, ast.keyword) and node.arg in _DEPENDENCY_ARGUMENTS:
        yield node.arg, node.value
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and key.value in _DEPENDENCY_ARGUMENTS:
                yield str(key.value), value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _CHANGING_METHODS:
        yield _target_name(node.func.value), node


def _target_name(node: ast.AST) -> str:
    """`name` for `name[...]`, but `install_requires` for `arguments["install_requires"]`."""
    while isinstance(node, ast.Subscript):
        if isinstance(node.slice, ast.Constant) and node.slice.value in _DEPENDENCY_ARGUMENTS:
            return str(node.slice.value)
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names_in(node: ast.AST) -> frozenset[str]:
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            names.add(part.id)
        elif isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name):
            names.add(f"{part.value.id}.{part.attr}")
    return frozenset(names)
