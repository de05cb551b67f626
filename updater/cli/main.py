"""Argument parsing, and the one place where errors become messages and exit codes."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from updater import __version__
from updater.cli import output, progress
from updater.model.errors import EnvironmentFailure, UpdaterError

# Each has a module of its name here, with `configure(parser)`. Only the one that runs is imported.
COMMANDS = {
    "lock": "bring the locks and Bazel files up to date",
    "check": "prove offline that nothing has drifted",
    "why": "show the chains from input lines to a pin",
    "diff": "report how the pins differ from a git revision",
    "python": "add, remove or list Pythons",
    "init": "start a project, or adopt its inputs and locks",
    "archive": "pin, verify and mirror http_archives",
    "wheel": "test that built wheels install and work",
    "wheelhouse": "download all that the locks need, for offline hosts",
    "matrix": "print a GitHub Actions matrix of wheel tests",
    "audit": "ask OSV for advisories against the pins",
    "export": "write the locks as pylock.toml files",
}
_MODULES = {"wheel": "wheel.test", "wheelhouse": "wheel.wheelhouse", "matrix": "wheel.matrix"}
_EXIT_CODES = "exit codes: 0 fine, 1 a finding, 2 bad usage or input, 3 the environment failed"


def build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="updater",
        description="A lockfile manager for Python under Bazel.",
        epilog=f"example:\n  updater lock && updater check\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hermetic-updater {__version__}")
    parser.add_argument("--config", metavar="FILE", help="the file with [tool.updater] (default: the nearest)")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in arguments:
            importlib.import_module(f"updater.cli.{_MODULES.get(name, name)}").configure(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(build_parser(arguments).parse_args(arguments))
    except KeyboardInterrupt:
        _abandon("interrupted\n", 130)
    except BrokenPipeError:
        _abandon("", 141)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(options: argparse.Namespace) -> int:
    try:
        with progress.display():
            code: int = options.run(options)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        raise
    except UpdaterError as error:
        failure = error
    except OSError as error:
        failure = EnvironmentFailure(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    output.failure(failure, getattr(options, "format", "text"))
    return failure.exit_code


def _abandon(message: str, code: int) -> NoReturn:
    """Leave at once. Files are safe, since the transaction has undone itself on the way here."""
    from updater.system import process

    process.stop_children()
    os.write(2, message.encode())
    os._exit(code)
