"""`updater diff`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, changes, output
from updater.commands.diff import diff


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("revision", metavar="REF", nargs="?", default="HEAD", help="a git revision (default: HEAD)")
    arguments.declare(parser, run, "updater diff origin/main --format markdown")


def run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    found, findings = diff(config, options.revision)
    labels = [label for spec in config.locks for label in spec.target_ids]
    return output.report(
        findings,
        options.format,
        text=changes.as_text(found, [], labels) or "No pin changed.",
        markdown=changes.as_markdown(found, [], labels),
        data=changes.as_data(found, []),
    )
