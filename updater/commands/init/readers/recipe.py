"""How a lock was made, and reading that from the arguments of pip-compile, uv, PDM or Poetry."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from updater.commands.init.evidence import Origin
from updater.model.target import Python

_SHORT_OPTIONS = {
    "-E": "--extra",
    "-G": "--group",
    "-P": "--upgrade-package",
    "-b": "--build-constraint",
    "-c": "--constraint",
    "-f": "--find-links",
    "-i": "--index-url",
    "-o": "--output-file",
    "-p": "--python",
}
_SYNONYMS = {
    "--build-constraints": "--build-constraint",
    "--constraints": "--constraint",
    "--default-index": "--index-url",
    "--excludes": "--exclude",
    "--extras": "--extra",
    "--index": "--extra-index-url",
    "--output": "--output-file",
    "--overrides": "--override",
    "--python-version": "--python",
    "--unsafe-package": "--no-emit-package",
    "--with": "--group",
}
# The field of Recipe that each option's files or names go to.
_FILE_OPTIONS = {
    "--build-constraint": "build_constraints",
    "--constraint": "constraints",
    "--exclude": "excludes",
    "--override": "overrides",
}
_NAME_OPTIONS = {
    "--extra": "extras",
    "--group": "groups",
    "--no-emit-package": "omitted",
    "--no-extra": "without",
    "--no-group": "without",
    "--without": "without",
}
# These take a value, and change only how a lock is written or which run wrote it.
_IGNORED_WITH_VALUE = {
    *("--annotation-style", "--cache-dir", "--cert", "--client-cert", "--color", "--config", "--config-file"),
    *("--custom-compile-command", "--directory", "--format", "--keyring-provider", "--link-mode", "--max-rounds"),
    *("--only-binary", "--output-file", "--project", "--resolver", "--upgrade-package", "--index-strategy"),
}
# These change a resolution, and have no setting.
_UNSUPPORTED_WITH_VALUE = {
    *("--build-deps-for", "--config-setting", "--config-settings", "--exclude-newer-package", "--fork-strategy"),
    *("--no-binary", "--only-group", "--package", "--pip-args", "--prerelease", "--prune", "--torch-backend"),
    *("--allow-insecure-host", "--trusted-host", "--only"),
}
_UNSUPPORTED_FLAGS = {"--all-build-deps", "--all-packages", "--no-deps", "--only-build-deps", "--only-dev", "--pre"}
_WITH_VALUE = {
    *("--exclude-newer", "--extra-index-url", "--find-links", "--index-url", "--python", "--python-platform"),
    "--resolution",
    *_FILE_OPTIONS,
    *_NAME_OPTIONS,
    *_IGNORED_WITH_VALUE,
    *_UNSUPPORTED_WITH_VALUE,
}
_DAYS = {"d": 1, "day": 1, "days": 1, "w": 7, "week": 7, "weeks": 7}


@dataclass(kw_only=True)
class Recipe:
    """What one source says about how a lock was made. Paths are relative to the root."""

    origin: Origin
    inputs: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    build_constraints: list[str] = field(default_factory=list)
    missing_files: list[str] = field(default_factory=list)
    """Files that it names and that are not in the project, such as /dev/stdin."""
    is_from_comments: bool = False
    """Whether it was pieced together from `via` comments, which name only some of the files and no option."""
    is_guessed: bool = False
    new_inputs: dict[str, str] = field(default_factory=dict)
    """The text of those of `inputs` that `init` must write."""
    is_copy_of_lock: bool = False
    """Whether one of those was made from the lock itself."""
    pyprojects: list[str] = field(default_factory=list)
    """The pyproject.toml files that the requirements come from, directly or by way of `new_inputs`."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    all_extras: bool = False
    all_groups: bool = False
    without: list[str] = field(default_factory=list)
    """The extras and groups that are left out all the same."""
    omitted: list[str] = field(default_factory=list)
    """Packages that were resolved and left out of the lock."""

    python: Python | None = None
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    platform: str | None = None
    universal: bool = False
    """Whether it is for every platform, and for `python` and every later one."""

    index: str = ""
    extra_indexes: list[str] = field(default_factory=list)
    flat_indexes: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    """Keys of [tool.updater] that it gives directly."""
    unsupported: list[str] = field(default_factory=list)
    """Options that affect the resolution and have no setting."""

    def add_file(self, files: list[str], mention: str, path: str | None) -> None:
        """Add a file to one of the lists or, if it was not found, its mention to `missing_files`."""
        if path is None:
            files = self.missing_files
        if (path or mention) not in files:
            files.append(path or mention)


