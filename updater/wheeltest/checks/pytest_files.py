"""The step `pytest`: the user's test files pass against the installed wheel."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate
from updater.system.paths import is_inside_workspace, workspace_path
from updater.wheeltest.context import VenvSession
from updater.wheeltest.locker import pytest_lines
from updater.wheeltest.modules import ModuleTree
from updater.wheeltest.probe import ProbeResult, read_report, run_probe
from updater.wheeltest.steps import Verdict, skipped

_SCRIPT = Path(__file__).parents[1] / "scripts" / "run_pytest.py"
_NO_TESTS_COLLECTED = 5


def check_pytest(session: VenvSession) -> Verdict:
    """Add pytest to the venv, and run copies of the files: in the checkout, it would put the sources on sys.path."""
    context = session.context
    lines = pytest_lines(session.wheel, session.extra, session.settings)
    lock = context.locker.lock(session.lock.target, lines, keeping=session.lock)
    session.venv.install(context.fetcher.wheels(lock, session.host.interpreter))

    folder = session.venv.folder / "tests"
    own_packages = {name.partition(".")[0] for name in ModuleTree.from_paths(session.wheel.files).modules}
    copies = _copy_tests(pytest_paths(context.root, session.tests.pytest), folder, own_packages)
    (folder / "pytest.ini").write_text("[pytest]\n")
    options = ["-q", "-rfE", "--tb=short", "-p", "no:cacheprovider", "-c", str(folder / "pytest.ini")]
    arguments = [*options, *session.tests.pytest_args, *map(str, copies)]
    report_path = session.venv.folder / "pytest.json"
    code = f"{_SCRIPT.read_text(encoding='utf-8')}\nrun({arguments!r}, {str(report_path)!r})\n"
    result = run_probe(session.venv, "code", code, session.settings.pytest_timeout)
    return _verdict(result, read_report(report_path))


def pytest_paths(root: Path, patterns: Sequence[str]) -> list[Path]:
    """Return the files and folders that the key `pytest` names. Raises ValueError for a pattern that matches none."""
    paths: list[Path] = []
    for pattern in patterns:
        relative = workspace_path(root, pattern)
        if relative == "." or not is_inside_workspace(relative):
            raise ValueError(f"{pattern!r} must be a file or folder within the workspace")
        matches = [root / relative] if (root / relative).exists() else sorted(root.glob(relative))
        if not matches:
            raise ValueError(f"there is no {relative}")
        paths += matches
    return list(dict.fromkeys(paths))


def _verdict(result: ProbeResult, report_text: str) -> Verdict:
    if result.failure or not report_text:
        return _failure(result.failure or "it ended the process early", result)
    report = json.loads(report_text)
    if report["exit_code"] == _NO_TESTS_COLLECTED:
        return _failure("it found no test", result)
    if report["exit_code"]:
        tests = [test.partition("/")[2] or test for test in dict.fromkeys(report["failed"])]
        return _failure(abbreviate(tests) or f"it ended with exit code {report['exit_code']}", result)
    counts = report["counts"]
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in sorted(counts))
    if "passed" in counts or "xpassed" in counts:
        return Verdict("passed", tally)
    return skipped(f"no test passed or failed: {tally or 'none ran'}")


def _failure(reason: str, result: ProbeResult) -> Verdict:
    finding = Finding(code=Code.PYTEST_FAILED, summary=f"pytest failed: {reason}", details=result.details)
    return Verdict.from_findings([finding])


def _copy_tests(paths: Sequence[Path], folder: Path, own_packages: Collection[str]) -> list[Path]:
    """Files of one folder stay together, with its conftest.py."""
    parents = list(dict.fromkeys(path.parent for path in paths))
    copies = []
    for path in paths:
        destination = folder / str(parents.index(path.parent))
        destination.mkdir(parents=True, exist_ok=True)
        conftest = path.with_name("conftest.py")
        if conftest.is_file():
            shutil.copyfile(conftest, destination / conftest.name)
        if path.is_dir():
            copies.append(_copy_folder(path, destination, own_packages))
        else:
            copies.append(Path(shutil.copyfile(path, destination / path.name)))
    return copies


def _copy_folder(path: Path, destination: Path, own_packages: Collection[str]) -> Path:
    """Anything with the name of one of the wheel's packages would be imported in its place."""

    def ignored(folder: str, names: list[str]) -> list[str]:
        sources = [name for name in names if name in own_packages and Path(folder, name, "__init__.py").exists()]
        return ["__pycache__", *sources, *(f"{name}.py" for name in own_packages)]

    copy = destination / (f"{path.name}_tests" if path.name in own_packages else path.name)
    shutil.copytree(path, copy, ignore=ignored, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    return copy
