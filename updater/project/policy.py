"""What a set's configuration and inputs together allow. Resolving and verifying both ask here, so they agree."""

from __future__ import annotations

import logging
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from updater.model.active import NO_OVERRIDES, Overrides
from updater.model.codes import Code
from updater.model.dependency import InputLine, with_extras
from updater.model.errors import UsageError
from updater.model.filenames import name_and_version
from updater.model.finding import Finding, has_errors
from updater.model.git import SOURCES_FOLDER, GitUrl, is_git_url
from updater.model.inputs import Inputs, applicable_lines
from updater.model.lock import Lock, Pin
from updater.model.members import Member
from updater.model.release import Source, index_source
from updater.model.target import Target
from updater.model.values import dataclass
from updater.project.config.indexes import Index, mirror_of_default_index
from updater.project.config.loader import MAX_CONFIG_SIZE, Config
from updater.project.config.sets import LockSet
from updater.project.config.table import ListItem, parse_toml
from updater.project.inputs.base_lock import lines_of_lock
from updater.project.inputs.followed_sources import follow_sources
from updater.project.inputs.members import MemberReader
from updater.project.inputs.other_sources import UV, OtherSources, read_other_sources
from updater.project.inputs.pyproject import Pyproject, uv_tables
from updater.project.inputs.requirement import read_requirement
from updater.project.inputs.requirements_file import RequirementsReader
from updater.project.inputs.source_checks import UnboundSource, check_sources
from updater.project.inputs.uv_settings import uv_setting_findings
from updater.system.text import read_text

_PYPROJECT = "pyproject.toml"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """A set's settings and inputs: what to lock, and where each package may come from."""

    lock_set: LockSet
    inputs: Inputs
    local_files: dict[str, list[str]]
    """The paths of the files in the `--find-links` folders, by package."""
    overrides: Overrides = NO_OVERRIDES
    members: Mapping[str, Member] = field(default_factory=dict)
    """The project's own packages. No index is asked for one, even by a build, to which `overrides` do not apply."""
    findings: tuple[Finding, ...] = ()
    """The settings of other tools in the inputs that the configuration does not follow."""
    unbound_sources: tuple[UnboundSource, ...] = ()
    searched_indexes: tuple[Index, ...] = ()
    """The bound indexes in which the project's other tools look for every package."""
    inline_constraints: tuple[InputLine, ...] = ()
    """The entries of `constraint-dependencies`. They are among `inputs.lines` too."""
    base_locks: Mapping[str, Lock] = field(default_factory=dict)
    """Those of `inputs.base_locks` that exist, by path. The workspace fills this in."""
    git_pins: tuple[Pin, ...] = ()
    """The git requirements in all locks, starting with the set's own. The workspace fills this in too."""
    foreign_commits: Mapping[str, GitUrl] = field(default_factory=dict)
    """Likewise, those in the set's locks that another tool wrote."""

    def lines_for(self, target: Target) -> list[InputLine]:
        """Return what to lock on a target: the lines of the inputs, members and base locks, after overrides."""
        lines = self.overrides.effective_lines(self.written_lines(target), target)
        return applicable_lines([line for line in lines if line.dependency.name not in self.overrides.members], target)

    def written_lines(self, target: Target) -> list[InputLine]:
        """Return the inputs' lines, whatever they apply to, and those that base locks and members give a target."""
        lines = list(self.inputs.lines)
        for base in self.inputs.base_locks:
            if base.path in self.base_locks and base.scope.includes(target):
                lines += lines_of_lock(self.base_locks[base.path], target, constraint=base.constraint)
        if not self.members:
            return lines
        required = [line.dependency for line in self.overrides.effective_lines(lines, target) if not line.constraint]
        return list(dict.fromkeys([*lines, *self.overrides.lines_of_members(required, target)]))

    def allows_sdist(self, name: str) -> bool:
        """Return whether a package may be built from source."""
        return name in self.lock_set.allow_sdist and not self.inputs.wheels_only(name)

    def direct_files(self, name: str, lines: Iterable[InputLine]) -> list[str]:
        """Return the URLs or paths that a package must come from, given its lines. Empty means its index."""
        named_files = {file for line in lines if (file := line.dependency.url or line.local_path)}
        return sorted(named_files) if named_files else self.local_files.get(name, [])

    def sources(self, name: str, lines: Iterable[InputLine], target: Target) -> list[Source]:
        """Return the sources that a package may be locked from, given its lines."""
        files = self.direct_files(name, lines) if lines or self.local_files else ()
        if files:
            return [source_of(file) for file in files]
        if self.inputs.no_index or name in self.members:
            return []
        return [index_source(self.lock_set.index_for(name, target.platform).name)]


