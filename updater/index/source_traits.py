"""Signs, in a source archive's build files, that a lock cannot tell the whole truth about it. No code is run."""

from __future__ import annotations

import ast
import contextlib
import posixpath
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import IO

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, source_files
from updater.model.dependency import Dependency, parse_dependency
from updater.model.errors import UsageError
from updater.model.values import dataclass
from updater.project.config.table import parse_toml
from updater.system.text import decode

_MAX_SCRIPT_SIZE = 2**20
# NVIDIA's backends, which fetch the wheel from NVIDIA's own index.
_STUB_BACKENDS = "wheel_stub", "nvidia_stub"
_SYSTEM_NAMES = {"sys.platform", "os.name", "platform.system", "platform.platform", "sysconfig.get_platform"}
_MACHINE_NAMES = {"platform.machine", "platform.processor", "sysconfig.get_platform"}
_PYTHON_NAMES = {"sys.version_info", "sys.version", "sys.hexversion", "platform.python_version"}
_MAX_IMPORT_DEPTH = 3
_DEPENDENCY_ARGUMENTS = {"install_requires", "extras_require"}
_CHANGING_METHODS = {"append", "extend", "insert", "remove", "update", "add"}
_PARSER_LOCK = threading.Lock()
"""On Python 3.11, `ast.parse` raises SystemError if another thread calls it in the meantime."""


@dataclass(frozen=True)
class SourceTraits:
    """What the build files of a source archive show."""

    is_stub: bool = False
    """Its backend downloads a wheel instead of building one."""
    has_static_dependencies: bool = False
    """They are in the `[project]` table, which no backend may change (PEP 621)."""
    varies_by_system: bool = False
    """Its build chooses dependencies by the OS that it runs on, and not with markers."""
    varies_by_machine: bool = False
    varies_by_python: bool = False
    build_requires: tuple[Dependency, ...] = ()
    """`build-system.requires`."""


def read_source_traits(file: IO[bytes], filename: str, subdirectory: str, *, with_extras: bool = False) -> SourceTraits:
    """Return the traits of a source archive. The dependencies of its extras count only `with_extras`.

    An archive that cannot be read has none, and fails as soon as it is built.
    """

    def read(paths: Collection[str]) -> dict[str, bytes]:
        return source_files(file, filename, paths, subdirectory)

    try:
        files = read(["pyproject.toml", "setup.py"])
        pyproject = parse_toml(decode(files.get("pyproject.toml", b""), "pyproject.toml"), "pyproject.toml")
        build_system = pyproject.table("build-system")
        backend = build_system.string("build-backend").partition(":")[0]
        is_stub = backend.partition(".")[0] in _STUB_BACKENDS
        build_requires = _parse_requirements(build_system.strings("requires"))
        dynamic = {"dependencies", "optional-dependencies"} if with_extras else {"dependencies"}
        if "project" in pyproject and dynamic.isdisjoint(pyproject.table("project").strings("dynamic")):
            return SourceTraits(is_stub=is_stub, has_static_dependencies=True, build_requires=build_requires)

        arguments = _DEPENDENCY_ARGUMENTS if with_extras else {"install_requires"}
        names = _names_that_decide(arguments, files.get("setup.py", b""), read)
        if "backend-path" in build_system:
            # A backend of the project's own may use a name in any way, so every one counts.
            for script in read(_module_paths([backend], build_system.strings("backend-path"))).values():
                names |= _names_in(_parse(script))
    except (UsageError, *DAMAGED_ARCHIVE_ERRORS):
        return SourceTraits()
    return SourceTraits(
        is_stub=is_stub,
        varies_by_system=bool(names & _SYSTEM_NAMES),
        varies_by_machine=bool(names & _MACHINE_NAMES),
        varies_by_python=bool(names & _PYTHON_NAMES),
        build_requires=build_requires,
    )


def _parse_requirements(requirements: Iterable[str]) -> tuple[Dependency, ...]:
    """One that is not valid fails the build, with a message. A URL may have a login."""
    dependencies = set()
    for text in requirements:
        with contextlib.suppress(ValueError):
            dependencies.add(parse_dependency(text.strip()))
    return tuple(sorted((replace(dependency, url="") for dependency in dependencies), key=str))


def _names_that_decide(
    arguments: Collection[str], script: bytes, read: Callable[[Collection[str]], dict[str, bytes]]
) -> set[str]:
    """Follow assignments and the conditions around them back from arguments of `setup`, ignoring scopes.

    A name that is imported from another file of the archive is followed into that file.
    """
    depends_on: dict[str, set[str]] = {}
    scripts = [script]
    reached: set[str] = set()
    modules_read = set(sys.stdlib_module_names)
    for _depth in range(_MAX_IMPORT_DEPTH + 1):
        for text in scripts:
            _record_dependencies(_parse(text), frozenset(), "", depends_on)
        reached = _reachable(arguments, depends_on)
        modules = {name.rpartition(".")[0] for name in reached if "." in name} - modules_read
        if not modules:
            break
        modules_read |= modules
        scripts = list(read(_module_paths(modules, [".", "src"])).values())
        for name in reached:
            module, _, attribute = name.rpartition(".")
            if module in modules:
                depends_on.setdefault(name, set()).add(attribute)
    return reached


def _reachable(start: Iterable[str], depends_on: Mapping[str, set[str]]) -> set[str]:
    reached: set[str] = set()
    pending = list(start)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += depends_on.get(name, ())
    return reached


def _module_paths(modules: Iterable[str], folders: Iterable[str]) -> list[str]:
    stems = [posixpath.join(folder, module.replace(".", "/")) for module in modules for folder in folders]
    return [path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")]


def _parse(script: bytes) -> ast.AST:
    """A script that this Python cannot parse counts as empty."""
    with _PARSER_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(script if len(script) <= _MAX_SCRIPT_SIZE else "")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse("")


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
