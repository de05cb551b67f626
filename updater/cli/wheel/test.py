"""`updater wheel test`"""

from __future__ import annotations

import argparse
from pathlib import Path

from updater.cli import arguments, output
from updater.cli.wheel import options as wheel_options
from updater.cli.wheel import report as wheel_report
from updater.cli.wheel.junit import as_junit
from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.wheeltest.steps import FILE_STEPS, VENV_STEPS

_EXAMPLES = (
    "updater wheel test dist/*.whl",
    "updater wheel test dist/*.whl --extra and-cuda --gpu require --wheelhouse wheelhouse --junit report.xml",
)
# Every later step reads the metadata, and installs the lock.
_SKIPPABLE = [name for name in (*FILE_STEPS, *VENV_STEPS) if name not in ("record", "metadata", "extras")]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"example:\n  {_EXAMPLES[0]}"
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    summary = "check each wheel, install it in fresh venvs and run it"
    test = actions.add_parser("test", help=summary, description=f"{summary.capitalize()}.")
    add = test.add_argument
    add("wheels", metavar="WHEEL", nargs="+", help="a wheel, or a folder of them")
    extras = test.add_mutually_exclusive_group()
    wheel_options.add_extras(extras)
    extras.add_argument("--no-extras", action="store_true", help="test only the bare wheel")
    add("--only-extras", action="store_true", help="leave out the venv of the bare wheel")
    wheel_options.add_pythons_of_a_set(test)
    add(
        "--gpu",
        choices=("auto", "require", "skip"),
        default="auto",
        help="with no GPU, auto skips gpu-smoke and require fails (default: auto)",
    )
    add("--wheelhouse", metavar="DIR", type=Path, help="take every dependency from this folder, with no network")
    add("--bazel-layout", action="store_true", help="test again with each wheel in its own folder")
    add(
        "--skip",
        metavar="STEP",
        choices=_SKIPPABLE,
        action="append",
        default=[],
        help=f"skip this step and those that need it; may be repeated. One of: {', '.join(_SKIPPABLE)}",
    )
    add("--junit", metavar="FILE", type=Path, help="also write a JUnit report")
    add("--keep", action="store_true", help="leave the venvs for debugging")
    arguments.declare(test, run, *_EXAMPLES)


def run(options: argparse.Namespace) -> int:
    from updater.wheeltest.run import WheelTestOptions, run_wheel_tests

    if options.junit and (options.junit.is_dir() or options.junit.suffix == ".whl"):
        raise UsageError(f"--junit cannot write to {options.junit}", fix="name a file, such as report.xml")
    order = WheelTestOptions(
        wheels=tuple(options.wheels),
        extras=() if options.no_extras else options.extras and tuple(options.extras),
        bare=not options.only_extras,
        pythons=tuple(options.pythons),
        set_name=options.set_name,
        gpu=options.gpu,
        wheelhouse=options.wheelhouse,
        bazel_layout=options.bazel_layout,
        skip=frozenset(options.skip),
        keep=options.keep,
    )
    results = run_wheel_tests(arguments.config_of(options), order)
    if options.format == "junit":
        output.show(as_junit(results))
    else:
        wheel_report.show(results, options.format)
    if options.junit:
        options.junit.parent.mkdir(parents=True, exist_ok=True)
        options.junit.write_text(f"{as_junit(results)}\n", encoding="ascii")
    statuses = {step.verdict.status for step in results.steps}
    if "error" in statuses:
        return EnvironmentFailure.exit_code
    return Refusal.exit_code if "failed" in statuses or results.findings else 0
