"""Finding the project's own packages: in `members`, in input lines, and in the settings of uv and Poetry."""

from __future__ import annotations

import glob
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.dependency import Dependency, InputLine
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.members import PROJECT_FILES, Member
from updater.project.config.sets import LockSet
from updater.project.config.table import ListItem, Table
from updater.project.inputs.other_sources import UV, OtherSource, OtherSources, read_other_sources
from updater.project.inputs.project_file import read_project_file
from updater.project.inputs.pyproject import requirements_by_extra, uv_tables
from updater.system.paths import is_file, is_inside_workspace, workspace_path


class MemberReader:
    """Gathers the members that one set knows of."""

    def __init__(self, root: Path, lock_set: LockSet, named_files: Iterable[str], drafts: Mapping[str, str]) -> None:
        """`named_files` are the packages that the inputs take from a URL or a file, whatever other tools do."""
        self._root = root
        self._drafts = drafts
        self._named_files = set(named_files)
        self._excluded = [exclusion.pattern for exclusion in lock_set.exclude_dependencies if not exclusion.marker]
        self._names: dict[str, str] = {}
        """The package in each folder that has been read."""
        self._marked: set[str] = set()
        """The members that say themselves whether they are packages."""
        self.members: dict[str, Member] = {}
        self.other_sources = OtherSources()
        """Those in the members' own settings, and one for each member of uv's workspace that cannot be read."""

    def read_patterns(self, patterns: Iterable[ListItem]) -> list[InputLine]:
        """Read the folders of `members`, and return a line that asks for each. Raises UsageError."""
        lines = []
        for item in patterns:
            folders = self._project_folders(item, base="")
            if not folders:
                raise item.error(f"no folder with a pyproject.toml matches {item.text}", "correct members")
            lines += [InputLine(Dependency(self.read_folder(folder, item)), item.path, item.line) for folder in folders]
        return lines

    def read_named(self, lines: Iterable[InputLine]) -> None:
        """Read the folders that some lines name. Raises UsageError."""
        for line in lines:
            if line.member_folder:
                self.read_folder(line.member_folder, ListItem("", line.path, line.line))

    def read_uv_workspace(self, settings: Table) -> list[InputLine]:
        """Read the members that a `[tool.uv]` lists, and return a line that asks for each."""
        if "workspace" not in settings:
            return []
        workspace = settings.table("workspace")
        base = posixpath.dirname(settings.path)
        items = {base or ".": ListItem(".", settings.path, workspace.line() or 1)}
        items |= {
            folder: item for item in workspace.list_items("members") for folder in self._project_folders(item, base)
        }
        excluded = {folder for item in workspace.list_items("exclude") for folder in self._project_folders(item, base)}

        lines = []
        for folder, item in items.items():
            name = "" if folder in excluded else _name_in(self._root, folder)
            if name and not self.is_replaced(name):
                lines.append(InputLine(Dependency(name), item.path, item.line))
                try:
                    self._read(folder, item)
                except UsageError as error:
                    source = OtherSource(
                        tool=UV, package=name, problem=error.findings[0], path=item.path, line=item.line
                    )
                    self.other_sources.sources.append(source)
        return lines

    def is_replaced(self, name: str) -> bool:
        """Return whether the configuration or an input has settled where a package comes from."""
        return name in self._named_files or any(fnmatchcase(name, pattern) for pattern in self._excluded)

    def read_folder(self, folder: str, named_at: ListItem) -> str:
        """Read a member that is asked for, and return its name. Raises UsageError."""
        name = self._read(folder, named_at)
        self.depend_on(name)
        return name

    def depend_on(self, name: str) -> None:
        """As in uv, a project with no build system is installed only if something depends on it."""
        if name in self.members and name not in self._marked:
            self.members[name] = replace(self.members[name], is_package=True)

    def _project_folders(self, item: ListItem, base: str) -> list[str]:
        pattern = workspace_path(self._root, item.text, glob.escape(base))
        if not is_inside_workspace(pattern):
            raise item.error(f"{item.text} is outside the workspace, where other checkouts will not find it")
        matches = glob.glob(pattern, root_dir=self._root, recursive=True)  # noqa: PTH207 - it skips hidden folders
        folders = sorted(workspace_path(self._root, match) for match in matches)
        return [folder for folder in folders if any(is_file(self._root / folder / name) for name in PROJECT_FILES)]

    def _read(self, folder: str, named_at: ListItem) -> str:
        if folder in self._names:
            return self._names[folder]
        try:
            document = read_project_file(self._root, folder, self._drafts)
        except UsageError as error:
            raise UsageError.from_findings(_located(error, named_at)) from None
        name = canonicalize_name(document.table("project").string("name"))
        if name in self.members:
            raise named_at.error(
                f"{folder} and {self.members[name].folder} are both the package {name}", "list only one"
            )
        if name in self._named_files:
            raise named_at.error(f"{name} is in {folder}, and an input takes it from a URL or a file", "keep only one")

        member = self.members[name] = _member(self._root, name, folder, document)
        self._names[folder] = name
        if "package" in document.table("tool").table("uv"):
            self._marked.add(name)
        own = read_other_sources(document, uv_tables(self._root, document))
        self.other_sources.indexes += own.indexes
        self.other_sources.sources += [source for source in own.sources if not source.group]
        for lines in member.requirements.values():
            self.read_named(lines)
        return name


def _name_in(root: Path, folder: str) -> str:
    """Empty if the folder has no project, as the root of a workspace may not."""
    try:
        return canonicalize_name(read_project_file(root, folder).table("project").string("name"))
    except UsageError:
        return ""


def _member(root: Path, name: str, folder: str, document: Table) -> Member:
    project = document.table("project")
    for key in sorted({"dependencies", "optional-dependencies"}.intersection(project.strings("dynamic"))):
        fix = f"list them in [project], and take {key} out of dynamic"
        raise project.error("dynamic", f"the {key} of {name} are dynamic, so they cannot be checked offline", fix)
    has_build = "build-system" in document or is_file(root / folder / "setup.py")
    return Member(
        name=name,
        folder=folder,
        version=project.convert("version", Version, project.string("version")) if "version" in project else None,
        requirements=requirements_by_extra(root, document),
        is_package=document.table("tool").table("uv").flag("package", has_build),
    )


def _located(error: UsageError, named_at: ListItem) -> Iterator[Finding]:
    for finding in error.findings:
        yield finding if finding.path else replace(finding, path=named_at.path, line=named_at.line)
