"""This tool as a module that Bazel builds, so that the generated targets need nothing on PATH."""

from __future__ import annotations

from collections.abc import Iterator

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.hubs import Statements
from updater.bazel.syntax import Load, call
from updater.model.codes import Code
from updater.model.finding import Finding

TOOL_MODULE = "hermetic_updater"
TOOL_LABEL = f"@{TOOL_MODULE}//:updater"
OLDEST_RULES_PYTHON = "1.4.1"
"""The release that the tool's own MODULE.bazel asks for."""

# The attributes of the user's toolchain that say where interpreters are downloaded from.
_DOWNLOAD_ATTRIBUTES = "auth_patterns", "base_url", "netrc"


def is_archive(context: Context) -> bool:
    """Return whether the configuration has the tool as an archive."""
    return any(archive.name == TOOL_MODULE for archive in context.settings.archives)


def tool_label(context: Context) -> str | None:
    """Return the label of the module's executable, or None unless the generated targets run that."""
    repository = context.user_module.repository_of(TOOL_MODULE)
    label = f"@{repository or TOOL_MODULE}//:updater"
    if context.settings.updater:
        return label if context.settings.updater == (label,) else None
    return label if repository or is_archive(context) else None


def declare_repositories(context: Context) -> Statements:
    """Return the WORKSPACE call that declares the tool's Python and its hub, if the tool is an archive."""
    if not is_archive(context):
        return Statements()
    toolchain = {name: value for name, value in context.settings.toolchain.items() if name in _DOWNLOAD_ATTRIBUTES}
    load = Load(f"@{TOOL_MODULE}//bazel:repositories.bzl", f"{TOOL_MODULE}_repositories")
    return Statements([load], [call(load.symbol, **toolchain)])


def declare_packages(context: Context) -> Statements:
    """Return the WORKSPACE call that declares the packages of that hub."""
    if not is_archive(context):
        return Statements()
    load = Load(f"@{TOOL_MODULE}_pypi//:requirements.bzl", "install_deps", alias=f"install_{TOOL_MODULE}_pypi")
    return Statements([load], [call(load.alias)])


def findings(context: Context) -> Iterator[Finding]:
    """Yield an error if rules_python is too old for the module, and a note if it is used and not yet declared."""
    if context.user_module.bazel_dep(TOOL_MODULE) or is_archive(context):
        feature = rules_python.Feature.since(OLDEST_RULES_PYTHON, f"cannot build {TOOL_MODULE}")
        yield from rules_python.report_missing(context, [feature])
    elif tool_label(context):
        where = "MODULE.bazel has no bazel_dep on it" if context.is_bzlmod else "it is not among the archives"
        yield Finding(
            code=Code.BAZEL_SETUP,
            summary=f"the generated targets run {TOOL_LABEL}, and {where}",
            fix="declare it, or remove this line to run the updater on PATH",
            path=context.config.name,
            line=context.config.table.table("bazel").line("updater"),
            severity="note",
        )
