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
REFUSED = [["pyspark"], ["apache-airflow>=3", "pydantic<2"], ["numpy<1.24"], ["typing-extensions<3.7"]]
"""With any of these added there is no solution. For all but the first, many releases must be read to find that out."""


def run_jobs(ours: Project, theirs: Project) -> dict[str, tuple[Cost, Cost]]:
    """Run each job once with both tools, in turn."""
    costs = {"First lock, empty cache": (ours.updater("lock"), theirs.uv_lock())}
    costs["`lock -U`, warm cache"] = ours.updater("lock", "-U"), theirs.uv_lock("--upgrade")
    ours.add(ADDED)
    theirs.add(ADDED)
    costs["One requirement added"] = ours.updater("lock"), theirs.uv_lock()
    costs["Nothing to do"] = ours.updater("lock"), theirs.uv_lock()
    ours.empty_cache()
    theirs.empty_cache()
    costs["`check` against `uv lock --check`, empty cache"] = ours.updater("check"), theirs.uv_lock("--check")
    return costs


def compare(scratch: Path, title: str, requirements: list[str], round_count: int) -> None:
    """Print the table for one input."""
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


def time_refusals(scratch: Path, round_count: int) -> None:
    """Print how long it takes to refuse the large input with some lines added, in turn with locking it as it is."""
    print("\nRefusals of the large input, from an empty cache")
    heading("Lines added", "Refusal", "Lock", "Ratio", "Refusal CPU", "Refusal peak memory")
    for added in REFUSED:
        locks = []
        refusals = []
        for _ in range(round_count):
            locks.append(Project(scratch / "updater", LARGE_INPUT, PYTHONS, THREE_PLATFORMS).updater("lock"))
            project = Project(scratch / "updater", LARGE_INPUT + added, PYTHONS, THREE_PLATFORMS)
            refusals.append(project.updater("lock", exit_code=1))
        lock = summarize(locks)
        refusal = summarize(refusals)
        row(
            ", ".join(added),
            f"{refusal.seconds:.2f} s",
            f"{lock.seconds:.2f} s",
            f"{refusal.seconds / lock.seconds:.2f}",
            f"{refusal.cpu_seconds:.2f} s",
            f"{refusal.megabytes:.0f} MB",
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
            compare(scratch, ", ".join(LARGE_INPUT), LARGE_INPUT, options.rounds)
            time_refusals(scratch, options.rounds)


if __name__ == "__main__":
    main()
