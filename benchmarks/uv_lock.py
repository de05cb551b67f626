"""Time updater and `uv lock` in turn on the same pyproject.toml, and compare their pins."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from projects import THREE_PLATFORMS, Project, read_requirements
from replay import running_replay
from timing import Cost, heading, machine, row, summarize

PYTHONS = ["3.11", "3.12", "3.13"]
LARGE_INPUT = ["jupyterlab", "ray[all]", "apache-airflow"]
ADDED = "humanfriendly"
LARGE_REFUSAL = [*LARGE_INPUT, "typing-extensions<3.7"]
SMALL_REFUSAL = ["boto3>=1.40", "urllib3<1.25", "awscli"]
"""Neither has a solution, and many releases must be read to find that out."""
LOCK_JOBS = ["first", "upgrade", "add", "check"]
JOBS = [*LOCK_JOBS, "refuse"]

Round = dict[str, tuple[Cost, Cost]]
"""Our cost and uv's, by the title of the job."""


@dataclass
class Comparison:
    """The two tools on one index."""

    scratch: Path
    index: str
    jobs: list[str]
    round_count: int
    warm_up: bool

    def print_locks(self, title: str, requirements: list[str]) -> None:
        """Print the table for one input, and where the pins of a first lock differ."""
        pin_report: list[str] = []
        self._print_table(title, partial(self._run_locks, requirements, pin_report))
        print("", *pin_report, sep="\n")

    def print_refusals(self, inputs: list[list[str]]) -> None:
        """Print the table for inputs that have no solution."""
        self._print_table("Refusals, from an empty cache", partial(self._run_refusals, inputs))

    def _run_locks(self, requirements: list[str], pin_report: list[str]) -> Round:
        ours, theirs = self._create_projects(requirements)
        costs = {}
        first_lock = ours.updater("lock"), theirs.uv_lock()
        if not pin_report:
            pin_report += compare_pins(ours, theirs)
        if "first" in self.jobs:
            costs["First lock, empty cache"] = first_lock
        if "upgrade" in self.jobs:
            costs["`lock -U`, warm cache"] = ours.updater("lock", "-U"), theirs.uv_lock("--upgrade")
        if "add" in self.jobs:
            ours.add(ADDED)
            theirs.add(ADDED)
            costs["One requirement added"] = ours.updater("lock"), theirs.uv_lock()
        if "check" in self.jobs:
            ours.empty_cache()
            theirs.empty_cache()
            costs["`check` against `uv lock --check`, empty cache"] = ours.updater("check"), theirs.uv_lock("--check")
        return costs

    def _run_refusals(self, inputs: list[list[str]]) -> Round:
        costs = {}
        for requirements in inputs:
            ours, theirs = self._create_projects(requirements)
            costs[", ".join(requirements)] = ours.updater("lock", exit_code=1), theirs.uv_lock(exit_code=1)
        return costs

    def _create_projects(self, requirements: list[str]) -> list[Project]:
        folders = self.scratch / "updater", self.scratch / "uv"
        return [Project(folder, requirements, PYTHONS, THREE_PLATFORMS, self.index) for folder in folders]

    def _print_table(self, title: str, run_round: Callable[[], Round]) -> None:
        print(f"\n### {title}", flush=True)
        if self.warm_up:
            run_round()
        rounds = [run_round() for _ in range(self.round_count)]
        heading("Job", "updater", "uv lock", "Ratio", "updater CPU", "uv CPU", "updater peak memory", "uv peak memory")
        for job in rounds[0]:
            ours = summarize([costs[job][0] for costs in rounds])
            theirs = summarize([costs[job][1] for costs in rounds])
            row(
                job,
                f"{ours.seconds:.2f} s",
                f"{theirs.seconds:.2f} s",
                f"{ours.seconds / theirs.seconds:.2f}",
                f"{ours.cpu_seconds:.2f} s",
                f"{theirs.cpu_seconds:.2f} s",
                f"{ours.megabytes:.0f} MB",
                f"{theirs.megabytes:.0f} MB",
            )


def compare_pins(ours: Project, theirs: Project) -> list[str]:
    """Return a line for each Python, and one for each package that the tools pin differently on Linux."""
    lines = []
    for python in PYTHONS:
        our_pins = ours.linux_pins(python)
        uv_pins = theirs.uv_linux_pins(python)
        different = sorted(name for name in our_pins | uv_pins if our_pins.get(name) != uv_pins.get(name))
        lines.append(f"- Python {python} on Linux: {len(our_pins)} pins, and {len(different)} differences from uv")
        lines += [
            f"  - {name}: ours {our_pins.get(name, 'none')}, uv {uv_pins.get(name, 'none')}" for name in different
        ]
    return lines


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="*", help="requirements files with no options or includes")
    index_help = "`plain` for the public index, `replay` for replay.py, or the URL of a running index; may be repeated"
    parser.add_argument("--index", action="append", help=f"{index_help} (default: plain and replay)")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="default: all")
    parser.add_argument("--rounds", type=int, default=3, help="the median counts (default: %(default)s)")
    parser.add_argument("--no-large", action="store_true", help=f"skip {', '.join(LARGE_INPUT)}, and its refusal")
    parser.add_argument("--no-warm-up", action="store_true", help="skip the untimed round, in which an index records")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    inputs = {str(path): read_requirements(path) for path in options.inputs}
    refusals = [SMALL_REFUSAL]
    if not options.no_large:
        inputs[", ".join(LARGE_INPUT)] = LARGE_INPUT
        refusals.append(LARGE_REFUSAL)

    print(f"{machine()}, uv {version('uv')}; median of {options.rounds}")
    for index in options.index or ["plain", "replay"]:
        print(f"\n## Index: {index}")
        server = running_replay() if index == "replay" else nullcontext("" if index == "plain" else index)
        with server as url, tempfile.TemporaryDirectory() as scratch:
            comparison = Comparison(Path(scratch), url, options.jobs, options.rounds, not options.no_warm_up)
            if any(job in options.jobs for job in LOCK_JOBS):
                for title, requirements in inputs.items():
                    comparison.print_locks(title, requirements)
            if "refuse" in options.jobs:
                comparison.print_refusals(refusals)


if __name__ == "__main__":
    main()
