"""Compare the CPU time of this updater with that of another installation, against the real index."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from projects import THREE_PLATFORMS, Project, read_requirements
from timing import UPDATER, Cost, heading, machine, row, summarize
from uv_lock import PYTHONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path, help="a requirements file with no options or includes")
    parser.add_argument("other", type=Path, help="the `updater` command of the other installation")
    parser.add_argument("--rounds", type=int, default=10, help="the median counts (default: %(default)s)")
    options = parser.parse_args()

    requirements = read_requirements(options.input)
    commands = {"this": UPDATER, "other": [str(options.other.absolute())]}
    costs: dict[tuple[str, str], list[Cost]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(options.rounds):
            for name, command in commands.items():
                project = Project(Path(scratch, name), requirements, PYTHONS, THREE_PLATFORMS, updater_command=command)
                for job in "lock", "check":
                    costs.setdefault((job, name), []).append(project.updater(job))

    print(f"{machine()}; median of {options.rounds}")
    heading("Job", "CPU time", "The other's", "Ratio")
    for job, title in ("lock", "First lock, empty cache"), ("check", "`check`"):
        this = summarize(costs[job, "this"]).cpu_seconds
        other = summarize(costs[job, "other"]).cpu_seconds
        row(title, f"{this:.3f} s", f"{other:.3f} s", f"{this / other:.2f}")


if __name__ == "__main__":
    main()
