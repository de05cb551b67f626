"""Time updater, a loop of `uv pip compile` and a loop of `pip-compile`, against the real index."""

from __future__ import annotations

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from projects import THREE_PLATFORMS, Project, install_pip_tools, read_requirements
from timing import Cost, heading, machine, row, summarize

ONE_PLATFORM = ["linux-x86_64"]


class JobCosts(NamedTuple):
    """One job, done in three ways."""

    updater: Cost
    uv_loop: Cost
    uv_loop_offline: Cost
    """From the same locks, with the cache that the first loop has filled."""


def run_job(ours: Project, theirs: Project, command: str) -> JobCosts:
    """Run one of our commands, and the uv loop that stands for it."""
    locks_before = {path: path.read_bytes() for path in theirs.folder.glob("lock_*")}
    our_cost = ours.updater(command)
    uv_cost = theirs.uv_loop()
    for path in theirs.folder.glob("lock_*"):
        path.unlink()
    for path, content in locks_before.items():
        path.write_bytes(content)
    return JobCosts(our_cost, uv_cost, theirs.uv_loop("--offline"))


def run_round(scratch: Path, requirements: list[str], pythons: list[str], added: str) -> dict[str, JobCosts]:
    """Run each job once."""
    ours = Project(scratch / "updater", requirements, pythons, THREE_PLATFORMS)
    theirs = Project(scratch / "uv", requirements, pythons, THREE_PLATFORMS)
    costs = {"First lock, 3 platforms": run_job(ours, theirs, "lock")}

    ours = Project(scratch / "updater", requirements, pythons, ONE_PLATFORM)
    theirs = Project(scratch / "uv", requirements, pythons, ONE_PLATFORM)
    costs["First lock"] = run_job(ours, theirs, "lock")
    for python in pythons:
        different = ours.pins(python) ^ theirs.pins(python)
        if different:
            print(f"The tools disagree on {python}: {', '.join(sorted(different))}")

    ours.add(added)
    theirs.add(added)
    costs["One requirement added"] = run_job(ours, theirs, "lock")
    costs["Nothing to do"] = run_job(ours, theirs, "lock")
    ours.empty_cache()
    theirs.empty_cache()
    costs["`check`, empty cache"] = run_job(ours, theirs, "check")
    return costs


def compare_pip_tools(scratch: Path, requirements: list[str], pythons: list[str]) -> None:
    """Print the time of a first lock with our pip-tools engine, and with a loop of pip-compile."""
    interpreters = install_pip_tools(scratch / "venvs", pythons)
    if interpreters is None:
        print("\npip-compile was skipped: it needs an interpreter for each Python.")
        return
    ours = Project(scratch / "updater", requirements, pythons, ONE_PLATFORM).updater("lock", "--engine", "pip-tools")
    theirs = Project(scratch / "pip-tools", requirements, pythons, ONE_PLATFORM).pip_compile_loop(interpreters)
    heading("Job", "updater with pip-tools", "pip-compile loop", "Times faster")
    row("First lock", f"{ours.seconds:.1f} s", f"{theirs.seconds:.0f} s", f"{theirs.seconds / ours.seconds:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path, help="a requirements file with no options or includes")
    parser.add_argument("--python", nargs="+", default=["3.10", "3.11", "3.12", "3.13"])
    parser.add_argument("--add", default="tabulate", help="the requirement to add (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="the median counts (default: %(default)s)")
    parser.add_argument("--no-pip-compile", action="store_true", help="skip that loop, which takes minutes")
    options = parser.parse_args()

    requirements = read_requirements(options.input)
    print(f"{machine()}, uv {version('uv')}, pip-tools {version('pip-tools')}; median of {options.rounds}")
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [run_round(Path(scratch), requirements, options.python, options.add) for _ in range(options.rounds)]
        heading("Job", "updater", "uv loop", "Ratio", "uv loop, warm and `--offline`")
        for job in rounds[0]:
            by_tool = zip(*(costs[job] for costs in rounds), strict=True)
            ours, theirs, offline = (summarize(costs).seconds for costs in by_tool)
            row(job, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", f"{offline:.2f} s")
        if not options.no_pip_compile:
            compare_pip_tools(Path(scratch), requirements, options.python)


if __name__ == "__main__":
    main()
