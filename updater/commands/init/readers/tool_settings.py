"""The settings of uv, Poetry, PDM and a lock's command that change versions or builds, all under uv's names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from updater.commands.init.evidence import Origin
from updater.commands.init.readers.pyproject import poetry_list, read_pyproject
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.tree import Tree, requirement_extras, requirement_name
from updater.model.dependency import Dependency, parse_dependency
from updater.model.lock import Pin
from updater.project.config.table import Table
from updater.project.inputs.other_sources import read_other_sources
from updater.project.inputs.pyproject import uv_tables
from updater.project.inputs.uv_settings import is_uv_default
from updater.system.paths import is_folder, is_inside_workspace, workspace_path

_UV_NAME_LISTS = "no-binary-package", "no-build-isolation-package", "environments"
_UV_TABLES = (
    *("config-settings", "config-settings-package", "exclude-newer-package", "extra-build-dependencies"),
    *("extra-build-variables", "prerelease-package"),
)
_OPTION_KEYS = {"--no-binary": "no-binary-package", "--prune": "exclude-dependencies"}


class Setting(NamedTuple):
    """One setting of another tool."""

    key: str
    """Its name in [tool.uv]. A few that uv has no name for are made up in the same style."""
    value: Any
    origin: Origin
    spelling: str
    """Its name in the project's file."""

    @classmethod
    def at(cls, table: Table, spelling: str, key: str, value: Any) -> Setting:
        """Return the setting that a key of a table stands for."""
        return cls(key, value, Origin(table.path, table.line(spelling)), spelling)


def command_settings(tree: Tree, recipe: Recipe) -> Iterator[Setting]:
    """Yield the options of the command or the rule that wrote a lock."""
    folders = _folders(tree, [text for option, text in recipe.options if option == "--find-links"], base="")
    yield Setting("find-links", folders, recipe.origin, "--find-links")
    for option, text in recipe.options:
        # To an old pip-compile, --no-index meant only that the lock should not name the index.
        if option == "--find-links" or (option == "--no-index" and not folders):
            continue
        key = _OPTION_KEYS.get(option, option.removeprefix("--"))
        name, _, assigned = text.partition("=")
        value: Any = text or True
        if option == "--pre":
            key, value = "prerelease", "allow"
        elif key in ("no-binary-package", "exclude-dependencies", "no-emit-package"):
            value = _names(text)
        elif key in ("exclude-newer-package", "prerelease-package"):
            value = {name: assigned}
        elif key == "config-setting":
            key, value = "config-settings", {name: assigned}
        elif key == "config-settings-package":
            package, _, name = name.partition(":")
            value = {package: {name: assigned}}
        if not is_uv_default(key, value):
            yield Setting(key, value, recipe.origin, option)


def uv_settings(tree: Tree, path: str) -> Iterator[Setting]:
    """Yield those for a project, the ones that win last. This and the functions below raise UsageError."""
    own, beside, *workspace = uv_tables(tree.root, tree.toml(path))
    for table in own, *workspace, beside, own.table("pip"), beside.table("pip"):
        for key, value in table.values.items():
            if is_uv_default(key, value):
                continue
            if key == "no-binary":
                yield Setting.at(table, key, "no-binary-package", [":all:"] if value is True else table.strings(key))
            elif key == "find-links":
                yield Setting.at(table, key, key, _folders(tree, table.strings(key), posixpath.dirname(table.path)))
            elif key in _UV_NAME_LISTS:
                yield Setting.at(table, key, key, table.strings(key))
            else:
                yield Setting.at(table, key, key, table.table(key).values if key in _UV_TABLES else value)
        for index in table.array_of_tables("index"):
            if "exclude-newer" in index:
                cutoffs = {index.string("url"): index.values["exclude-newer"]}
                yield Setting.at(index, "exclude-newer", "exclude-newer-index", cutoffs)


def pip_tools_settings(tree: Tree, path: str) -> Iterator[Setting]:
    """Yield those in [tool.pip-tools], or in the .pip-tools.toml that takes its place."""
    own_file = posixpath.join(posixpath.dirname(path), ".pip-tools.toml")
    settings = tree.toml(own_file if tree.exists(own_file) else path).table("tool").table("pip-tools")
    for table in settings, settings.table("compile"):
        if table.flag("pre"):
            yield Setting.at(table, "pre", "prerelease", "allow")


