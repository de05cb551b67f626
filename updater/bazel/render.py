"""Rendering every generated file of a project."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from updater.archives.lock import render_archive_lock
from updater.archives.pinned import PinnedArchive
from updater.bazel import module, rules, targets, workspace
from updater.bazel.context import Context, locks_with_hub
from updater.bazel.downloads.lock import DownloadLock, render_download_lock
from updater.bazel.generated_files import BUILD, DOWNLOAD_LOCK, FOLDER, MODULE, GeneratedFiles
from updater.bazel.hermetic.hubs import HermeticHubs
from updater.bazel.hubs import Hubs
from updater.bazel.labels import label_package, label_path
from updater.bazel.pip_parse.hubs import PipHubs
from updater.bazel.syntax import document
from updater.bazel.tool_module import tool_label
from updater.bazel.user_module import uses_module_file, workspace_file
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.lock import Lock
from updater.project.config.bazel import BazelSettings
from updater.project.config.loader import ARCHIVE_LOCK, Config
from updater.project.config.sets import LockSpec


def render_files(
    config: Config,
    settings: BazelSettings,
    locks: Mapping[LockSpec, Lock],
    archives: Sequence[PinnedArchive],
    downloads: DownloadLock,
) -> GeneratedFiles:
    """Return the Bazel files and the records that follow from the configuration and the locks."""
    generated = GeneratedFiles(config)
    if archives:
        generated.add(ARCHIVE_LOCK, render_archive_lock(pinned.record for pinned in archives))
    if downloads:
        generated.add(DOWNLOAD_LOCK, render_download_lock(downloads))
    if uses_module_file(config, settings):
        archives = [_without_repo_mapping(pinned) for pinned in archives]
    if settings.mode:
        existing = locks_with_hub(config, settings, locks)
        lock_labels = {spec.path: generated.make_label(spec.path) for spec in existing}
        _add_python_files(generated, Context(config, settings, existing, lock_labels), archives, downloads)
    elif not uses_module_file(config, settings):
        generated.add(f"{FOLDER}/archives.bzl", workspace.render_step("archives", workspace.archives_step(archives)))
    elif archives:
        generated.add(f"{FOLDER}/{module.MODULE_FILE}", module.render_archives(archives))
    generated.make_package(FOLDER)
    for label in _file_labels(settings):
        path = label_path(label)
        if path and (config.root / path).is_file():
            generated.make_package(label_package(label) or "")
    return generated


def setup_lines(mode: str) -> list[str]:
    """Return the lines that make the user's MODULE.bazel or WORKSPACE use the generated files."""
    return [module.INCLUDE] if mode == "bzlmod" else workspace.workspace_lines(workspace.STEPS)


def setup_notes(generated: GeneratedFiles) -> list[Finding]:
    """Return a note with the lines that the user's MODULE.bazel or WORKSPACE needs, until it has them."""
    if f"{FOLDER}/{module.MODULE_FILE}" in generated.texts:
        path = MODULE
        lines = setup_lines("bzlmod")
    elif f"{FOLDER}/archives.bzl" in generated.texts:
        path = workspace_file(generated.config) or "WORKSPACE"
        has_python = f"{FOLDER}/{workspace.STEPS[0]}.bzl" in generated.texts
        lines = setup_lines("workspace") if has_python else workspace.workspace_lines(["archives"])
    else:
        return []
    code = re.sub(r"#.*", "", generated.read(path) or "")
    if all(label in code for label in re.findall(r'//bazel:[^"]+', "".join(lines))):
        return []
    heading = "add this line:" if len(lines) == 1 else "add these lines:"
    return [Finding(code=Code.BAZEL_SETUP, summary="\n".join([heading, *lines]), path=path, severity="note")]


def _add_python_files(
    generated: GeneratedFiles, context: Context, archives: Sequence[PinnedArchive], downloads: DownloadLock
) -> None:
    package = generated.targets_package
    hubs: Hubs = PipHubs(context)
    if context.settings.hermetic:
        hubs = HermeticHubs(context, downloads, lock_command=f"bazel run //{package}:lock")
    test_files = targets.wheel_test_files(context)
    if context.is_bzlmod:
        statements = module.module_statements(context, hubs, archives, downloads, test_files)
        texts = {module.MODULE_FILE: document(*statements.body) if any(statements.body) else ""}
        loads = set(statements.loads)
    else:
        steps = workspace.workspace_steps(context, hubs, archives, test_files)
        texts = {f"{name}.bzl": workspace.render_step(name, step) for name, step in steps.items()}
        loads = {load for step in steps.values() for load in step.loads}
    texts[rules.REPOSITORY_RULES_FILE] = rules.render_repository_rules(loads)
    texts[rules.TARGET_RULES_FILE] = rules.render_target_rules()
    texts |= hubs.files()
    if context.settings.library:
        generated.module_block = texts.pop(module.MODULE_FILE)

    generated.add(f"{package}/{BUILD}", targets.render_targets(context, tool_label(context), test_files))
    for name, text in texts.items():
        if text:
            generated.add(f"{FOLDER}/{name}", text)


def _without_repo_mapping(pinned: PinnedArchive) -> PinnedArchive:
    """bzlmod refuses that attribute, and with it the whole module."""
    attributes = {name: value for name, value in pinned.archive.attributes.items() if name != "repo_mapping"}
    return replace(pinned, archive=replace(pinned.archive, attributes=attributes))


def _file_labels(settings: BazelSettings) -> Iterator[str]:
    """The labels of the patches and BUILD files that the settings name."""
    for archive in settings.archives:
        for key in "patches", "build_file", "workspace_file":
            value = archive.attributes.get(key, [])
            yield from value if isinstance(value, list) else [str(value)]
    for package in settings.packages.values():
        yield package.build_content_file
        yield from package.patches