def source_of(file: str) -> Source:
    """Return the source that a lock records for one of `Policy.direct_files`."""
    if is_git_url(file):
        return Source(folder=SOURCES_FOLDER, git=file)
    if "://" in file:
        return Source(url=file)
    return Source(folder=posixpath.dirname(file) or ".")


def read_policy(config: Config, lock_set: LockSet, drafts: Mapping[str, str] | None = None) -> Policy:
    """Read a set's inputs, and report all their errors at once.

    `drafts` are the texts of edited files that have not been saved, by path. By default they are the configuration's.
    """
    drafts = {config.name: config.text, **(config.drafts if drafts is None else drafts)}
    reader = RequirementsReader(config, lock_set, drafts)
    settings = config.settings_of(lock_set.name)
    for key, paths in ("input", lock_set.inputs), ("constraints", lock_set.constraints):
        key_line = (settings if key in settings else config.table).line(key)
        for path in sorted(paths):
            try:
                reader.read(path, constraint=key == "constraints", named_in=config.name, line=key_line)
            except UsageError as error:
                reader.problems += _located_at_key(error.findings, config, key, key_line)
    replacements = _read_inline_requirements(reader, lock_set.override_dependencies)
    constraints = _read_inline_requirements(reader, lock_set.constraint_dependencies, constraint=True)
    if reader.problems:
        raise UsageError.from_findings(reader.problems)

    inputs = reader.inputs
    inputs.lines += constraints
    # A package may come from a URL or a file only if a line names it, so such an override is a constraint too.
    inputs.lines += [replace(line, constraint=True) for line in replacements if line.dependency.url or line.local_path]
    log.debug("set %s: %d input lines from %s", lock_set.name, len(inputs.lines), sorted(inputs.paths))

    local_files = _list_local_files(config.root, inputs.folders)
    named_files = {line.dependency.name for line in inputs.lines if line.dependency.url or line.local_path}
    members = MemberReader(config.root, lock_set, named_files, drafts)
    members.read_named([*inputs.lines, *replacements])
    inputs.lines += _required_members(config, lock_set, reader.pyprojects, members)
    followed, other = follow_sources(config.root, _other_sources(config, lock_set, reader.pyprojects, members), members)
    inputs.lines += followed
    inputs.paths.update(posixpath.normpath(f"{member.folder}/{_PYPROJECT}") for member in members.members.values())
    member_lines = [
        line for member in members.members.values() for lines in member.requirements.values() for line in lines
    ]
    # Wherever a member's dependency is needed, it comes from the URL or the file that the member names.
    inputs.lines += [_as_source(line) for line in member_lines if line.dependency.url or line.local_path]

    named_files = {line.dependency.name for line in inputs.lines if line.dependency.url or line.local_path}
    accounted_for = named_files | local_files.keys() | members.members.keys()
    report = check_sources(config.root, other, lock_set, inputs.lines, accounted_for)
    if has_errors(report.findings):
        raise UsageError.from_findings(report.findings)
    for pyproject in reader.pyprojects:
        report.findings += uv_setting_findings(pyproject, lock_set, settings, reader.options)
    report.findings += _dropped_extras(inputs.lines, _by_package(replacements))
    return Policy(
        lock_set=lock_set,
        inputs=inputs,
        local_files=local_files,
        inline_constraints=tuple(constraints),
        overrides=Overrides(_by_package(replacements), lock_set.exclude_dependencies, members.members),
        members=members.members,
        findings=tuple(report.findings),
        unbound_sources=tuple(report.unbound),
        searched_indexes=tuple(dict.fromkeys([*reader.searched_indexes, *report.searched])),
    )


