"""The Python toolchains, in both modes."""

from __future__ import annotations

from collections.abc import Callable

from updater.archives.states import GOOD
from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.hubs import Statements
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import Extension, Load, call, indent, lines, literal
from updater.model.target import Python
from updater.starlark.calls import Call

_EXTENSION = "@rules_python//python/extensions:python.bzl"


def module_toolchains(context: Context, downloads: DownloadLock) -> list[str]:
    """Return the sections of MODULE.bazel that register a toolchain for each Python that has none of the user's."""
    if not context.pythons:
        return []
    default_version = context.default_python.version if context.settings.sets_default_python else None
    has_defaults_tag = context.release.since(rules_python.DEFAULTS)
    needed_by_others = {
        python.version
        for lock_set in context.sets
        if context.settings.hubs[lock_set.name] not in context.settings.dev_hubs
        for python in lock_set.pythons
    }
    extensions = {is_dev: context.extension(_EXTENSION, "python", dev_dependency=is_dev) for is_dev in (False, True)}
    tags: dict[Extension, list[str]] = {extension: [] for extension in extensions.values()}
    main = extensions[context.is_all_dev]
    if default_version and has_defaults_tag:
        tags[main].append(main.tag("defaults", python_version=default_version))
    # One toolchain serves a version with and without the GIL.
    for version in dict.fromkeys(python.version for python in context.pythons):
        if version in user_toolchains(context):
            continue
        arguments = _toolchain_arguments(context, version)
        if version == default_version and not has_defaults_tag:
            arguments["is_default"] = True
        extension = extensions[version not in needed_by_others]
        tags[extension].append(extension.tag("toolchain", **arguments))
    tags[main] += _mirrored_interpreters(context, main, downloads)
    return [lines(extension.declaration(), *own_tags) for extension, own_tags in tags.items() if own_tags]


def user_toolchains(context: Context) -> dict[str, Call]:
    """Return the toolchains that a library declares outside its block, by version. rules_python refuses a second."""
    calls = context.user_module.calls_of("python.toolchain") if context.settings.library else []
    return {toolchain.string("python_version") or "": toolchain for toolchain in calls}


def select_python(context: Context) -> Statements:
    """Return the WORKSPACE statement that reads HERMETIC_PYTHON_VERSION, for `for_selected_python` to use."""
    statement = call(
        "select_python",
        name="python_version",
        default=str(context.default_python),
        versions=[str(python) for python in context.pythons],
    )
    return Statements([Load(REPOSITORY_RULES_LABEL, "select_python")], [statement])


def for_selected_python(context: Context, statements_for: Callable[[Python], str]) -> Statements:
    """Return WORKSPACE code that runs only the statements of the Python that the build selected."""
    if len(context.pythons) == 1:
        return Statements(body=[statements_for(context.pythons[0])])
    branches: list[str] = []
    for python in context.pythons:
        keyword = "elif" if branches else "if"
        branches.append(f"{keyword} PYTHON == {literal(str(python))}:\n{indent(statements_for(python))}")
    return Statements([Load("@python_version//:version.bzl", "PYTHON")], [lines(*branches)])


def workspace_toolchains(context: Context) -> Statements:
    """Return the WORKSPACE statements that register the selected Python's toolchain."""

    def register(python: Python) -> str:
        return call("python_register_toolchains", **{"name": "python", **_toolchain_arguments(context, python.version)})

    body = ["py_repositories()"]
    if any(python.free_threaded for python in context.pythons):
        reason = "# This stops a build whose py_freethreaded flag disagrees with the selected lock."
        body.append(lines(reason, call("native.register_toolchains", "@python_version//:other_abi")))
    label = "@rules_python//python:repositories.bzl"
    loads = [Load(label, "py_repositories"), Load(label, "python_register_toolchains")]
    return Statements(loads, body) + for_selected_python(context, register)


def _mirrored_interpreters(context: Context, python: Extension, downloads: DownloadLock) -> list[str]:
    """rules_python takes one override for each version and platform, and 3.12 and 3.12.8 may be the same."""
    overrides = {}
    for key, interpreter in downloads.interpreters.items():
        record = downloads.files.get(interpreter.file)
        if record and GOOD in record.mirrors.values():
            overrides[interpreter.version, key.platform] = python.tag(
                "single_version_platform_override",
                platform=key.platform,
                python_version=interpreter.version,
                sha256=interpreter.sha256,
                strip_prefix=interpreter.strip_prefix,
                urls=record.urls(context.settings.mirrors),
            )
    return [overrides[key] for key in sorted(overrides)]


def _toolchain_arguments(context: Context, version: str) -> dict[str, object]:
    arguments: dict[str, object] = {"python_version": version}
    if not context.release.since(rules_python.ROOT_USER):
        # These releases refuse to run as root, as most containers do.
        arguments["ignore_root_user_error"] = True
    for name, value in context.settings.toolchain.items():
        # The two modes have different names for one attribute.
        if name in ("configure_coverage_tool", "register_coverage_tool"):
            name = "configure_coverage_tool" if context.is_bzlmod else "register_coverage_tool"
        arguments[name] = value
    return arguments
