"""Show how time and memory grow with packages and targets, on a generated index that is served on loopback."""

from __future__ import annotations

import argparse
import multiprocessing
import random
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from projects import Project
from timing import heading, machine, row

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.packages import MANYLINUX, native, wheel
from tests.support.server import Server

PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.9", "3.8", "3.15"]
PLATFORMS = ["linux-x86_64", "macos-arm64", "windows-x86_64", "linux-aarch64", "macos-x86_64"]
PLATFORM_TAGS = MANYLINUX, "macosx_11_0_arm64", "win_amd64", "manylinux_2_17_aarch64", "macosx_11_0_x86_64"
MARKERS = "", "", "", "", '; sys_platform == "linux"', '; python_version < "3.12"'
VERSION_COUNT = 5
DEFAULT_SIZES = ["100x4x1", "100x4x3", "100x8x5", "300x4x3", "1000x4x1", "1000x4x3"]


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


def print_row(size: str, *, with_uv: bool) -> None:
    """Measure one size, which is written as PACKAGESxPYTHONSxPLATFORMS."""
    package_count, python_count, platform_count = map(int, size.split("x"))
    pipe, server_pipe = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(package_count, server_pipe), daemon=True)
    server.start()
    index_url = pipe.recv()
    with tempfile.TemporaryDirectory() as scratch:
        pythons = PYTHONS[:python_count]
        platforms = PLATFORMS[:platform_count]
        ours = Project(Path(scratch, "updater"), ["p0"], pythons, platforms, index_url)
        theirs = Project(Path(scratch, "uv"), ["p0"], pythons, platforms, index_url)
        first_lock = ours.updater("lock")
        check = ours.updater("check")
        uv_time = f"{theirs.uv_loop().seconds:.1f} s" if with_uv else "skipped"
    pipe.send(None)
    server.join()
    row(
        package_count,
        python_count * platform_count,
        f"{first_lock.seconds:.1f} s",
        f"{first_lock.megabytes:.0f} MB",
        f"{check.seconds:.2f} s",
        uv_time,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    size_help = "PACKAGESxPYTHONSxPLATFORMS (default: %(default)s)"
    parser.add_argument("sizes", nargs="*", default=DEFAULT_SIZES, help=size_help)
    parser.add_argument("--no-uv", action="store_true", help="skip the uv loop")
    options = parser.parse_args()

    print(f"{machine()}; the index runs on the same cores")
    heading("Packages", "Targets", "First lock", "Peak memory", "`check`", "uv loop")
    for size in options.sizes:
        print_row(size, with_uv=not options.no_uv)


if __name__ == "__main__":
    main()
