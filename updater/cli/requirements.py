"""What `updater add` and `updater remove` share: the flags that say which input to edit, and the report."""

from __future__ import annotations

import argparse
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.cli.reports.summary import write_and_report
from updater.commands.requirements.choice import Selection
from updater.locking.plan import LockPlan
from updater.project.config.loader import Config
from updater.system.paths import is_file, workspace_path


def add_edit_options(parser: argparse.ArgumentParser, *, default: str) -> None:
    """Add the flags that `selection_of` reads, and those for the lock that follows the edit."""
    add = parser.add_argument
    add("--set", dest="set_name", metavar="NAME", default="", help=f"edit this set's input (default: {default})")
    file = parser.add_mutually_exclusive_group().add_argument
    file("--input", metavar="FILE", default="", help="edit this file, if there are several")
    file("--package", metavar="NAME", default="", help="edit this member's pyproject.toml")
    part = parser.add_mutually_exclusive_group().add_argument
    part("--optional", metavar="EXTRA", default="", help="edit this extra of a pyproject.toml")
    part("--group", metavar="NAME", default="", help="edit this dependency group of a pyproject.toml")
    part("--dev", dest="group", action="store_const", const="dev", help="the same as --group dev")
    add("--dry-run", action="store_true", help="report, and write nothing")
    add("--offline", action="store_true", help="use only the locks and the cache")


def selection_of(options: argparse.Namespace, config: Config) -> Selection:
    """Return where the flags say to edit."""
    return Selection(
        set_name=options.set_name,
        file=_input_path(config.root, options.input) if options.input else "",
        member=canonicalize_name(options.package),
        extra=canonicalize_name(options.optional),
        group=canonicalize_name(options.group),
    )


def finish(config: Config, plan: LockPlan, options: argparse.Namespace) -> int:
    """Write and report the plan of an edit, and return the exit code."""
    return write_and_report(config, plan, config.locks, options, "With this edit, the inputs cannot be locked.")


def _input_path(root: Path, argument: str) -> str:
    """Messages name files from the workspace root, so such a path works in any folder."""
    typed = Path.cwd() / argument
    return workspace_path(root, str(typed) if is_file(typed) else argument)
