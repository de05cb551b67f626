"""The steps `smoke` and `pytest`: the user's own code, run against the installed wheel."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import count
from updater.wheeltest.probe import Run, run_probe
from updater.wheeltest.steps import Verdict, judge, skipped, some
from updater.wheeltest.venv import Venv

_SHOWN = 100
_NO_TESTS = "SystemExit: 5"


def run_lines(venv: Venv, lines: Sequence[str], timeout: float, *, trace: bool) -> list[Run]:
    return [run_probe(venv, "code", "-", timeout, text=line, trace=trace) for line in lines]


def line_faults(lines: Sequence[str], runs: Sequence[Run], code: Code) -> Iterator[Finding]:
    for line, run in zip(lines, runs, strict=True):
        if run.fault:
            flat = " ".join(line.split())
            quoted = flat if len(flat) <= _SHOWN else f"{flat[:_SHOWN]}..."
            yield Finding(code=code, summary=f"`{quoted}` failed: {run.fault}", details=run.details)


def judge_lines(lines: Sequence[str], runs: Sequence[Run]) -> Verdict:
    if not lines:
        return skipped("no smoke line is configured")
    return judge(line_faults(lines, runs, Code.SMOKE_FAILED), count(len(lines), "line"))


def run_pytest(venv: Venv, paths: Sequence[Path], packages: Collection[str], timeout: float) -> Verdict:
    """On copies: in the checkout, pytest would put the sources on sys.path. `packages` are the wheel's own."""
    copies = venv.folder / "tests"
    homes = {parent: copies / str(number) for number, parent in enumerate(dict.fromkeys(p.parent for p in paths))}
    chosen = [str(_copy(path, homes[path.parent], packages)) for path in paths]
    (copies / "pytest.ini").write_text("[pytest]\n")
    arguments = ["-q", "-rfE", "--tb=short", "-p", "no:cacheprovider", "-c", str(copies / "pytest.ini"), *chosen]
    code = f"import pytest\nraise SystemExit(int(pytest.main({arguments!r})))"
    run = run_probe(venv, "code", "-", timeout, text=code)
    tally = "".join(re.findall(r"(?m)^([0-9]+ [a-z]+(?:, [0-9]+ [a-z]+)*) in [0-9.]+s", run.output)[-1:])
    if not run.fault:
        return Verdict("passed", tally) if "passed" in tally else skipped(f"no test passed or failed: {tally}")
    failed = [test.rpartition("/")[2] for test in re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", run.output)]
    reason = "it found no test" if run.fault == _NO_TESTS else some(failed) or run.fault
    output = run.output.partition('Traceback (most recent call last):\n  File "<smoke>"')[0].rstrip()
    return judge(
        [Finding(code=Code.PYTEST_FAILED, summary=f"pytest failed: {reason}", details=Run("", output).details)], ""
    )


def _copy(path: Path, home: Path, packages: Collection[str]) -> Path:
    home.mkdir(parents=True, exist_ok=True)
    if (conftest := path.with_name("conftest.py")).is_file():
        shutil.copyfile(conftest, home / conftest.name)
    if not path.is_dir():
        return Path(shutil.copyfile(path, home / path.name))
    # Under the wheel's own name, a folder of tests would be imported in its place.
    copy = home / (f"{path.name}_tests" if path.name in packages else path.name)

    def left_out(folder: str, names: list[str]) -> list[str]:
        sources = [name for name in names if name in packages and Path(folder, name, "__init__.py").exists()]
        return ["__pycache__", *sources, *(f"{name}.py" for name in packages)]

    return Path(shutil.copytree(path, copy, ignore=left_out, dirs_exist_ok=True, ignore_dangling_symlinks=True))
