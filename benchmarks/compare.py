"""Times updater beside a uv loop and a pip-compile loop, on any input, against the real index."""

from __future__ import annotations

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import median

from peers import Bench, pip_tools_environments
from timing import heading, machine, row

ONE = ["linux-x86_64"]
THREE = ["linux-x86_64", "macos-arm64", "windows-x86_64"]


def one_round(scratch: Path, text: str, pythons: list[str], added: str) -> dict[str, tuple[float, float, float]]:
    """For each job: our time, the uv loop's, and the uv loop's again with a warm cache and --offline."""

    def pair(platforms: list[str]) -> tuple[Bench, Bench]:
        return Bench(scratch / "ours", text, pythons, platforms), Bench(scratch / "uv", text, pythons, platforms)

    def job(*arguments: str) -> tuple[float, float, float]:
        before = {path: path.read_bytes() for path in peer.folder.glob("lock_*")}
        times = ours.updater(*arguments).seconds, peer.uv().seconds
        for path in peer.folder.glob("lock_*"):
            path.write_bytes(before[path]) if path in before else path.unlink()
        return (*times, peer.uv("--offline").seconds)

    results = {}
    ours, peer = pair(THREE)
    results[f"First lock, {len(THREE) * len(pythons)} targets"] = job("lock")
    ours, peer = pair(ONE)
    results = {"First lock, empty caches": job("lock"), **results}
    for python in pythons:
        if different := ours.pins(python) ^ peer.pins(python):
            print(f"The tools disagree on {python}: {', '.join(sorted(different))}")
    ours.add(added)
    peer.add(added)
    results["One requirement added"] = job("lock")
    results["`lock` with nothing to do"] = job("lock")
    ours.empty_cache()
    peer.empty_cache()
    results["`check`, empty cache"] = job("check")
    return results


def pip_tools(scratch: Path, text: str, pythons: list[str]) -> None:
    environments = pip_tools_environments(scratch / "environments", pythons)
    if environments is None:
        print("\npip-compile was skipped: it needs an interpreter for each Python.")
        return
    ours = Bench(scratch / "ours", text, pythons, ONE).updater("lock", "--engine", "pip-tools").seconds
    theirs = Bench(scratch / "pip-tools", text, pythons, ONE).pip_compile(environments).seconds
    heading("Job", "updater with pip-tools", "pip-compile loop", "Times faster")
    row("First lock, empty caches", f"{ours:.1f} s", f"{theirs:.0f} s", f"{theirs / ours:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path, help="a requirements file with no includes")
    parser.add_argument("--python", nargs="+", default=["3.10", "3.11", "3.12", "3.13"])
    parser.add_argument("--add", default="tabulate", help="the requirement to add (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="the median counts (default: %(default)s)")
    parser.add_argument("--no-pip-compile", action="store_true", help="skip that loop, which takes minutes")
    options = parser.parse_args()
    text = options.input.read_text()
    print(f"{machine()}, uv {version('uv')}, pip-tools {version('pip-tools')}; median of {options.rounds}")
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [one_round(Path(scratch), text, options.python, options.add) for _ in range(options.rounds)]
        heading("Job", "updater", "uv loop", "Ratio", "uv loop, warm and offline")
        for name in rounds[0]:
            ours, theirs, warm = map(median, zip(*(each[name] for each in rounds), strict=True))
            row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", f"{warm:.2f} s")
        if not options.no_pip_compile:
            pip_tools(Path(scratch), text, options.python)


if __name__ == "__main__":
    main()
