"""How time and memory grow with packages and targets, on a generated index served on loopback."""

from __future__ import annotations

import argparse
import multiprocessing
import random
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from peers import Bench
from timing import heading, machine, row

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.packages import MANYLINUX, native, wheel
from tests.support.server import Server

PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.9", "3.8", "3.15"]
PLATFORMS = ["linux-x86_64", "macos-arm64", "windows-x86_64", "linux-aarch64", "macos-x86_64"]
TAGS = MANYLINUX, "macosx_11_0_arm64", "win_amd64", "manylinux_2_17_aarch64", "macosx_11_0_x86_64"
MARKERS = "", "", "", "", '; sys_platform == "linux"', '; python_version < "3.12"'
VERSIONS = 5


def serve(packages: int, pipe: Connection) -> None:
    """A graph in which every package is reached, with about four edges each. One in ten has native wheels."""
    chance = random.Random(0)
    abis = " ".join(python.replace(".", "") for python in PYTHONS)
    with Server() as server:
        for number in range(packages):
            later = range(number + 1, packages)
            requires = [f"p{child}>=1" for child in (2 * number + 1, 2 * number + 2) if child < packages]
            requires += [f"p{each}>=2{chance.choice(MARKERS)}" for each in chance.sample(later, min(3, len(later)))]
            for version in range(1, VERSIONS + 1):
                pin = f"p{number} {version}.0"
                if number % 10:
                    server.publish(wheel(pin, *requires))
                else:
                    server.publish(*(native(pin, abis, *requires, platform=tag) for tag in TAGS))
        pipe.send(server.url)
        pipe.recv()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = ["100x4x1", "100x4x3", "100x8x5", "300x4x3", "1000x4x1", "1000x4x3"]
    parser.add_argument("sizes", nargs="*", default=sizes, help="PACKAGESxPYTHONSxPLATFORMS (default: %(default)s)")
    parser.add_argument("--no-uv", action="store_true", help="skip the uv loop")
    options = parser.parse_args()
    print(f"{machine()}; the index runs on the same cores")
    heading("Packages", "Targets", "First lock", "Peak memory", "`check`", "uv loop")
    for size in options.sizes:
        packages, pythons, platforms = map(int, size.split("x"))
        ours, theirs = multiprocessing.Pipe()
        server = multiprocessing.Process(target=serve, args=(packages, theirs), daemon=True)
        server.start()
        matrix = "p0\n", PYTHONS[:pythons], PLATFORMS[:platforms], ours.recv()
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch, "ours"), *matrix)
            first, check = bench.updater("lock"), bench.updater("check")
            peer = "skipped" if options.no_uv else f"{Bench(Path(scratch, 'uv'), *matrix).uv().seconds:.1f} s"
        row(
            packages,
            pythons * platforms,
            f"{first.seconds:.1f} s",
            f"{first.megabytes:.0f} MB",
            f"{check.seconds:.2f} s",
            peer,
        )
        ours.send(None)
        server.join()


if __name__ == "__main__":
    main()
