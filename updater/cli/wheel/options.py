"""Options that `wheel test`, `wheelhouse` and `matrix` share."""

from __future__ import annotations

import argparse

from updater.cli.arguments import python_version
from updater.model.target import DEFAULT_SET
from updater.project.config.wheel import extra_name


def add_extras(parser: argparse._ActionsContainer) -> None:
    """Add --extra and --all-extras."""
    parser.add_argument(
        "--extra",
        dest="extras",
        metavar="NAME",
        type=_extras,
        action="extend",
        help="this extra of the wheels, or a+b for two in one venv; may be repeated (default: the configured ones)",
    )
    parser.add_argument("--all-extras", action="store_true", help="each extra that a wheel declares, one at a time")


def add_against(parser: argparse.ArgumentParser, purpose: str) -> None:
    """Add --against."""
    parser.add_argument(
        "--against",
        metavar="RELEASE",
        action="append",
        default=[],
        help=f"{purpose}: latest, a version or a wheel; may be repeated, for several packages (default: as configured)",
    )


def add_pythons_of_a_set(parser: argparse.ArgumentParser) -> None:
    """Add --python, and a --set that takes one name."""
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
        "--set", dest="set_name", metavar="NAME", default=DEFAULT_SET, help="take the Pythons and pins of this set"
    )


def _extras(text: str) -> list[str]:
    """Also as pip spells them: `[a,b]`."""
    try:
        return [extra_name(name) for name in text.strip("[]").split(",")]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
