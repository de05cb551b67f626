"""`updater sbom`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from updater.cli import arguments, output
from updater.commands.selected_targets import locked_targets
from updater.lockfile.workspace import Workspace, load_workspace, select_locks
from updater.model.errors import UsageError
from updater.model.wording import count
from updater.system.paths import file_identity


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="-", help="write to this file (default: stdout)")
    add("--no-licenses", action="store_true", help="leave out the licences, so that no index is asked")
    add("--offline", action="store_true", help="take the licences from the cache")
    arguments.add_selection(parser)
    arguments.add_platforms(parser)
    examples = "updater sbom -o sbom.cdx.json", "updater sbom --set default --python 3.12 --platform linux-x86_64"
    arguments.declare(parser, _run, *examples, reports=False)
    parser.set_defaults(stdout_is_document=True)


def _run(options: argparse.Namespace) -> int:
    # The libraries are slow to import, and `updater completion` imports the module of every command.
    from updater.commands.sbom.document import as_cyclonedx
    from updater.commands.sbom.inventory import take_inventory

    config = arguments.config_of(options)
    workspace = load_workspace(config)
    file = None if options.output == "-" else Path(options.output)
    if file:
        _refuse_own_files(workspace, file)
    targets = locked_targets(workspace, select_locks(config, options.sets, options.pythons), options.platforms)
    items = take_inventory(config, targets, with_licenses=not options.no_licenses, offline=options.offline)
    document = as_cyclonedx(config, items, [target.id for target in targets])
    if not file:
        output.show_document(document)
        return 0

    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(document.encode())
    unlicensed = "" if options.no_licenses else f", {sum(not item.licenses for item in items)} with no licence"
    output.show(f"{options.output}: {count(len(items), 'component')}{unlicensed}", sys.stderr)
    return 0


def _refuse_own_files(workspace: Workspace, file: Path) -> None:
    config = workspace.config
    paths = {config.name, *(spec.path for spec in config.locks)}
    paths.update(path for policy in workspace.policies.values() for path in policy.inputs.paths)
    if file_identity(file) in {file_identity(config.root / path) for path in paths}:
        raise UsageError(f"{file} is the configuration, an input or a lock, and would be lost", fix="name another file")
