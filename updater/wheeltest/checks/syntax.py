"""The step `compile`: every Python file is valid on this Python, whether or not anything imports it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from pathlib import Path

from updater.model.codes import Code
from updater.model.errors import EnvironmentFailure
from updater.model.finding import Finding
from updater.model.wording import count
from updater.system.threads import parallel_map
from updater.wheeltest.checks.baseline import baseline_of, fail_alike
from updater.wheeltest.context import VenvSession
from updater.wheeltest.modules import GENERIC_NAMES, ModuleTree, is_test_code, matches_module, module_name
from updater.wheeltest.probe import WORKERS, read_report, run_probe
from updater.wheeltest.steps import Verdict, skipped
from updater.wheeltest.venv import Venv
from updater.wheeltest.wheel import SITE, Wheel, display_path

_TIMEOUT = 1800
_FILES_WORTH_A_WORKER = 200


def check_compile(session: VenvSession) -> Verdict:
    """Compile the wheel's files with the venv's Python."""
    wheel = session.wheel
    paths = [path for path in _python_files(wheel) if not matches_module(_dotted(path), session.settings.skip_imports)]
    if not paths:
        return skipped("skip-imports covers every Python file" if _python_files(wheel) else "there is no Python file")
    errors = _syntax_errors(session.venv, paths)
    tree = ModuleTree.from_paths(wheel.files)
    code = [path for path in errors if _is_code(wheel, tree, path)]
    errors_before = _earlier_errors(session, code)
    findings = []
    for path, (line, message) in sorted(errors.items()):
        is_old = path in errors_before and fail_alike(errors_before[path][1], message)
        finding = Finding(
            code=Code.SYNTAX_ERROR,
            summary=f"{display_path(path)}:{line} does not compile: {message}",
            fix="correct it, or raise Requires-Python; if it is never imported here, list it in skip-imports",
            severity="error" if path in code and not is_old else "warning",
            details=(f"it failed alike in {session.parent.earlier}",) if is_old else (),
        )
        findings.append(finding)
    return Verdict.from_findings(findings, count(len(paths) - len(findings), "file"))


def _python_files(wheel: Wheel) -> list[str]:
    modules = [path for path in wheel.files if path.startswith(f"{SITE}/") and path.endswith(".py")]
    # PEP 427: an installer points a script that starts so at its own Python.
    scripts = [path for path, line in wheel.shebangs.items() if line.startswith(b"#!python")]
    return modules + [path for path in scripts if path.startswith("/venv/bin/")]


def _syntax_errors(venv: Venv, paths: Sequence[str]) -> dict[str, tuple[int, str]]:
    """The line and the message for each of these installed paths that does not compile."""
    by_real_path = dict(zip(venv.real_paths(paths), paths, strict=True))
    real_paths = list(by_real_path)
    workers = min(WORKERS, 1 + len(paths) // _FILES_WORTH_A_WORKER)
    shares = [real_paths[worker::workers] for worker in range(workers)]
    reports = parallel_map(lambda share: _compile(venv, share), shares)
    return {by_real_path[Path(path)]: error for report in reports for path, error in report.items()}


def _earlier_errors(session: VenvSession, paths: Sequence[str]) -> dict[str, tuple[int, str]]:
    earlier = session.parent.earlier
    shared = [path for path in paths if earlier and path in earlier.files]
    baseline = baseline_of(session) if shared else None
    return _syntax_errors(baseline.venv, shared) if baseline else {}


def _compile(venv: Venv, paths: Sequence[Path]) -> dict[str, tuple[int, str]]:
    result = run_probe(venv, "compile", "\0".join(map(str, paths)), _TIMEOUT)
    if result.failure:
        raise EnvironmentFailure(f"cannot compile the wheel's files: {result.failure}")
    errors: dict[str, tuple[int, str]] = ast.literal_eval(read_report(result.folder / "syntax-errors"))
    return errors


def _dotted(path: str) -> str:
    return display_path(path).removesuffix(".py").replace("/", ".")


def _is_code(wheel: Wheel, tree: ModuleTree, path: str) -> bool:
    """Test data and templates may be invalid on purpose, and nothing imports them."""
    name = module_name(path)
    is_accidental = name.partition(".")[0] in GENERIC_NAMES - {wheel.name}
    is_data = not name or is_test_code(name) or tree.is_template(name)
    return path.startswith("/venv/bin/") or not (is_data or is_accidental)
