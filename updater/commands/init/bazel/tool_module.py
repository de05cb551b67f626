"""The lines that make this installation of the tool a module of the project's."""

from __future__ import annotations

import json
import os
import textwrap
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import updater
from updater.bazel.syntax import bazel_dep, call, lines, literal
from updater.bazel.tool_module import OLDEST_RULES_PYTHON, TOOL_MODULE
from updater.commands.init.readers.bazel_calls import RULES_PYTHON, is_about_rules_python
from updater.commands.init.readers.project import Project
from updater.starlark.calls import Call
from updater.system.secrets import without_credentials, without_query


class ToolObstacle(NamedTuple):
    """Why Bazel cannot build the tool in a project, and what would let it."""

    reason: str
    steps: Sequence[str] = ("run this in CI", "  updater check")


def plan_tool_module(project: Project, *, is_library: bool, has_table: bool) -> str | ToolObstacle:
    """Return the lines that MODULE.bazel needs, which are none if it has the module already, or what is in the way.

    `has_table` says whether the configuration will have [tool.updater.bazel] even if the module is not added.
    """
    bazel = project.bazel
    assert bazel
    if bazel.mode == "workspace" or bazel.is_bzlmod_off:
        reason = "a WORKSPACE needs an archive of the updater, and init does not know the address of one"
        if has_table and bazel.mode == "workspace":
            return ToolObstacle(reason, ["run", f"  updater archive add {TOOL_MODULE} URL"])
        return ToolObstacle(reason)
    if any(call.string("name") == TOOL_MODULE for call in bazel.named("bazel_dep", "module")):
        return ""

    dependency = bazel_dep(TOOL_MODULE, dev_dependency=is_library)
    override = _override(project.tree.root)
    reason, first_steps = _rules_python_obstacle(project)
    if override and not reason:
        return lines(dependency, override)
    placeholder = call("git_override", module_name=TOOL_MODULE, commit="COMMIT", remote="URL")
    steps = [*first_steps, "add to MODULE.bazel", textwrap.indent(lines(dependency, override or placeholder), "  ")]
    if not has_table:
        steps += ["add to the configuration", "  [tool.updater.bazel]", "  hub = false"]
    reason = reason or "this updater was installed from neither a git URL nor a checkout, so Bazel cannot build it"
    return ToolObstacle(reason, [*steps, "run", "  updater lock"])


def _rules_python_obstacle(project: Project) -> tuple[str, list[str]]:
    """The module would raise an older rules_python. One that is taken from a commit or a folder stays as it is."""
    declared = project.rules_python
    if declared and declared.release and not declared.release.since(OLDEST_RULES_PYTHON):
        reason = f"Bazel builds the updater only with rules_python {OLDEST_RULES_PYTHON} or later"
        return reason, ["upgrade rules_python"]
    if renamed_rules_python(project):
        return "the generated targets use @rules_python, which has another name here", ["remove its repo_name"]
    return "", []


def renamed_rules_python(project: Project) -> Call | None:
    """Return the bazel_dep that gives rules_python another name, if there is one."""
    assert project.bazel
    dependencies = filter(is_about_rules_python, project.bazel.named("bazel_dep"))
    return next((call for call in dependencies if call.string("repo_name") not in (None, RULES_PYTHON)), None)


def _override(root: Path) -> str | None:
    package_parent = Path(updater.__file__).resolve().parents[1]
    if _is_checkout(package_parent):
        return _local_path_override(root, package_parent)

    # PEP 610
    distributions = metadata.distributions(name="hermetic-updater", path=[str(package_parent)])
    record = next((distribution.read_text("direct_url.json") for distribution in distributions), None)
    try:
        origin = json.loads(record or "")
        url = origin["url"]
        if "dir_info" in origin:
            folder = Path(url2pathname(urlsplit(url).path), origin.get("subdirectory", ""))
            return _local_path_override(root, folder) if _is_checkout(folder) else None
        if origin["vcs_info"]["vcs"] != "git" or origin.get("subdirectory"):
            return None
        return call(
            "git_override", module_name=TOOL_MODULE, commit=origin["vcs_info"]["commit_id"], remote=_remote(url)
        )
    except (ValueError, KeyError, TypeError):
        return None


def _is_checkout(folder: Path) -> bool:
    try:
        return f"module(name = {literal(TOOL_MODULE)}" in (folder / "MODULE.bazel").read_text(encoding="utf-8")
    except (OSError, ValueError):
        return False


def _local_path_override(root: Path, folder: Path) -> str:
    """A relative path also holds for others who keep the two in the same places."""
    folder = folder.resolve()
    path = Path(os.path.relpath(folder, root)) if folder.drive == root.drive else folder
    return call("local_path_override", module_name=TOOL_MODULE, path=path.as_posix())


def _remote(url: str) -> str:
    """Over SSH the user is part of the address. Any other login is left out."""
    parts = urlsplit(url)
    return url if parts.scheme == "ssh" and parts.password is None else without_query(without_credentials(url))
