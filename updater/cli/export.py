"""`updater export`"""

from __future__ import annotations

import argparse
from pathlib import Path

from updater.cli import arguments, output
from updater.commands.export import plan_export
from updater.lockfile.workspace import load_workspace, select_locks
from updater.model.errors import UsageError
from updater.system.paths import is_inside_workspace, workspace_path
from updater.system.transaction import commit


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("-o", "--output", metavar="DIR", help="a folder in the workspace (default: beside each lock)")
    parser.add_argument("--offline", action="store_true", help="take the files' addresses from the cache")
    arguments.add_selection(parser)
    arguments.declare(parser, _run, "updater export --python 3.12")


def _run(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        folder = _output_folder(config.root, options.output) if options.output else None
        specs = select_locks(config, options.sets, options.pythons)
        files = plan_export(load_workspace(config), specs, folder, offline=options.offline)
        written = commit(config.root, files)
    text = output.table((path, "written" if path in written else "up to date") for path in files)
    return output.report([], options.format, text=text, data={"files": sorted(files)})


def _output_folder(root: Path, argument: str) -> str:
    folder = workspace_path(root, str(Path(argument).resolve()))
    if not is_inside_workspace(folder):
        raise UsageError(f"{argument} is outside the workspace, from where local wheels cannot be named")
    return folder
