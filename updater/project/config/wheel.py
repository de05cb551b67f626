"""[tool.updater.wheel]: what to test in a built wheel, and on which CI runners."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from updater.model.dependency import Dependency, InputLine, parse_dependency
from updater.model.target import PLATFORM_NAMES
from updater.project.config.table import Table

MAX_TIMEOUT = 86_400

_EXTRA_KEYS = {"smoke", "gpu-smoke", "pytest", "pytest-args", "runpath"}
_INHERITED_KEYS = {
    *_EXTRA_KEYS,
    *("size-limit", "external-libraries", "allow-overlap", "allow-empty", "allow-removed", "against", "gpus"),
    *("imports", "imports-file", "skip-imports", "test-requires", "pass-env", "bazel-layout"),
    *("import-timeout", "smoke-timeout", "pytest-timeout"),
}
_PACKAGE_KEYS = {*_INHERITED_KEYS, "extras"}
_KEYS = {*_PACKAGE_KEYS, "packages", "build-requires", "runners", "gpu-runners"}

_SIZE = r"([0-9]{1,15}(?:\.[0-9]{1,6})?)\s*(?:([kmg])(i?b|i)?|b)?"
_DURATION = r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([smh]?)"


@dataclass(frozen=True, kw_only=True)
class VenvSettings:
    """The user's own tests for one venv: that of the bare wheel, or that of an extra."""

    smoke: tuple[str, ...] = ()
    gpu_smoke: tuple[str, ...] = ()
    pytest: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    runpath: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each binary, the libraries that it must reach."""
    table: Table = field(repr=False, compare=False)
    """Where they are written, for errors."""


@dataclass(frozen=True, kw_only=True)
class WheelSettings:
    """The table's values. docs/wheel-tests.md explains them, by their keys."""

    size_limit: int | None
    external_libraries: tuple[str, ...]
    allow_overlap: tuple[str, ...]
    allow_empty: bool
    allow_removed: tuple[str, ...]
    against: str
    """`latest`, a version, or the path of a wheel in the workspace. Empty if there is no baseline."""
    gpus: tuple[int, ...]
    """Compute capabilities, with 86 for 8.6."""
    build_requires: tuple[InputLine, ...]
    """More `extra-build-dependencies`, for every source package that a test builds."""
    pass_env: tuple[str, ...]
    bazel_layout: bool
    imports: tuple[str, ...] | None
    """None stands for every public module, unless `imports_file` lists some."""
    imports_file: str
    skip_imports: tuple[str, ...]
    test_requires: tuple[Dependency, ...]
    import_timeout: float
    smoke_timeout: float
    pytest_timeout: float
    bare: VenvSettings
    extras: dict[str, VenvSettings]
    """By normalized name, in the order of `sort_extras`."""
    own_extras: frozenset[str] = frozenset()
    """The extras that are configured under [packages.NAME], for that package alone."""
    packages: dict[str, WheelSettings] = field(default_factory=dict)
    runners: dict[str, tuple[str, ...]]
    gpu_runners: dict[str, tuple[str, ...]]

    @property
    def pytest(self) -> tuple[str, ...]:
        """The test files of the bare wheel."""
        return self.bare.pytest

    def for_package(self, name: str) -> WheelSettings:
        """Return the settings for the wheels of one package."""
        return self.packages.get(name, self)

    def for_venv(self, extra: str) -> VenvSettings:
        """Return the user's tests for an extra or, given an empty name, for the bare wheel."""
        if not extra:
            return self.bare
        return self.extras.get(extra, VenvSettings(table=self.bare.table))


def read_wheel(tool: Table) -> WheelSettings:
    """Read and validate [tool.updater.wheel]. Every key has a default, so the table may be absent."""
    table = tool.table("wheel")
    table.allow_only(_KEYS)
    settings = _read_settings(table)
    packages: dict[str, WheelSettings] = {}
    for written, package_table in table.tables("packages").items():
        package_table.allow_only(_PACKAGE_KEYS)
        name = table.table("packages").convert(written, _package_name, written)
        if name in packages:
            raise package_table.error("", f"the package {name} has two tables, spelled differently", "merge them")
        own = _read_settings(package_table.inheriting(table, _INHERITED_KEYS))
        extras = settings.extras | own.extras
        packages[name] = replace(
            own, extras={extra: extras[extra] for extra in sort_extras(extras)}, own_extras=frozenset(own.extras)
        )
    return replace(settings, packages=packages)


def extra_name(text: str) -> str:
    """Normalize the name of an extra, or of several joined by `+` (PEP 685). Raises ValueError."""
    try:
        names = {canonicalize_name(name.strip(), validate=True) for name in text.split("+")}
    except ValueError:
        raise ValueError(f"{text!r} is not the name of an extra") from None
    return "+".join(sorted(names))


def split_extra(extra: str) -> frozenset[str]:
    """Return the extras that a name such as `cuda+cudnn` combines. The bare wheel's empty name has none."""
    return frozenset(extra.split("+")) if extra else frozenset()


def sort_extras(extras: Iterable[str]) -> list[str]:
    """Return the distinct names in the order in which they are tested: `and-cuda`, then by name."""
    return sorted(set(extras), key=lambda name: (name != "and-cuda", name))


