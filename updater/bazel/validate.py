"""Findings about the Bazel settings: what the chosen rules_python cannot do with them, or with the locks."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.hermetic import findings as hermetic_findings
from updater.bazel.module import MODULE_ARCHIVES, module_findings
from updater.bazel.pip_parse import findings, limits
from updater.bazel.rules_python import Feature
from updater.bazel.user_module import uses_module_file
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.target import Platform
from updater.project.config.bazel import RULES_PYTHON, BazelSettings, RulesRelease
from updater.project.config.loader import Config
from updater.project.config.sets import LockSet
from updater.project.config.table import suggest_spelling

_RESERVED_REPOSITORIES = (
    *(RULES_PYTHON, "bazel_tools"),
    *("updater_files", "updater_inputs", "updater_locks", "updater_whl_mods"),
)


def config_errors(context: Context) -> list[Finding]:
    """Return the errors that follow from the configuration alone."""
    return [
        *rules_python.report_missing(context, _config_features(context)),
        *_name_clashes(context),
        *_bad_labels(context),
        *_overlaps(context),
    ]


def release_needed(context: Context) -> RulesRelease | None:
    """Return the lowest later release that supports the configuration, or None if none is needed or none does."""
    features = _config_features(context)
    if all(feature.is_in(context.release) for feature in features):
        return None
    return rules_python.first_release_with(features, above=context.release)


def lock_findings(context: Context) -> list[Finding]:
    """Return an error where a build would differ from the locks or the settings, and a warning where it would stop."""
    return [
        *(hermetic_findings.lock_findings(context) if context.settings.hermetic else _pip_parse_findings(context)),
        *_prerelease_interpreters(context),
        *_other_archive_release(context),
        *module_findings(context),
        *_unused_packages(context),
    ]


def setup_notes(context: Context) -> list[Finding]:
    """Return the notes that are worth reading once, when the files are first written."""
    return [] if context.settings.hermetic or not context.hub_names else findings.public_index_note(context)


def archive_errors(config: Config, settings: BazelSettings) -> list[Finding]:
    """Return an error for each attribute of an archive that has to be left out."""
    if not uses_module_file(config, settings):
        return []
    errors = [
        Finding(
            code=Code.BAZEL_IGNORED_SETTING,
            summary=f"the repo-mapping of {archive.name} cannot be applied: bzlmod does not have that attribute",
            fix="remove it, and give your module's repositories the names that the archive uses, with repo_name",
            path=config.name,
            line=archive.line,
            package=archive.name,
        )
        for archive in settings.archives
        if "repo_mapping" in archive.attributes
    ]
    return list(config.accept.remaining(errors))


def _config_features(context: Context) -> list[Feature]:
    features = list(rules_python.toolchain_features(context))
    if not context.settings.hermetic:
        features += limits.config_features(context)
    return features


def _pip_parse_findings(context: Context) -> list[Finding]:
    return [*rules_python.report_missing(context, limits.lock_features(context)), *findings.lock_findings(context)]


def _name_clashes(context: Context) -> Iterator[Finding]:
    archives = [archive.name for archive in context.settings.archives]
    names = [*context.hub_names, *archives]
    if not context.is_bzlmod:
        toolchain = context.settings.toolchain_name
        names += [toolchain, f"{toolchain}_host", "python_version"]
    else:
        names += context.user_module.repositories - set(MODULE_ARCHIVES)
    names += [name for name in _RESERVED_REPOSITORIES if name != RULES_PYTHON or name not in archives]
    for name, uses in sorted(Counter(names).items()):
        if uses > 1 and name in (*context.hub_names, *archives):
            yield Finding(
                code=Code.BAZEL_NAME,
                summary=f"two Bazel repositories would be called {name}",
                fix="rename the archive, the set or the hub",
                path=context.config.name,
                line=_line_of_repository(context, name),
            )


def _bad_labels(context: Context) -> Iterator[Finding]:
    """Each lock needs a label. Bazel keeps the folder `external` for other repositories."""
    for lock_set in context.sets:
        folder = posixpath.dirname(lock_set.output)
        if ":" in lock_set.output or not folder.isascii() or re.search(r"^external(/|$)|(^|/)\.\.\.+(/|$)", folder):
            yield Finding(
                code=Code.BAZEL_NAME,
                summary=f"Bazel has no label for {lock_set.output}",
                fix="change output: use no colon, and a folder in ASCII that is not external/",
                path=context.config.name,
                line=context.config.table_of(lock_set.name).line("output"),
            )


def _overlaps(context: Context) -> Iterator[Finding]:
    """Sets can share a hub only if it can tell from the Python and the platform which of their locks to use."""
    for hub_name in context.hub_names:
        for first, second in combinations(context.sets_of_hub(hub_name), 2):
            overlap = _overlap(first, second, tells_libc=context.settings.hermetic)
            if overlap:
                yield Finding(
                    code=Code.BAZEL_NAME,
                    summary=f"the sets {first.name} and {second.name} share the hub {hub_name}, and {overlap}",
                    fix="give one of them another hub, or other Pythons or platforms",
                    path=context.config.name,
                    line=context.config.table_of(second.name).line("hub"),
                )


def _overlap(first: LockSet, second: LockSet, *, tells_libc: bool) -> str:
    def as_the_hub_sees(platform: Platform) -> tuple[str, str, str]:
        return platform.system, platform.machine, platform.runtime if tells_libc else ""

    seen = set(map(as_the_hub_sees, first.platforms))
    shared = [platform for platform in second.platforms if as_the_hub_sees(platform) in seen]
    for one, other in product(first.pythons, second.pythons):
        if one == other and shared:
            return f"both have Python {one} on {shared[0]}"
        if one != other and one.sort_key == other.sort_key:
            return f"it cannot have both Python {one} and {other}"
    return ""


def _line_of_repository(context: Context, name: str) -> int | None:
    for set_table in context.config.table.tables("sets").values():
        if set_table.values.get("hub") == name:
            return set_table.line("hub")
    if context.config.table.table("bazel").values.get("hub") == name:
        return context.config.table.table("bazel").line("hub")
    return context.config.table.table("archives").line(name)


def _unused_packages(context: Context) -> Iterator[Finding]:
    is_complete = all(spec in context.locks for lock_set in context.sets for spec in lock_set.locks)
    if not context.settings.packages or not is_complete:
        return
    locked = {pin.name for pin in context.pins} | {
        name for policy in context.policies.values() for name in policy.members
    }
    for name, package in context.settings.packages.items():
        if name not in locked:
            yield Finding(
                code=Code.BAZEL_UNUSED_SETTING,
                summary=f"{name} has Bazel settings, but no lock has it",
                fix=suggest_spelling(name, locked) if locked else "remove its table",
                path=context.config.name,
                line=package.line,
                package=name,
                severity="warning",
            )


def _prerelease_interpreters(context: Context) -> Iterator[Finding]:
    for spec in context.locks:
        if rules_python.has_only_prerelease(context.release, spec.python):
            yield Finding(
                code=Code.BAZEL_PRERELEASE,
                summary=f"rules_python {context.release} has only a pre-release of Python {spec.python.short}",
                fix="raise rules-python once a release has the final version",
                path=spec.path,
                severity="warning",
                in_lock=True,
            )


def _other_archive_release(context: Context) -> Iterator[Finding]:
    for archive in context.settings.archives:
        release = RulesRelease.named_by(archive.url)
        if archive.name == RULES_PYTHON and release:
            yield from rules_python.other_release(context, str(release), context.config.name, archive.line)
