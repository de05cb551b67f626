"""The tables in packages.bzl, which tell the rules what the locks say."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import chain, count, product
from typing import Any

from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.downloads.needed import NeededFile, hub_files, tool_files
from updater.lockfile.local_files import local_path
from updater.model.active import active_dependencies, overridden_dependencies
from updater.model.markers import marker_matches
from updater.model.release import File, is_wheel
from updater.model.target import Python, Target
from updater.system.secrets import VARIABLE, without_credentials, without_query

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
        table[name] = _without_empty(
            aliases=package.aliases,
            build_content=package.build_content,
            build_content_file=package.build_content_file,
            exclude=package.exclude,
            patches=package.patches,
            target=package.target,
        )
        if package.patches:
            table[name]["patch_strip"] = package.patch_strip
    return table


class Tables:
    """Builds FILES, which has a repository for each file of each hub, and HUBS, which says what each target takes."""

    def __init__(self, context: Context, downloads: DownloadLock) -> None:
        self._context = context
        self._downloads = downloads
        self._repositories: dict[tuple[str, File], str] = {}
        self.files: Table = {}
        pins: dict[str, dict[Target, dict[str, NeededFile]]] = {name: {} for name in context.hub_names}
        for spec in context.locks:
            pins[context.settings.hubs[spec.set_name]].update({target: {} for target in spec.targets})
        for needed in hub_files(context):
            pins[self._hub_of(needed)][needed.target][needed.pin.name] = needed
        self.hubs = {name: {**self._locks(name), "packages": self._packages(pins[name])} for name in pins}

    def _hub_of(self, needed: NeededFile) -> str:
        return self._context.settings.hubs[needed.lock_set.name]

    def _locks(self, hub_name: str) -> Table:
        """The targets, by lock too, and the settings that also apply to the dependencies of a local wheel."""
        locks: dict[str, list[str]] = {}
        excluded: dict[str, list[str]] = {}
        overridden: set[str] = set()
        for spec in self._context.locks:
            if self._context.settings.hubs[spec.set_name] != hub_name:
                continue
            locks.setdefault(spec.path, []).extend(map(target_name, spec.targets))
            overrides = self._context.policies[spec.set_name].overrides
            overridden.update(overrides.replacements)
            for exclusion, target in product(overrides.exclusions, spec.targets):
                if marker_matches(exclusion.marker, target):
                    excluded.setdefault(exclusion.pattern, []).append(target_name(target))
        targets = sorted(chain(*locks.values()))
        return {"locks": locks, "targets": targets, **_without_empty(excluded=excluded, overridden=sorted(overridden))}

    def _packages(self, files_by_target: Mapping[Target, Mapping[str, NeededFile]]) -> Table:
        """The targets on which a package has the same file and dependencies share one entry."""
        groups: dict[str, list[tuple[Table, list[str]]]] = {}
        for target, files in files_by_target.items():
            for name, needed in files.items():
                entry = self._entry(needed, files)
                package_groups = groups.setdefault(name, [])
                targets = next((targets for other, targets in package_groups if other == entry), None)
                if targets is None:
                    package_groups.append((entry, [target_name(target)]))
                else:
                    targets.append(target_name(target))
        return {
            name: [
                entry if len(targets) == len(files_by_target) else {**entry, "targets": targets}
                for entry, targets in package_groups
            ]
            for name, package_groups in groups.items()
        }

    def _entry(self, needed: NeededFile, locked: Collection[str]) -> Table:
        pin = needed.pin
        settings = self._context.settings
        entry = _without_empty(extras=sorted(pin.extras), marker=pin.marker, version=str(pin.version))
        if settings.has_target(pin.name):
            return {**entry, "sha256": needed.file.sha256}
        overrides = self._context.policies[needed.lock_set.name].overrides
        requires = pin.release(needed.target).requires
        active = active_dependencies(requires, needed.target, pin.extras, overrides)
        with_members = overridden_dependencies(requires, needed.target, pin.extras, overrides)
        names = {dependency.name for dependency in (*active, *with_members)} - {pin.name}
        deps = sorted(name for name in names if name in locked or settings.has_target(name))
        return {**entry, **_without_empty(deps=deps), "file": self._add_file(needed, self._hub_of(needed))}

    def _add_file(self, needed: NeededFile, prefix: str) -> str:
        """Return the name of a file's repository. It stays the same when the pin moves, so it has no version."""
        file = needed.file
        if (prefix, file) not in self._repositories:
            name = f"{prefix}.{needed.pin.name.replace('-', '_')}"
            if is_wheel(file.name) and not file.name.endswith("-none-any.whl"):
                name += "." + re.sub(r"\W", "_", target_name(needed.target))
            numbered = (f"{name}.{number}" for number in count(2))
            name = next(free for free in chain([name], numbered) if free not in self.files)
            self._repositories[prefix, file] = name
            self.files[name] = self._describe(needed)
        repository = self._repositories[prefix, file]
        if not is_wheel(file.name):
            self._add_build(self.files[repository].setdefault("build", {"tools": {}}), needed)
        return repository

    def _describe(self, needed: NeededFile) -> Table:
        pin, file = needed.pin, needed.file
        entry: Table = {
            "filename": file.name,
            "hub": self._hub_of(needed),
            "name": pin.name,
            "sha256": file.sha256,
            "version": str(pin.version),
        }
        if pin.source.folder:
            return {**entry, "path": local_path(pin, file)}
        record = self._downloads.files.get(file)
        entry["urls"] = record.urls(self._context.settings.mirrors) if record else []
        index = "" if pin.source.url else needed.lock_set.index_named(pin.source.index).url
        if index and not VARIABLE.search(index):
            entry["index"] = without_query(without_credentials(index))
        return entry

    def _add_build(self, table: Table, archive: NeededFile) -> None:
        build = self._downloads.builds.get(archive.build_key)
        if build is None:
            return
        backend = build.backend
        table.update(_without_empty(backend=backend.name, backend_path=backend.path, subdirectory=backend.subdirectory))
        settings = archive.lock_set.build_settings(archive.pin.name)
        table.update(_without_empty(config_settings=settings.config_settings, variables=settings.variables))
        tools = tool_files(self._context, archive, build)
        prefix = f"{self._hub_of(archive)}._tool"
        table["tools"][target_name(archive.target)] = [self._add_file(tool, prefix) for tool in tools]


def _without_empty(**values: object) -> Table:
    return {key: value for key, value in values.items() if value}
