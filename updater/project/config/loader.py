"""[tool.updater]: finding it, and reading its sets and indexes.

The reader of each optional table is imported only if the table is there, since imports are most of a `check`.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from dataclasses import field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.risks import AcceptedRisks
from updater.model.target import DEFAULT_SET
from updater.model.values import dataclass
from updater.project.config import builds, dependencies, values
from updater.project.config.indexes import TABLE_NAME, Index, read_default_index, read_indexes
from updater.project.config.sets import LockSet, LockSpec
from updater.project.config.table import Table, parse_toml, suggest_spelling
from updater.system.text import read_text

if TYPE_CHECKING:
    from updater.project.config.bazel import BazelSettings

ENGINES = ("builtin", "uv", "pip-tools")
RESOLUTIONS = ("highest", "lowest-direct", "lowest")
DEFAULT_INPUT = "lockfiles/requirements.in"
DEFAULT_OUTPUT = "lockfiles/requirements_lock_{python}.txt"
ARCHIVE_LOCK = "lockfiles/archives.lock"
MAX_CONFIG_SIZE = 2**20

# The fields of LockSet whose keys are not simply their names with dashes.
_KEYS_OF_FIELD = {
    "name": [],
    "config_name": [],
    "bound_indexes": [],
    "match_runtime": [],
    "pythons": ["python"],
    "platforms": ["platforms", "glibc", "macos"],
    "inputs": ["input"],
    "all_hashes": ["hashes"],
}
_SET_KEYS = {
    key
    for set_field in fields(LockSet)
    for key in _KEYS_OF_FIELD.get(set_field.name, [set_field.name.replace("_", "-")])
}
_INHERITED_KEYS = _SET_KEYS - {"output"}
# The table of a named set may also have these, which `read_bazel` reads.
_BAZEL_SET_KEYS = {"dev-dependency", "hub", "pip-parse"}
_TABLES = {"indexes", "sets", "bazel", "archives", "wheel", "audit"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Config:
    """A workspace's validated configuration."""

    root: Path
    name: str
    """The name of the configuration file, which is in the root."""
    table: Table = field(repr=False)
    """[tool.updater] itself, for the commands that read a table of their own, and for line numbers."""
    sets: dict[str, LockSet]
    bazel: BazelSettings | None
    drafts: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The texts of edited inputs and Bazel files that have not been saved, by path. They stand for the files."""

    @property
    def warnings(self) -> list[Finding]:
        """Settings that are accepted and are probably mistakes."""
        return list(_selections_with_no_pyproject(self))

    @property
    def accept(self) -> AcceptedRisks:
        """The risks that are accepted where no one set is concerned."""
        return self.sets[DEFAULT_SET].accept

    @property
    def text(self) -> str:
        """The whole configuration file."""
        return self.table.text

    @property
    def locks(self) -> list[LockSpec]:
        """The locks of all sets."""
        return [spec for lock_set in self.sets.values() for spec in lock_set.locks]

    def with_header(self, text: str) -> str:
        """Return the text of a generated file with the `header` setting, if there is one, on top as a comment."""
        header = self.sets[DEFAULT_SET].header
        return "\n".join([*header, "", text]) if header else text

    def table_of(self, set_name: str) -> Table:
        """Return a set's table, with only the keys that it sets itself."""
        if set_name == DEFAULT_SET:
            return self.table
        return self.table.table("sets").table(set_name)

    def settings_of(self, set_name: str) -> Table:
        """Return a set's table with the keys that it inherits. Errors point to where a key is written."""
        return self.table_of(set_name).inheriting(self.table, _INHERITED_KEYS)

    def lock_set(self, name: str) -> LockSet:
        """Return the set that the user named. Raises UsageError if there is none."""
        if name not in self.sets:
            fix = suggest_spelling(name, self.sets)
            raise UsageError(f"there is no set {name!r}", path=self.name, fix=fix)
        return self.sets[name]


def nearest_config(start: Path) -> Path | None:
    """Return the nearest pyproject.toml that has [tool.updater], in `start` or above it, if there is one."""
    for folder in start, *start.parents:
        text = read_text(folder, "pyproject.toml", MAX_CONFIG_SIZE)
        # Another project's file is not parsed, so that an error in it does not stop us.
        if text and "updater" in text and "updater" in parse_toml(text, "pyproject.toml").table("tool"):
            return folder / "pyproject.toml"
    return None


def find_config(start: Path) -> Path:
    """Return `nearest_config`. Raises UsageError if there is none."""
    file = nearest_config(start)
    if file is None:
        raise UsageError("no pyproject.toml here or above has a [tool.updater] table", fix="updater init")
    return file


def load_config(file: Path | None = None, *, default_python: str = "") -> Config:
    """Read a configuration file, or else the nearest one to the working directory."""
    file = file.absolute() if file else find_config(Path.cwd())
    log.debug("reading the configuration from %s", file)
    text = read_text(file.parent, file.name, MAX_CONFIG_SIZE)
    if text is None:
        raise UsageError("there is no such configuration file", path=file.name)
    return parse_config(text, file.parent.resolve(), file.name, default_python=default_python)


