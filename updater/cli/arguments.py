"""Options that several commands share, and the configuration that they name."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from updater.cli import github
from updater.model.target import PLATFORM_NAMES, Python
from updater.project.config.loader import Config, find_config, load_config, nearest_config, parse_config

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
    """Give examples and --config to a command that has sub-commands."""
    heading = "examples:" if len(examples) > 1 else "example:"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n  ".join([heading, *examples])
    parser.add_argument(
        "--config",
        metavar="FILE",
        # A default here would overwrite a --config that came before the command's name.
        default=argparse.SUPPRESS,
        help="the file with [tool.updater] (default: the nearest pyproject.toml)",
    )


def parsers_below(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """Yield a parser, and then those of its sub-commands at every level. argparse has no public way to list them."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from parsers_below(subparser)


def python_version(text: str) -> Python:
    """Parse an argument such as 3.12, for argparse's `type`."""
    try:
        return Python.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def platform_name(text: str) -> str:
    """Return the usual spelling of a platform, for argparse's `type`."""
    return PLATFORM_NAMES.get(text, text)


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Add --python and --set, whose values `select_locks` takes."""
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
        "--set",
        dest="sets",
        metavar="NAME",
        action="append",
        default=[],
        help="only this set; may be repeated",
    )


def add_platforms(parser: argparse.ArgumentParser) -> None:
    """Add --platform."""
    parser.add_argument(
        "--platform",
        dest="platforms",
        metavar="NAME",
        type=platform_name,
        action="append",
        default=[],
        help="only this platform; may be repeated",
    )


def config_of(options: argparse.Namespace) -> Config:
    """Load the configuration, for a command that only reads."""
    return load_config(_config_file(options))


def optional_config_of(options: argparse.Namespace, default_python: str) -> Config:
    """Load the configuration, for a command that works with none, or with one that names no Python."""
    if not options.config and nearest_config(Path.cwd()) is None:
        return parse_config("", Path.cwd().resolve(), default_python=default_python)
    return load_config(_config_file(options), default_python=default_python)


@contextlib.contextmanager
def editing(options: argparse.Namespace) -> Iterator[Config]:
    """Load the configuration, for a command that writes. Other such commands wait until the block ends."""
    from updater.system.transaction import lock_folder

    file = _config_file(options)
    with contextlib.ExitStack() as stack:
        if file.is_file():
            stack.enter_context(lock_folder(file.parent))
        yield load_config(file)


def _config_file(options: argparse.Namespace) -> Path:
    file = Path(options.config).absolute() if options.config else find_config(Path.cwd())
    github.workspace_root.set(file.parent)
    return file
