"""Show how time and memory grow with packages, targets and sets, on a generated index on loopback."""

from __future__ import annotations

import argparse
import multiprocessing
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from projects import Project, Tables, write_toml
from timing import UPDATER, Cost, heading, machine, measure, row

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.packages import MANYLINUX, native, wheel
from tests.support.server import Server

PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.9", "3.8", "3.15"]
PLATFORMS = ["linux-x86_64", "macos-arm64", "windows-x86_64", "linux-aarch64", "macos-x86_64"]
PLATFORM_TAGS = MANYLINUX, "macosx_11_0_arm64", "win_amd64", "manylinux_2_17_aarch64", "macosx_11_0_x86_64"
MARKERS = "", "", "", "", '; sys_platform == "linux"', '; python_version < "3.12"'
VERSION_COUNT = 5
DEFAULT_SIZES = ["100x4x1", "100x4x3", "100x8x5", "300x4x3", "1000x4x1", "1000x4x3"]
LAYERED_PACKAGE_COUNT = 100
MOVED = "p55"
"""The package whose pin must move in every layer."""


def serve(package_count: int, pipe: Connection) -> None:
    """Serve a graph in which p0 leads to every package, until the pipe receives something.

    A package has about four dependencies, and one in ten has native wheels.
    """
    generator = random.Random(0)
    abis = " ".join(python.replace(".", "") for python in PYTHONS)
    with Server() as server:
        for number in range(package_count):
            later = range(number + 1, package_count)
            requires = [f"p{child}>=1" for child in (2 * number + 1, 2 * number + 2) if child < package_count]
            for other in generator.sample(later, min(3, len(later))):
                requires.append(f"p{other}>=2{generator.choice(MARKERS)}")
            for version in range(1, VERSION_COUNT + 1):
                pin = f"p{number} {version}.0"
                if number % 10:
                    server.publish(wheel(pin, *requires))
                else:
                    server.publish(*(native(pin, abis, *requires, platform=tag) for tag in PLATFORM_TAGS))
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def generated_index(package_count: int) -> Iterator[str]:
    """Serve the graph from another process, and give its address."""
    pipe, server_pipe = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(package_count, server_pipe), daemon=True)
    server.start()
    try:
        yield pipe.recv()
    finally:
        pipe.send(None)
        server.join()


def print_size(size: str, *, with_uv: bool) -> None:
    """Measure one size, which is written as PACKAGESxPYTHONSxPLATFORMS."""
    package_count, python_count, platform_count = map(int, size.split("x"))
    pythons = PYTHONS[:python_count]
    platforms = PLATFORMS[:platform_count]
    with generated_index(package_count) as index, tempfile.TemporaryDirectory() as scratch:
        ours = Project(Path(scratch, "updater"), ["p0"], pythons, platforms, index)
        theirs = Project(Path(scratch, "uv"), ["p0"], pythons, platforms, index)
        first_lock = ours.updater("lock")
        check = ours.updater("check")
        uv_time = f"{theirs.uv_lock().seconds:.1f} s" if with_uv else "skipped"
    row(
        package_count,
        python_count * platform_count,
        f"{first_lock.seconds:.1f} s",
        f"{first_lock.megabytes:.0f} MB",
        f"{check.seconds:.2f} s",
        uv_time,
    )


def write_layers(folder: Path, set_count: int, index: str, *, align: bool | str) -> list[Path]:
    """Write sets that each need the whole graph, with the lock of the one before as constraints. Return the inputs."""
    shared = {"python": PYTHONS[:4], "platforms": PLATFORMS[:1], "index": index, "align": align}
    tables: Tables = {}
    inputs = []
    for number in range(set_count):
        inputs.append(folder / f"layer{number}.in")
        inputs[-1].write_text("p0\n")
        own = {"input": inputs[-1].name, "output": f"layer{number}_{{python}}.txt"}
        if number == 0:
            tables["tool.updater"] = shared | own
        else:
            tables[f"tool.updater.sets.layer{number}"] = own | {"constraints": [f"layer{number - 1}_{{python}}.txt"]}
    write_toml(folder / "pyproject.toml", tables)
    return inputs


def align_layers(folder: Path, set_count: int, index: str) -> Cost:
    """Measure a first lock in which the last set holds a package back for all of them."""
    inputs = write_layers(folder, set_count, index, align="all")
    inputs[-1].write_text(f"p0\n{MOVED}<{VERSION_COUNT}\n")
    return measure([*UPDATER, "lock"], folder, folder / "cache")


def upgrade_layers(folder: Path, set_count: int, index: str) -> Cost:
    """Measure the upgrade of one package that every set has."""
    inputs = write_layers(folder, set_count, index, align=False)
    inputs[0].write_text(f"p0\n{MOVED}<{VERSION_COUNT}\n")
    measure([*UPDATER, "lock"], folder, folder / "cache")
    inputs[0].write_text(f"p0\n{MOVED}\n")
    return measure([*UPDATER, "lock", "-P", MOVED], folder, folder / "cache")


LAYERED_CASES = {"align": ('First lock, `align = "all"`', align_layers), "upgrade": ("`lock -P`", upgrade_layers)}


def print_layers(cases: list[str], set_counts: list[int]) -> None:
    """Print each case for each number of sets, with its time as a multiple of that for the first number."""
    heading("Job", "Layered sets", "Time", "Growth", "CPU", "Peak memory")
    with generated_index(LAYERED_PACKAGE_COUNT) as index:
        for case in cases:
            title, run_case = LAYERED_CASES[case]
            first_seconds = 0.0
            for set_count in set_counts:
                with tempfile.TemporaryDirectory() as scratch:
                    cost = run_case(Path(scratch), set_count, index)
                first_seconds = first_seconds or cost.seconds
                row(
                    title,
                    set_count,
                    f"{cost.seconds:.1f} s",
                    f"{cost.seconds / first_seconds:.1f}",
                    f"{cost.cpu_seconds:.1f} s",
                    f"{cost.megabytes:.0f} MB",
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["sizes", *LAYERED_CASES]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases, help="default: all")
    size_help = "PACKAGESxPYTHONSxPLATFORMS, for `sizes` (default: %(default)s)"
    parser.add_argument("--sizes", nargs="+", default=DEFAULT_SIZES, help=size_help)
    sets_help = "numbers of layered sets, for `align` and `upgrade` (default: %(default)s)"
    parser.add_argument("--sets", nargs="+", type=int, default=[2, 20], help=sets_help)
    parser.add_argument("--no-uv", action="store_true", help="skip `uv lock`")
    options = parser.parse_args()

    print(f"{machine()}; the index runs on the same cores")
    if "sizes" in options.cases:
        heading("Packages", "Targets", "First lock", "Peak memory", "`check`", "uv lock")
        for size in options.sizes:
            print_size(size, with_uv=not options.no_uv)
    if layered_cases := [case for case in options.cases if case in LAYERED_CASES]:
        print_layers(layered_cases, options.sets)


if __name__ == "__main__":
    main()
