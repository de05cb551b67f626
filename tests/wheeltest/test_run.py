"""A run as a whole: with no configuration, what it says it left out, and --strict."""

import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON
from updater.model.target import Python
from updater.system.interpreters import current_python, installed_pythons


@pytest.mark.parametrize("text", [None, '[tool.updater.wheel]\nsmoke = ["import lib"]'])
def test_with_no_pythons_configured_those_of_the_host_that_fit_are_tested(wheels, project, index, monkeypatch, text):
    monkeypatch.setattr("updater.wheeltest.selection.installed_pythons", lambda: [Python(7), Python.parse(THIS_PYTHON)])
    (project.root / "pyproject.toml").unlink()
    if text:
        project.write("pyproject.toml", text)
    index.publish(wheel("lib 1.0"))
    steps = wheels.test(wheel("app 1.0", "lib", requires_python=">=3.8"), env={"UPDATER_INDEX_URL": index.url})
    assert {step["python"] for step in wheels.result["steps"]} == {"", THIS_PYTHON}
    assert steps["smoke"]["status"] == ("passed" if "smoke" in (text or "") else "skipped")
    assert (
        f"3.8, the oldest Python that it claims: the oldest tested is {THIS_PYTHON}" in wheels.result["not_judged"][1]
    )


def test_each_installed_python_is_listed_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(sys.executable).resolve().parent))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    assert installed_pythons().count(replace(current_python(), patch=None)) == 1


def test_a_python_that_is_not_configured_may_be_chosen(wheels):
    wheels.configure(project_keys={"python": "3.30"})
    steps = wheels.test(wheel("app 1.0", requires_python=f">={THIS_PYTHON}"), "--python", THIS_PYTHON)
    assert steps["imports"]["status"] == "passed"
    assert not any("oldest" in gap for gap in wheels.result["not_judged"])


def test_a_pass_that_ran_almost_nothing_is_a_warning_and_all_extras_runs_more(wheels, index):
    index.publish(wheel("server 1.0"))
    files = {"app/__init__.py": "", "app/web.py": "import server"}
    package = wheel("app 1.0", "server; extra == 'web'", extras=["web", "empty"], files=files)
    wheels.test(package)
    assert "almost nothing of app 1.0 was run: 0 of 1 module\nadd a smoke line, or test" in wheels.messages
    steps = wheels.test(package, "--all-extras", "--strict")
    assert (steps["[web] imports"]["summary"], steps["[empty] install"]["status"]) == ("2 modules", "passed")


def test_strict_fails_the_step_of_a_warning(wheels, project):
    package = wheel("app 1.0", files={"app/__init__.py": "", "app/a.py.orig": ""})
    steps = wheels.test(package, "--strict", "--junit", "report.xml", code=1)
    assert (steps["contents"]["status"], steps["imports"]["status"]) == ("failed", "passed")
    report = ElementTree.parse(project.root / "report.xml").getroot()
    assert report.get("failures") == "1"
    assert "there is no baseline" in report.find("testsuite/system-out").text


def test_a_wheel_for_another_platform_can_be_only_read(wheels, project):
    package = wheel("app 1.0", tag="py3-none-win_arm64")
    wheels.test(package, "--skip", "install", "--junit", "report.xml")
    assert [(finding["code"], finding["severity"]) for finding in wheels.findings] == [("nothing-tested", "warning")]
    assert ElementTree.parse(project.root / "report.xml").getroot().get("failures") == "0"
