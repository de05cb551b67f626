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
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="where the files go; other files there are left alone")
    add(
        "--wheel",
        dest="wheels",
        metavar="WHEEL",
        nargs="+",
        action="extend",
        default=[],
        help="also all that testing these wheels needs",
    )
    wheel_options.add_extras(parser)
    arguments.add_selection(parser)
    wheel_options.add_platforms(parser)
    arguments.declare(
        parser,
        run,
        "updater wheelhouse wheelhouse",
        "updater wheelhouse wheelhouse --platform linux-aarch64 --extra and-cuda --wheel dist/*.whl",
    )


def run(options: argparse.Namespace) -> int:
    from updater.wheeltest.wheelhouse import WheelhouseOptions, fill_wheelhouse

    if options.extras and not options.wheels:
        raise UsageError("--extra needs the wheel that declares it", fix="add --wheel WHEEL")
    wanted = WheelhouseOptions(
        wheels=tuple(options.wheels),
        extras=options.extras and tuple(options.extras),
        sets=tuple(options.sets),
        pythons=tuple(options.pythons),
        platforms=tuple(options.platforms),
    )
    stock = fill_wheelhouse(arguments.config_of(options), options.folder, wanted)
    text = f"{options.folder}: {count(len(stock.files), 'file')} verified, {stock.fetched} newly fetched."
    text += " It is not complete." * has_errors(stock.findings)
    files = [{"name": name, "sha256": file.sha256} for name, file in sorted(stock.files.items())]
    code = output.report(stock.findings, options.format, text=text, data={"files": files})
    return EnvironmentFailure.exit_code if stock.host_failed else code
