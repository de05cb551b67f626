"""The lists of requirements in a pyproject.toml, including those in the tables of Poetry, PDM, uv and setuptools."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from updater.commands.init.readers.poetry_versions import poetry_alternatives, poetry_pythons, poetry_specifier
from updater.commands.init.readers.tree import Tree, folders_upward
from updater.model.errors import UsageError
from updater.project.config.table import Table
from updater.project.inputs.other_sources import git_source_url
from updater.project.inputs.pyproject import included_groups
from updater.system.paths import workspace_path

_PYTHON_REQUIRES = re.compile(r"""\bpython_requires *= *["']?([<>=!~][^"'#\n]*)""")


@dataclass(frozen=True, kw_only=True)
class Pyproject:
    """What a pyproject.toml asks for. Each requirement is in PEP 508 form."""

    path: str
    name: str = ""
    """The project's normalized name."""
    is_input: bool = False
    """Whether it has the standard tables, with nothing dynamic, so that `lock` can read it."""
    dependencies: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    included_groups: dict[str, list[str]] = field(default_factory=dict)
    """For each of `groups`, those that it includes."""
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)

    dependency_files: list[str] = field(default_factory=list)
    """The files that setuptools reads dynamic dependencies from."""
    tool_dependencies: list[str] = field(default_factory=list)
    """Poetry's main dependencies, which `lock` does not read."""
    tool_groups: dict[str, list[str]] = field(default_factory=dict)
    """Likewise the groups in the tables of Poetry, PDM and uv."""


def read_pyproject(tree: Tree, path: str) -> Pyproject:
    """Read a pyproject.toml. Raises UsageError if it is not valid."""
    top = tree.toml(path)
    project = top.table("project")
    tool = top.table("tool")
    is_dynamic = "dependencies" in project.strings("dynamic")
    files = tool.table("setuptools").table("dynamic").table("dependencies").strings("file") if is_dynamic else ()
    optional = project.table("optional-dependencies")
    groups = top.table("dependency-groups")
    try:
        return Pyproject(
            path=path,
            name=canonicalize_name(project.string("name")),
            is_input=("project" in top or "dependency-groups" in top or "workspace" in tool.table("uv"))
            and not is_dynamic,
            dependencies=list(project.strings("dependencies")),
            extras={name: list(optional.strings(name)) for name in optional.values},
            groups={name: _only_strings(group) for name, group in groups.values.items()},
            included_groups={name: included_groups(groups, name) for name in groups.values},
            requires_python=SpecifierSet(project.string("requires-python") or _poetry_python(tool.table("poetry"))),
            dependency_files=[workspace_path(tree.root, file, posixpath.dirname(path)) for file in files],
            tool_dependencies=[] if "dependencies" in project else poetry_list(tool.table("poetry"), "dependencies"),
            tool_groups=_tool_groups(tool),
        )
    except (TypeError, ValueError) as error:
        raise UsageError(f"this has a requirement that cannot be read ({error})", path=path) from None


def supported_pythons(tree: Tree, path: str) -> SpecifierSet:
    """Return the requires-python of the nearest project at or above a file. One that cannot be read says nothing."""
    for folder in folders_upward(posixpath.dirname(path)):
        with contextlib.suppress(UsageError, ValueError):
            allowed = read_pyproject(tree, posixpath.join(folder, "pyproject.toml")).requires_python
            for name in "setup.cfg", "setup.py":
                found = _PYTHON_REQUIRES.search(tree.text(posixpath.join(folder, name)))
                allowed = allowed or SpecifierSet(found[1] if found else "")
            if allowed:
                return allowed
    return SpecifierSet()


def _poetry_python(poetry: Table) -> str:
    return poetry_pythons(poetry.table("dependencies").string("python", "*"))


def _only_strings(group: Any) -> list[str]:
    """Leaves out `include-group` tables."""
    return [entry for entry in group if isinstance(entry, str)]


def _tool_groups(tool: Table) -> dict[str, list[str]]:
    poetry = tool.table("poetry")
    groups = {name: poetry_list(table, "dependencies") for name, table in poetry.tables("group").items()}
    dev = [*poetry_list(poetry, "dev-dependencies"), *tool.table("uv").strings("dev-dependencies")]
    groups.setdefault("dev", []).extend(dev)
    pdm = tool.table("pdm").table("dev-dependencies")
    for name in pdm.values:
        folder = posixpath.join(".", posixpath.dirname(tool.path)).rstrip("/")
        requirements = [text.replace("file:///${PROJECT_ROOT}", f"file:{folder}") for text in pdm.strings(name)]
        groups.setdefault(name, []).extend(requirements)
    return {name: requirements for name, requirements in groups.items() if requirements}


def poetry_list(parent: Table, key: str) -> list[str]:
    """Return the requirements in one of Poetry's tables. Raises UsageError at one that has no standard form."""
    table = parent.table(key)
    requirements = []
    for name, value in table.values.items():
        # A value is a constraint, a table, or a list of tables with different markers.
        entries = value if isinstance(value, list) else [value]
        try:
            requirements += [_poetry_requirement(name, entry, table.path) for entry in entries if name != "python"]
        except ValueError as error:
            raise table.error(name, f"{name}: {error}", "write one range, with != for what it leaves out") from None
    return requirements


def _poetry_requirement(name: str, entry: Any, path: str) -> str:
    table = dict(entry) if isinstance(entry, dict) else {"version": str(entry)}
    extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
    # The input must never take a name that has a source of its own from an index.
    location = _poetry_location({key: str(value) for key, value in table.items()}, posixpath.dirname(path))
    version = f" @ {location}" if location else poetry_specifier(str(table.get("version", "*")))
    marker = _poetry_marker(table)
    return f"{name}{extras}{version} ; {marker}" if marker else f"{name}{extras}{version}"


def _poetry_location(table: Mapping[str, str], folder: str) -> str:
    """An input has its paths from the root."""
    if "git" in table:
        return git_source_url(table)
    path = table.get("path") or table.get("file")
    location = posixpath.join(".", posixpath.normpath(posixpath.join(folder, path))) if path else table.get("url", "")
    return f"{location}#subdirectory={table['subdirectory']}" if location and "subdirectory" in table else location


def _poetry_marker(table: Mapping[str, Any]) -> str:
    pythons = [_python_marker(SpecifierSet(text)) for text in poetry_alternatives(str(table.get("python", "*")))]
    clauses = []
    if all(pythons):
        clauses.append(pythons[0] if len(pythons) == 1 else f"({' or '.join(pythons)})")
    if "platform" in table:
        platforms = [f'sys_platform == "{name.strip()}"' for name in re.split(r"\|\|?", table["platform"])]
        clauses.append(platforms[0] if len(platforms) == 1 else f"({' or '.join(platforms)})")
    if "markers" in table:
        clauses.append(f"({table['markers']})")
    return " and ".join(clauses)


def _python_marker(allowed: SpecifierSet) -> str:
    """To Poetry, 3.9 stands for all its patch releases."""
    clauses = []
    for specifier in sorted(allowed, key=str):
        variable = "python_version" if specifier.version.count(".") < 2 else "python_full_version"
        clauses.append(f'{variable} {specifier.operator} "{specifier.version}"')
    return " and ".join(clauses)
