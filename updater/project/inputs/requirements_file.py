"""Reading a set's input files, with the files that they include and the options that they set."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.model.dependency import InputLine
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.git import is_git_url
from updater.model.inputs import ALL, BaseLock, Inputs
from updater.model.target import TargetScope
from updater.model.values import dataclass
from updater.project.config.indexes import Index, is_same_index, public_index
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.config.table import Table, parse_toml
from updater.project.inputs.lines import LogicalLine, logical_lines
from updater.project.inputs.options import REQUIREMENT_OPTIONS, parse_hash, split_options
from updater.project.inputs.pyproject import Pyproject, lists_asked_of, read_pyproject
from updater.project.inputs.requirement import file_url_path, read_requirement, secret_in_url
from updater.project.inputs.source_checks import binding_lines
from updater.system.excerpt import excerpt, url_for_configuration
from updater.system.paths import is_file, is_folder, is_inside_workspace, real_path, workspace_path
from updater.system.secrets import VARIABLE, substitute_variables
from updater.system.text import read_text

MAX_INPUT_SIZE = 4 * 2**20
MAX_INCLUDE_DEPTH = 20
MAX_ERRORS_PER_FILE = 20

_NONE = ":none:"
_EDITABLE = re.compile(r"(?:-e|--editable[ =]) *(.+)")
_CONFLICT_MARKER = re.compile(r"<{7}|={7}|>{7}|\|{7}")


@dataclass(frozen=True, kw_only=True)
class _OpenFile:
    """An input file that is being read, and what its lines count as."""

    path: str
    constraint: bool
    scope: TargetScope
    """The targets that it is for."""
    parents: tuple[Path, ...]
    """The files that include it, outermost first."""


class RequirementsReader:
    """Gathers the content of files in `inputs`, and every error in them in `problems`."""

    def __init__(self, config: Config, lock_set: LockSet, drafts: Mapping[str, str]) -> None:
        """`drafts` are the texts of edited files that have not been saved, by path."""
        self.root = config.root
        self.lock_set = lock_set
        self.inputs = Inputs()
        self.problems: list[Finding] = []
        self.pyprojects: list[Pyproject] = []
        """The TOML files that were read."""
        self.requirement_files: list[str] = []
        """The other files that were read, apart from those of constraints."""
        self.options: set[str] = set()
        """The long names of the options that the requirements files use."""
        self.searched_indexes: list[Index] = []
        """The bound indexes that an `--extra-index-url` names."""
        self._drafts = drafts
        self._documents: dict[str, Table] = {}
        self._set_of_lock = {spec.path: config.sets[spec.set_name] for spec in config.locks}
        self._read_files: set[tuple[Path, bool, TargetScope]] = set()
        self._seen_lines: set[InputLine] = set()

    def read(self, path: str, *, constraint: bool, named_in: str, line: int | None) -> None:
        """Read the files that a configured path stands for. Raises UsageError, with no location, if one is missing."""
        self._read_each(_OpenFile(path=path, constraint=constraint, scope=TargetScope(), parents=()), named_in, line)

    def _read_each(self, template: _OpenFile, named_in: str, line: int | None) -> None:
        if not template.path.isprintable():
            raise UsageError(f"the path {excerpt(template.path)!r} contains a control character")
        for scope, path in self.lock_set.expand_path(template.path, within=template.scope).items():
            file = replace(template, path=path, scope=scope)
            if path in self._set_of_lock:
                self._add_base_lock(file, named_in, line)
            elif path.endswith(".toml") and not file.parents:
                self._read_pyproject(file)
            else:
                self._read_requirements(file)

    def _add_base_lock(self, file: _OpenFile, named_in: str, line: int | None) -> None:
        base_set = self._set_of_lock[file.path]
        base = BaseLock(
            path=file.path,
            set_name=base_set.name,
            set_input=next((path for path in base_set.inputs if path not in self._set_of_lock), "its input"),
            constraint=file.constraint,
            scope=file.scope,
            named_in=named_in,
            line=line,
        )
        self.inputs.base_locks.append(base)
        self.inputs.paths.add(file.path)

    def _text(self, path: str) -> str:
        text = self._drafts[path] if path in self._drafts else read_text(self.root, path, MAX_INPUT_SIZE)
        if text is None:
            raise UsageError(f"there is no file {path}")
        self.inputs.paths.add(path)
        return text

    def _toml(self, path: str) -> Table:
        if path not in self._documents:
            self._documents[path] = parse_toml(self._text(path), path)
        return self._documents[path]

    def _add_line(self, line: InputLine, file: _OpenFile) -> None:
        """A line that repeats an earlier one of its file says nothing new."""
        line = replace(line, constraint=file.constraint, scope=file.scope)
        content = replace(line, line=0)
        if content not in self._seen_lines:
            self._seen_lines.add(content)
            self.inputs.lines.append(line)

    def _read_pyproject(self, file: _OpenFile) -> None:
        document = self._toml(file.path)
        paths = [path for each in self.lock_set.inputs for path in self.lock_set.expand_path(each, file.scope).values()]
        others = [self._toml(path) for path in paths if path.endswith(".toml") and is_file(self.root / path)]
        extras, groups = lists_asked_of(document, others, self.lock_set.extras, self.lock_set.groups)
        pyproject = read_pyproject(self.root, document, extras, groups)
        self.pyprojects.append(pyproject)
        for line in pyproject.lines:
            self._add_line(line, file)

    def _read_requirements(self, file: _OpenFile) -> None:
        real = real_path(self.root / file.path)
        if real in file.parents:
            raise UsageError(f"{file.path} includes itself")
        if len(file.parents) > MAX_INCLUDE_DEPTH:
            raise UsageError(f"includes are nested past the limit of {MAX_INCLUDE_DEPTH}")
        if (real, file.constraint, file.scope) in self._read_files:
            return
        text = self._text(file.path)
        self._read_files.add((real, file.constraint, file.scope))
        if not file.constraint:
            self.requirement_files.append(file.path)

        errors = 0
        for statement in logical_lines(text):
            try:
                self._read_statement(statement, file)
            except UsageError as error:
                errors += 1
                if errors > MAX_ERRORS_PER_FILE:
                    message = f"this file has over {MAX_ERRORS_PER_FILE} errors, so the rest of it was not read"
                    self.problems += UsageError(message, path=file.path, line=statement.first_line).findings
                    return
                for finding in error.findings:
                    located = finding if finding.path else replace(finding, path=file.path, line=statement.first_line)
                    self.problems.append(located)

    def _read_statement(self, statement: LogicalLine, file: _OpenFile) -> None:
        if _CONFLICT_MARKER.match(statement.text):
            raise UsageError("this is a merge conflict marker", fix="resolve the conflict in this file")
        requirement, options = split_statement(statement.text)
        if not requirement:
            for option, value in options:
                self._apply_option(option, value, file, statement.first_line)
            return
        line = read_requirement(self.root, requirement, file.path, statement.first_line)
        if file.constraint and line.dependency.extras:
            raise UsageError("a constraint cannot have extras", fix="move the line to an input, or drop the extras")
        if options and (line.member_folder or is_git_url(line.dependency.url)):
            raise UsageError("a folder or a git requirement takes no --hash or other option", fix="remove the option")
        hashes = {parse_hash(option, value) for option, value in options}
        self._add_line(replace(line, hashes=line.hashes | hashes, last_line=statement.last_line), file)

    def _apply_option(self, option: str, value: str, file: _OpenFile, line: int) -> None:
        """Options that do not affect a lock, such as `--require-hashes`, are passed over."""
        self.options.add(option)
        inputs = self.inputs
        match option:
            case "--requirement" | "--constraint":
                # As in pip, -r inside a constraints file brings requirements.
                self._include(value, file, line, constraint=option == "--constraint")
            case "--find-links":
                inputs.folders.append(self._find_folder(value, file))
            case "--index-url" | "--extra-index-url":
                self._require_configured_index(option, value)
            case "--only-binary":
                _select_packages(value, inputs.only_binary, opposite=inputs.no_binary)
            case "--no-binary":
                self._require_allow_sdist(value)
                _select_packages(value, inputs.no_binary, opposite=inputs.only_binary)
            case "--pre" | "--all-releases":
                _select_packages(ALL if option == "--pre" else value, inputs.pre, opposite=inputs.only_final)
            case "--only-final":
                _select_packages(value, inputs.only_final, opposite=inputs.pre)
            case "--no-index":
                inputs.no_index = True
            case "--prefer-binary":
                inputs.prefer_binary = True
            case _:
                _refuse_unsupported(option)

    def _include(self, value: str, file: _OpenFile, line: int, *, constraint: bool) -> None:
        if "://" in substitute_variables(value):
            raise UsageError("a remote file cannot be checked offline", fix="keep a copy in the workspace")
        included = _OpenFile(
            path=workspace_path(self.root, value, posixpath.dirname(file.path)),
            constraint=constraint,
            scope=file.scope,
            parents=(*file.parents, real_path(self.root / file.path)),
        )
        self._read_each(included, file.path, line)

    def _find_folder(self, value: str, file: _OpenFile) -> str:
        if re.match("https?://", substitute_variables(value)):
            fix = "remove the line, " + binding_lines("", value, self.lock_set, packages=["*"], flat=True)
            raise UsageError("--find-links takes a folder in the workspace, not a web page", fix=fix)
        path = file_url_path(value) if value.startswith("file:") else value
        # pip looks beside the requirements file first.
        candidates = [workspace_path(self.root, path, base) for base in (posixpath.dirname(file.path), "")]
        folders = [folder for folder in candidates if is_folder(self.root / folder)]
        if not folders or not is_inside_workspace(folders[0]) or not folders[0].isprintable():
            raise UsageError(f"there is no folder {excerpt(value)} in the workspace")
        return folders[0]

    def _require_configured_index(self, option: str, url: str) -> None:
        if is_same_index(url, self.lock_set.index.url or public_index()):
            return
        if option == "--index-url":
            fix = f'remove the line, and set index = "{url_for_configuration(url)}" in [tool.updater]'
            raise UsageError("the index is set in the configuration, not in an input", fix=fix)
        bound = [index for index in self.lock_set.bound_indexes if is_same_index(url, index.url)]
        if not bound:
            fix = binding_lines("", url, self.lock_set, packages=["*"])
            raise UsageError("with --extra-index-url, either index could supply any package", fix=fix)
        self.searched_indexes.append(bound[0])

    def _require_allow_sdist(self, value: str) -> None:
        for name in _package_names(value):
            if name != _NONE and name not in self.lock_set.allow_sdist:
                pattern = "*" if name == ALL else name
                fix = f'set allow-sdist = ["{pattern}"] in [tool.updater]'
                raise UsageError(f"--no-binary {name} asks for a source build that is not allowed", fix=fix)


def split_statement(statement: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the requirement of a logical line, which may be empty, and its options. Variables are filled in."""
    return split_options(_without_editable(_expand_variables(statement)))


