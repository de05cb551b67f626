"""`updater check`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.commands.check import check
from updater.lockfile.workspace import load_workspace
from updater.model.finding import has_errors
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("--online", action="store_true", help="also compare every pin with the index")
    arguments.declare(parser, _run, "updater check", "updater check --format github")


def _run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    findings = check(load_workspace(config), online=options.online)
    if has_errors(findings):
        return output.report(findings, options.format)
    files = {spec.path for spec in config.locks}
    targets = sum(len(spec.targets) for spec in config.locks)
    text = f"No drift: {count(len(files), 'lock')}, {count(targets, 'target')}."
    return output.report(findings, options.format, text=text)