def _required_members(
    config: Config, lock_set: LockSet, pyprojects: Sequence[Pyproject], members: MemberReader
) -> list[InputLine]:
    """Those of `members` and of an input that is a uv workspace. A set with its own inputs inherits no such lines."""
    listed = members.read_patterns(lock_set.members)
    own_keys = config.table_of(lock_set.name).values
    lines = listed if "members" in own_keys or "input" not in own_keys else []
    for pyproject in pyprojects:
        in_workspace = members.read_uv_workspace(pyproject.uv_tables[0])
        if pyproject.document.path in lock_set.inputs:
            lines += in_workspace
        for outer_workspace in pyproject.uv_tables[2:]:
            members.read_uv_workspace(outer_workspace)
    return lines


def _as_source(line: InputLine) -> InputLine:
    return replace(line, dependency=replace(line.dependency, extras=frozenset()), constraint=True)


def _dropped_extras(lines: Iterable[InputLine], replacements: Mapping[str, list[InputLine]]) -> Iterator[Finding]:
    """As in uv, an override replaces an input's extras too. That is easy to overlook."""
    for line in lines:
        for override in replacements.get(line.dependency.name, ()):
            dropped = line.dependency.extras - override.dependency.extras
            if dropped:
                wanted = replace(override.dependency, extras=override.dependency.extras | dropped)
                yield Finding(
                    code=Code.DROPPED_EXTRA,
                    summary=f"the override {override.dependency} drops {with_extras(wanted.name, dropped)}",
                    details=(f"{line.location} asks for {line.dependency.without_marker}",),
                    fix=f"write the override as {wanted}, or take the extra out of the input",
                    path=override.path,
                    line=override.line,
                    package=wanted.name,
                    severity="warning",
                )


def _other_sources(
    config: Config, lock_set: LockSet, pyprojects: Sequence[Pyproject], members: MemberReader
) -> OtherSources:
    """Those of the inputs, and of the pyproject.toml in the root, which speaks for the project even if it is none."""
    found = OtherSources()
    for pyproject in pyprojects:
        own = read_other_sources(pyproject.document, pyproject.uv_tables)
        found.indexes += own.indexes
        for source in own.sources:
            if source.extra in ("", *pyproject.extras) and source.group in ("", *pyproject.groups):
                found.sources.append(source)

    if all(pyproject.document.path != _PYPROJECT for pyproject in pyprojects):
        text = config.text if config.name == _PYPROJECT else read_text(config.root, _PYPROJECT, MAX_CONFIG_SIZE)
        document = parse_toml(text or "", _PYPROJECT)
        members.read_uv_workspace(document.table("tool").table("uv"))
        own = read_other_sources(document, uv_tables(config.root, document))
        # As with uv's settings outside the project, an index of ours outranks these.
        is_outranked = lock_set.index.is_chosen or bool(mirror_of_default_index())
        found.indexes += [index for index in own.indexes if index.tool != UV or not is_outranked]
        found.sources += [source for source in own.sources if not source.extra and not source.group]
    return found


def _read_inline_requirements(
    reader: RequirementsReader, items: Iterable[ListItem], *, constraint: bool = False
) -> list[InputLine]:
    lines = []
    for item in items:
        try:
            line = read_requirement(reader.root, item.text, item.path, item.line)
            if constraint and line.dependency.extras:
                raise item.error("a constraint cannot have extras", "drop the extras")
            lines.append(replace(line, constraint=constraint))
        except UsageError as error:
            reader.problems += error.findings
    return lines


def _by_package(lines: Iterable[InputLine]) -> dict[str, list[InputLine]]:
    by_package: dict[str, list[InputLine]] = {}
    for line in lines:
        by_package.setdefault(line.dependency.name, []).append(line)
    return by_package


def _located_at_key(findings: list[Finding], config: Config, key: str, line: int | None) -> list[Finding]:
    """An error with no file is about the input file itself, so it belongs to the key that names the file."""
    located = []
    for finding in findings:
        if finding.path:
            located.append(finding)
        else:
            located.append(replace(finding, path=config.name, line=line, fix=f"create it, or change {key}"))
    return located


def _list_local_files(root: Path, folders: list[str]) -> dict[str, list[str]]:
    local_files: dict[str, list[str]] = {}
    for folder in sorted(set(folders)):
        for file in sorted((root / folder).iterdir()):
            parsed = name_and_version(file.name)
            if parsed:
                name, _ = parsed
                local_files.setdefault(name, []).append(posixpath.normpath(f"{folder}/{file.name}"))
    return local_files
