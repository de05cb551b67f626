"""`updater wheelhouse`"""

from __future__ import annotations

import argparse
from pathlib import Path

from updater.cli import arguments, output
from updater.cli.wheel import options as wheel_options
from updater.model.errors import EnvironmentFailure, UsageError
from updater.model.finding import has_errors
from updater.model.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("folder", metavar="DIR", type=Path, help="where the files go; other files there are left alone")
    parser.add_argument(
        "--wheel",
        dest="wheels",
        metavar="WHEEL",
        nargs="+",
        action="extend",
        default=[],
        help="also all that testing these wheels needs",
    )
    wheel_options.add_extras(parser)
    wheel_options.add_against(parser, "also the earlier release to compare with")
    parser.add_argument("--lowest", action="store_true", help="also all that wheel test --lowest needs")
    arguments.add_selection(parser)
    arguments.add_platforms(parser)
    arguments.declare(
        parser,
        run,
        "updater wheelhouse wheelhouse",
        "updater wheelhouse wheelhouse --platform linux-aarch64 --extra and-cuda --wheel dist/*.whl",
    )


def run(options: argparse.Namespace) -> int:
    """Fill the folder, and return the exit code."""
    from updater.wheeltest.wheelhouse import WheelhouseOptions, fill_wheelhouse

    if (options.extras or options.all_extras) and not options.wheels:
        raise UsageError("--extra needs the wheel that declares it", fix="add --wheel WHEEL")
    if options.against and not options.wheels:
        raise UsageError("--against needs the wheel that is to be compared", fix="add --wheel WHEEL")
    if options.lowest and not options.wheels:
        raise UsageError("--lowest needs the wheel that declares the lower bounds", fix="add --wheel WHEEL")
    wheelhouse_options = WheelhouseOptions(
        wheels=tuple(options.wheels),
        extras=tuple(options.extras) if options.extras else None,
        all_extras=options.all_extras,
        against=tuple(options.against),
        sets=tuple(options.sets),
        pythons=tuple(options.pythons),
        platforms=tuple(options.platforms),
        lowest=options.lowest,
    )
    result = fill_wheelhouse(arguments.config_of(options), options.folder, wheelhouse_options)
    text = f"{options.folder}: {count(len(result.files), 'file')} verified, {result.fetched} newly fetched."
    if has_errors(result.findings):
        text += " It is not complete."
    files = [{"name": name, "sha256": file.sha256} for name, file in sorted(result.files.items())]
    code = output.report(result.findings, options.format, text=text, data={"files": files})
    return EnvironmentFailure.exit_code if result.host_failed else code