def parse_config(text: str, root: Path, name: str = "pyproject.toml", *, default_python: str = "") -> Config:
    """Validate the text of a configuration file that is, or would be, at `root / name`.

    A command that locks nothing may give a `default_python`, so that the key `python` is not needed.
    """
    tool = parse_toml(text, name).table("tool").table("updater")
    tool.allow_only(_SET_KEYS | _TABLES)
    if "python" not in tool and not default_python:
        raise tool.error("", "[tool.updater] must say which Pythons to lock", 'add python = ["3.12"]')

    indexes = read_indexes(tool, set_names=[DEFAULT_SET, *tool.tables("sets")])
    defaults = replace(tool, values={"python": [default_python], **tool.values})
    sets = {DEFAULT_SET: _read_set(DEFAULT_SET, defaults, root, indexes)}
    for set_name, table in sorted(tool.tables("sets").items()):
        if set_name == DEFAULT_SET or not TABLE_NAME.fullmatch(set_name):
            raise table.error("", f"a set cannot be called {set_name!r}", "use letters, digits, - and _")
        table.allow_only(_SET_KEYS | _BAZEL_SET_KEYS)
        sets[set_name] = _read_set(set_name, table.inheriting(defaults, _INHERITED_KEYS), root, indexes)

    config = Config(root=root, name=name, table=tool, sets=sets, bazel=_read_bazel_tables(tool))
    _refuse_shared_paths(config)
    _validate_command_tables(tool)
    return config


def _read_bazel_tables(tool: Table) -> BazelSettings | None:
    if "bazel" not in tool and not tool.tables("archives"):
        return None
    from updater.project.config.bazel import read_bazel

    return read_bazel(tool)


def _validate_command_tables(tool: Table) -> None:
    """Every command reports a mistyped key, not only the one that uses the table."""
    if "wheel" in tool:
        from updater.project.config.wheel import read_wheel

        read_wheel(tool)
    if "audit" in tool:
        from updater.project.config.audit import read_audit

        read_audit(tool)


def _read_set(name: str, table: Table, root: Path, indexes: tuple[Index, ...]) -> LockSet:
    default_output = DEFAULT_OUTPUT if name == DEFAULT_SET else f"lockfiles/{name}_lock_{{python}}.txt"
    return LockSet(
        name=name,
        pythons=values.read_pythons(table),
        platforms=values.read_platforms(table),
        inputs=values.read_paths(table, "input", root, default=[DEFAULT_INPUT]),
        extras=table.strings("extras"),
        groups=table.strings("groups"),
        constraints=values.read_paths(table, "constraints", root),
        constraint_dependencies=dependencies.read_requirement_texts(table, "constraint-dependencies"),
        override_dependencies=dependencies.read_requirement_texts(table, "override-dependencies"),
        exclude_dependencies=dependencies.read_exclusions(table, "exclude-dependencies"),
        dependency_metadata=dependencies.read_declared_metadata(table, "dependency-metadata"),
        build_constraint_dependencies=builds.read_build_constraints(table, "build-constraint-dependencies"),
        extra_build_dependencies=builds.read_extra_build_dependencies(table, "extra-build-dependencies"),
        match_runtime=builds.read_match_runtime(table, "extra-build-dependencies"),
        extra_build_variables=builds.read_build_variables(table, "extra-build-variables"),
        config_settings_package=builds.read_config_settings(table, "config-settings-package"),
        members=table.list_items("members"),
        output=values.read_output(table, root, default_output),
        header=values.read_header(table, "header"),
        free_threaded_suffix=values.read_suffix(table, "free-threaded-suffix", "_ft"),
        index=read_default_index(table),
        bound_indexes=tuple(index for index in indexes if not index.sets or name in index.sets),
        allow_sdist=values.read_name_patterns(table, "allow-sdist"),
        allow_yanked=values.read_name_patterns(table, "allow-yanked"),
        all_hashes=table.choice("hashes", ("targets", "all"), "targets") == "all",
        engine=table.choice("engine", ENGINES, "builtin"),
        resolution=table.choice("resolution", RESOLUTIONS, "highest"),
        align=values.read_alignment(table, "align"),
        cooldown=values.read_duration(table, "cooldown"),
        exclude_newer=values.read_timestamp(table, "exclude-newer"),
        exclude_newer_package=values.read_package_cutoffs(table, "exclude-newer-package"),
        cooldown_exempt=values.read_name_patterns(table, "cooldown-exempt"),
        accept=values.read_accepted_risks(table, "accept"),
        config_name=table.path,
    )


def _refuse_shared_paths(config: Config) -> None:
    """Refuse a lock whose path is that of another set's lock, or of an input of its own set."""
    by_path: dict[str, LockSpec] = {}
    for spec in config.locks:
        table = config.table_of(spec.set_name)
        if spec.path in (config.name, *config.sets[spec.set_name].inputs):
            raise table.error("output", f"the lock {spec.path} would overwrite an input")
        other = by_path.setdefault(spec.path, spec)
        if other.header != spec.header:
            message = f"{other.target_ids[0]} and {spec.target_ids[0]} would both write {spec.path}"
            raise table.error("output", message, "give each set its own output")


def _selections_with_no_pyproject(config: Config) -> Iterator[Finding]:
    """`extras` and `groups` select from TOML inputs. Sets inherit them, so one such set is enough."""
    for key in "extras", "groups":
        is_used_by_line: dict[int | None, bool] = {}
        for name, lock_set in config.sets.items():
            settings = config.settings_of(name)
            if settings.strings(key):
                has_pyproject = any(path.endswith(".toml") for path in (*lock_set.inputs, *lock_set.constraints))
                line = settings.line(key)
                is_used_by_line[line] = is_used_by_line.get(line, False) or has_pyproject
        for line, is_used in is_used_by_line.items():
            if not is_used:
                yield Finding(
                    code=Code.UNUSED_SETTING,
                    severity="warning",
                    summary=f"{key} has no effect, since no input is a pyproject.toml",
                    fix=f"add the pyproject.toml to input, or delete {key}",
                    path=config.name,
                    line=line,
                )
