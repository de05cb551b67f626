"""The step `imports`: each module in a process of its own, so that no import hides another's failure."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import count
from updater.system.threads import parallel_map
from updater.wheeltest.probe import Run, launch, read_run, run_probe
from updater.wheeltest.steps import Verdict, judge, skipped, some
from updater.wheeltest.venv import Venv

_WORKERS = min(os.cpu_count() or 1, 4)
# Each worker pays for the top package once more.
_WORTH_A_WORKER = 50
_NOT_FROM_FORKING = ("ImportError", "ModuleNotFoundError", "SyntaxError", "NameError", "AttributeError")


def top_packages(names: Collection[str]) -> list[str]:
    return sorted({name.partition(".")[0] for name in names})


def import_all(venv: Venv, names: Sequence[str], timeout: float, *, trace: bool = False) -> dict[str, Run]:
    """A module under one that failed is left out: it would only fail the same way."""

    def fresh(name: str) -> Run:
        return run_probe(venv, "import", name, timeout, trace=trace)

    tops = top_packages(names)
    runs = dict(zip(tops, parallel_map(fresh, tops, _WORKERS), strict=True))
    if sys.platform == "linux" and not trace:
        shares = [share for top in tops if not runs[top].fault for share in _shares(top, names)]
        for found in parallel_map(lambda share: _forked(venv, share, timeout), shares, _WORKERS):
            runs |= found
    for depth in sorted({name.count(".") for name in names}):
        failed = tuple(f"{name}." for name, run in runs.items() if run.fault)
        left = [name for name in names if name.count(".") == depth and name not in runs and not name.startswith(failed)]
        runs |= zip(left, parallel_map(fresh, left, _WORKERS), strict=True)
    return runs


def judge_imports(names: Sequence[str], runs: Mapping[str, Run]) -> Verdict:
    if not names:
        return skipped("there is no module to import")
    causes: dict[str, list[str]] = {}
    for name, run in sorted(runs.items()):
        if run.fault:
            causes.setdefault(run.fault, []).append(name)
    findings = []
    for fault, failed in causes.items():
        parents = tuple(f"{name}." for name in failed)
        below = [name for name in names if name not in runs and name.startswith(parents)]
        details = [f"all that fail so: {', '.join(failed)}"] * (len(failed) > 3)
        details += [f"not tried, since a parent failed: {some(below)}"] * bool(below)
        summary = f"import {some(failed)} failed: {fault}"
        findings.append(Finding(code=Code.IMPORT_FAILED, summary=summary, details=(*details, *runs[failed[0]].details)))
    return judge(findings, f"{count(len(names), 'module')}, each in its own process")


def _shares(top: str, names: Sequence[str]) -> Iterator[list[str]]:
    """The modules under a top package, dealt out so that each stays with its parents."""
    branches: dict[str, list[str]] = {}
    for name in names:
        if name.startswith(f"{top}."):
            branches.setdefault(name.split(".")[1], []).append(name)
    total = sum(map(len, branches.values()))
    shares: list[list[str]] = [[] for _ in range(min(_WORKERS, 1 + total // _WORTH_A_WORKER))]
    for branch in sorted(branches.values(), key=len, reverse=True):
        min(shares, key=len).extend(branch)
    return filter(None, shares)


def _forked(venv: Venv, names: Sequence[str], timeout: float) -> dict[str, Run]:
    """Only the results that can be trusted. The caller tries the other modules in fresh processes."""
    # A wait of much over 24 days overflows the system call.
    whole = min(timeout * (len(names) + 2), 2_000_000)
    folder, _ = launch(venv, "fork", str(timeout), whole, text="\n".join(names))
    # A fork copies one thread, so a module that waits on another may hang or crash here and nowhere else.
    threaded = (folder / "threads").exists()
    runs = {}
    for number, name in enumerate(names):
        if (status := folder / str(number) / "status").exists() and (code := status.read_text()):
            run = read_run(venv, status.parent, None if code == "timeout" else int(code), timeout)
            if not run.fault or run.fault.startswith(_NOT_FROM_FORKING) or (code == "timeout" and not threaded):
                runs[name] = run
    return runs
