"""[tool.updater]: finding it, and reading its sets and indexes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.errors import UsageError
from updater.model.patterns import NamePatterns
from updater.model.target import DEFAULT_MIN_VERSIONS, DEFAULT_SET, PLATFORMS, Platform, Python
from updater.project.config.audit import read_audit
from updater.project.config.bazel import BazelSettings, read_bazel
from updater.project.config.sets import Index, LockSet, LockSpec
from updater.project.config.table import Table, parse_toml, suggest_spelling
from updater.project.config.wheel import read_wheel
from updater.system.paths import is_inside_workspace, workspace_path
from updater.system.text import read_text

ENGINES = ("uv", "pip-tools")
DEFAULT_INPUT = "lockfiles/requirements.in"
DEFAULT_OUTPUT = "lockfiles/requirements_lock_{python}.txt"
MAX_CONFIG_SIZE = 2**20

_SET_KEYS = {
    *("python", "platforms", "glibc", "macos", "input", "extras", "groups", "constraints", "output"),
    *("free-threaded-suffix", "index", "allow-sdist", "allow-yanked", "hashes", "engine", "align"),
    *("cooldown", "exclude-newer", "cooldown-exempt"),
}
_TABLES = {"indexes", "sets", "bazel", "archives", "wheel", "audit"}
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Config:
    root: Path
    name: str
    """The configuration's file, in the root."""
    table: Table = field(repr=False)
    """[tool.updater] itself, for the commands that read a table of their own, and for line numbers."""
    sets: dict[str, LockSet]
    bazel: BazelSettings | None

    @property
    def text(self) -> str:
        return self.table.text

    @property
    def locks(self) -> list[LockSpec]:
        return [spec for lock_set in self.sets.values() for spec in lock_set.locks]

    def table_of(self, set_name: str) -> Table:
        return self.table if set_name == DEFAULT_SET else self.table.table("sets").table(set_name)

    def lock_set(self, name: str) -> LockSet:
        if name not in self.sets:
            raise UsageError(f"there is no set {name!r}", path=self.name, fix=suggest_spelling(name, self.sets))
        return self.sets[name]


def find_config(start: Path) -> Path:
    """The nearest pyproject.toml that has [tool.updater]."""
    for folder in start, *start.parents:
        text = read_text(folder, "pyproject.toml", MAX_CONFIG_SIZE)
        if text and "updater" in text and "updater" in parse_toml(text, "pyproject.toml").table("tool"):
            return folder / "pyproject.toml"
    raise UsageError("no pyproject.toml here or above has a [tool.updater] table", fix="updater init")


def load_config(file: Path | None = None) -> Config:
    file = file.absolute() if file else find_config(Path.cwd())
    text = read_text(file.parent, file.name, MAX_CONFIG_SIZE)
    if text is None:
        raise UsageError("there is no such configuration file", path=file.name)
    return parse_config(text, file.parent.resolve(), file.name)


def parse_config(text: str, root: Path, name: str = "pyproject.toml") -> Config:
    tool = parse_toml(text, name).table("tool").table("updater")
    tool.allow_only(_SET_KEYS | _TABLES)
    if "python" not in tool:
        raise tool.error("", "[tool.updater] must say which Pythons to lock", 'add python = ["3.12"]')
    indexes = tuple(_read_index(*each) for each in sorted(tool.tables("indexes").items()))
    sets = {DEFAULT_SET: _read_set(DEFAULT_SET, tool, tool, root, indexes)}
    for set_name, table in sorted(tool.tables("sets").items()):
        if set_name == DEFAULT_SET or not _NAME.fullmatch(set_name):
            raise table.error("", f"a set cannot be called {set_name!r}", "use letters, digits, - and _")
        table.allow_only(_SET_KEYS)
        sets[set_name] = _read_set(set_name, table, tool, root, indexes)
    config = Config(root, name, tool, sets, read_bazel(tool))
    _refuse_shared_paths(config)
    # Every command reports a mistyped key, not only the one that uses the table.
    read_wheel(tool)
    read_audit(tool)
    return config


def _read_index(name: str, table: Table) -> Index:
    table.allow_only({"url", "packages"})
    if not _NAME.fullmatch(name):
        raise table.error("", f"an index cannot be called {name!r}", "use letters, digits, - and _")
    if not table.string("url") or not table.strings("packages"):
        raise table.error("", f"the index {name} needs a url and the packages that come from it")
    return Index(name, _url(table, "url"), _names(table, "packages"))


