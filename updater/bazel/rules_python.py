"""What each release of rules_python can do, as read from its tags."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from updater.bazel.context import Context
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.target import Python
from updater.project.config.bazel import NEWEST_RULES_PYTHON, RulesRelease
from updater.project.config.bazel_attributes import TOOLCHAIN, Attribute
from updater.project.config.table import Table

# The first release that has each feature.
HUB_ALIASES = "0.27.0"
PATCHES = "0.27.0"
CYCLES = "0.28.0"
UNSET_VERSION_FLAG = "0.29.0"
HOST_INTERPRETER = "0.29.0"
ENVSUBST = "0.30.0"
BY_PLATFORM = "0.33.0"
MARKERS = "0.35.0"
NORMALIZED_MODIFICATIONS = "0.33.0"
LIBC_FLAG = "0.33.0"
PLATFORM_OVERRIDE = "0.36.0"
OPTIONAL_DOWNLOADER = "0.36.0"
MINOR_VERSION_FLAG = "0.37.0"
FREE_THREADING = "0.39.0"
TWO_VERSIONS = "1.0.0"
STUBS = "1.1.0"
ROOT_USER = "1.3.0"
URL_PINS = "1.3.0"
TWO_EXTRAS = "1.4.0"
SIMPLEAPI_SKIP = "1.4.0"
DEFAULTS = "1.4.0"
VENV_SITE_PACKAGES = "1.4.0"
EXTRACTED_FILES = "1.6.0"
FREE_THREADED_PLATFORMS = "1.6.0"
FIXED_WHEEL_TAGS = "1.6.0"
WINDOWS_ARM = "1.7.0"
TARGET_PLATFORMS = "1.8.0"
STARLARK_METADATA = "1.8.0"
NORMALIZED_EXTRAS = "1.8.5"
WORKSPACE_URL_PINS = "1.8.5"
DOWNLOADER = "2.0.0"
WORKSPACE_HOST_MARKERS = "2.1.0"
PACKAGE_METADATA = "2.1.0"
PARTIAL_PLATFORMS = "2.2.0"
RESERVED_HUB = "2.2.0"

_NEWEST = RulesRelease.parse(NEWEST_RULES_PYTHON)
_PRERELEASE_MINOR = 15
# Each release that changed the list of interpreters, with the versions of Python 3 that it added and dropped.
_PATCHES_OF_1_9_1 = "10.20 11.15 12.13 13.12 13.13 14.3 14.4"
_INTERPRETERS = {
    "0.26.0": (
        "8.10 8.12 8.13 8.15 8.16 8.17 8.18 9.10 9.12 9.13 9.15 9.16 9.17 9.18"
        " 10.2 10.4 10.6 10.8 10.9 10.11 10.12 10.13 11.1 11.3 11.4 11.5 11.6 12.0",
        "",
    ),
    "0.30.0": ("11.7 12.1", ""),
    "0.32.0": ("8.19 9.19 10.14 11.8 11.9 12.2 12.3", ""),
    "0.35.0": ("12.4", ""),
    "0.37.0": ("8.20 9.20 10.15 11.10 12.7 13.0", ""),
    "1.1.0": ("9.21 10.16 11.11 12.8 13.1", ""),
    "1.4.0": ("12.9 13.2", "8.10 8.12 8.13 8.15 8.16 8.17 8.18 8.19"),
    "1.5.0": ("9.23 10.18 11.13 12.11 13.4", "11.11"),
    "1.6.0": ("13.6", ""),
    "1.7.0": ("9.24 10.19 11.14 12.12 13.9 14.0 15.0a1", ""),
    "1.8.0": (
        "9.25 13.10 13.11 14.1 14.2",
        "8.20 9.10 9.12 9.13 9.15 9.16 9.17 9.18 9.19 9.20 9.21 9.23 9.24",
    ),
    "1.9.1": (_PATCHES_OF_1_9_1, ""),
    "2.0.0": ("", _PATCHES_OF_1_9_1),
    "2.0.2": (_PATCHES_OF_1_9_1, ""),
}
# The releases that a finding may suggest.
_MILESTONES = sorted(
    RulesRelease.parse(release)
    for release in {
        *_INTERPRETERS,
        PATCHES,
        CYCLES,
        BY_PLATFORM,
        MARKERS,
        PLATFORM_OVERRIDE,
        "0.38.0",
        FREE_THREADING,
        "1.0.0",
        "1.3.0",
        "1.4.1",
    }
)


@dataclass(frozen=True)
class Feature:
    """Something that the project needs rules_python to do."""

    if_missing: str
    """What to say of a release that lacks it, such as "has no Python 3.14"."""
    is_in: Callable[[RulesRelease], bool]
    alternative: str = ""
    """A fix other than changing the release."""
    line: int | None = None
    """The line of the setting that needs it, if that is a better place for the finding than `rules-python`."""

    @classmethod
    def since(cls, first_release: str, if_missing: str) -> Feature:
        """Return a feature that every release has from `first_release` on."""
        return cls(if_missing, lambda release: release.since(first_release))


def toolchain_features(context: Context) -> Iterator[Feature]:
    """Yield what the configured Pythons and their toolchains need."""
    for python in dict.fromkeys(python for lock_set in context.sets for python in lock_set.pythons):
        yield Feature(f"has no Python {python.version}", partial(_has_interpreter, python), _other_patches(python))
        if python.free_threaded:
            yield Feature("cannot select a free-threaded Python", partial(_has_free_threading, context))
    if context.settings.mirror_interpreters:
        yield Feature.since(PLATFORM_OVERRIDE, "cannot take an interpreter from a mirror")
    yield from table_features(context, context.config.table.table("bazel").table("toolchain"), TOOLCHAIN)


def table_features(context: Context, table: Table, attributes: Mapping[str, Attribute]) -> Iterator[Feature]:
    """Yield a feature for each attribute that `pip-parse` or `toolchain` sets."""
    for key in table.values:
        attribute = attributes.get(key.replace("-", "_"))
        if attribute:
            yield attribute_feature(context, attribute, key, table.line(key))


def attribute_feature(context: Context, attribute: Attribute, name: str, line: int | None) -> Feature:
    """Return the feature of having an attribute in the configured mode. `name` is what the user called it."""
    first_release = attribute.bzlmod if context.is_bzlmod else attribute.workspace

    def is_in(release: RulesRelease) -> bool:
        is_removed = attribute.removed_in is not None and release.since(attribute.removed_in)
        return first_release is not None and release.since(first_release) and not is_removed

    mode = "bzlmod" if context.is_bzlmod else "WORKSPACE mode"
    return Feature(f"cannot take {name} in {mode}", is_in, f"remove {name}", line)


def version_flag(context: Context) -> tuple[str, dict[str, str]]:
    """Return the flag that tells a bzlmod build's Python, and the minor version that each of its values stands for."""
    release = context.release
    versions = {python.short: python.short for python in context.pythons}
    if release.since(MINOR_VERSION_FLAG):
        return "python_version_major_minor", versions
    for full_version in _interpreters(release):
        minor_version = full_version.rpartition(".")[0]
        if minor_version in versions:
            versions[full_version] = minor_version
    versions["" if release.since(UNSET_VERSION_FLAG) else "3.8.10"] = context.default_python.short
    return "python_version", versions


