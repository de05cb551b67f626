"""The lists of requirements in a pyproject.toml, including those in the tables of Poetry, PDM, uv and setuptools."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import SpecifierSet

from updater.commands.init.readers.poetry_versions import poetry_specifier
from updater.commands.init.readers.tree import Tree, folders_upward
from updater.model.errors import UsageError
from updater.project.config.table import Table
from updater.project.inputs.other_sources import git_source_url
from updater.system.paths import workspace_path

_PYTHON_REQUIRES = re.compile(r"""\bpython_requires *= *["']?([<>=!~][^"'#\n]*)""")


@dataclass(frozen=True, kw_only=True)
class Pyproject:
    """What a pyproject.toml asks for. Each requirement is in PEP 508 form."""

    path: str
    is_input: bool = False
    """Whether it has the standard tables, with nothing dynamic, so that `lock` can read it."""
    dependencies: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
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
    try:
        return Pyproject(
            path=path,
            is_input=("project" in top or "dependency-groups" in top or "workspace" in tool.table("uv"))
            and not is_dynamic,
            dependencies=list(project.strings("dependencies")),
            extras={name: list(optional.strings(name)) for name in optional.values},
            groups={name: _only_strings(group) for name, group in top.table("dependency-groups").values.items()},
            requires_python=SpecifierSet(project.string("requires-python") or _poetry_python(tool.table("poetry"))),
            dependency_files=[workspace_path(tree.root, file, posixpath.dirname(path)) for file in files],
            tool_dependencies=[] if "dependencies" in project else _poetry_list(tool.table("poetry"), "dependencies"),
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
    return poetry_specifier(poetry.table("dependencies").string("python", "*"))


def _only_strings(group: Any) -> list[str]:
    """Leaves out `include-group` tables."""
    return [entry for entry in group if isinstance(entry, str)]


def _tool_groups(tool: Table) -> dict[str, list[str]]:
    poetry = tool.table("poetry")
    groups = {name: _poetry_list(table, "dependencies") for name, table in poetry.tables("group").items()}
    dev = [*_poetry_list(poetry, "dev-dependencies"), *tool.table("uv").strings("dev-dependencies")]
    groups.setdefault("dev", []).extend(dev)
    pdm = tool.table("pdm").table("dev-dependencies")
    for name in pdm.values:
        groups.setdefault(name, []).extend(pdm.strings(name))
    return {name: requirements for name, requirements in groups.items() if requirements}


def _poetry_list(parent: Table, key: str) -> list[str]:
    requirements: list[str] = []
    for name, value in parent.table(key).values.items():
        if name != "python":
            requirements += _poetry_requirements(name, value)
    return requirements


def _poetry_requirements(name: str, value: Any) -> Iterator[str]:
    """A value is a constraint, a table, or a list of tables with different markers."""
    for entry in value if isinstance(value, list) else [value]:
        table = dict(entry) if isinstance(entry, dict) else {"version": str(entry)}
        extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
        # The input must never take a name that has a source of its own from an index.
        texts = {key: str(value) for key, value in table.items()}
        location = table.get("url") or table.get("path") or ("git" in table and git_source_url(texts))
        version = f" @ {location}" if location else poetry_specifier(str(table.get("version", "*")))
        marker = _poetry_marker(table)
        yield f"{name}{extras}{version} ; {marker}" if marker else f"{name}{extras}{version}"


def _poetry_marker(table: Mapping[str, Any]) -> str:
    clauses = []
    for specifier in sorted(SpecifierSet(poetry_specifier(str(table.get("python", "*")))), key=str):
        variable = "python_version" if specifier.version.count(".") < 2 else "python_full_version"
        clauses.append(f'{variable} {specifier.operator} "{specifier.version}"')
    if "platform" in table:
        clauses.append(f'sys_platform == "{table["platform"]}"')
    if "markers" in table:
        clauses.append(f"({table['markers']})")
    return " and ".join(clauses)
