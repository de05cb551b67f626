"""Comparing other tools' sources with the configuration. Passing over one lets an in-house name come from outside."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.dependency import InputLine
from updater.model.filenames import name_and_version
from updater.model.finding import Finding
from updater.model.markers import marker_matches
from updater.model.target import Target
from updater.model.values import dataclass
from updater.project.config.indexes import Index, is_same_index, public_index
from updater.project.config.sets import LockSet
from updater.project.inputs.other_sources import UV, OtherIndex, OtherSource, OtherSources
from updater.system.excerpt import url_for_configuration
from updater.system.paths import is_folder, is_inside_workspace, workspace_path
from updater.system.secrets import VARIABLE


class UnboundSource(NamedTuple):
    """A source of a package that no input line asks for. It matters only if a dependency brings the package in."""

    package: str
    marker: str
    error: Finding


@dataclass
class SourceReport:
    """How a set's configuration stands to the sources of other tools."""

    findings: list[Finding] = field(default_factory=list)
    unbound: list[UnboundSource] = field(default_factory=list)
    searched: list[Index] = field(default_factory=list)
    """The bound indexes in which another tool looks for every package."""


def check_sources(
    root: Path, other: OtherSources, lock_set: LockSet, lines: Sequence[InputLine], named_files: Collection[str]
) -> SourceReport:
    """Return an error, with the lines to write, for each source that the configuration does not account for.

    `named_files` are the packages that the set takes from a URL, a path or a `--find-links` folder, and its members.
    """
    report = SourceReport()
    required: dict[OtherIndex, list[OtherSource]] = {}
    for source in [*other.sources, *_packages_in_folders(root, other.indexes)]:
        if source.package in named_files or (source.index and _is_default(source.index, lock_set)):
            continue
        targets = _targets_of(source, lock_set)
        report.findings += _other_address_warnings(source, targets, lock_set)
        targets = [
            target for target in targets if lock_set.index_for(source.package, target.platform) == lock_set.index
        ]
        if not targets:
            continue
        if not _is_required(source, targets, lines):
            report.unbound.append(UnboundSource(source.package, source.marker, _source_error([source], lock_set)))
        elif source.index:
            required.setdefault(source.index, []).append(source)
        else:
            report.findings.append(_source_error([source], lock_set))

    for sources in required.values():
        by_scope: dict[object, list[OtherSource]] = {}
        for source in sources:
            by_scope.setdefault(json.dumps(_scope(source, lock_set)), []).append(source)
        report.findings += [_source_error(group, lock_set) for group in by_scope.values()]
    for index in other.indexes:
        if index.role != "explicit" and not index.is_folder and not _is_default(index, lock_set):
            _check_searched_index(report, index, lock_set, has_error=index in required)
    return report


def _check_searched_index(report: SourceReport, index: OtherIndex, lock_set: LockSet, *, has_error: bool) -> None:
    bound = [other for other in lock_set.bound_indexes if is_same_index(index.url, other.url)]
    report.searched += bound[:1]
    if index.role == "default" and not index.flat:
        # With `index = "public"`, or with this one bound, the user has weighed the two.
        if (lock_set.index.is_public_by_choice and index.tool == UV) or (lock_set.index.is_chosen and bound):
            return
        summary = f"{index.tool} takes every package from {_title(index)}, which [tool.updater] does not say"
        fix = f"in [tool.updater], set index = {json.dumps(url_for_configuration(index.url))}"
    elif bound or has_error:
        return
    else:
        summary = f"{index.tool} searches {_title(index)} for every package, and [tool.updater] takes none from there"
        fix = binding_lines(index.name, index.url, lock_set, packages=["*"], flat=index.flat)
    report.findings.append(Finding(code=_code(index.tool), summary=summary, fix=fix, path=index.path, line=index.line))


