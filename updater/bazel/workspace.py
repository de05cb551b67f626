"""The files that a WORKSPACE loads. Each step loads from a repository that the one before made, so each has a file."""

from __future__ import annotations

from collections.abc import Sequence

from updater.archives.pinned import PinnedArchive
from updater.bazel import targets, tool_module
from updater.bazel.context import Context
from updater.bazel.http_archives import HTTP_RULES, http_archive
from updater.bazel.hubs import Hubs, Statements
from updater.bazel.syntax import Load, call, document, function, load_statements
from updater.bazel.toolchains import select_python, workspace_toolchains

STEPS = "python_repositories", "python_toolchains", "python_hubs", "python_packages"

_DOCSTRINGS = {
    "archives": "Declares the archives, each with its verified mirrors first.",
    "python_repositories": "Declares the archives, and picks the Python that HERMETIC_PYTHON_VERSION names.",
    "python_toolchains": "Registers the toolchain of the selected Python.",
    "python_hubs": "Declares a hub for each set, from its lock for the selected Python.",
    "python_packages": "Declares a repository for each locked package.",
}


def workspace_lines(steps: Sequence[str]) -> list[str]:
    """Return the lines that the user's WORKSPACE needs to run these steps."""
    lines = []
    for step in steps:
        lines += [call("load", f"//bazel:{step}.bzl", step), f"{step}()"]
    return lines


def archives_step(archives: Sequence[PinnedArchive]) -> Statements:
    """Return the step that declares the archives."""
    return Statements([Load(HTTP_RULES, "http_archive")], [http_archive(pinned) for pinned in archives])


def workspace_steps(
    context: Context, hubs: Hubs, archives: Sequence[PinnedArchive], test_files: Sequence[str]
) -> dict[str, Statements]:
    """Return every step, by name."""
    repositories = Statements([Load("//bazel:archives.bzl", "archives")], ["archives()"])
    repositories += select_python(context) + hubs.before_toolchains() + targets.declare_test_files(context, test_files)
    return {
        "archives": archives_step(archives),
        "python_repositories": repositories,
        "python_toolchains": workspace_toolchains(context),
        "python_hubs": hubs.declare_hubs() + tool_module.declare_repositories(context),
        "python_packages": hubs.declare_packages() + tool_module.declare_packages(context),
    }


def render_step(name: str, statements: Statements) -> str:
    """Return the text of a step's file."""
    definition = function(name, _DOCSTRINGS[name], statements.body)
    return document(f'"""The WORKSPACE step {name}."""', load_statements(statements.loads), definition)
