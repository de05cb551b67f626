"""Time a cold Bazel test with the hermetic hub, and with rules_python's own hub, on the same pins.

With --large, also count the targets that Bazel configures again after one pin has moved.
"""

from __future__ import annotations

import argparse
import json
import shlex
import tempfile
from pathlib import Path
from statistics import median

from timing import UPDATER, heading, machine, measure, row

from updater.bazel.render import setup_lines

MODULES = {
    "fixtures==4.1.0": "fixtures",
    "google-auth": "google.auth",
    "greenlet": "greenlet",
    "jaraco.context": "jaraco.context",
    "jaraco.functools": "jaraco.functools",
    "libclang": "clang.cindex",
    "ninja": "ninja",
    "numpy": "numpy",
    "protobuf": "google.protobuf.message",
    "pygments": "pygments",
    "requests[socks]": "requests",
    "testtools==2.7.1": "testtools",
}
"""Each requirement, and a module of it for the test to import."""

MORE_MODULES = {
    "black": "black",
    "boto3": "boto3",
    "celery": "celery",
    "django": "django",
    "fastapi": "fastapi",
    "flask": "flask",
    "httpx": "httpx",
    "jupyterlab": "jupyterlab",
    "matplotlib": "matplotlib",
    "pandas": "pandas",
    "pytest": "pytest",
    "scikit-learn": "sklearn",
    "sphinx": "sphinx",
    "sqlalchemy": "sqlalchemy",
    "tabulate==0.9.0": "tabulate",
}
"""With these there are over 150 pins."""
MOVED = "tabulate==0.9.0", "tabulate==0.8.10"
"""A pin that no other depends on, before and after."""

BUILD = """\
load("@pypi//:requirements.bzl", "all_requirements")
load("@rules_python//python:defs.bzl", "py_test")

py_test(name = "import_test", srcs = ["import_test.py"], deps = all_requirements)
"""
EMPTY_BUILD = """\
load("@rules_python//python:defs.bzl", "py_test")

py_test(name = "empty_test", srcs = ["empty_test.py"])
"""


def create_project(folder: Path, options: argparse.Namespace, *, hermetic: bool) -> None:
    """Write and lock a workspace with two tests: one that needs no wheel, and one that imports them all."""
    modules = MODULES | MORE_MODULES if options.large else MODULES
    configuration = [
        "[tool.updater]",
        'python = ["3.11"]',
        'input = "requirements.in"',
        "[tool.updater.bazel]",
        f'mode = "{options.mode}"',
        f'rules-python = "{options.rules_python}"',
        f"hermetic = {json.dumps(hermetic)}",
    ]
    if options.archive:
        configuration += ["[tool.updater.archives.rules_python]", f"url = {json.dumps(options.archive)}"]
    files = {
        "pyproject.toml": configuration,
        "requirements.in": list(modules),
        "import_test.py": [f"import {module}" for module in modules.values()],
        "BUILD.bazel": [BUILD],
        "empty/empty_test.py": [],
        "empty/BUILD.bazel": [EMPTY_BUILD],
        "MODULE.bazel" if options.mode == "bzlmod" else "WORKSPACE": setup_lines(options.mode),
    }
    (folder / "empty").mkdir(parents=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    measure([*UPDATER, "lock"], folder, folder.with_name("cache"))


def cold_test(folder: Path, bazel: list[str]) -> tuple[float, float]:
    """Return the seconds that the wheels take, and the total with Bazel's start, rules_python and the interpreter."""
    with tempfile.TemporaryDirectory() as name:
        cache = Path(name)
        start = measure([*bazel, "test", "//empty:empty_test", "--repository_cache="], folder, cache)
        wheels = measure([*bazel, "test", "//:import_test", "--repository_cache="], folder, cache)
        measure([*bazel, "clean", "--expunge"], folder, cache)
    return wheels.seconds, start.seconds + wheels.seconds


def configured_targets(folder: Path, bazel: list[str], cache: Path) -> int:
    """Analyse the test, and return how many targets Bazel had to configure."""
    log = cache / "events.json"
    measure([*bazel, "build", "--nobuild", "//:import_test", f"--build_event_json_file={log}"], folder, cache)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    (metrics,) = [event["buildMetrics"] for event in events if "buildMetrics" in event]
    return int(metrics["targetMetrics"]["targetsConfigured"])


def move_a_pin(folder: Path, bazel: list[str]) -> str:
    """Return how many targets are configured after one pin has moved, out of all."""
    with tempfile.TemporaryDirectory() as name:
        cache = Path(name)
        everything = configured_targets(folder, bazel, cache)
        requirements = folder / "requirements.in"
        requirements.write_text(requirements.read_text().replace(*MOVED))
        measure([*UPDATER, "lock"], folder, folder.with_name("cache"))
        again = configured_targets(folder, bazel, cache)
        measure([*bazel, "clean", "--expunge"], folder, cache)
    return f"{again:,} of {everything:,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bazel", default="bazel", help="the command, with any start-up options")
    parser.add_argument("--mode", choices=["bzlmod", "workspace"], default="bzlmod")
    parser.add_argument("--rules-python", default="2.3.2", help="the release (default: %(default)s)")
    parser.add_argument("--archive", help="another URL for the archive of that release")
    parser.add_argument("--large", action="store_true", help="lock over 150 pins, and move one")
    parser.add_argument("--rounds", type=int, default=5, help="the median counts (default: %(default)s)")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        ours = Path(scratch, "hermetic")
        theirs = Path(scratch, "pip")
        create_project(ours, options, hermetic=True)
        create_project(theirs, options, hermetic=False)
        bazel = shlex.split(options.bazel)
        rounds = [(cold_test(ours, bazel), cold_test(theirs, bazel)) for _ in range(options.rounds)]
        moves = [move_a_pin(folder, bazel) for folder in (ours, theirs) if options.large]
        pin_count = (ours / "lockfiles/requirements_lock_3_11.txt").read_text().count("# seal")

    print(f"{machine()}; {options.mode}, rules_python {options.rules_python}, {pin_count} pins")
    heading(f"Median of {options.rounds}", "Hermetic hub", "rules_python's hub", "Ratio")
    for position, title in enumerate(["The wheels: fetch, build and test", "With Bazel's start and the interpreter"]):
        our_seconds = median(hermetic[position] for hermetic, _ in rounds)
        their_seconds = median(pip[position] for _, pip in rounds)
        row(title, f"{our_seconds:.1f} s", f"{their_seconds:.1f} s", f"{our_seconds / their_seconds:.2f}")
    if moves:
        row("Targets configured again after one pin moves", *moves, "")


if __name__ == "__main__":
    main()
