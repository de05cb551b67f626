"""`updater init`"""

from __future__ import annotations

import argparse
from pathlib import Path

from updater.cli import arguments, output
from updater.commands.init.plan import InitOptions, plan_init
from updater.model.target import PLATFORMS
from updater.system.paths import workspace_path
from updater.system.transaction import commit, lock_folder


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--input", metavar="FILE", action="append", default=[], help="a requirements file; may be repeated")
    add("--output", metavar="PATH", help="where the locks are, with {python} for 3_12")
    add("--python", metavar="V", type=arguments.python_version, action="append", default=[], help="may be repeated")
    add("--platform", metavar="NAME", choices=PLATFORMS, action="append", default=[], help="may be repeated")
    add("--offline", action="store_true", help="do not ask the index about platforms, floors and source builds")
    add("--dry-run", action="store_true", help="print the configuration, and write nothing")
    example = "updater init --input build/requirements.in --output 'build/lock_{python}.txt'"
    arguments.declare(parser, run, "updater init", example)


def run(options: argparse.Namespace) -> int:
    file = Path(options.config or "pyproject.toml").absolute()
    root = file.parent.resolve()
    choices = InitOptions(
        [workspace_path(root, path) for path in options.input],
        options.output and workspace_path(root, options.output),
        options.python,
        options.platform,
        options.offline,
    )
    with lock_folder(root):
        start = plan_init(root, file.name, choices)
        if not options.dry_run:
            commit(root, start.files)
    guesses = list(dict.fromkeys(start.guesses))
    ending = f"{'Would write' if options.dry_run else 'Wrote'} {' and '.join(start.files)}. Next: updater lock"
    sections = ["\n  ".join(["Guessed", *guesses]) if guesses else "", start.table.rstrip(), ending]
    data = {"guesses": guesses, "configuration": start.table, "files": sorted(start.files), "dry_run": options.dry_run}
    return output.report(start.findings, options.format, text="\n\n".join(filter(None, sections)), data=data)