def _read_settings(table: Table) -> WheelSettings:
    bare = _read_venv(table)
    return WheelSettings(
        size_limit=_size(table, "size-limit"),
        external_libraries=table.strings("external-libraries"),
        allow_overlap=tuple(canonicalize_name(name.strip()) for name in table.strings("allow-overlap")),
        allow_empty=table.flag("allow-empty"),
        allow_removed=tuple(table.convert("allow-removed", _removal, text) for text in table.strings("allow-removed")),
        against=table.string("against").strip(),
        gpus=tuple(sorted({table.convert("gpus", _compute_capability, text) for text in table.strings("gpus")})),
        build_requires=tuple(
            InputLine(dependency, table.path, table.line("build-requires") or 0)
            for dependency in _requirements(table, "build-requires")
        ),
        pass_env=_pass_env(table),
        bazel_layout=table.flag("bazel-layout"),
        imports=_modules(table, "imports") if "imports" in table else None,
        imports_file=table.string("imports-file").replace("\\", "/"),
        skip_imports=_modules(table, "skip-imports"),
        test_requires=_requirements(table, "test-requires"),
        import_timeout=_seconds(table, "import-timeout", 60),
        smoke_timeout=_seconds(table, "smoke-timeout", 120),
        pytest_timeout=_seconds(table, "pytest-timeout", 900),
        bare=bare,
        extras=_extras(table),
        runners=_runners(table.table("runners")),
        gpu_runners=_runners(table.table("gpu-runners")),
    )


def _read_venv(table: Table) -> VenvSettings:
    return VenvSettings(
        smoke=_code(table, "smoke"),
        gpu_smoke=_code(table, "gpu-smoke"),
        pytest=table.strings("pytest"),
        pytest_args=table.strings("pytest-args"),
        runpath=_runpath(table.table("runpath")),
        table=table,
    )


def _extras(parent: Table) -> dict[str, VenvSettings]:
    extras: dict[str, VenvSettings] = {}
    for written, table in parent.tables("extras").items():
        table.allow_only(_EXTRA_KEYS)
        name = parent.table("extras").convert(written, extra_name, written)
        if name in extras:
            raise table.error("", f"the extra {name} has two tables, spelled differently", "merge them")
        extras[name] = _read_venv(table.inheriting(parent, ["pytest-args"]))
    return {name: extras[name] for name in sort_extras(extras)}


def _package_name(text: str) -> str:
    try:
        return canonicalize_name(text.strip(), validate=True)
    except ValueError:
        raise ValueError(f"{text!r} is not the name of a package") from None


def _compute_capability(text: str) -> int:
    found = re.fullmatch(r"([1-9][0-9]?)\.([0-9])", text.strip())
    if not found:
        raise ValueError(f'{text!r} is not a compute capability such as "8.6", which is sm_86')
    return int(found[1] + found[2])


def _removal(text: str) -> str:
    entry = text.strip().replace("\\", "/")
    if entry.startswith("gpu:") and "*" not in entry:
        major, minor = divmod(_compute_capability(entry.removeprefix("gpu:")), 10)
        return f"gpu:{major}.{minor}"
    return entry


def _runpath(table: Table) -> dict[str, tuple[str, ...]]:
    for binary, value in table.values.items():
        # TOML reads an unquoted libx.so.2 as three nested tables.
        if isinstance(value, dict):
            raise table.error(binary, "a binary's name needs quotes", f'write "{binary}.so" = ["libcudart"]')
        if not table.strings(binary):
            raise table.error(binary, f"{binary} lists no library", "name those that it must reach")
    return {binary: table.strings(binary) for binary in table.values}


def _size(table: Table, key: str) -> int | None:
    """M and MiB are 2**20, as for `find -size` and `du`. MB is 10**6."""
    if key not in table:
        return None
    found = re.fullmatch(_SIZE, str(table.values[key]).strip().lower())
    if not found:
        raise table.error(key, f'{key} must be a size such as "255M", "1.5GiB" or "100MB"')
    number, prefix, unit = found.groups()
    base = 1000 if unit == "b" else 1024
    power = {"k": 1, "m": 2, "g": 3}.get(prefix, 0)
    return int(float(number) * base**power)


def _seconds(table: Table, key: str, default: float) -> float:
    if key not in table:
        return default
    found = re.fullmatch(_DURATION, str(table.values[key]).strip())
    if found:
        seconds = float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)
        if 0 < seconds <= MAX_TIMEOUT:
            return seconds
    raise table.error(key, f'{key} must be a number of seconds or a span such as "5m", and at most a day')


def _code(table: Table, key: str) -> tuple[str, ...]:
    lines = table.strings(key)
    if not lines:
        return ()
    if not all(line.strip() for line in lines):
        raise table.error(key, f"{key} has an empty line, which would pass without testing anything", "remove it")
    # Every command reads this table, and most have no use for textwrap.
    import textwrap

    # A multi-line TOML string is usually indented along with its table.
    return tuple(textwrap.dedent(line).strip() for line in lines)


def _modules(table: Table, key: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in table.strings(key))
    for name in names:
        if not re.fullmatch(r"[\w*?]+(\.[\w*?]+)*", name):
            raise table.error(key, f"{key} takes dotted names or patterns such as pkg.api.*, not {name!r}")
    return names


def _requirements(table: Table, key: str) -> tuple[Dependency, ...]:
    dependencies = tuple(table.convert(key, parse_dependency, text) for text in table.strings(key))
    if any(dependency.url for dependency in dependencies):
        raise table.error(key, f"{key} takes no URL", "name the package here, and give its URL in an input")
    return dependencies


def _pass_env(table: Table) -> tuple[str, ...]:
    names = table.strings("pass-env")
    for name in names:
        if not re.fullmatch(r"[\w*?]+", name):
            raise table.error("pass-env", "pass-env takes names of variables, or patterns such as TF_*, and no values")
    return names


def _runners(table: Table) -> dict[str, tuple[str, ...]]:
    table.allow_only(PLATFORM_NAMES)
    for platform in table.values:
        if not table.strings(platform):
            raise table.error(platform, f"{platform} needs a runner's label, or a list of labels")
    return {PLATFORM_NAMES[platform]: table.strings(platform) for platform in table.values}
