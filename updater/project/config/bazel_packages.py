"""[tool.updater.bazel.packages]: changes to the Bazel repository of a locked package."""

from __future__ import annotations

import re
from dataclasses import field

from packaging.utils import InvalidName, canonicalize_name

from updater.model.values import dataclass
from updater.project.config.archives import REPOSITORY_NAME
from updater.project.config.table import Table

PACKAGE_KEYS = {"aliases", "build-content", "build-content-file", "exclude", "patch-strip", "patches", "target"}

_TARGET_NAME = r"[\w./+=,@~-]+"
_LABEL = re.compile(rf"(@@?({REPOSITORY_NAME.pattern})?)?(//[\w./+@-]*(:{_TARGET_NAME})?)?")
# Every package of a hub has these, and one that is named after the package.
_STANDARD_TARGETS = "data", "dist_info", "pkg", "whl"


@dataclass(frozen=True)
class PackageSettings:
    """The settings of one package. They apply to it in every set."""

    build_content: str = ""
    """Starlark that is added to the package's BUILD file."""
    build_content_file: str = ""
    """The label of a file with that text."""
    aliases: tuple[str, ...] = ()
    """Targets of that BUILD file that the hub also has, as in `@pypi//numpy:headers`."""
    patches: tuple[str, ...] = ()
    """The labels of patches that are applied in the root of the unpacked wheel."""
    patch_strip: int = 1
    exclude: tuple[str, ...] = ()
    """Patterns of Bazel's `glob` for files and folders of the wheel to leave out."""
    target: str = ""
    """The label of a library that the hub gives in place of the pin."""
    line: int | None = field(default=None, compare=False)


def is_label(text: str) -> bool:
    """Return whether a setting is a Bazel label, rather than a path or a command."""
    return text.startswith(("//", "@"))


def check_label(table: Table, key: str, text: str) -> str:
    """Return a key's text. Raises UsageError unless it is a label that means the same in every package."""
    if not is_label(text) or not _LABEL.fullmatch(text):
        raise table.error(key, f"{key}: {text!r} is not a full label such as //package:name")
    return text


def read_packages(bazel: Table) -> dict[str, PackageSettings]:
    """Return the settings of each package, by its normalized name."""
    packages: dict[str, PackageSettings] = {}
    for spelling, table in bazel.tables("packages").items():
        try:
            name = canonicalize_name(spelling, validate=True)
        except InvalidName:
            raise table.error("", f"{spelling!r} is not a package name") from None
        if name in packages:
            raise table.error("", f"{name} is given twice, in two spellings")
        packages[name] = _read_package(name, table)
    return dict(sorted(packages.items()))


def _read_package(name: str, table: Table) -> PackageSettings:
    table.allow_only(PACKAGE_KEYS)
    build_content_file = ""
    if "build-content-file" in table:
        if "build-content" in table:
            raise table.error("build-content-file", "give build-content or build-content-file, not both")
        build_content_file = check_label(table, "build-content-file", table.string("build-content-file").strip())
    patch_strip = table.values.get("patch-strip", 1)
    if type(patch_strip) is not int or not 0 <= patch_strip < 100:
        raise table.error("patch-strip", "patch-strip must be the number in patch's -p option")
    patches = [check_label(table, "patches", label.strip()) for label in table.strings("patches")]
    return PackageSettings(
        build_content=table.string("build-content"),
        build_content_file=build_content_file,
        aliases=_read_aliases(name, table),
        patches=tuple(dict.fromkeys(patches)),
        patch_strip=patch_strip,
        exclude=_read_exclude(table),
        target=check_label(table, "target", table.string("target").strip()) if "target" in table else "",
        line=table.line(),
    )


def _read_aliases(name: str, table: Table) -> tuple[str, ...]:
    aliases = {alias.strip().removeprefix(":") for alias in table.strings("aliases")}
    for alias in sorted(aliases):
        if not re.fullmatch(_TARGET_NAME, alias):
            raise table.error("aliases", f'aliases takes the names of targets, such as "headers", not {alias!r}')
    return tuple(sorted(aliases - {*_STANDARD_TARGETS, name.replace("-", "_")}))


def _read_exclude(table: Table) -> tuple[str, ...]:
    patterns = [pattern.strip().removesuffix("/") for pattern in table.strings("exclude")]
    for pattern in patterns:
        parts = pattern.split("/")
        is_relative = not {"", ".", ".."}.intersection(parts)
        if not is_relative or re.search(r"[?:\\]", pattern) or any("**" in part and part != "**" for part in parts):
            fix = 'write a path from the root of the wheel, with * within a name and ** for folders: "pkg/tests/**"'
            raise table.error("exclude", f"exclude: {pattern!r} is not a pattern that Bazel takes", fix)
    return tuple(dict.fromkeys(patterns))
