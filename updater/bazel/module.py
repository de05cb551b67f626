"""The statements for MODULE.bazel: an included file or, for a library, a block in the file itself."""

from __future__ import annotations

from collections.abc import Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel import targets
from updater.bazel.context import Context
from updater.bazel.generated_files import MODULE
from updater.bazel.http_archives import HTTP_RULES, archive_override, http_archive
from updater.bazel.hubs import Hubs
from updater.bazel.rules import REPOSITORY_RULES_LABEL
from updater.bazel.syntax import call, document, literal, use_repo_rule
from updater.bazel.toolchains import module_toolchains
from updater.bazel.user_module import UserModule
from updater.project.config.bazel import RULES_PYTHON

MODULE_FILE = "updater.MODULE.bazel"
INCLUDE = call("include", f"//bazel:{MODULE_FILE}")


def render_module(
    context: Context, hubs: Hubs, archives: Sequence[PinnedArchive], user_module: UserModule, test_files: Sequence[str]
) -> str:
    """Return the statements for rules_python, the toolchains, the hubs and the archives."""
    sections = []
    if not _user_declares_rules_python(context, user_module):
        sections.append(f"bazel_dep(name = {literal(RULES_PYTHON)}, version = {literal(str(context.release))})")
    sections += [archive_override(pinned) for pinned in archives if pinned.archive.name == RULES_PYTHON]
    sections.append(module_toolchains(context))
    if test_files:
        sections.append(use_repo_rule(REPOSITORY_RULES_LABEL, targets.TEST_FILES))
        sections.append(targets.declare_test_files(test_files))
    sections += hubs.module_sections(user_module.name or "main")
    sections.append(render_archives([pinned for pinned in archives if pinned.archive.name != RULES_PYTHON]))
    return document(*sections)


def render_archives(archives: Sequence[PinnedArchive]) -> str:
    """Return an http_archive for each archive, or nothing if there are none."""
    if not archives:
        return ""
    return document(use_repo_rule(HTTP_RULES, "http_archive"), *map(http_archive, archives))


def _user_declares_rules_python(context: Context, user_module: UserModule) -> bool:
    """Bazel allows only one bazel_dep on a module."""
    if user_module.rules_python is None:
        return False
    return context.revision >= 2 or user_module.rules_python.path == MODULE
