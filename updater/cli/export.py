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
    parser.add_argument("-o", "--output", metavar="DIR", help="a folder in the workspace (default: beside each lock)")
    parser.add_argument("--offline", action="store_true", help="take the files' addresses from the cache")
    arguments.add_selection(parser)
    arguments.declare(parser, run, "updater export --python 3.12")


def run(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        folder = options.output and workspace_path(config.root, str(Path(options.output).resolve()))
        if folder and not is_inside_workspace(folder):
            raise UsageError(f"{options.output} is outside the workspace, from where local wheels cannot be named")
        specs = select_locks(config, options.sets, options.pythons)
        files = plan_export(load_workspace(config), specs, folder, offline=options.offline)
        written = commit(config.root, files)
    text = output.table((path, "written" if path in written else "up to date") for path in files)
    return output.report([], options.format, text=text, data={"files": sorted(files)})
