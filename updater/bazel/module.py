"""The statements for MODULE.bazel: an included file or, for a library, a block in the file itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel import rules_python, targets, tool_module
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.http_archives import HTTP_RULES, archive_override, http_archive
from updater.bazel.hubs import Hubs, Statements
from updater.bazel.syntax import bazel_dep, call, document, use_repo_rule
from updater.bazel.tool_module import TOOL_MODULE
from updater.bazel.toolchains import module_toolchains, user_toolchains
from updater.bazel.user_module import UserModule
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.bazel import RULES_PYTHON
from updater.starlark.calls import Call

MODULE_FILE = "updater.MODULE.bazel"
INCLUDE = call("include", f"//bazel:{MODULE_FILE}")
MODULE_ARCHIVES = RULES_PYTHON, TOOL_MODULE
"""An archive of one of these names takes the place of that module's release in a registry."""


def module_statements(
    context: Context,
    hubs: Hubs,
    archives: Sequence[PinnedArchive],
    downloads: DownloadLock,
    test_files: Sequence[str],
) -> Statements:
    """Return the statements for rules_python, the toolchains, the hubs and the archives."""
    user_module = context.user_module
    sections = []
    # Bazel allows only one bazel_dep on a module.
    if user_module.rules_python is None:
        sections.append(bazel_dep(RULES_PYTHON, str(context.release), dev_dependency=context.is_all_dev))
    if tool_module.is_archive(context) and not user_module.bazel_dep(TOOL_MODULE):
        sections.append(bazel_dep(TOOL_MODULE, dev_dependency=context.settings.library))
    sections += [archive_override(pinned) for pinned in archives if pinned.archive.name in MODULE_ARCHIVES]
    sections += module_toolchains(context, downloads)
    statements = Statements(body=sections) + targets.declare_test_files(context, test_files)
    statements += hubs.module_statements()
    other_archives = [pinned for pinned in archives if pinned.archive.name not in MODULE_ARCHIVES]
    return statements + Statements(body=[render_archives(other_archives, context.variable("http_archive"))])


def render_archives(archives: Sequence[PinnedArchive], variable: str = "http_archive") -> str:
    """Return an http_archive for each archive, or nothing if there are none."""
    if not archives:
        return ""
    calls = [http_archive(pinned, variable) for pinned in archives]
    return document(use_repo_rule(variable, HTTP_RULES, "http_archive"), *calls)


def module_findings(context: Context) -> Iterator[Finding]:
    """Yield a finding for each statement of the user's that does not agree with the generated ones."""
    user_module = context.user_module
    yield from tool_module.findings(context)
    declared = user_module.rules_python
    if declared:
        version = declared.string("version")
        if version and context.hub_names:
            yield from rules_python.other_release(context, version, declared.span.path, declared.line_of("version"))
        repo_name = user_module.repository_of(RULES_PYTHON)
        if repo_name != RULES_PYTHON:
            summary = f"the generated files use @{RULES_PYTHON}, but this file calls it @{repo_name}"
            yield _setup_warning(declared, summary, "remove repo_name from its bazel_dep")
    if context.settings.library or user_module.includes(MODULE_FILE):
        yield from _duplicate_tags(context, user_module)
    yield from _unapplied_default(context)


def _unapplied_default(context: Context) -> Iterator[Finding]:
    """Without `python.defaults`, only a toolchain's own call can make it the default."""
    default = context.settings.default_python
    toolchain = user_toolchains(context).get(default.version) if default else None
    if toolchain and not toolchain.keywords.get("is_default") and not context.release.since(rules_python.DEFAULTS):
        yield Finding(
            code=Code.BAZEL_IGNORED_SETTING,
            summary=f"default-python cannot be applied, since this toolchain for Python {default} is not generated",
            fix="delete it, or give it is_default = True",
            path=toolchain.span.path,
            line=toolchain.span.line,
        )


def _duplicate_tags(context: Context, user_module: UserModule) -> Iterator[Finding]:
    versions = {python.version for python in context.pythons}
    for toolchain in user_module.calls_of("python.toolchain"):
        version = toolchain.string("python_version")
        if version in versions and version not in user_toolchains(context):
            summary = f"a toolchain for Python {version} is generated too, and rules_python refuses a second one"
            yield _setup_warning(
                toolchain, summary, "delete it; its attributes go in toolchain in [tool.updater.bazel]"
            )
    for parse in user_module.calls_of("pip.parse"):
        hub_name = parse.string("hub_name")
        if hub_name in context.hub_names:
            summary = f"the hub {hub_name} is generated too, and Bazel refuses a second one"
            yield _setup_warning(parse, summary, "delete it; its attributes go in pip-parse in [tool.updater.bazel]")


def _setup_warning(statement: Call, summary: str, fix: str) -> Finding:
    span = statement.span
    return Finding(code=Code.BAZEL_SETUP, summary=summary, fix=fix, path=span.path, line=span.line, severity="warning")
