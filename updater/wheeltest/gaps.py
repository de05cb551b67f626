"""What a run could not judge. A pass is only as good as what was run, so the report says it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.target import OLDEST_MINOR
from updater.model.wording import abbreviate, count
from updater.wheeltest.context import VenvSession, WheelSession
from updater.wheeltest.modules import module_name
from updater.wheeltest.step_runner import reason_to_skip
from updater.wheeltest.tags import oldest_python
from updater.wheeltest.wheel import Wheel

# A run that imports a smaller share of the modules has run almost nothing.
_SMALL_SHARE = 1 / 4
_STEPS_OF_THE_USER = ("smoke", "gpu-smoke", "pytest")


def gaps_of(sessions: Sequence[WheelSession]) -> list[str]:
    """Return a sentence for each thing that the run says nothing about."""
    readable = [session for session in sessions if not reason_to_skip("metadata", session.verdicts)]
    gaps = []
    for package in _by_package(readable):
        gaps += [*_baseline_gaps(package), *_python_gaps(package)]
    only_read = [session.wheel.path.name for session in readable if not _installed(session)]
    if only_read:
        gaps.append(f"Whether the code runs: {abbreviate(only_read)} was not installed.")
    return list(dict.fromkeys(gaps))


def little_tested(sessions: Sequence[WheelSession]) -> Iterator[Finding]:
    """Yield a warning for each package that was meant to run here, and of which nothing or almost nothing did."""
    for package in _by_package(sessions):
        wheel = package[0].wheel
        venvs = [venv for session in package for venv in session.venvs]
        if not venvs or package[0].settings.allow_empty or any(map(_ran_users_test, venvs)):
            continue
        loaded = {name for venv in venvs for name in venv.loaded_names}
        modules = {name for venv in venvs for name in venv.selected_modules - _empty_modules(venv.wheel)}
        if not loaded:
            summary = f"no code of {wheel} was run"
        elif len(modules & loaded) < _SMALL_SHARE * len(modules):
            summary = f"almost nothing of {wheel} was run: {len(modules & loaded)} of {count(len(modules), 'module')}"
        else:
            continue
        fix = "add a smoke line"
        if modules and wheel.extras and not any(venv.extra for venv in venvs):
            fix += ", or test the modules of its extras with --all-extras"
        if not modules and not all(map(_installed, package)):
            fix = "test it on a host of its platform too, and skip no step"
        yield Finding(code=Code.LITTLE_TESTED, summary=summary, fix=fix, package=wheel.name, severity="warning")


def _by_package(sessions: Sequence[WheelSession]) -> list[list[WheelSession]]:
    names = dict.fromkeys(session.wheel.name for session in sessions)
    return [[session for session in sessions if session.wheel.name == name] for name in names]


def _baseline_gaps(package: Sequence[WheelSession]) -> Iterator[str]:
    question = "Whether a module, file, library, GPU or platform of the last release is lost, or a failure is new"
    for session in package:
        verdict = session.verdicts.get("against")
        if verdict is None:
            yield f"{question}: there is no baseline. Add --against latest."
        elif verdict.status == "skipped":
            yield f"{question}: {verdict.summary}."
        for venv in session.venvs:
            if venv.no_baseline:
                yield f"Whether a skip or a failure on Python {venv.python} is new: {venv.no_baseline}."


def _python_gaps(package: Sequence[WheelSession]) -> Iterator[str]:
    tested = [venv.python.minor for session in package for venv in _installed(session)]
    oldest = min(oldest_python(session.wheel) for session in package)
    if not tested or min(tested) <= oldest:
        return
    wheel = package[0].wheel
    claim = f"3.{oldest}, the oldest Python that it claims" if oldest else "every Python 3, as it claims"
    fix = f"Add --python 3.{oldest}."
    if oldest < OLDEST_MINOR:
        fix = f"None before 3.{OLDEST_MINOR} can be tested, so raise Requires-Python if it is not meant."
    yield f"Whether {wheel} works on {claim}: the oldest tested is 3.{min(tested)}. {fix}"


def _installed(session: WheelSession) -> list[VenvSession]:
    return [venv for venv in session.venvs if venv.verdicts["install"].status == "passed"]


def _ran_users_test(venv: VenvSession) -> bool:
    return any(venv.verdicts[step].status == "passed" for step in _STEPS_OF_THE_USER if step in venv.verdicts)


def _empty_modules(wheel: Wheel) -> set[str]:
    return {module_name(path).removesuffix(".__init__") for path, member in wheel.files.items() if not member.file_size}
