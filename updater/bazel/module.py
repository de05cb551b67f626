"""The statements for MODULE.bazel: an included file or, for a library, a block in the file itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel import rules_python, targets
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.generated_files import GeneratedFiles
from updater.bazel.http_archives import HTTP_RULES, archive_override, http_archive
from updater.bazel.hubs import Hubs, Statements
from updater.bazel.syntax import call, document, literal, use_repo_rule
from updater.bazel.toolchains import module_toolchains
from updater.bazel.user_module import UserModule, read_user_module
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.project.config.bazel import RULES_PYTHON
from updater.starlark.calls import Call

MODULE_FILE = "updater.MODULE.bazel"
INCLUDE = call("include", f"//bazel:{MODULE_FILE}")


def module_statements(
    context: Context,
    hubs: Hubs,
    archives: Sequence[PinnedArchive],
    downloads: DownloadLock,
    user_module: UserModule,
    test_files: Sequence[str],
) -> Statements:
    """Return the statements for rules_python, the toolchains, the hubs and the archives."""
    sections = []
    # Bazel allows only one bazel_dep on a module.
    if user_module.rules_python is None:
        sections.append(f"bazel_dep(name = {literal(RULES_PYTHON)}, version = {literal(str(context.release))})")
    sections += [archive_override(pinned) for pinned in archives if pinned.archive.name == RULES_PYTHON]
    sections.append(module_toolchains(context, downloads))
    statements = Statements(body=sections) + targets.declare_test_files(context, test_files)
    statements += hubs.module_statements(user_module.name or "main")
    other_archives = [pinned for pinned in archives if pinned.archive.name != RULES_PYTHON]
    return statements + Statements(body=[render_archives(other_archives)])


def render_archives(archives: Sequence[PinnedArchive]) -> str:
    """Return an http_archive for each archive, or nothing if there are none."""
    if not archives:
        return ""
    return document(use_repo_rule(HTTP_RULES, "http_archive"), *map(http_archive, archives))


def module_findings(context: Context) -> Iterator[Finding]:
    """Yield a finding for each statement of the user's that does not agree with the generated ones."""
    if not context.is_bzlmod:
        return
    user_module = read_user_module(GeneratedFiles(context.config))
    bazel_dep = user_module.rules_python
    if bazel_dep:
        version = bazel_dep.string("version")
        if version:
            yield from rules_python.other_release(context, version, bazel_dep.span.path, bazel_dep.line_of("version"))
        repo_name = bazel_dep.string("repo_name") or RULES_PYTHON
        if repo_name != RULES_PYTHON:
            summary = f"the generated files use @{RULES_PYTHON}, but this file calls it @{repo_name}"
            yield _setup_warning(bazel_dep, summary, "remove repo_name from its bazel_dep")
    if context.settings.library or user_module.includes(MODULE_FILE):
        yield from _duplicate_tags(context, user_module)


def _duplicate_tags(context: Context, user_module: UserModule) -> Iterator[Finding]:
    versions = {python.version for python in context.pythons}
    for toolchain in user_module.calls_of("python.toolchain"):
        version = toolchain.string("python_version")
        if version in versions:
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