def has_only_prerelease(release: RulesRelease, python: Python) -> bool:
    """Return whether the release's interpreter for a Python is known to be a pre-release."""
    return python.minor == _PRERELEASE_MINOR and release <= _NEWEST


def drops_url_pins(context: Context) -> bool:
    """Return whether rules_python silently leaves every `name @ URL` pin out of the hub."""
    return not context.is_bzlmod and context.release.since("1.6.0") and not context.release.since(WORKSPACE_URL_PINS)


def reads_public_index(release: RulesRelease) -> bool:
    """Return whether evaluating the pip extension reads the public index, for rules_python's publishing tools."""
    return release.since(DOWNLOADER) or (release.since("0.38.0") and not release.since("1.7.0"))


def first_release_with(features: Iterable[Feature], *, above: RulesRelease) -> RulesRelease | None:
    """Return the lowest later release that has all these features, if any."""
    features = list(features)
    for release in _MILESTONES:
        if release > above and all(feature.is_in(release) for feature in features):
            return release
    return None


def report_missing(context: Context, features: Iterable[Feature]) -> list[Finding]:
    """Return an error for each feature that the configured release lacks. The fix names one that has them all."""
    distinct = {feature.if_missing: feature for feature in features}.values()
    missing = [feature for feature in distinct if not feature.is_in(context.release)]
    if not missing:
        return []
    sufficient = first_release_with(distinct, above=context.release)
    return [_missing_feature(context, feature, sufficient) for feature in missing]


