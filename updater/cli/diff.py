"""`updater diff`"""

from __future__ import annotations

import argparse

from updater.cli import arguments, output
from updater.cli.reports import changes
from updater.commands.diff import diff


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("revision", metavar="REF", nargs="?", default="HEAD", help="a git revision (default: HEAD)")
    arguments.declare(parser, _run, "updater diff origin/main --format markdown")


def _run(options: argparse.Namespace) -> int:
    config = arguments.config_of(options)
    changed_pins, findings = diff(config, options.revision)
    target_ids = [target_id for spec in config.locks for target_id in spec.target_ids]
    return output.report(
        findings,
        options.format,
        text=changes.as_text(changed_pins, [], target_ids) or "No pin changed.",
        markdown=changes.as_markdown(changed_pins, [], target_ids),
        data=changes.as_data(changed_pins, []),
        pull_request_body=True,
    )
