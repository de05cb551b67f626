"""Keeping the Bazel files and the archive lock in step with the configuration and the locks."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from updater.archives import lock as archive_lock
from updater.archives import records as archives
from updater.archives.pinned import PinnedArchive
from updater.bazel import module, target_rules, workspace
from updater.bazel import rules as repository_rules
from updater.bazel.pip_parse import arguments as hubs
from updater.bazel import rules_python as releases
from updater.bazel.pip_parse.arguments import Layout
from updater.bazel.targets import render_targets
from updater.bazel.generated_files import BUILD, FOLDER, MODULE, SPARE_PACKAGE, Tree
from updater.lockfile.verify import RELOCK
from updater.model.codes import Code
from updater.model.finding import Finding, has_errors
from updater.model.lock import Lock
from updater.model.target import DEFAULT_SET
from updater.project.config.bazel import RULES_PYTHON, BazelSettings, RulesRelease, is_label
from updater.project.config.loader import Config
from updater.project.config.sets import LockSpec
from updater.project.config.wheel import read_wheel
from updater.project.policy import read_policy
from updater.system.paths import is_inside_workspace, workspace_path

Files = dict[str, bytes | None]
_WORKSPACES = "WORKSPACE.bazel", "WORKSPACE"


def config_errors(config: Config) -> list[Finding]:
    """The errors that the configuration alone implies."""
    if not (settings := config.bazel) or not settings.mode:
        return []
    unmet = releases.unmet(config, settings.rules_python, releases.needs_of(config, settings.mode))
    return [*unmet, *_name_clashes(Layout(config, settings, {}, {}))]


def rules_python_needed(config: Config) -> str | None:
    """The lowest later release that lifts every blocker. None where none is needed, or none would do."""
    if not (settings := config.bazel) or not settings.mode:
        return None
    needs = list(releases.needs_of(config, settings.mode))
    if all(need.met_by(settings.rules_python) for need in needs):
        return None
    release = releases.first_release(needs, settings.rules_python)
    return str(release) if release else None


def find_drift(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    pinned, findings = archives.read_pinned_archives(config)
    findings += lock_findings(config, locks)
    if has_errors(findings):
        return findings
    tree = _render(config, locks, pinned)
    files, conflicts = tree.changes()
    for path, data in sorted(files.items()):
        if data is None:
            findings.append(
                Finding(
                    code=Code.BAZEL_DRIFT,
                    summary="the configuration no longer asks for this file",
                    fix=RELOCK,
                    path=path,
                )
            )
        elif not (config.root / path).exists():
            findings.append(
                Finding(code=Code.BAZEL_DRIFT, summary="this generated file is missing", fix=RELOCK, path=path)
            )
        else:
            summary = "this differs from what the configuration and the locks give"
            findings.append(
                Finding(code=Code.BAZEL_DRIFT, summary=summary, fix=RELOCK, path=path, line=tree.first_difference(path))
            )
    return findings + conflicts


def plan_update(
    config: Config, locks: Mapping[LockSpec, Lock], *, offline: bool, refresh: bool, accept_changed: Collection[str]
) -> tuple[Files, list[Finding]]:
    """Only the files that change. None deletes."""
    if has_errors(findings := lock_findings(config, locks)):
        return {}, findings
    pinned, more = archives.update_records(config, offline=offline, refresh=refresh, accept_changed=accept_changed)
    if has_errors(more):
        return {}, more
    files, notes = plan_files(config, locks, pinned)
    return files, [*findings, *more, *notes]


def plan_files(
    config: Config, locks: Mapping[LockSpec, Lock], pinned: Sequence[PinnedArchive]
) -> tuple[Files, list[Finding]]:
    tree = _render(config, locks, pinned)
    files, findings = tree.changes()
    return files, findings + list(_setup_notes(tree) if files else ())


def _name_clashes(layout: Layout) -> Iterator[Finding]:
    names = [layout.hub(lock_set) for lock_set in layout.config.sets.values()]
    names += [archive.name for archive in layout.settings.archives]
    names += [] if layout.is_module else ["python", "python_host", "python_version"]
    for name in sorted({name for name in names if names.count(name) > 1}):
        summary = f"two Bazel repositories would be called {name}"
        line = layout.config.table.table("archives").line(name)
        yield Finding(
            code=Code.BAZEL_NAME,
            summary=summary,
            fix="rename the archive, the set or the hub",
            path=layout.config.name,
            line=line,
        )


def lock_findings(config: Config, locks: Mapping[LockSpec, Lock]) -> list[Finding]:
    if not (settings := config.bazel) or not settings.mode:
        return []
    layout = Layout(config, settings, locks, {})
    findings = [*releases.unmet(config, layout.release, hubs.lock_needs(layout)), *hubs.remarks(layout)]
    for path, release in _releases_elsewhere(config, settings):
        if release != str(layout.release):
            summary = f"this takes rules_python {release}, and the Bazel files are written for {layout.release}"
            fix = "make it agree with rules-python in [tool.updater.bazel]"
            findings.append(
                Finding(code=Code.RULES_PYTHON_DIFFERS, summary=summary, fix=fix, path=path, severity="warning")
            )
    return findings


def _releases_elsewhere(config: Config, settings: BazelSettings) -> Iterator[tuple[str, str]]:
    if settings.mode == "bzlmod" and (declared := module.declared_release(Tree(config).module_text())):
        yield MODULE, declared
    for archive in settings.archives:
        if archive.name == RULES_PYTHON and (named := RulesRelease.named_by(archive.url)):
            yield config.name, str(named)


def _render(config: Config, locks: Mapping[LockSpec, Lock], pinned: Sequence[PinnedArchive]) -> Tree:
    tree = Tree(config)
    if not (settings := config.bazel):
        return tree
    if pinned:
        tree.add(archive_lock.PATH, archive_lock.render_archive_lock(each.record for each in pinned))
    if settings.mode:
        texts = _python_files(tree, settings, locks, pinned)
    elif _workspace_file(config) and not (config.root / MODULE).exists():
        texts = {"archives.bzl": workspace.render_archives(pinned)}
    else:
        texts = {module.MODULE_FILE: module.render_archives(pinned)}
    for name, text in texts.items():
        if text:
            tree.add(f"{FOLDER}/{name}", text)
    for package in FOLDER, *_packages_of_attributes(config, pinned):
        tree.make_package(package)
    return tree


def _python_files(
    tree: Tree, settings: BazelSettings, locks: Mapping[LockSpec, Lock], pinned: Sequence[PinnedArchive]
) -> dict[str, str]:
    present = {spec: locks[spec] for spec in tree.config.locks if spec in locks}
    labels = {spec.path: tree.label(spec.path) for spec in present}
    layout = Layout(
        tree.config, settings, present, labels, _test_files(tree.config) if is_label(settings.wheel) else ()
    )
    if layout.is_module:
        texts = {module.MODULE_FILE: module.render_module(layout, pinned, tree.module_text())}
    else:
        texts = workspace.render_workspace(layout, pinned)
    texts[repository_rules.REPOSITORY_RULES] = repository_rules.repository_rules("".join(texts.values()))
    texts[target_rules.TARGET_RULES] = target_rules.TARGETS
    if settings.library:
        tree.block = texts.pop(module.MODULE_FILE)
    package = FOLDER if tree.own_build_file(FOLDER) is None else SPARE_PACKAGE
    tree.add(f"{package}/{BUILD}", render_targets(layout))
    return texts


def _test_files(config: Config) -> tuple[str, ...]:
    """All that `wheel test` reads of the workspace. Nothing where some of it lies outside."""
    lock_set, settings = config.sets[DEFAULT_SET], read_wheel(config.table)
    inputs = read_policy(config, lock_set).inputs
    patterns = [*settings.pytest, *(each for extra in settings.extras.values() for each in extra.pytest)]
    tests = [re.sub(r"/?[^/]*[*?\[].*", "", workspace_path(config.root, each)) or "." for each in patterns]
    paths = {
        *(config.name, settings.imports_file, *(spec.path for spec in lock_set.locks)),
        *(*inputs.paths, *inputs.folders, *(line.local_path for line in inputs.lines)),
        *(*tests, *(posixpath.join(posixpath.dirname(each), "conftest.py") for each in tests)),
    } - {""}
    return tuple(sorted(paths)) if all(map(is_inside_workspace, paths)) else ()


def _packages_of_attributes(config: Config, pinned: Sequence[PinnedArchive]) -> Iterator[str]:
    """The folders in which patches and BUILD files for archives lie."""
    for each in pinned:
        for key in "patches", "build_file", "workspace_file":
            value = each.archive.attributes.get(key, [])
            for label in value if isinstance(value, list) else [str(value)]:
                found = re.fullmatch(r"@{0,2}//((?:\w[\w.-]*/?)*):(.+)", label)
                if found and (config.root / found[1] / found[2]).is_file():
                    yield found[1]


def _workspace_file(config: Config) -> str | None:
    return next((name for name in _WORKSPACES if (config.root / name).is_file()), None)


def _setup_notes(tree: Tree) -> Iterator[Finding]:
    """The lines that the user's own file must have, until it has them."""
    if f"{FOLDER}/{module.MODULE_FILE}" in tree.wanted:
        file, lines = MODULE, [module.INCLUDE]
    elif f"{FOLDER}/archives.bzl" in tree.wanted:
        steps = workspace.STEPS if f"{FOLDER}/{workspace.STEPS[0]}.bzl" in tree.wanted else ["archives"]
        file, lines = _workspace_file(tree.config) or "WORKSPACE", workspace.workspace_lines(steps)
    else:
        return
    code = re.sub(r"#.*", "", tree.read(file) or "")
    if not all(label in code for label in re.findall(r'//bazel:[^"]+', "".join(lines))):
        summary = "\n".join([f"add {'these lines' if lines[1:] else 'this line'}:", *lines])
        yield Finding(code=Code.BAZEL_SETUP, summary=summary, path=file, severity="note")