def other_release(context: Context, release: str, path: str, line: int | None) -> Iterator[Finding]:
    """Yield a finding if the release that a file gives Bazel is not the one that the files are written for.

    What pip.parse gets wrong differs between releases. A hermetic hub builds right with either, or stops.
    """
    if release == str(context.release):
        return
    finding = Finding(
        code=Code.RULES_PYTHON_DIFFERS,
        summary=f"this uses rules_python {release}, but the Bazel files are written for {context.release}",
        fix=f'set rules-python = "{release}" in [tool.updater.bazel], or change this',
        path=path,
        line=line,
    )
    if context.settings.hermetic:
        yield replace(finding, severity="warning")
    else:
        yield from context.config.accept.remaining([finding])


def _missing_feature(context: Context, feature: Feature, sufficient: RulesRelease | None) -> Finding:
    later = first_release_with([feature], above=context.release)
    earlier = [release for release in _MILESTONES if release < context.release and feature.is_in(release)]
    if later:
        availability = f"the first release that can is {later}"
        fix = f'set rules-python = "{sufficient or later}"'
    elif earlier:
        availability = f"{earlier[-1]} still could"
        fix = feature.alternative or f'set rules-python = "{earlier[-1]}"'
    else:
        availability = f"no release up to {NEWEST_RULES_PYTHON} can"
        fix = feature.alternative or "remove it from python"
    return Finding(
        code=Code.RULES_PYTHON,
        summary=f"rules_python {context.release} {feature.if_missing}: {availability}",
        fix=fix,
        path=context.config.name,
        line=feature.line or context.config.table.table("bazel").line("rules-python"),
    )


@cache
def _interpreters(release: RulesRelease) -> frozenset[str]:
    versions: set[str] = set()
    for changed_in, (added, dropped) in _INTERPRETERS.items():
        if release.since(changed_in):
            versions.update(added.split())
            versions.difference_update(dropped.split())
    return frozenset(f"3.{version}" for version in versions)


def _has_interpreter(python: Python, release: RulesRelease) -> bool:
    # A release that is newer than these tables may have gained any Python that is still maintained.
    if release > _NEWEST and python.minor > 8:
        return True
    return any(f"{version}.".startswith(f"{python.version}.") for version in _interpreters(release))


def _other_patches(python: Python) -> str:
    """The fix for a patch release that rules_python lacks."""
    patches = [version for version in _interpreters(_NEWEST) if version.startswith(f"{python.short}.")]
    if python.patch is None or not patches:
        return ""
    patches.sort(key=lambda version: (len(version), version))
    return f"use {python.short}, or one of {', '.join(patches)}"


def _has_free_threading(context: Context, release: RulesRelease) -> bool:
    # The WORKSPACE toolchains of 1.5 and 1.6 ignore the flag, and always give the interpreter with the GIL.
    if not context.is_bzlmod and release.since("1.5.0") and not release.since("1.7.0"):
        return False
    return release.since(FREE_THREADING)
