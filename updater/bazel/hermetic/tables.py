"""The tables in packages.bzl, which tell the rules what the locks say."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from updater.bazel.context import Context
from updater.bazel.cycles import find_cycles
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.downloads.needed import NeededFile, hub_files, tool_files
from updater.lockfile.local_files import local_path
from updater.model.active import active_dependencies
from updater.model.release import is_wheel
from updater.model.target import Python, Target

Table = dict[str, Any]

_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


def python_name(python: Python) -> str:
    """Return a Python as a hub spells it: 3.12 or 3.14t."""
    return f"{python.short}t" if python.free_threaded else python.short


def target_name(target: Target) -> str:
    """Return a target as a hub spells it, such as 3.12/linux-x86_64-musl."""
    platform = target.platform
    cpu = platform.machine.lower().replace("amd64", "x86_64")
    libc = "-musl" if platform.runtime == "musl" else ""
    return f"{python_name(target.python)}/{_SYSTEMS[platform.system]}-{cpu}{libc}"


def package_settings(context: Context) -> Table:
    """Return PACKAGE_SETTINGS: what [tool.updater.bazel.packages] sets for each package."""
    table = {}
    for name, package in context.settings.packages.items():
        values = {
            "aliases": package.aliases,
            "build_content": package.build_content,
            "build_content_file": package.build_content_file,
            "patches": package.patches,
        }
        settings: Table = {key: value for key, value in values.items() if value}
        if package.patches:
            settings["patch_strip"] = package.patch_strip
        table[name] = settings
    return table


class Tables:
    """Builds FILES, which has a repository for each file, and HUBS, which says what each target takes."""

    def __init__(self, context: Context, downloads: DownloadLock) -> None:
        self._context = context
        self._downloads = downloads
        self.files: Table = {}
        self.hubs: Table = {}
        by_hub: dict[str, dict[Target, dict[str, NeededFile]]] = {name: {} for name in context.hub_names}
        for spec in context.locks:
            by_hub[context.settings.hubs[spec.set_name]].update({target: {} for target in spec.targets})
        for needed in hub_files(context):
            by_hub[context.settings.hubs[needed.lock_set.name]][needed.target][needed.pin.name] = needed
        for name, files_by_target in by_hub.items():
            self.hubs[name] = self._hub(files_by_target)

    def _hub(self, files_by_target: Mapping[Target, Mapping[str, NeededFile]]) -> Table:
        """The targets on which a package has the same file and dependencies share one entry."""
        builds: Table = {}
        groups: dict[str, list[tuple[Table, list[str]]]] = {}
        for target, files in files_by_target.items():
            for name, entry in self._entries(files, builds).items():
                package_groups = groups.setdefault(name, [])
                targets = next((targets for other, targets in package_groups if other == entry), None)
                if targets is None:
                    package_groups.append((entry, [target_name(target)]))
                else:
                    targets.append(target_name(target))

        packages = {
            name: [
                entry if len(targets) == len(files_by_target) else {**entry, "targets": targets}
                for entry, targets in package_groups
            ]
            for name, package_groups in groups.items()
        }
        return {"builds": builds, "packages": packages, "targets": [target_name(target) for target in files_by_target]}

    def _entries(self, files: Mapping[str, NeededFile], builds: Table) -> dict[str, Table]:
        edges = {name: sorted(self._dependencies(needed) & files.keys() - {name}) for name, needed in files.items()}
        cycle_of = {name: cycle for cycle in find_cycles(edges) for name in cycle}
        entries = {}
        for name, needed in files.items():
            entry = {"cycle": cycle_of.get(name), "deps": edges[name], "file": self._add_file(needed, "wheel", builds)}
            entries[name] = {key: value for key, value in entry.items() if value}
        return entries

    def _dependencies(self, needed: NeededFile) -> set[str]:
        lock_set = needed.lock_set
        overrides = self._context.policies[lock_set.name].overrides
        requires = needed.pin.release(needed.target).requires
        active = active_dependencies(requires, needed.target, needed.pin.extras, overrides)
        return {dependency.name for dependency in active}

    def _add_file(self, needed: NeededFile, kind: str, builds: Table) -> str:
        """Return the name of a file's repository. A `wheel` is unpacked there, and a `tool` is not."""
        file = needed.file
        if not is_wheel(file.name):
            kind = "source"
        repository = f"{kind}_{needed.pin.name.replace('-', '_')}_{file.sha256[:12]}"
        entry: Table = {"filename": file.name, "sha256": file.sha256}
        if kind == "wheel":
            entry["package"] = needed.pin.name
        if needed.pin.source.folder:
            entry["path"] = local_path(needed.pin, file)
        else:
            record = self._downloads.files.get(file)
            entry["urls"] = record.urls(self._context.settings.mirrors) if record else []
        self.files.setdefault(repository, entry)
        if kind == "source":
            self._add_build(repository, needed, builds)
        return repository

    def _add_build(self, repository: str, archive: NeededFile, builds: Table) -> None:
        table = builds.setdefault(repository, {"package": archive.pin.name, "tools": {}})
        build = self._downloads.builds.get(archive.build_key)
        if build is None:
            return
        backend = build.backend
        values = {"backend": backend.name, "backend_path": backend.path, "subdirectory": backend.subdirectory}
        table.update({key: value for key, value in values.items() if value})
        tools = tool_files(self._context, archive, build)
        table["tools"][target_name(archive.target)] = [self._add_file(tool, "tool", builds) for tool in tools]