def read_arguments(recipe: Recipe, arguments: Sequence[str], locate: Callable[[str], str | None]) -> None:
    """Add what command-line arguments say to a recipe. `locate` turns a file's mention into its path."""
    for option, value in _split_options(arguments):
        if not option:
            recipe.add_file(recipe.inputs, value, locate(value))
        elif option in _FILE_OPTIONS:
            recipe.add_file(getattr(recipe, _FILE_OPTIONS[option]), value, locate(value))
        elif option == "--group" and ":" in value:
            mention, _, group = value.rpartition(":")
            recipe.add_file(recipe.inputs, mention, locate(mention))
            recipe.groups.append(group)
        elif option in _NAME_OPTIONS:
            getattr(recipe, _NAME_OPTIONS[option]).extend(value.replace(",", " ").split())
        elif option in _UNSUPPORTED_WITH_VALUE or option in _UNSUPPORTED_FLAGS:
            recipe.unsupported.append(f"{option} {value}".strip())
        else:
            _read_other_option(recipe, option, value)


def parse_python(text: str) -> Python | None:
    """Return the Python in "3.12", "python3.12.1" or "3.13-ft", or None if there is none that can be locked."""
    found = re.search(r"(?<![0-9.])(3\.[0-9]+(?:\.[0-9]+)?)(t\b|[-_+](?:ft|freethreaded|nogil))?", text)
    try:
        return Python.parse(found[1] + ("t" if found[2] else "")) if found else None
    except ValueError:
        return None


def parse_platform(text: str) -> str | None:
    """Return the platform that a target triple, a lock's name or the like mentions."""
    text = text.lower()
    is_arm = bool(re.search("aarch64|arm64", text))
    is_intel = bool(re.search("x86_64|amd64|x64", text))
    if re.search("windows|win32|win64", text):
        return "windows-arm64" if is_arm else "windows-x86_64"
    if re.search("darwin|macos|osx|(?<![a-z])mac(?![a-z])", text):
        return "macos-x86_64" if is_intel else "macos-arm64"
    if "musl" in text:
        return "musl-aarch64" if is_arm else "musl"
    if is_arm:
        return "linux-aarch64"
    return "linux-x86_64" if is_intel or "linux" in text else None


def _split_options(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option by its main name, with its value. A positional argument has an empty name."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word == "-":
            yield "", word
            continue
        if word.startswith("--"):
            option, value = [*re.split("[= ]", word, maxsplit=1), ""][:2]
        else:
            option, value = _SHORT_OPTIONS.get(word[:2], word), word[2:].lstrip("= ")
        option = _SYNONYMS.get(option, option)
        if option in _WITH_VALUE and not value:
            value = next(words, "")
        yield option, value


def _read_other_option(recipe: Recipe, option: str, value: str) -> None:
    match option:
        case "--all-extras":
            recipe.all_extras = True
        case "--all-groups":
            recipe.all_groups = True
        case "--no-dev" | "--no-default-groups" | "--prod":
            recipe.without.append("dev")
        case "--universal":
            recipe.universal = True
        case "--python":
            recipe.python = parse_python(value) or recipe.python
        case "--python-platform":
            recipe.platform = parse_platform(value)
            glibc = re.search(r"manylinux_(2)_([0-9]+)", value)
            if glibc:
                recipe.settings["glibc"] = f"{glibc[1]}.{glibc[2]}"
        case "--index-url":
            recipe.index = value
        case "--extra-index-url":
            # uv allows NAME=URL.
            recipe.extra_indexes.append(re.sub(r"^[\w.-]+=", "", value))
        case "--find-links" if "://" in value:
            recipe.flat_indexes.append(value)
        case "--resolution":
            recipe.settings["resolution"] = value
        case "--exclude-newer":
            read_exclude_newer(recipe, value)


def read_exclude_newer(recipe: Recipe, value: str) -> None:
    """Add uv's `exclude-newer` to a recipe. It is a date, or a duration such as "1 week" or "P7D"."""
    duration = re.fullmatch(r"p?([0-9]{1,4}) ?([a-z]+)", value.lower())
    if duration and duration[2] in _DAYS:
        recipe.settings["cooldown"] = f"{int(duration[1]) * _DAYS[duration[2]]}d"
    elif re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        recipe.settings["exclude-newer"] = value
    else:
        recipe.unsupported.append(f"--exclude-newer {value}")
