"""`updater add`"""

from __future__ import annotations

import argparse
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.cli import arguments
from updater.cli.requirements import add_edit_options, finish, selection_of
from updater.commands.requirements.add import plan_add
from updater.locking.options import LockOptions


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("requirements", metavar="REQUIREMENT", nargs="+", help="a name with any extras and bound, a URL or a path")
    add_edit_options(parser, default="the default set's")
    add(
        "--allow-sdist",
        metavar="NAME",
        type=canonicalize_name,
        action="append",
        default=[],
        help="also put this package in allow-sdist; may be repeated",
    )
    add("-e", "--editable", action="store_true", help="changes nothing: a folder is always editable")
    arguments.declare(parser, _run, "updater add requests 'numpy<3'", "updater add pytest --set dev")


def _run(options: argparse.Namespace) -> int:
    with arguments.editing(options) as config:
        selection = selection_of(options, config)
        lock_options = LockOptions(offline=options.offline)
        edited, plan = plan_add(config, options.requirements, selection, Path.cwd(), lock_options, options.allow_sdist)
        return finish(edited, plan, options)
