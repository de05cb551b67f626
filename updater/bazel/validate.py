"""Findings about the Bazel settings: what the chosen rules_python cannot do with them, or with the locks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.generated_files import MODULE, GeneratedFiles
from updater.bazel.pip_parse import limits
from updater.bazel.rules_python import Feature
from updater.bazel.user_module import read_user_module
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.bazel import RULES_PYTHON, RulesRelease

_WORKSPACE_REPOSITORIES = "python", "python_host", "python_version"


def config_errors(context: Context) -> list[Finding]:
    """Return the errors that follow from the configuration alone."""
    return [*rules_python.report_missing(context, _config_features(context)), *_name_clashes(context)]


def release_needed(context: Context) -> RulesRelease | None:
    """Return the lowest later release that supports the configuration, or None if none is needed or none does."""
    features = _config_features(context)
    if all(feature.is_in(context.release) for feature in features):
        return None
    return rules_python.first_release_with(features, above=context.release)


def lock_findings(context: Context) -> list[Finding]:
    """Return an error for each lock that rules_python cannot read, and a warning where a build would differ from it."""
    return [
        *rules_python.report_missing(context, limits.lock_features(context)),
        *limits.lock_warnings(context),
        *_prerelease_interpreters(context),
        *_other_releases(context),
    ]


def _config_features(context: Context) -> list[Feature]:
    return [*rules_python.interpreter_features(context), *limits.config_features(context)]


def _name_clashes(context: Context) -> Iterator[Finding]:
    names = [context.hub_name(lock_set) for lock_set in context.sets]
    names += [archive.name for archive in context.settings.archives]
    if not context.is_bzlmod:
        names += _WORKSPACE_REPOSITORIES
    for name, uses in sorted(Counter(names).items()):
        if uses > 1:
            yield Finding(
                code=Code.BAZEL_NAME,
                summary=f"two Bazel repositories would be called {name}",
                fix="rename the archive, the set or the hub",
                path=context.config.name,
                line=context.config.table.table("archives").line(name),
            )


def _prerelease_interpreters(context: Context) -> Iterator[Finding]:
    for spec in context.locks:
        if rules_python.has_only_prerelease(context.release, spec.python):
            yield Finding(
                code=Code.BAZEL_PRERELEASE,
                summary=f"rules_python {context.release} has only a pre-release of Python {spec.python.short}",
                path=spec.path,
                severity="warning",
                in_lock=True,
            )


def _other_releases(context: Context) -> Iterator[Finding]:
    for path, release in _declared_releases(context):
        if release != str(context.release):
            yield Finding(
                code=Code.RULES_PYTHON_DIFFERS,
                summary=f"this uses rules_python {release}, but the Bazel files are written for {context.release}",
                fix="make it agree with rules-python in [tool.updater.bazel]",
                path=path,
                severity="warning",
            )


def _declared_releases(context: Context) -> Iterator[tuple[str, str]]:
    """Each file that says which rules_python Bazel gets, and the release that it names."""
    if context.is_bzlmod:
        user_module = read_user_module(GeneratedFiles(context.config).user_module_text())
        if user_module.rules_python:
            yield MODULE, user_module.rules_python
    for archive in context.settings.archives:
        release = RulesRelease.named_by(archive.url)
        if archive.name == RULES_PYTHON and release:
            yield context.config.name, str(release)
