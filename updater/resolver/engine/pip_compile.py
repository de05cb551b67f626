"""pip-compile, with the changes that make it an engine. This runs as a script, and imports nothing of ours.

pip has no public way to make them, so pyproject.toml bounds its version.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection
from typing import Any

from pip._internal.exceptions import DistributionNotFound
from pip._internal.index.package_finder import CandidateEvaluator
from pip._vendor.resolvelib.resolvers import resolution
from piptools.scripts.compile import cli

_NO_SOLUTION_CODE = 10


def main() -> None:
    """Run the command line. LOWEST names the packages that take their lowest version, where * stands for all."""
    _prefer_lowest(os.environ["LOWEST"].split())
    resolution._has_route_to_root = stopping_at_cycles(resolution._has_route_to_root)
    try:
        cli()
    except DistributionNotFound:
        # pip-tools lets this escape, with the same exit code as any crash.
        sys.exit(_NO_SOLUTION_CODE)


def _prefer_lowest(names: Collection[str]) -> None:
    newest_last = CandidateEvaluator.get_applicable_candidates

    def best_last(evaluator: CandidateEvaluator, candidates: list[Any]) -> list[Any]:
        ordered = newest_last(evaluator, candidates)
        if ordered and ("*" in names or ordered[0].name in names):
            ordered.reverse()
        return ordered

    CandidateEvaluator.get_applicable_candidates = best_last  # type: ignore[method-assign, assignment]


def stopping_at_cycles(has_route_to_root: Callable[..., bool]) -> Callable[..., bool]:
    """Return resolvelib's test of whether a package is still needed, without its endless recursion on a cycle."""
    path = set()

    def guarded(criteria: object, key: object, *more: object) -> bool:
        if key in path:
            return False
        path.add(key)
        try:
            return has_route_to_root(criteria, key, *more)
        finally:
            path.remove(key)

    return guarded


if __name__ == "__main__":
    main()
