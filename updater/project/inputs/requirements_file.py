"""pip's requirements file format: lines, includes and options."""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.inputs import ALL, BaseLock, Inputs
from updater.model.target import TargetScope
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.config.table import suggest_spelling
from updater.project.inputs.pyproject import read_pyproject
from updater.project.inputs.requirement import BUILD_A_WHEEL, read_requirement
from updater.system.paths import is_inside_workspace, workspace_path
from updater.system.secrets import VARIABLE, without_credentials
from updater.system.text import read_text

MAX_INPUT_SIZE = 4 * 2**20
MAX_INCLUDE_DEPTH = 20

_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-f": "--find-links", "-i": "--index-url"}
_FLAGS = {"--pre", "--no-index", "--prefer-binary", "--require-hashes", "--no-require-hashes"}
# Each list of packages cancels its opposite, as in pip.
_LISTS = {
    "--only-binary": ("only_binary", "no_binary"),
    "--no-binary": ("no_binary", "only_binary"),
    "--all-releases": ("pre", "only_final"),
    "--only-final": ("only_final", "pre"),
}
_BUILD_OPTIONS = {"--config-settings", "--global-option", "--install-option"}
_OTHERS = {"--extra-index-url", "--trusted-host", "--use-feature", "--hash"}
_OPTIONS = {*_SHORT.values(), *_FLAGS, *_LISTS, *_BUILD_OPTIONS, *_OTHERS}


