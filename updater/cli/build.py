"""`updater build`"""

from __future__ import annotations

import argparse

from packaging.utils import canonicalize_name

from updater.cli import arguments
from updater.cli.reports.summary import write_and_report
from updater.commands.build.plan import BuildOptions, plan_build
from updater.lockfile.workspace import load_workspace, select_locks
from updater.wheeltest.steps import SKIPPABLE_STEPS


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("names", metavar="NAME", nargs="+", type=canonicalize_name, help="a package that is locked as source")
    arguments.add_selection(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--force", action="store_true", help="build even where the locked wheel is up to date")
    choice.add_argument("--remove", action="store_true", help="build nothing, and go back to the source archive")
    skip_help = "skip this step of `wheel test`; may be repeated"
    add("--skip", metavar="STEP", choices=SKIPPABLE_STEPS, action="append", default=[], help=skip_help)
    parser.set_defaults(dry_run=False)
    arguments.declare(parser, _run, "updater build flash-attn", "updater build crcmod --python 3.12")


def _run(options: argparse.Namespace) -> int:
    names = tuple(dict.fromkeys(options.names))
    build_options = BuildOptions(names=names, force=options.force, remove=options.remove, skip=frozenset(options.skip))
    with arguments.editing(options) as config:
        specs = select_locks(config, options.sets, options.pythons)
        return write_and_report(config, plan_build(load_workspace(config), specs, build_options), specs, options)