def pdm_settings(tree: Tree, path: str, pins: list[Pin]) -> Iterator[Setting]:
    """Yield those in [tool.pdm.resolution]. `pins` tell which extras of a package are in use."""
    table = tree.toml(path).table("tool").table("pdm").table("resolution")
    if "overrides" in table:
        overrides = table.string_table("overrides")
        lines = [
            _pdm_override(name, value, _extras_in_use(tree, path, name, pins)) for name, value in overrides.items()
        ]
        yield Setting.at(table, "overrides", "override-dependencies", lines)
    if "excludes" in table:
        yield Setting.at(table, "excludes", "exclude-dependencies", list(table.strings("excludes")))
    if "allow-prereleases" in table:
        mode = "allow" if table.flag("allow-prereleases") else "disallow"
        yield Setting.at(table, "allow-prereleases", "prerelease", mode)
    if "exclude-newer" in table:
        # To PDM a date means its start, and to uv its end.
        cutoff = re.sub(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", r"\g<0>T00:00:00Z", str(table.values["exclude-newer"]))
        yield Setting.at(table, "exclude-newer", "exclude-newer", cutoff)
    if "no-binary" in table:
        yield Setting.at(table, "no-binary", "no-binary-package", _names(",".join(table.strings("no-binary"))))
    if table.values.get("prefer-binary"):
        yield Setting.at(table, "prefer-binary", "prefer-binary", True)


def poetry_settings(tree: Tree, path: str) -> Iterator[Setting]:
    """Yield those in [tool.poetry], and in the poetry.toml beside it."""
    document = tree.toml(path)
    poetry = document.table("tool").table("poetry")
    builds = poetry.table("build-constraints")
    if builds.values:
        # Ours of that name hold for every build, and these for one package's.
        tools = {package: poetry_list(builds, package) for package in builds.values}
        yield Setting.at(poetry, "build-constraints", "extra-build-dependencies", tools)
    if "dependencies" in document.table("project"):
        # Beside the standard table, Poetry's own only narrows what is locked.
        texts = [text for text in poetry_list(poetry, "dependencies") if " @ " not in text]
        dependencies = [poetry.convert("dependencies", parse_dependency, text) for text in texts]
        bounds = [str(replace(each, extras=frozenset())) for each in dependencies if each.specifier]
        yield Setting.at(poetry, "dependencies", "constraint-dependencies", bounds)
    groups = [group.table("dependencies") for group in poetry.tables("group").values()]
    for table in poetry.table("dependencies"), poetry.table("dev-dependencies"), *groups:
        for name, entry in table.values.items():
            if isinstance(entry, dict) and "allow-prereleases" in entry:
                modes = {name: "allow" if entry["allow-prereleases"] else "disallow"}
                yield Setting("prerelease-package", modes, Origin(path, table.line(name)), "allow-prereleases")
    yield from _poetry_configuration(tree.toml(posixpath.join(posixpath.dirname(path), "poetry.toml")), document)


def _poetry_configuration(configuration: Table, project: Table) -> Iterator[Setting]:
    solver, installer = configuration.table("solver"), configuration.table("installer")
    if solver.values.get("min-release-age"):
        yield Setting.at(solver, "min-release-age", "exclude-newer", f"{solver.values['min-release-age']} days")
        key = "min-release-age-exclude"
        yield Setting.at(solver, key, "exclude-newer-package", dict.fromkeys(_listed(solver, key), False))
        key = "min-release-age-exclude-source"
        urls = {index.name.lower(): index.url for index in read_other_sources(project, []).indexes}
        exempt = [urls.get(source.lower(), source) for source in _listed(solver, key)]
        yield Setting.at(solver, key, "exclude-newer-index", dict.fromkeys(exempt, False))
    yield Setting.at(installer, "no-binary", "no-binary-package", _listed(installer, "no-binary"))
    key = "build-config-settings"
    yield Setting.at(installer, key, "config-settings-package", installer.table(key).values)


def _folders(tree: Tree, locations: Iterable[str], base: str) -> list[str]:
    """Those that are folders of the project, from its root. A page on the web is an index."""
    paths = [workspace_path(tree.root, location, base) for location in locations if "://" not in location]
    return [path for path in paths if is_inside_workspace(path) and is_folder(tree.root / path)]


def _listed(table: Table, key: str) -> list[str]:
    """Poetry takes a list, one string with commas, or true for all."""
    if isinstance(table.values.get(key), bool):
        return [":all:"] if table.values[key] else []
    return _names(",".join(table.strings(key)))


def _names(text: str) -> list[str]:
    return [name for name in text.replace(",", " ").split() if name != ":none:"]


def _pdm_override(name: str, value: str, extras: frozenset[str]) -> str:
    """PDM's override leaves the extras as they are asked for, and ours replaces them."""
    package = Dependency(canonicalize_name(name), extras)
    if "://" in value:
        return f"{package} @ {value}"
    return f"{package}=={value}" if value[:1].isdigit() else f"{package}{value.removeprefix('*')}"


def _extras_in_use(tree: Tree, path: str, name: str, pins: list[Pin]) -> frozenset[str]:
    name = canonicalize_name(name)
    extras = {extra for pin in pins if pin.name == name for extra in pin.extras}
    for text in read_pyproject(tree, path).dependencies:
        if requirement_name(text) == name:
            extras |= requirement_extras(text)
    return frozenset(extras)
