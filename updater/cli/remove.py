"""`updater remove`"""

from __future__ import annotations

import argparse
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from updater.cli import arguments
from updater.cli.requirements import add_edit_options, finish, selection_of
from updater.commands.requirements.remove import plan_remove
from updater.locking.options import LockOptions


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("names", metavar="NAME", nargs="+", type=_package_name, help="a package that an input lists")
    add_edit_options(parser, default="the one that has the package")
    arguments.declare(parser, _run, "updater remove numpy", "updater remove pytest --set dev")


def _package_name(text: str) -> str:
    try:
        return canonicalize_name(text.strip(), validate=True)
    except InvalidName:
        raise argparse.ArgumentTypeError("give only the package's name, with no extras, bound or address") from None


def _run(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        selection = selection_of(options, config)
        edited, plan = plan_remove(config, options.names, selection, Path.cwd(), LockOptions(offline=options.offline))
        return finish(edited, plan, options)
