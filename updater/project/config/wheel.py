"""[tool.updater.wheel]: what to test in a built wheel, and on which CI runners."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from updater.model.dependency import Dependency, parse_dependency
from updater.model.target import PLATFORMS
from updater.project.config.table import Table

MAX_TIMEOUT = 86_400

_KEYS = {
    *("size-limit", "external-libraries", "allow-overlap", "build-requires", "pass-env", "bazel-layout"),
    *("imports", "imports-file", "skip-imports", "smoke", "pytest", "test-requires"),
    *("import-timeout", "smoke-timeout", "pytest-timeout", "extras", "runners", "gpu-runners"),
}
_EXTRA_KEYS = {"smoke", "gpu-smoke", "pytest", "runpath"}


@dataclass(frozen=True)
class ExtraSettings:
    smoke: tuple[str, ...] = ()
    gpu_smoke: tuple[str, ...] = ()
    pytest: tuple[str, ...] = ()
    runpath: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each binary, with the libraries that it must reach."""


@dataclass(frozen=True)
class WheelSettings:
    size_limit: int | None
    external_libraries: tuple[str, ...]
    allow_overlap: tuple[str, ...]
    build_requires: tuple[Dependency, ...]
    pass_env: tuple[str, ...]
    bazel_layout: bool
    imports: tuple[str, ...] | None
    """None is every public package, unless `imports_file` lists some."""
    imports_file: str
    skip_imports: tuple[str, ...]
    smoke: tuple[str, ...]
    pytest: tuple[str, ...]
    test_requires: tuple[Dependency, ...]
    import_timeout: float
    smoke_timeout: float
    pytest_timeout: float
    extras: dict[str, ExtraSettings]
    """By canonical name, `and-cuda` first."""
    runners: dict[str, tuple[str, ...]]
    gpu_runners: dict[str, tuple[str, ...]]


def read_wheel(tool: Table) -> WheelSettings:
    table = tool.table("wheel")
    table.allow_only(_KEYS)
    return WheelSettings(
        size_limit=_size(table, "size-limit"),
        external_libraries=table.strings("external-libraries"),
        allow_overlap=tuple(canonicalize_name(name.strip()) for name in table.strings("allow-overlap")),
        build_requires=_requirements(table, "build-requires"),
        pass_env=_pass_env(table),
        bazel_layout=table.flag("bazel-layout"),
        imports=_modules(table, "imports") if "imports" in table else None,
        imports_file=table.string("imports-file").replace("\\", "/"),
        skip_imports=_modules(table, "skip-imports"),
        smoke=_code(table, "smoke"),
        pytest=table.strings("pytest"),
        test_requires=_requirements(table, "test-requires"),
        import_timeout=_seconds(table, "import-timeout", 60),
        smoke_timeout=_seconds(table, "smoke-timeout", 120),
        pytest_timeout=_seconds(table, "pytest-timeout", 900),
        extras=_extras(table),
        runners=_runners(table.table("runners")),
        gpu_runners=_runners(table.table("gpu-runners")),
    )


def extra_name(text: str) -> str:
    """Raises ValueError."""
    try:
        return canonicalize_name(text.strip(), validate=True)
    except ValueError:
        raise ValueError(f"{text!r} is not the name of an extra") from None


def _extras(wheel: Table) -> dict[str, ExtraSettings]:
    extras: dict[str, ExtraSettings] = {}
    for written, table in wheel.tables("extras").items():
        table.allow_only(_EXTRA_KEYS)
        if (name := wheel.table("extras").convert(written, extra_name, written)) in extras:
            raise table.error("", f"the extra {name} has two tables, spelled differently", "merge them")
        extras[name] = ExtraSettings(
            _code(table, "smoke"), _code(table, "gpu-smoke"), table.strings("pytest"), _runpath(table.table("runpath"))
        )
    return {name: extras[name] for name in sorted(extras, key=lambda name: (name != "and-cuda", name))}


def _runpath(table: Table) -> tuple[tuple[str, tuple[str, ...]], ...]:
    for binary, value in table.values.items():
        # TOML reads an unquoted libx.so.2 as three nested tables.
        if isinstance(value, dict):
            raise table.error(binary, "a binary's name needs quotes", f'write "{binary}.so" = ["libcudart"]')
        if not table.strings(binary):
            raise table.error(binary, f"{binary} lists no library", "name those that it must reach")
    return tuple((binary, table.strings(binary)) for binary in table.values)


def _size(table: Table, key: str) -> int | None:
    """M and MiB are 2**20, as for `find -size` and `du`. MB is 10**6."""
    if key not in table:
        return None
    text = str(table.values[key]).strip().lower()
    if not (found := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?)\s*(?:([kmg])(i?b|i)?|b)?", text)):
        raise table.error(key, f'{key} must be a size such as "255M", "1.5GiB" or "100MB"')
    power = " kmg".index(found[2] or " ")
    return int(float(found[1]) * (1000 if found[3] == "b" else 1024) ** power)


def _seconds(table: Table, key: str, default: float) -> float:
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([smh]?)", str(table.values.get(key, default)).strip())
    seconds = float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 0
    if not 0 < seconds <= MAX_TIMEOUT:
        raise table.error(key, f'{key} must be a number of seconds or a span such as "5m", and at most a day')
    return seconds


def _code(table: Table, key: str) -> tuple[str, ...]:
    """A multi-line TOML string is usually indented along with its table."""
    if not (lines := table.strings(key)):
        return ()
    import textwrap

    if not all(line.strip() for line in lines):
        raise table.error(key, f"{key} holds an empty line, which would pass without testing anything", "remove it")
    return tuple(textwrap.dedent(line).strip() for line in lines)


def _modules(table: Table, key: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in table.strings(key))
    for name in names:
        if not re.fullmatch(r"[\w*?]+(\.[\w*?]+)*", name):
            raise table.error(key, f"{key} takes dotted names or patterns such as pkg.api.*, not {name!r}")
    return names


def _requirements(table: Table, key: str) -> tuple[Dependency, ...]:
    found = tuple(table.convert(key, parse_dependency, text) for text in table.strings(key))
    if any(dependency.url for dependency in found):
        raise table.error(key, f"{key} takes no URL", "name the package here, and give its URL in an input")
    return found


def _pass_env(table: Table) -> tuple[str, ...]:
    names = table.strings("pass-env")
    for name in names:
        if not re.fullmatch(r"[\w*?]+", name):
            raise table.error("pass-env", "pass-env takes names of variables, or patterns such as TF_*, and no values")
    return names


def _runners(table: Table) -> dict[str, tuple[str, ...]]:
    table.allow_only(PLATFORMS)
    for platform in table.values:
        if not table.strings(platform):
            raise table.error(platform, f"{platform} needs a runner's label, or a list of labels")
    return {platform: table.strings(platform) for platform in table.values}