def logical_lines(text: str) -> Iterator[tuple[int, int, str]]:
    """The first line, last line and text of each statement, with continuations joined and comments dropped."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        # Pasting from a web page brings no-break and zero-width spaces; joining files brings byte-order marks.
        line = re.sub(r"\s", " ", re.sub("[\ufeff\u200b]", "", line)).rstrip()
        is_comment = line.lstrip().startswith("#")
        parts.append(f" {line}" if is_comment else line.removesuffix("\\"))
        if is_comment or not line.endswith("\\"):
            if statement := re.split(r"(?:^| )#", "".join(parts), maxsplit=1)[0].strip():
                yield number - len(parts) + 1, number, statement
            parts = []


class RequirementsReader:
    """Gathers files into `inputs`, and every problem with them into `problems`."""

    def __init__(self, config: Config, lock_set: LockSet, drafts: Mapping[str, str]) -> None:
        """`drafts` are edits that have not been saved, by path."""
        self.root, self.lock_set, self.drafts = config.root, lock_set, drafts
        self.scope = TargetScope()
        """The targets that the file being read is for."""
        self._set_of_lock = {spec.path: spec.set_name for spec in config.locks}
        self.inputs = Inputs()
        self.problems: list[Finding] = []
        self._open: list[Path] = []
        self._done: set[tuple[Path, bool, TargetScope]] = set()

    def text(self, path: str) -> str | None:
        self.inputs.paths.add(path)
        return self.drafts[path] if path in self.drafts else read_text(self.root, path, MAX_INPUT_SIZE)

    def read(self, path: str, *, constraint: bool, named_in: str, line: int | None) -> None:
        """Read the files that a path stands for. Raises UsageError, with no location, if one cannot be opened."""
        outer_scope = self.scope
        try:
            for scope, file in self.lock_set.expand_path(path, within=outer_scope).items():
                self.scope = scope
                if file in self._set_of_lock:
                    base = BaseLock(
                        path=file,
                        set_name=self._set_of_lock[file],
                        constraint=constraint,
                        scope=self.scope,
                        named_in=named_in,
                        line=line,
                    )
                    self.inputs.base_locks.append(base)
                    self.inputs.paths.add(file)
                elif file.endswith(".toml") and not self._open:
                    self._read_pyproject(file, constraint)
                else:
                    self._read_requirements(file, constraint)
        finally:
            self.scope = outer_scope

    def _read_pyproject(self, path: str, constraint: bool) -> None:
        text = self.text(path)
        if text is None:
            raise UsageError(f"there is no file {path}")
        lines = read_pyproject(self.root, path, text, self.lock_set.extras, self.lock_set.groups)
        self.inputs.lines += [replace(line, constraint=constraint, scope=self.scope) for line in lines]

    def _read_requirements(self, path: str, constraint: bool) -> None:
        if not path.isprintable():
            raise UsageError(f"the path {path!r} holds a control character")
        real = (self.root / path).resolve()
        if real in self._open:
            raise UsageError(f"{path} includes itself")
        if len(self._open) > MAX_INCLUDE_DEPTH:
            raise UsageError(f"includes are nested past the limit of {MAX_INCLUDE_DEPTH}")
        if (real, constraint, self.scope) in self._done:
            return
        text = self.text(path)
        if text is None:
            raise UsageError(f"there is no file {path}")
        self._done.add((real, constraint, self.scope))
        self._open.append(real)
        for first, last, statement in logical_lines(text):
            try:
                self._statement(statement, path, first, last, constraint)
            except UsageError as error:
                self.problems += [
                    each if each.path else replace(each, path=path, line=first) for each in error.findings
                ]
        self._open.pop()

    def _statement(self, statement: str, path: str, first: int, last: int, constraint: bool) -> None:
        if re.match(r"<{7}|={7}|>{7}|\|{7}", statement):
            raise UsageError("this is a merge conflict marker", fix="resolve the conflict in this file")
        statement = re.sub(r"\S+", lambda word: _expand(word[0]), statement)
        requirement, *rest = re.split(r"(?:^| )(?=-)", statement, maxsplit=1)
        options = list(_options("".join(rest)))
        if not requirement:
            for option, value in options:
                self._option(option, value, path, first)
            return
        line = read_requirement(self.root, requirement, path, first)
        if constraint and line.dependency.extras:
            raise UsageError("a constraint cannot have extras", fix="move the line to an input, or drop the extras")
        hashes = frozenset(_hash(option, value) for option, value in options)
        self.inputs.lines.append(
            replace(line, constraint=constraint, hashes=line.hashes | hashes, last_line=last, scope=self.scope)
        )

    def _option(self, option: str, value: str, path: str, line: int) -> None:
        if option in ("--requirement", "--constraint"):
            if "://" in value:
                raise UsageError("a remote file cannot be checked offline", fix="keep a copy in the workspace")
            # As in pip, -r inside a constraints file brings requirements.
            included = workspace_path(self.root, value, posixpath.dirname(path))
            self.read(included, constraint=option == "--constraint", named_in=path, line=line)
        elif option == "--find-links":
            self._find_links(value, path)
        elif option in ("--index-url", "--extra-index-url"):
            self._index(option, value)
        elif option in _LISTS:
            self._packages(option, value)
        elif option == "--pre":
            self._packages("--all-releases", ALL)
        elif option == "--no-index":
            self.inputs.no_index = True
        elif option == "--prefer-binary":
            self.inputs.prefer_binary = True
        elif option == "--editable":
            raise UsageError("an editable install has no hash, so it cannot be locked", fix=BUILD_A_WHEEL)
        elif option == "--trusted-host":
            fix = "remove the line, and name the host's certificate in REQUESTS_CA_BUNDLE"
            raise UsageError("certificates are always verified, so --trusted-host cannot work", fix=fix)
        elif option == "--hash" or option in _BUILD_OPTIONS:
            raise UsageError(f"{option} belongs to no requirement", fix="end the line above it with a backslash")

    def _packages(self, option: str, value: str) -> None:
        chosen, opposite = (getattr(self.inputs, name) for name in _LISTS[option])
        for word in filter(None, value.split(",")):
            name = word if word in (ALL, ":none:") else canonicalize_name(word)
            if option == "--no-binary" and name != ":none:" and name not in self.lock_set.allow_sdist:
                fix = f'set allow-sdist = ["{"*" if name == ALL else name}"] in [tool.updater]'
                raise UsageError(f"--no-binary {word} asks for a source build that is not allowed", fix=fix)
            if name in (ALL, ":none:"):
                chosen.clear()
            if name == ALL:
                opposite.clear()
            if name != ":none:":
                chosen.add(name)
                opposite.discard(name)

    def _find_links(self, value: str, path: str) -> None:
        if re.match("https?://", value):
            fix = "write NAME @ URL for each wheel, or bind a simple index under [tool.updater.indexes.NAME]"
            raise UsageError("--find-links takes a folder in the workspace, not a web page", fix=fix)
        value = re.sub("^file:(//)?", "", value)
        # pip looks beside the file first.
        places = [workspace_path(self.root, value, base) for base in (posixpath.dirname(path), "")]
        folder = next((place for place in places if (self.root / place).is_dir()), None)
        if folder is None or not is_inside_workspace(folder) or not folder.isprintable():
            raise UsageError(f"there is no folder {value} in the workspace")
        self.inputs.folders.append(folder)

    def _index(self, option: str, url: str) -> None:
        def same(configured: str) -> bool:
            return without_credentials(configured).rstrip("/") == without_credentials(url).rstrip("/")

        if same(self.lock_set.index.url or public_index()):
            return
        if option == "--index-url":
            fix = f'remove the line, and set index = "{url}" in [tool.updater]'
            raise UsageError("the index is set in the configuration, not in an input", fix=fix)
        if not any(same(index.url) for index in self.lock_set.bound_indexes):
            table = f'[tool.updater.indexes.extra]\n  url = "{url}"\n  packages = ["NAME", "PREFIX-*"]'
            message = "with --extra-index-url, either index could supply any package"
            raise UsageError(message, fix=f"remove the line, and say which packages come from there:\n  {table}")


def public_index() -> str:
    # pypi-simple has a public constant, and takes half a second to import.
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


def _expand(word: str) -> str:
    """Fill in `${VAR}` as pip does. In a web address it stays, since that is written to the lock."""
    if re.search("https?://", word):
        return word
    return VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], word)


def _options(text: str) -> Iterator[tuple[str, str]]:
    try:
        words = iter(shlex.split(text.replace("\\", "/")))
    except ValueError as error:
        raise UsageError(f"this line cannot be read: {str(error).lower()}") from None
    for word in words:
        name, _, value = word.partition("=") if word.startswith("--") else (_SHORT.get(word[:2], word), "", word[2:])
        # pip takes any prefix that fits one option only.
        matches = {name} & _OPTIONS or {each for each in _OPTIONS if each.startswith(name) and len(name) > 2}
        if len(matches) != 1:
            fix = (
                suggest_spelling(name, _OPTIONS)
                if name.startswith("-") and len(name) > 1
                else "put one requirement on a line"
            )
            raise UsageError(f"{name} is not an option of requirements files", fix=fix)
        option = matches.pop()
        if option not in _FLAGS and not (value := value or next(words, "")):
            raise UsageError(f"{option} needs a value")
        yield option, value


def _hash(option: str, value: str) -> str:
    if option != "--hash":
        raise UsageError(f"{option} cannot follow a requirement: only --hash can")
    if not re.fullmatch(r"sha256:[0-9a-fA-F]{64}", value):
        raise UsageError(f"{value} is not sha256: followed by 64 hex digits")
    return value.removeprefix("sha256:").lower()
