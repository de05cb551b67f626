"""`updater venv`"""

from __future__ import annotations

import argparse
from pathlib import Path

from updater.cli import arguments, output
from updater.commands.venv.sync import VenvOptions, VenvResult, sync_venv
from updater.lockfile.workspace import load_workspace
from updater.model.target import DEFAULT_SET
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add(
        "folder",
        metavar="DIR",
        type=Path,
        nargs="?",
        default=Path(".venv"),
        help="a venv, or a new or empty folder (default: .venv)",
    )
    add(
        "--python",
        metavar="V",
        type=arguments.python_version,
        help="one of the set's Pythons (default: the venv's own, else the running one, else the newest installed)",
    )
    add("--set", dest="set_name", metavar="NAME", default=DEFAULT_SET, help="install this set's lock")
    add("--offline", action="store_true", help="use only the cache")
    arguments.declare(parser, _run, "updater venv .venv", "updater venv .venv --python 3.12 --set dev")


def _run(options: argparse.Namespace) -> int:
    venv_options = VenvOptions(
        folder=options.folder,
        set_name=options.set_name,
        python=options.python,
        offline=options.offline,
    )
    with arguments.editing(options) as config:
        result = sync_venv(load_workspace(config), venv_options)
    return output.report(result.findings, options.format, text=_as_text(options.folder, result), data=_as_data(result))


def _as_text(folder: Path, result: VenvResult) -> str:
    lines = []
    for name in sorted({*result.removed, *result.installed}):
        if name in result.removed:
            lines.append(f"- {name} {result.removed[name]}".rstrip())
        if name in result.installed:
            editable = f" (editable, from {result.members[name]})" if name in result.members else ""
            lines.append(f"+ {name} {result.installed[name]}{editable}")

    if result.created:
        state = "Created"
    elif lines:
        state = "Updated"
    else:
        state = "Up to date:"
    packages = count(len(result.packages) - len(result.members), "package")
    members = f", and {count(len(result.members), 'member')}" if result.members else ""
    contents = f"Python {result.target_id.python} and the {packages} of {result.lock_path}{members}"
    lines.append(f"{state} {folder}, with {contents}.")
    return "\n".join(lines)


def _as_data(result: VenvResult) -> dict[str, object]:
    return {
        "interpreter": str(result.interpreter),
        "target": result.target_id,
        "lock": result.lock_path,
        "created": result.created,
        "packages": result.packages,
        "members": result.members,
        "installed": result.installed,
        "removed": result.removed,
    }
