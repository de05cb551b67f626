"""The code that runs pytest inside a tested venv. A call of `run` is appended to it."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pytest


class Recorder:
    """A plugin that counts the outcomes. What pytest prints depends on its options and its version."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failed: list[str] = []

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.failed.append(report.nodeid)
        elif hasattr(report, "context"):
            self.counts["subtests " + report.outcome] += 1
        elif hasattr(report, "wasxfail"):
            self.counts["xfailed" if report.skipped else "xpassed"] += 1
        elif report.skipped or report.when == "call":
            self.counts[report.outcome] += 1

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failed.append(report.nodeid)
        elif report.skipped:
            self.counts["skipped"] += 1


def run(arguments: "list[str]", report_path: str) -> None:
    recorder = Recorder()
    exit_code = int(pytest.main(arguments, plugins=[recorder]))
    Path(report_path).write_text(json.dumps({"exit_code": exit_code, **vars(recorder)}))