def _without_editable(statement: str) -> str:
    """A folder is always installed as editable, and nothing else can be."""
    editable = _EDITABLE.fullmatch(statement)
    if not editable:
        return statement
    requirement = re.sub(r"""^(["'])(.*?)\1""", r"\2", editable[1])
    is_bare_name = re.match(r"\w[\w.-]*\s*($|[\[;])", requirement) and "@" not in requirement
    return f"./{requirement}" if is_bare_name else requirement


def _refuse_unsupported(option: str) -> None:
    if option == "--editable":
        raise UsageError("this option must start a line of its own", fix="write it as -e PATH")
    if option == "--trusted-host":
        fix = "remove the line, and name the host's certificate in REQUESTS_CA_BUNDLE"
        raise UsageError("certificates are always verified, so --trusted-host cannot work", fix=fix)
    if option in REQUIREMENT_OPTIONS:
        raise UsageError(f"{option} belongs to no requirement", fix="end the line above it with a backslash")


def _package_names(value: str) -> list[str]:
    return [canonicalize_name(word) for word in value.split(",") if word]


def _select_packages(value: str, selected: set[str], *, opposite: set[str]) -> None:
    """Apply an option that lists packages. As in pip, it cancels what the opposite option said of them."""
    for name in _package_names(value):
        if name == _NONE:
            selected.clear()
            continue
        if name == ALL:
            selected.clear()
            opposite.clear()
        selected.add(name)
        opposite.discard(name)


def _expand_variables(statement: str) -> str:
    """Fill in `${VAR}` as pip does. In a web address it stays, since that is written to the lock and to messages."""
    words = []
    for word in statement.split(" "):
        expanded = VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], word)
        if "://" not in expanded or "file://" in expanded:
            words.append(expanded)
        elif "://" in word or statement.startswith("-"):
            words.append(word)
        else:
            fix = "keep only the secret part in a variable, as in https://HOST/${TOKEN}/FILE.whl"
            raise secret_in_url("the address in this variable", fix)
    return " ".join(words)
