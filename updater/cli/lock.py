"""`updater lock`"""

from __future__ import annotations

import argparse
import logging
import re
from dataclasses import replace

from packaging.utils import canonicalize_name

from updater.cli import arguments
from updater.cli.reports.summary import report_plan, write_plan
from updater.commands.lock import plan_lock
from updater.commands.untracked import find_untracked
from updater.lockfile.workspace import load_workspace, select_locks
from updater.locking.options import LockOptions
from updater.model.dependency import Dependency, parse_dependency
from updater.model.errors import UsageError
from updater.project.config.loader import ENGINES
from updater.system import git

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("-U", "--upgrade", action="store_true", help="move every pin to the newest release that works")
    add(
        "-P",
        "--upgrade-package",
        dest="packages",
        metavar="NAME",
        type=_parse_package,
        action="append",
        default=[],
        help="move this pin, or all that match a pattern, within a bound if one follows; may be repeated",
    )
    add("--with-deps", action="store_true", help="with -P, also move all that those packages need")
    add("--refresh", action="store_true", help="keep the pins, and read their files, yanks and mirrors again")
    add("--align", action="store_true", help="use one version everywhere, where one fits")
    add("--pre", action="store_true", help="let pins that move take pre-releases")
    arguments.add_selection(parser)
    add("--engine", choices=ENGINES, help="what chooses versions (default: as configured)")
    add("--dry-run", action="store_true", help="report, and write nothing")
    add("--offline", action="store_true", help="use only the locks and the cache")
    add(
        "--accept-changed",
        metavar="NAME",
        action="append",
        default=[],
        help="accept the new hash of this package or archive; may be repeated",
    )
    add("--tracked", action="store_true", help="fail while git does not track a lock or a generated file")
    arguments.declare(
        parser,
        _run,
        "updater lock",
        "updater lock -P numpy",
        "updater lock -P 'nvidia-*'",
        "updater lock -P jax --with-deps",
        "updater lock --upgrade --dry-run",
    )


def _parse_package(text: str) -> Dependency:
    name = re.split(r"[^A-Za-z0-9_.*?-]", text.strip(), maxsplit=1)[0]
    try:
        # The parser knows no wildcards, so it gets a letter in their place.
        package = parse_dependency(re.sub("[*?]", "x", name) + text.strip().removeprefix(name))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a package: {error}") from None
    if package.marker:
        raise argparse.ArgumentTypeError(f"{text!r} has a marker: use --python, or put the line in an input")
    if package.url:
        raise argparse.ArgumentTypeError(f"{package.name} has a URL: put that in an input")
    return replace(package, name=canonicalize_name(name))


def _run(options: argparse.Namespace) -> int:
    if options.with_deps and not options.packages:
        raise UsageError("--with-deps needs a package", fix="name it with -P NAME")
    for package in options.packages:
        if package.extras:
            log.warning("warning: -P ignores the extras of %s; only an input can ask for them", package.name)
    lock_options = LockOptions(
        upgrade=options.upgrade,
        packages=tuple(options.packages),
        with_deps=options.with_deps,
        refresh=options.refresh,
        align=options.align,
        pre=options.pre,
        pythons=tuple(options.pythons),
        sets=tuple(options.sets),
        engine=options.engine,
        offline=options.offline,
        # An archive's name is taken as typed, a package's in any spelling.
        accept_changed=(*options.accept_changed, *map(canonicalize_name, options.accept_changed)),
    )
    with arguments.editing(options) as config:
        if options.tracked:
            git.require_repository(config.root)
        plan = plan_lock(load_workspace(config), lock_options)
        write_plan(config, plan, options)
        if options.tracked:
            plan.findings += find_untracked(config, plan.locks.values())
        return report_plan(plan, select_locks(config, options.sets, options.pythons), options)
