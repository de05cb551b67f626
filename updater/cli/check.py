"""`updater check`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.commands.check import check
from updater.lockfile.workspace import load_workspace
from updater.model.finding import has_errors
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--online", action="store_true", help="also hold every pin against its index")
    arguments.declare(parser, run, "updater check", "updater check --format github")


def run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    findings = check(load_workspace(config), online=options.online)
    targets = sum(len(spec.targets) for spec in config.locks)
    scope = f"{count(len(config.locks), 'lock')}, {count(targets, 'target')}"
    return output.report(findings, options.format, text="" if has_errors(findings) else f"No drift: {scope}.")
