"""`updater wheel test`"""

from __future__ import annotations

import argparse
from pathlib import Path

from packaging.utils import canonicalize_name

from updater.cli import arguments, output
from updater.cli.wheel import options as wheel_options
from updater.cli.wheel import report as wheel_report
from updater.cli.wheel.junit import as_junit
from updater.model.errors import EnvironmentFailure, Refusal, UsageError
from updater.project.config.table import suggest_spelling
from updater.wheeltest.steps import SKIPPABLE_STEPS

_EXAMPLES = (
    "updater wheel test dist/*.whl",
    "updater wheel test dist/*.whl --against latest --all-extras --lowest",
    "updater wheel test dist/*.whl --extra and-cuda --gpu require --wheelhouse wheelhouse --junit report.xml",
)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command `test` and its arguments."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"example:\n  {_EXAMPLES[0]}"
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    summary = "check each wheel, install it in fresh venvs and run it"
    test = commands.add_parser("test", help=summary, description=f"{summary.capitalize()}.")
    test.add_argument("wheels", metavar="WHEEL", nargs="+", help="a wheel, or a folder of them")
    extras = test.add_mutually_exclusive_group()
    wheel_options.add_extras(extras)
    extras.add_argument("--no-extras", action="store_true", help="test only the bare wheel")
    test.add_argument("--only-extras", action="store_true", help="leave out the venv of the bare wheel")
    wheel_options.add_pythons_of_a_set(test)
    wheel_options.add_against(test, "compare with this earlier release")
    test.add_argument("--lowest", action="store_true", help="test again at the lowest versions that the wheel allows")
    test.add_argument(
        "--gpu",
        choices=("auto", "require", "skip"),
        default="auto",
        help="with no GPU, auto skips gpu-smoke and require fails (default: auto)",
    )
    test.add_argument(
        "--wheelhouse", metavar="DIR", type=Path, help="take every dependency from this folder, with no network"
    )
    test.add_argument("--bazel-layout", action="store_true", help="test again with each wheel in its own folder")
    test.add_argument(
        "--skip",
        metavar="STEP",
        type=_step,
        action="append",
        default=[],
        help="skip this step and those that need it or, as STEP:PACKAGE, only for one package; may be repeated. "
        f"One of: {', '.join(SKIPPABLE_STEPS)}",
    )
    test.add_argument("--strict", action="store_true", help="fail on a warning too")
    test.add_argument("--junit", metavar="FILE", type=Path, help="also write a JUnit report")
    test.add_argument("--keep", action="store_true", help="leave the venvs for debugging")
    arguments.declare(test, run, *_EXAMPLES)


def _step(text: str) -> str:
    step, _, package = text.partition(":")
    if step not in SKIPPABLE_STEPS:
        raise argparse.ArgumentTypeError(f"{step!r} cannot be skipped; {suggest_spelling(step, SKIPPABLE_STEPS)}")
    return f"{step}:{canonicalize_name(package)}" if package else step


def run(options: argparse.Namespace) -> int:
    """Test the wheels, and return the exit code."""
    from updater.system.interpreters import current_python
    from updater.wheeltest.context import WheelTestOptions
    from updater.wheeltest.run import run_wheel_tests

    if options.junit and (options.junit.is_dir() or options.junit.suffix == ".whl"):
        raise UsageError(f"--junit cannot write to {options.junit}", fix="name a file, such as report.xml")
    extras = tuple(options.extras) if options.extras else None
    test_options = WheelTestOptions(
        wheels=tuple(options.wheels),
        extras=() if options.no_extras else extras,
        all_extras=options.all_extras,
        bare=not options.only_extras,
        pythons=tuple(options.pythons),
        set_name=options.set_name,
        gpu=options.gpu,
        wheelhouse=options.wheelhouse,
        bazel_layout=options.bazel_layout,
        lowest=options.lowest,
        against=tuple(options.against),
        skip=frozenset(options.skip),
        strict=options.strict,
        keep=options.keep,
    )
    results = run_wheel_tests(arguments.optional_config_of(options, current_python().short), test_options)
    if options.format == "junit":
        output.show(as_junit(results))
    else:
        wheel_report.show(results, options.format)
    if options.junit:
        options.junit.parent.mkdir(parents=True, exist_ok=True)
        options.junit.write_text(f"{as_junit(results)}\n", encoding="ascii")
    if any(step.verdict.status == "error" for step in results.steps):
        return EnvironmentFailure.exit_code
    return 0 if results.has_passed else Refusal.exit_code
