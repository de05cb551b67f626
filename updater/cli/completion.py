"""`updater completion`. The script has all commands and flags in it, so pressing Tab does not start this program."""

from __future__ import annotations

import argparse

import shtab

from updater.cli import arguments, output

SHELLS = ("bash", "zsh", "fish")

# What to complete an argument with, by the name that --help gives it.
_PATH_COMPLETERS = {
    "DIR": shtab.DIRECTORY,
    "FOLDER": shtab.DIRECTORY,
    "FILE": shtab.FILE,
    "PATH": shtab.FILE,
    "WHEEL": shtab.FILE,
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("shell", choices=SHELLS, help="the shell that will read it")
    example = "updater completion fish > ~/.config/fish/completions/updater.fish"
    arguments.declare(parser, _run, example, reports=False)


def _run(options: argparse.Namespace) -> int:
    root = options.full_parser()
    for parser in arguments.parsers_below(root):
        for action in parser._actions:
            if action.metavar in _PATH_COMPLETERS:
                action.complete = _PATH_COMPLETERS[action.metavar]  # type: ignore[attr-defined]
    output.show(shtab.complete(root, options.shell))
    return 0