def binding_lines(
    name: str, url: str, lock_set: LockSet, *, packages: Sequence[str], flat: bool = False, **scope: Sequence[str]
) -> str:
    """Return a fix that adds a table for an index."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_") or "extra"
    while any(name == other.name for other in lock_set.bound_indexes):
        name += "-2"
    settings = {"url": url_for_configuration(url), "packages": packages, **scope, "format": "flat" if flat else ""}
    lines = [f"[tool.updater.indexes.{name}]"]
    lines += [f"{setting} = {json.dumps(value)}" for setting, value in settings.items() if value]
    narrow = ", and narrow packages to the names and patterns that come from there" if packages == ["*"] else ""
    return "\n  ".join([f"add to {lock_set.config_name}{narrow}:", *lines])


def _packages_in_folders(root: Path, indexes: Iterable[OtherIndex]) -> Iterator[OtherSource]:
    """A folder has files, or a folder for each package. One outside the workspace is not the same for everyone."""
    for index in indexes:
        is_searched = index.is_folder and index.role != "explicit"
        if is_searched and is_inside_workspace(workspace_path(root, index.folder)) and is_folder(root / index.folder):
            entries = list((root / index.folder).iterdir())
            names = {release[0] for entry in entries if (release := name_and_version(entry.name))}
            names.update(canonicalize_name(entry.name) for entry in entries if entry.is_dir() and not index.flat)
            for name in sorted(names):
                yield OtherSource(tool=index.tool, package=name, index=index, path=index.path, line=index.line)


def _is_default(index: OtherIndex, lock_set: LockSet) -> bool:
    """The configured default may be a mirror of the public index."""
    return not index.url or is_same_index(index.url, lock_set.index.url) or is_same_index(index.url, public_index())


def _targets_of(source: OtherSource, lock_set: LockSet) -> list[Target]:
    return [
        target
        for spec in lock_set.locks
        for target in spec.targets
        if marker_matches(source.marker, target)
        if not any(exclusion.matches(source.package, target) for exclusion in lock_set.exclude_dependencies)
    ]


def _is_required(source: OtherSource, targets: Sequence[Target], lines: Sequence[InputLine]) -> bool:
    """A pattern stands for packages that are not known yet, so it always counts."""
    own_lines = [line for line in lines if line.dependency.name == source.package and not line.constraint]
    is_pattern = not re.fullmatch(r"[\w-]+", source.package)
    return is_pattern or any(line.applies_to(target) for line in own_lines for target in targets)


def _other_address_warnings(source: OtherSource, targets: Sequence[Target], lock_set: LockSet) -> Iterator[Finding]:
    """A binding is a choice of the user's, such as a mirror, so it wins."""
    wanted = source.index
    for index in dict.fromkeys(lock_set.index_for(source.package, target.platform) for target in targets):
        if wanted and index.name and not is_same_index(index.url, wanted.url) and not VARIABLE.search(index.url):
            summary = f"{source.tool} takes {source.package} from {_title(wanted)}, and we take it from another address"
            fix = f"give [tool.updater.indexes.{index.name}] that url, unless it is meant to differ"
            yield replace(_finding(source, summary, fix), severity="warning")


def _scope(source: OtherSource, lock_set: LockSet) -> dict[str, list[str]]:
    """The platforms and the set to which a source is limited."""
    platforms = list(dict.fromkeys(target.platform.name for target in _targets_of(source, lock_set)))
    return {
        "platforms": platforms if len(platforms) < len(lock_set.platforms) else [],
        "sets": [lock_set.name] if source.extra or source.group else [],
    }


def _source_error(sources: Sequence[OtherSource], lock_set: LockSet) -> Finding:
    """Several sources come together only if they have one index and one scope."""
    source = sources[0]
    package, index = source.package, source.index
    if source.problem:
        return replace(source.problem, package=package)
    if index:
        packages = list(dict.fromkeys(other.package for other in sources))
        summary = f"{source.tool} takes {', '.join(packages)} from {_title(index)}, which [tool.updater] does not say"
        if index.is_folder:
            return _finding(
                source, summary, f"add the line --find-links {index.folder} to a requirements file in input"
            )
        scope = _scope(source, lock_set)
        fix = binding_lines(index.name, index.url, lock_set, packages=packages, flat=index.flat, **scope)
        return _finding(source, summary, fix)
    summary = f"{source.tool} takes {package} from its workspace, which has no such member"
    return _finding(source, summary, "in [tool.updater], add its folder to members")


def _finding(source: OtherSource, summary: str, fix: str) -> Finding:
    code = _code(source.tool)
    return Finding(code=code, summary=summary, fix=fix, path=source.path, line=source.line, package=source.package)


def _code(tool: str) -> Code:
    return Code.UV_SETTING if tool == UV else Code.WRONG_SOURCE


def _title(index: OtherIndex) -> str:
    return f"the index {index.name}" if index.name else url_for_configuration(index.url)
