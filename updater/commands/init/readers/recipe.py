"""How a lock was made, and reading that from the arguments of pip-compile, uv, PDM or Poetry."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from updater.commands.init.evidence import Origin
from updater.model.target import Python

_SHORT_OPTIONS = {
    "-C": "--config-setting",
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
    "--config-settings": "--config-setting",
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
# The field of Recipe that each option's files go to, and the field of ListChoice that each option's names go to.
_FILE_OPTIONS = {
    "--build-constraint": "build_constraints",
    "--constraint": "constraints",
    "--exclude": "excludes",
    "--override": "overrides",
}
_LIST_OPTIONS = {
    "--extra": "extras",
    "--group": "groups",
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
# These change a resolution. They are kept in `Recipe.options`.
_RESOLVER_OPTIONS = {
    *("--allow-insecure-host", "--build-deps-for", "--config-setting", "--config-settings-package", "--exclude-newer"),
    *("--exclude-newer-package", "--fork-strategy", "--no-binary", "--no-binary-package", "--no-emit-package"),
    *("--only", "--only-group", "--package", "--prerelease", "--prerelease-package", "--prune", "--resolution"),
    *("--torch-backend", "--trusted-host"),
}
_RESOLVER_FLAGS = {
    *("--all-build-deps", "--no-deps", "--no-index", "--only-build-deps", "--only-dev", "--pre", "--prefer-binary"),
}
_PIP_OPTIONS = {"--config-setting", "--no-binary", "--no-index", "--pre", "--prefer-binary"}
_WITH_VALUE = {
    *("--extra-index-url", "--find-links", "--index-url", "--pip-args", "--python", "--python-platform"),
    *_FILE_OPTIONS,
    *_LIST_OPTIONS,
    *_IGNORED_WITH_VALUE,
    *_RESOLVER_OPTIONS,
}


@dataclass(kw_only=True)
class IndexOptions:
    """The indexes that one place names."""

    origin: Origin
    index: str = ""
    extra_indexes: list[str] = field(default_factory=list)
    flat_indexes: list[str] = field(default_factory=list)

    @property
    def urls(self) -> list[str]:
        """The addresses of all of them."""
        return list(filter(None, [self.index, *self.extra_indexes, *self.flat_indexes]))


@dataclass(kw_only=True)
class ListChoice:
    """Which extras and dependency groups of a pyproject.toml are locked."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    all_extras: bool = False
    all_groups: bool = False
    without: list[str] = field(default_factory=list)
    """The extras and groups that are left out all the same."""


@dataclass(kw_only=True)
class Recipe:
    """What one source says about how a lock was made. Paths are relative to the root."""

    origin: Origin
    is_from_comments: bool = False
    """Whether it was pieced together from `via` comments, which name only some of the files and no option."""

    inputs: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    build_constraints: list[str] = field(default_factory=list)
    missing_files: list[str] = field(default_factory=list)
    """Files that it names and that are not in the project, such as /dev/stdin."""
    lists: ListChoice = field(default_factory=ListChoice)

    python: Python | None = None
    platform: str | None = None
    universal: bool = False
    """Whether it is for every platform, and for `python` and every later one."""

    indexes: IndexOptions = field(init=False)
    options: list[tuple[str, str]] = field(default_factory=list)
    """The other options that change the resolution, each by its main name and with its value."""

    def __post_init__(self) -> None:
        self.indexes = IndexOptions(origin=self.origin)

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
            recipe.lists.groups.append(group)
        elif option in _LIST_OPTIONS:
            getattr(recipe.lists, _LIST_OPTIONS[option]).extend(value.replace(",", " ").split())
        elif option == "--pip-args":
            # These are pip's own, so none is an input.
            recipe.options += [pair for pair in _split_options(value.split()) if pair[0] in _PIP_OPTIONS]
        elif option in _RESOLVER_OPTIONS or option in _RESOLVER_FLAGS:
            recipe.options.append((option, value))
        else:
            _read_other_option(recipe, option, value)


def index_options_in(arguments: Sequence[str], origin: Origin) -> IndexOptions:
    """Return the indexes that some of pip's arguments name."""
    recipe = Recipe(origin=origin)
    read_arguments(recipe, arguments, lambda _: None)
    return recipe.indexes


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
            recipe.lists.all_extras = True
        case "--all-groups":
            recipe.lists.all_groups = True
        case "--no-dev" | "--no-default-groups" | "--prod":
            recipe.lists.without.append("dev")
        case "--universal":
            recipe.universal = True
        case "--python":
            recipe.python = parse_python(value) or recipe.python
        case "--python-platform":
            recipe.platform = parse_platform(value)
            recipe.options.append((option, value))
        case "--index-url":
            recipe.indexes.index = value
        case "--extra-index-url":
            # uv allows NAME=URL.
            recipe.indexes.extra_indexes.append(re.sub(r"^[\w.-]+=", "", value))
        case "--find-links" if "://" in value:
            recipe.indexes.flat_indexes.append(value)
        case "--find-links":
            recipe.options.append((option, value))
