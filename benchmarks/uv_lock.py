"""Time updater and `uv lock` on the same pyproject.toml, against the real index."""

from __future__ import annotations

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path

from projects import THREE_PLATFORMS, Project, read_requirements
from timing import Cost, heading, machine, row, summarize

PYTHONS = ["3.11", "3.12", "3.13"]
LARGE_INPUT = ["jupyterlab", "ray[all]", "apache-airflow"]
ADDED = "humanfriendly"
CONFLICTING = ["apache-airflow>=3", "pydantic<2"]
"""No release meets both, and an engine has to try many to find that out."""

FIRST_LOCK = "First lock, empty cache"


def run_jobs(ours: Project, theirs: Project) -> dict[str, tuple[Cost, Cost]]:
    """Run each job once with both tools, in turn."""
    costs = {FIRST_LOCK: (ours.updater("lock"), theirs.uv_lock())}
    costs["`lock -U`, warm cache"] = ours.updater("lock", "-U"), theirs.uv_lock("--upgrade")
    ours.add(ADDED)
    theirs.add(ADDED)
    costs["One requirement added"] = ours.updater("lock"), theirs.uv_lock()
    costs["Nothing to do"] = ours.updater("lock"), theirs.uv_lock()
    ours.empty_cache()
    theirs.empty_cache()
    costs["`check` against `uv lock --check`, empty cache"] = ours.updater("check"), theirs.uv_lock("--check")
    return costs


def compare(scratch: Path, title: str, requirements: list[str], round_count: int) -> Cost:
    """Print the table for one input, and return the cost of our first lock."""
    rounds = []
    for _ in range(round_count):
        ours = Project(scratch / "updater", requirements, PYTHONS, THREE_PLATFORMS)
        theirs = Project(scratch / "uv", requirements, PYTHONS, THREE_PLATFORMS)
        rounds.append(run_jobs(ours, theirs))

    print(f"\n{title}: {len(ours.pins(PYTHONS[0]))} pins with the added requirement")
    heading("Job", "updater", "uv lock", "Ratio", "updater CPU", "uv CPU", "updater peak memory")
    for job in rounds[0]:
        our_cost = summarize([costs[job][0] for costs in rounds])
        uv_cost = summarize([costs[job][1] for costs in rounds])
        row(
            job,
            f"{our_cost.seconds:.2f} s",
            f"{uv_cost.seconds:.2f} s",
            f"{our_cost.seconds / uv_cost.seconds:.2f}",
            f"{our_cost.cpu_seconds:.2f} s",
            f"{uv_cost.cpu_seconds:.2f} s",
            f"{our_cost.megabytes:.0f} MB",
        )
    return summarize([costs[FIRST_LOCK][0] for costs in rounds])


def time_refusal(scratch: Path, first_lock: Cost, round_count: int) -> None:
    """Print how long it takes to refuse the large input with a conflict added, from an empty cache."""
    rounds = []
    for _ in range(round_count):
        project = Project(scratch / "updater", LARGE_INPUT + CONFLICTING, PYTHONS, THREE_PLATFORMS)
        rounds.append(project.updater("lock", exit_code=1))
    cost = summarize(rounds)
    print(
        f"\nRefusing it with {' and '.join(CONFLICTING)}: {cost.seconds:.2f} s, "
        f"{cost.seconds / first_lock.seconds:.2f} times its first lock; "
        f"{cost.cpu_seconds:.2f} s of CPU, {cost.megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="*", help="requirements files with no options or includes")
    parser.add_argument("--rounds", type=int, default=3, help="the median counts (default: %(default)s)")
    parser.add_argument("--no-large", action="store_true", help=f"skip the input {', '.join(LARGE_INPUT)}")
    options = parser.parse_args()

    print(f"{machine()}, uv {version('uv')}; median of {options.rounds}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path in options.inputs:
            compare(scratch, str(path), read_requirements(path), options.rounds)
        if not options.no_large:
            first_lock = compare(scratch, ", ".join(LARGE_INPUT), LARGE_INPUT, options.rounds)
            time_refusal(scratch, first_lock, options.rounds)


if __name__ == "__main__":
    main()
