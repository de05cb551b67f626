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
from updater.wheeltest.context import VenvSession
from updater.wheeltest.importing.modules import GENERIC_NAMES, is_test_code, matches_module, module_name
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
        return skipped("there is no Python file")
    by_real_path = dict(zip(session.venv.real_paths(paths), paths, strict=True))
    real_paths = list(by_real_path)
    workers = min(WORKERS, 1 + len(paths) // _FILES_WORTH_A_WORKER)
    shares = [real_paths[worker::workers] for worker in range(workers)]
    findings = []
    for errors in parallel_map(lambda share: _compile(session.venv, share), shares):
        for real_path, (line, message) in errors.items():
            findings.append(_finding(wheel, by_real_path[Path(real_path)], line, message))
    findings.sort(key=lambda finding: finding.summary)
    return Verdict.from_findings(findings, count(len(paths) - len(findings), "file"))


def _python_files(wheel: Wheel) -> list[str]:
    paths = [path for path in wheel.files if path.startswith(f"{SITE}/") and path.endswith(".py")]
    with wheel.open() as archive:
        for path, member in wheel.files.items():
            if path.startswith("/venv/bin/"):
                # PEP 427: an installer points a script that starts so at its own Python.
                with archive.open(member) as script:
                    if script.read(8) == b"#!python":
                        paths.append(path)
    return paths


def _compile(venv: Venv, paths: Sequence[Path]) -> dict[str, tuple[int, str]]:
    result = run_probe(venv, "compile", "\0".join(map(str, paths)), _TIMEOUT)
    if result.failure:
        raise EnvironmentFailure(f"cannot compile the wheel's files: {result.failure}")
    errors: dict[str, tuple[int, str]] = ast.literal_eval(read_report(result.folder / "syntax-errors"))
    return errors


def _dotted(path: str) -> str:
    return display_path(path).removesuffix(".py").replace("/", ".")


def _finding(wheel: Wheel, path: str, line: int, message: str) -> Finding:
    """Test data and templates may be invalid on purpose, and nothing imports them."""
    name = module_name(path)
    is_accidental = name.partition(".")[0] in GENERIC_NAMES - {wheel.name}
    is_code = path.startswith("/venv/bin/") or (bool(name) and not is_test_code(name) and not is_accidental)
    return Finding(
        code=Code.SYNTAX_ERROR,
        summary=f"{display_path(path)}:{line} does not compile: {message}",
        fix="correct it, or raise Requires-Python; if it is never imported here, list it in skip-imports",
        severity="error" if is_code else "warning",
    )
