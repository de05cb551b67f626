"""Argument parsing, and the one place where errors become messages and exit codes."""

from __future__ import annotations

import argparse
import contextvars
import errno
import importlib
import io
import logging
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from updater import __version__
from updater.cli import output, progress
from updater.cli.interrupts import exit_when_interrupted
from updater.model.errors import EnvironmentFailure, UpdaterError

log = logging.getLogger(__name__)


class Command(NamedTuple):
    """A row of the command table."""

    module: str
    """It has `configure(parser)`, and is imported only when the command is named."""
    summary: str


COMMANDS = {
    "lock": Command("updater.cli.lock", "bring the locks and Bazel files up to date"),
    "check": Command("updater.cli.check", "verify offline that nothing has drifted"),
    "add": Command("updater.cli.add", "add requirements to an input, and lock"),
    "remove": Command("updater.cli.remove", "take packages out of an input, and lock"),
    "why": Command("updater.cli.why", "show the chains from input lines to a pin"),
    "tree": Command("updater.cli.tree", "show the locked packages as a tree"),
    "diff": Command("updater.cli.diff", "report how the pins differ from a git revision"),
    "python": Command("updater.cli.python", "add, remove or list Pythons"),
    "venv": Command("updater.cli.venv", "make or update a venv that has exactly the packages of a lock"),
    "build": Command("updater.cli.build", "build a source package once, and lock the wheel in its place"),
    "init": Command("updater.cli.init", "start a project, or adopt its inputs and locks"),
    "archive": Command("updater.cli.archive", "pin, verify and mirror http_archives"),
    "wheel": Command("updater.cli.wheel.test", "test that built wheels install and work"),
    "wheelhouse": Command("updater.cli.wheel.wheelhouse", "download all that the locks need, for offline hosts"),
    "matrix": Command("updater.cli.wheel.matrix", "print a GitHub Actions matrix of wheel tests"),
    "audit": Command("updater.cli.audit", "look up the pins in the OSV vulnerability database"),
    "export": Command("updater.cli.export", "write the locks as pylock.toml files"),
    "sbom": Command("updater.cli.sbom", "write a CycloneDX bill of materials"),
    "cache": Command("updater.cli.cache", "show or empty the cache"),
    "completion": Command("updater.cli.completion", "print a script that completes commands and flags in a shell"),
    "schema": Command("updater.cli.schema", "print the JSON Schema of [tool.updater], for editors"),
}
_EPILOG = """\
example:
  updater lock && updater check

exit codes: 0 fine, 1 a finding, 2 bad usage or input, 3 the environment failed"""


class _Parser(argparse.ArgumentParser):
    """argparse gives each sub-command a parser of its parent's class, so `-v` works at every level."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.add_argument(
            "-v",
            "--verbose",
            action="store_true",
            # A sub-command's default would overwrite a -v that came before its name.
            default=argparse.SUPPRESS,
            help="log requests, decisions and times to stderr",
        )


def build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """Return the parser for these arguments. Commands that they do not name get no options, to save the imports."""
    parser = _Parser(
        prog="updater",
        description="A lockfile manager for Python under Bazel.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(verbose=False, stdout_is_document=False, full_parser=full_parser)
    version = f"hermetic-updater {__version__}"
    parser.add_argument("--version", action="version", version=version)
    # These abbreviate --verbose too, and have always meant --version.
    parser.add_argument("--v", "--ve", "--ver", action="version", version=version, help=argparse.SUPPRESS)
    parser.add_argument("--config", metavar="FILE", help="the file with [tool.updater] (default: the nearest)")

    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        # Only the help and the errors that come before a command's name list the other commands.
        if name not in arguments and arguments and arguments[0] in COMMANDS:
            continue
        description = f"{command.summary[0].upper()}{command.summary[1:]}."
        subparser = subparsers.add_parser(name, help=command.summary, description=description)
        if name in arguments:
            importlib.import_module(command.module).configure(subparser)
    return parser


def full_parser() -> argparse.ArgumentParser:
    """Return the parser with the options of every command."""
    return build_parser(list(COMMANDS))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of the process, and return its exit code.

    As with any argparse program, `--help` and bad arguments raise SystemExit. An interrupt ends the process.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    _configure_streams()
    with exit_when_interrupted():
        options = build_parser(arguments).parse_args(arguments)
        with progress.display(verbose=options.verbose, sanitize=output.printable):
            log.debug("hermetic-updater %s on Python %s", __version__, sys.version.split()[0])
            # The context keeps what one command sets from the next that a program runs.
            exit_code = contextvars.copy_context().run(_run_command, options)
            log.debug("exit code %d", exit_code)
    return exit_code


def _configure_streams() -> None:
    for stream in sys.stdout, sys.stderr:
        if not isinstance(stream, io.TextIOWrapper):
            continue
        # A pipe or file would get the ANSI code page and CRLF there, which CI systems and shells misread.
        if sys.platform == "win32":
            stream.reconfigure(encoding="utf-8", newline="\n")
        stream.reconfigure(errors="backslashreplace")


def _run_command(options: argparse.Namespace) -> int:
    output.config_option.set(options.config)
    try:
        exit_code: int = options.run(options)
        sys.stdout.flush()
        return exit_code
    except BrokenPipeError:
        raise
    except UpdaterError as error:
        failure = error
    except OSError as error:
        log.debug("the operating system reported an error", exc_info=True)
        failure = _system_failure(error)
    except Exception:
        log.debug("internal error", exc_info=True)
        raise
    output.failure(failure, getattr(options, "format", "text"), stdout_is_document=options.stdout_is_document)
    return failure.exit_code


def _system_failure(error: OSError) -> EnvironmentFailure:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return EnvironmentFailure(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    import tempfile

    from updater.index.cache import cache_root

    # A write to a file that is already open does not say which.
    places = (
        error.filename or f"the cache in {cache_root()}, of {tempfile.gettempdir()}, or of the folder being written"
    )
    fix = (
        "make room, as with updater cache clean, or move the cache with XDG_CACHE_HOME and temporary files with TMPDIR"
    )
    return EnvironmentFailure(f"the disk is full: that of {places}", fix=fix)
