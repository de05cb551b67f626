"""Errors where a build under pip.parse or pip_parse would not get what the locks say, and warnings where it stops."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from updater.bazel import rules_python
from updater.bazel.context import Context, PythonLocks
from updater.bazel.pip_parse import platforms
from updater.bazel.pip_parse.downloader import can_cross_build, platform_specific, uses_downloader
from updater.bazel.pip_parse.indexes import Indexes, find_indexes
from updater.bazel.pip_parse.lock_copies import is_read_by_platform
from updater.bazel.pip_parse.problems import HERMETIC, Problem, report, set_release, unaccepted
from updater.bazel.pip_parse.wheel_metadata import dependency_problems
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.release import is_wheel, wheels_for
from updater.system.secrets import VARIABLE
from updater.system.text import read_text

_VENV_FLAG = "--@rules_python//python/config_settings:venvs_site_packages=yes"
# Each of NVIDIA's libraries has a wheel of its own. nvidia-ml-py is only a binding.
_NVIDIA_LIBRARY = re.compile(r"nvidia-(?!ml-py)")


def lock_findings(context: Context) -> list[Finding]:
    """Return one finding for each cause, whichever hubs and Pythons it affects."""
    problems = []
    errors = [*_patches_not_applied(context), *_hermetic_settings(context)]
    warnings: list[Finding] = []
    for python_locks in context.all_locks:
        hub = _HubPython(context, python_locks)
        found = [*hub.host_wheels(), *hub.unknown_tags(), *hub.urls(), *hub.source_packages(), *hub.nvidia()]
        found += dependency_problems(context, python_locks)
        problems += [unaccepted(context, python_locks, problem) for problem in found]
        errors += _unused_locks(context, python_locks)
        warnings += _free_threaded_sdists(python_locks)
    return [*report(context, problems), *context.config.accept.remaining(errors), *warnings]


def public_index_note(context: Context) -> list[Finding]:
    """Return a note if the project uses a private index, and rules_python still needs the public one."""
    has_public_hub = rules_python.reads_public_index(context.release)
    if not context.is_bzlmod or not has_public_hub or not all(lock_set.index.url for lock_set in context.sets):
        return []
    note = Finding(
        code=Code.BAZEL_PUBLIC_INDEX,
        summary=f"rules_python {context.release} also reads the public index, for a hub of its own",
        fix=f"if that is blocked, add a rewrite to Bazel's downloader config, or {HERMETIC}",
        path=context.config.name,
        line=context.config.table.line("index"),
        severity="note",
    )
    return [note]


@dataclass(frozen=True)
class _HubPython:
    """One Python of one hub."""

    context: Context
    locks: PythonLocks

    @cached_property
    def indexes(self) -> Indexes:
        return find_indexes(self.context, self.locks)

    @cached_property
    def has_downloader(self) -> bool:
        return uses_downloader(self.context, self.locks)

    @cached_property
    def built_from_source(self) -> set[str]:
        names = set()
        for target, pins in self.locks.pins_by_target.items():
            for name, pin in pins.items():
                if not all(is_wheel(file.name) for file in pin.files) and not wheels_for(target, pin.files):
                    names.add(name)
        return names

    def host_wheels(self) -> Iterator[Problem]:
        """Wherever pip fetches a package, every platform gets the file that suits the host."""
        if not can_cross_build(self.context, self.locks):
            return
        pins = self.locks.pins
        native = platform_specific(pins)
        if self.has_downloader:
            yanked = {pin.name for pin in pins if pin.yanked}
            yield _host_wheels(native & yanked, "rules_python leaves a yanked release to pip", "move the pin")
            unlisted = {pin.name for pin in pins if pin.has_unlisted_hash}
            fix = "have the index list sha256 hashes, then: updater lock --refresh"
            yield _host_wheels(unlisted, "the index lists no sha256", fix)
            by_pip = self.indexes.flat_packages | {pin.name for pin in pins if pin.find_links}
            yield _host_wheels(native & by_pip, "only pip reads a page or folder of links", "")
            summary = "rules_python reads one index for {}, so a cross build may fail or get the host's wheels"
            yield Problem(Code.BAZEL_HOST_WHEELS, summary, native & self.indexes.mixed_packages, HERMETIC, "platforms")
        elif self.context.is_bzlmod:
            fix = set_release(rules_python.PARTIAL_PLATFORMS)
            yield _host_wheels(native, f"rules_python {self.context.release} runs pip on the host", fix)
        else:
            yield _host_wheels(native, "pip_parse runs pip on the host", 'set mode = "bzlmod"')
        is_free_threaded_workspace = self.locks.python.free_threaded and not self.context.is_bzlmod
        if is_free_threaded_workspace and is_read_by_platform(self.context, self.locks):
            summary = "for a free-threaded Python, pip_parse gives every host the first platform's lines for {}"
            files = {(pin.name, pin.version, pin.files) for pin in pins}
            differing = {name for name in native if sum(name == entry[0] for entry in files) > 1}
            yield Problem(Code.BAZEL_HOST_WHEELS, summary, differing, HERMETIC, "platforms")

    def unknown_tags(self) -> Iterator[Problem]:
        """The downloader picks wheels by a fixed list of tags for each OS and CPU."""
        if not self.has_downloader or not self.context.release.since(rules_python.FIXED_WHEEL_TAGS):
            return
        known = platforms.known_platforms(self.context, self.locks)
        unselectable = platforms.needs_abi3t(self.locks)
        for platform, names in platforms.musl_wheels(self.locks).items():
            if platform in known:
                unselectable |= names
            elif len(self.locks.locks) == 1:
                summary = "rules_python does not tell musl from glibc, so a build for musl gets the glibc wheels of {}"
                fix = f"move musl to a set of its own, or {HERMETIC}"
                if not self.context.settings.library:
                    fix = f"{set_release(rules_python.PARTIAL_PLATFORMS)}, or {HERMETIC}"
                yield Problem(Code.BAZEL_HOST_WHEELS, summary, names, fix, "platforms")
        if not platforms.can_change_wheel_tags(self.context):
            summary = "rules_python takes no musl or abi3t wheel here, so the hub lacks {}"
            fix = f"{set_release(rules_python.PARTIAL_PLATFORMS)}, or {HERMETIC}"
            if self.context.settings.library:
                fix = HERMETIC
            yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, unselectable, fix, "platforms")

    def urls(self) -> Iterator[Problem]:
        """Indexes and files that rules_python cannot fetch."""
        release = self.context.release
        if self.has_downloader:
            summary = "Bazel reads index pages only over https, so it cannot read {}"
            fix = f"serve the index over https, or {HERMETIC}"
            urls = [url for url in self.indexes.plain_http if url not in self.indexes.flat]
            yield Problem(Code.BAZEL_PLAIN_HTTP, summary, urls, fix, "index", stops_the_build=True)
        url_pins = [pin for pin in self.locks.pins if pin.source.url]
        if rules_python.drops_url_pins(self.context):
            summary = f"pip_parse in rules_python {release} drops pins that are URLs, so the hub lacks {{}}"
            fix = set_release(rules_python.WORKSPACE_URL_PINS)
            yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, {pin.name for pin in url_pins}, fix)
        takes_url_literally = release.since(rules_python.URL_PINS) and not release.since(rules_python.DOWNLOADER)
        if self.context.is_bzlmod and takes_url_literally:
            variables = {f"{pin.name} ({name})" for pin in url_pins for name in VARIABLE.findall(pin.source.url)}
            summary = f"rules_python {release} does not fill in the variables in the URL of {{}}"
            fix = set_release(rules_python.DOWNLOADER)
            yield Problem(Code.BAZEL_MISSING_PACKAGE, summary, variables, fix)

    def source_packages(self) -> Iterator[Problem]:
        """pip builds these as Bazel loads them."""
        if self.locks.python.free_threaded:
            return
        summary = "under Bazel, pip builds {} with build tools from the index that are not pinned or hashed"
        yield Problem(Code.BAZEL_BUILD_TOOLS, summary, self.built_from_source, HERMETIC, "allow-sdist")
        for set_name in self.locks.set_names:
            lock_set = self.context.config.sets[set_name]
            if lock_set.build_constraint_dependencies:
                yield _unrepaired_build("build-constraint-dependencies", self.built_from_source)
            for key in "extra-build-dependencies", "extra-build-variables", "config-settings-package":
                yield _unrepaired_build(
                    key, self.built_from_source.intersection(getattr(lock_set, key.replace("-", "_")))
                )
        if can_cross_build(self.context, self.locks):
            summary = "pip builds {} on the host, so a cross build silently gets the host's binaries, if there are any"
            fix = f"publish wheels, or {HERMETIC}, under which such a build stops"
            yield Problem(Code.BAZEL_HOST_WHEELS, summary, self.built_from_source, fix, "allow-sdist")

    def nvidia(self) -> Iterator[Problem]:
        """They link to each other through $ORIGIN, which needs them all in one site-packages."""
        libraries = {pin.name for pin in self.locks.pins if _NVIDIA_LIBRARY.match(pin.name)}
        if len(libraries) < 2 or _bazelrc_merges_packages(self.context):
            return
        summary = "rules_python puts each wheel in its own folder, so NVIDIA's libraries do not find each other: {}"
        fix = HERMETIC
        if self.context.release.since(rules_python.DOWNLOADER):
            fix += f", or add to .bazelrc: common {_VENV_FLAG}"
        yield Problem(Code.BAZEL_NVIDIA, summary, libraries, fix)


def _host_wheels(packages: Collection[str], reason: str, fix: str) -> Problem:
    summary = f"a cross build gets the host's wheels of {{}}: {reason}"
    return Problem(Code.BAZEL_HOST_WHEELS, summary, packages, f"{fix}, or {HERMETIC}" if fix else HERMETIC, "platforms")


def _unrepaired_build(key: str, packages: Collection[str]) -> Problem:
    summary = f"under Bazel, pip builds {{}} without {key}"
    return Problem(Code.BAZEL_IGNORED_SETTING, summary, packages, f"publish wheels, or {HERMETIC}", key)


def _bazelrc_merges_packages(context: Context) -> bool:
    bazelrc = read_text(context.config.root, ".bazelrc") or ""
    return bool(re.search(r"(?m)^[^#\n]*:venvs_site_packages[= ]yes", bazelrc))


def _unused_locks(context: Context, python_locks: PythonLocks) -> Iterator[Finding]:
    if not is_read_by_platform(context, python_locks):
        return
    known = platforms.known_platforms(context, python_locks)
    for spec in python_locks.locks:
        if not any(target.platform in known for target in spec.targets):
            summary = f"rules_python {context.release} has no platform for {spec.targets[0].platform}"
            summary += ", so Bazel does not use its locks"
            yield Finding(code=Code.BAZEL_UNUSED_LOCK, summary=summary, fix=HERMETIC, path=spec.path, in_lock=True)


def _free_threaded_sdists(python_locks: PythonLocks) -> Iterator[Finding]:
    if not python_locks.python.free_threaded:
        return
    for spec, lock in python_locks.locks.items():
        for target in spec.targets:
            for pin in lock.pins_for(target).values():
                if not any(is_wheel(file.name) for file in pin.files):
                    summary = f"{pin} has no wheel, and Bazel cannot build one for a free-threaded Python"
                    yield Finding(
                        code=Code.BAZEL_SDIST,
                        summary=summary,
                        fix=HERMETIC,
                        path=spec.path,
                        package=pin.name,
                        severity="warning",
                        in_lock=True,
                    )


def _patches_not_applied(context: Context) -> Iterator[Finding]:
    for name, package in context.settings.packages.items():
        if not package.patches:
            continue
        if context.settings.library:
            summary = f"the patches of {name} are applied only when this module is the root: pip.override is ignored"
        elif any(pin.name == name and not any(is_wheel(file.name) for file in pin.files) for pin in context.pins):
            summary = f"the patches of {name} are not applied where it is built from source: pip.override needs a wheel"
        else:
            continue
        yield Finding(
            code=Code.BAZEL_IGNORED_SETTING,
            summary=summary,
            fix=HERMETIC,
            path=context.config.name,
            line=package.line,
            package=name,
        )


def _hermetic_settings(context: Context) -> Iterator[Finding]:
    for name, package in context.settings.packages.items():
        for key, value in {"exclude": package.exclude, "target": package.target}.items():
            if value:
                yield Finding(
                    code=Code.BAZEL_IGNORED_SETTING,
                    summary=f"the {key} setting of {name} is not applied by rules_python's hub",
                    fix=HERMETIC,
                    path=context.config.name,
                    line=package.line,
                    package=name,
                )
