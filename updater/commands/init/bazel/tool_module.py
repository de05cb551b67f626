"""The lines that make this installation of the tool a module of the project's."""

from __future__ import annotations

import json
import os
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import updater
from updater.bazel.syntax import bazel_dep, call, lines, literal
from updater.bazel.tool_module import TOOL_MODULE
from updater.system.secrets import without_credentials, without_query


def module_lines(root: Path, *, dev_dependency: bool) -> str | None:
    """Return a bazel_dep and its override, or None if the tool came from neither a git URL nor a checkout."""
    override = _override(root)
    return lines(bazel_dep(TOOL_MODULE, dev_dependency=dev_dependency), override) if override else None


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
