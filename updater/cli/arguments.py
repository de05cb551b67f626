"""Options that several commands share."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from updater.model.target import Python
from updater.project.config.loader import Config, find_config, load_config

FORMATS = ("text", "json", "github", "junit", "markdown")


def declare(
    parser: argparse.ArgumentParser, run: Callable[[argparse.Namespace], int], *examples: str, reports: bool = True
) -> None:
    """Make a parser a command: its function, its examples for --help, --config and, if it reports, --format."""
    declare_group(parser, *examples)
    parser.set_defaults(run=run)
    if reports:
        parser.add_argument("--format", choices=FORMATS, default="text", help="how to report (default: text)")


def declare_group(parser: argparse.ArgumentParser, *examples: str) -> None:
    """The part of `declare` that a command with actions of its own needs."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n  ".join(["examples:" if len(examples) > 1 else "example:", *examples])
    parser.add_argument(
        "--config",
        metavar="FILE",
        default=argparse.SUPPRESS,
        help="the file with [tool.updater] (default: the nearest pyproject.toml)",
    )


def python_version(text: str) -> Python:
    try:
        return Python.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_selection(parser: argparse.ArgumentParser) -> None:
    """--python and --set, for `workspace.select`."""
    parser.add_argument(
        "--python",
        dest="pythons",
        metavar="V",
        type=python_version,
        action="append",
        default=[],
        help="only this Python; may be repeated",
    )
    parser.add_argument(
        "--set", dest="sets", metavar="NAME", action="append", default=[], help="only this set; may be repeated"
    )


def config_of(options: argparse.Namespace) -> Config:
    return load_config(Path(options.config) if options.config else None)


@contextlib.contextmanager
def editing(options: argparse.Namespace) -> Iterator[Config]:
    """The configuration, for a command that writes: read once no other run is at work in the workspace."""
    from updater.system.transaction import lock_folder

    file = Path(options.config).absolute() if options.config else find_config(Path.cwd())
    with lock_folder(file.parent) if file.is_file() else contextlib.nullcontext():
        yield load_config(file)