def _read_set(name: str, own: Table, top: Table, root: Path, indexes: tuple[Index, ...]) -> LockSet:
    def at(key: str) -> Table:
        return own if key in own else top

    def paths(key: str, *default: str) -> tuple[str, ...]:
        return tuple(workspace_path(root, text) for text in at(key).strings(key, default))

    floors = {key: _floor(at(key), key) if key in at(key) else floor for key, floor in DEFAULT_MIN_VERSIONS.items()}
    default_output = DEFAULT_OUTPUT if own is top else f"lockfiles/{name}_lock_{{python}}.txt"
    output = workspace_path(root, own.string("output", default_output))
    if (
        not is_inside_workspace(output)
        or not output.isprintable()
        or re.search(r"[{}]", output.replace("{python}", "").replace("{platform}", ""))
    ):
        raise own.error("output", "output must be a path in the workspace, and may hold only {python} and {platform}")
    suffix = at("free-threaded-suffix").string("free-threaded-suffix", "_ft")
    if not re.fullmatch(r"[\w.-]+", suffix):
        raise at("free-threaded-suffix").error("free-threaded-suffix", 'the suffix must be like "_ft"')
    return LockSet(
        name=name,
        pythons=_pythons(at("python")),
        platforms=_platforms(at("platforms"), floors),
        inputs=paths("input", DEFAULT_INPUT),
        extras=at("extras").strings("extras"),
        groups=at("groups").strings("groups"),
        constraints=paths("constraints"),
        output=output,
        free_threaded_suffix=suffix,
        index=Index("", _url(at("index"), "index")),
        bound_indexes=indexes,
        allow_sdist=_names(at("allow-sdist"), "allow-sdist"),
        allow_yanked=_names(at("allow-yanked"), "allow-yanked"),
        all_hashes=at("hashes").choice("hashes", ("targets", "all"), "targets") == "all",
        engine=at("engine").choice("engine", ENGINES, "uv"),
        align=at("align").flag("align"),
        cooldown=_cooldown(at("cooldown")),
        exclude_newer=_exclude_newer(at("exclude-newer")),
        cooldown_exempt=_names(at("cooldown-exempt"), "cooldown-exempt"),
        config_name=top.path,
    )


def _pythons(table: Table) -> tuple[Python, ...]:
    pythons: dict[object, Python] = {}
    for text in table.strings("python"):
        python = table.convert("python", Python.parse, text)
        if (other := pythons.setdefault(python.sort_key, python)) != python:
            raise table.error("python", f"{other} and {python} would share a lock", "keep one, or give one its own set")
    if not pythons:
        raise table.error("python", "python must list at least one version")
    return tuple(sorted(pythons.values(), key=lambda python: python.sort_key))


def _platforms(table: Table, floors: dict[str, tuple[int, int]]) -> tuple[Platform, ...]:
    names = table.strings("platforms", ["linux-x86_64"])
    for name in names:
        if name not in PLATFORMS:
            raise table.error("platforms", f"there is no platform {name!r}", suggest_spelling(name, PLATFORMS))
    if not names:
        raise table.error("platforms", "platforms must list at least one")
    return tuple(Platform.named(name, floors) for name in PLATFORMS if name in names)


def _floor(table: Table, key: str) -> tuple[int, int]:
    pattern = r"(2)\.([0-9]{1,2})" if key == "glibc" else r"([1-9][0-9])(?:\.([0-9]{1,2}))?"
    if not (found := re.fullmatch(pattern, table.string(key))):
        raise table.error(key, '{} must be a version such as "{}.{}"'.format(key, *DEFAULT_MIN_VERSIONS[key]))
    return int(found[1]), int(found[2] or 0)


def _url(table: Table, key: str) -> str:
    url = table.string(key).strip()
    if url and not re.match(r"https?://\S+$|\$\{\w+\}\S*$", url):
        raise table.error(key, f"{key} must be an http or https URL", "a folder of wheels is --find-links in an input")
    return url


def _names(table: Table, key: str) -> NamePatterns:
    texts = [text.strip() for text in table.strings(key)]
    for text in texts:
        if not re.fullmatch(r"[A-Za-z0-9_.*?-]+", text):
            raise table.error(key, f"{key} takes package names or patterns such as corp-*, not {text!r}")
    return NamePatterns(tuple(map(canonicalize_name, texts)))


def _cooldown(table: Table) -> timedelta | None:
    if "cooldown" not in table:
        return None
    found = re.fullmatch(r"([0-9]{1,4}) ?(h|d|w|hours?|days?|weeks?)", str(table.values["cooldown"]))
    if not found:
        raise table.error("cooldown", 'cooldown must be a span such as "12h", "7d" or "2w"')
    return timedelta(hours=int(found[1]) * {"h": 1, "d": 24, "w": 168}[found[2][0]]) or None


def _exclude_newer(table: Table) -> datetime | None:
    """A date alone means its start, and a time with no zone means UTC, so that every host agrees."""
    value = table.values.get("exclude-newer")
    try:
        value = datetime.fromisoformat(value.replace("Z", "+00:00")) if isinstance(value, str) else value
    except ValueError:
        value = False
    if value is None:
        return None
    if not isinstance(value, date):
        raise table.error("exclude-newer", 'exclude-newer must be like "2026-01-01" or "2026-01-01T12:00:00Z"')
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).astimezone(timezone.utc)


def _refuse_shared_paths(config: Config) -> None:
    sources = {path for each in config.sets.values() for path in (*each.inputs, *each.constraints, config.name)}
    taken: dict[str, LockSpec] = {}
    for spec in config.locks:
        table = config.table_of(spec.set_name)
        if spec.path in sources:
            raise table.error("output", f"the lock {spec.path} would overwrite an input")
        if (other := taken.setdefault(spec.path, spec)) is not spec:
            fix = "put {python} in output" if other.set_name == spec.set_name else "give each set its own output"
            raise table.error(
                "output", f"{other.target_ids[0]} and {spec.target_ids[0]} would both write {spec.path}", fix
            )
