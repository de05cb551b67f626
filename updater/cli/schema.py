"""`updater schema`."""

from __future__ import annotations

import argparse
from importlib.resources import files

from updater.cli import arguments, output


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    arguments.declare(parser, _run, "updater schema > updater.schema.json", reports=False)


def _run(_options: argparse.Namespace) -> int:
    output.show(files("updater.project.config").joinpath("schema.json").read_text(encoding="utf-8").rstrip())
    return 0
