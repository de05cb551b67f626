"""Errors for the settings that a hermetic hub cannot apply."""

from __future__ import annotations

import re
from collections.abc import Iterator

from updater.bazel.context import Context
from updater.bazel.labels import label_path
from updater.model.active import overridden_dependencies
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.bazel import pip_parse_tables
from updater.project.config.bazel_packages import PackageSettings
from updater.system.text import read_text

# A call of glob, or a label of a file that a wheel has when it is unpacked.
_NAMES_FILES = re.compile(r"""\bglob\s*\(|["']:?(site-packages|bin|data|include)/[^"']*\.\w+["']""")


def lock_findings(context: Context) -> list[Finding]:
    """Return an error for each setting that would not reach the build, and a warning for each that is not needed."""
    errors = [
        *_unused_pip_parse(context),
        *_build_content_of_source_packages(context),
        *_members_without_a_target(context),
    ]
    return [*context.config.accept.remaining(errors), *_settings_beside_a_target(context)]


def _members_without_a_target(context: Context) -> Iterator[Finding]:
    """The package that requires one would fail at its import."""
    missing = {}
    for spec, lock in context.locks.items():
        policy = context.policies[spec.set_name]
        for target in spec.targets if policy.members else ():
            for pin in lock.pins_for(target).values():
                for dependency in overridden_dependencies(
                    pin.release(target).requires, target, pin.extras, policy.overrides
                ):
                    member = policy.members.get(dependency.name)
                    if member and member.is_package and not context.settings.has_target(member.name):
                        missing[member.name] = pin, member
    for name, (pin, member) in missing.items():
        label = f"//{member.folder}" if member.folder != "." else f"//:{name}"
        yield Finding(
            code=Code.BAZEL_MISSING_PACKAGE,
            summary=f"{pin} requires the member {name}, and the hub has no target for that",
            fix=f'in [tool.updater.bazel.packages.{name}], set target = "{label}"',
            path=context.config.name,
            line=context.config.table.table("bazel").line("hermetic"),
            package=name,
        )


def _unused_pip_parse(context: Context) -> Iterator[Finding]:
    lines = {
        table.line("pip-parse") for table in pip_parse_tables(context.config.table).values() if "pip-parse" in table
    }
    for line in lines:
        yield Finding(
            code=Code.BAZEL_IGNORED_SETTING,
            summary="pip-parse has no effect, because a hermetic hub does not use pip.parse",
            fix="remove it; [tool.updater.bazel.packages] has build content, aliases and patches",
            path=context.config.name,
            line=line,
        )


def _build_content_of_source_packages(context: Context) -> Iterator[Finding]:
    """Bazel reads a BUILD file before any action has run, so a source package has no files yet."""
    for name, package in context.settings.packages.items():
        if package.target or not _NAMES_FILES.search(_build_content(context, package)):
            continue
        targets = [
            target
            for python_locks in context.all_locks
            for target, pins in python_locks.pins_by_target.items()
            if name in pins and pins[name].builds_from_source(target)
        ]
        if targets:
            yield Finding(
                code=Code.BAZEL_IGNORED_SETTING,
                summary=f"the build content of {name} names its files, which do not exist until Bazel has built it",
                details=(f"it is built from source for {', '.join(map(str, targets))}",),
                fix='take them from ":extracted_whl_files", or from ":whl" with whl_filegroup, or lock a wheel of it',
                path=context.config.name,
                line=package.line,
                package=name,
            )


def _build_content(context: Context, package: PackageSettings) -> str:
    """The text without its comments. That of a file in another repository is not known."""
    path = label_path(package.build_content_file)
    text = read_text(context.config.root, path) if path else package.build_content
    return re.sub(r"(?m)^\s*#.*", "", text or "")


def _settings_beside_a_target(context: Context) -> Iterator[Finding]:
    for name, package in context.settings.packages.items():
        if package.target and package != PackageSettings(target=package.target):
            yield Finding(
                code=Code.BAZEL_UNUSED_SETTING,
                summary=f"{package.target} takes the place of {name}, so the settings for its wheel are not used",
                fix="remove them, or remove target",
                path=context.config.name,
                line=package.line,
                package=name,
                severity="warning",
            )
