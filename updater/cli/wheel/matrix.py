"""`updater matrix`"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from updater.cli import arguments, output
from updater.cli.wheel import options as wheel_options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("wheels", metavar="WHEEL", nargs="*", help="leave out the targets that none of these fits")
    wheel_options.add_pythons_of_a_set(parser)
    arguments.add_platforms(parser)
    arguments.declare(parser, run, 'updater matrix | sed s/^/matrix=/ >> "$GITHUB_OUTPUT"', reports=False)


def run(options: argparse.Namespace) -> int:
    """Print the matrix."""
    from updater.wheeltest.matrix import wheel_jobs

    jobs = wheel_jobs(
        arguments.config_of(options), options.wheels, options.set_name, options.pythons, options.platforms
    )
    # One line, as $GITHUB_OUTPUT takes it.
    output.show(json.dumps({"include": [asdict(job) for job in jobs]}))
    return 0
