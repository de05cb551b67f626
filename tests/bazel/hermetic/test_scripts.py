"""The Python files that are copied beside the rules."""

import os
import subprocess
import sys

import pytest

from tests.support.bazel import write_tree
from updater.bazel.hermetic.rules import build_wheel, rule_files


def run_python(code, *folders):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)


def test_a_plugin_runs_its_hosts_init_even_with_no_startup_hook(tmp_path):
    shared = rule_files()["shared_init.py"]
    files = {"one/host/__init__.py": shared, "two/host/__init__.py": shared, "two/host/plugin.py": ""}
    write_tree(tmp_path, files | {"owner/host/__init__.py": "print('once'); from . import plugin"})
    code = "import host.plugin; print(host.__file__ == host.__path__[0] + __import__('os').sep + '__init__.py')"
    assert run_python(code, *(tmp_path / name for name in ("one", "two", "owner"))).stdout == "once\nTrue\n"


@pytest.mark.parametrize(("minor", "expected"), [(14, "pth\n"), (15, "start\n")])
def test_a_start_file_replaces_the_code_of_its_pth_file(tmp_path, minor, expected):
    files = {"a.pth": "more\nimport sys; print('pth')\n", "a.start": "# Comment\nabsent:run\nstarter:run\n"}
    write_tree(tmp_path / "site-packages", files | {"more/starter.py": "def run():\n    print('start')"})
    write_tree(tmp_path, {"updater_startup/hook.py": rule_files()["sitecustomize.py"]})
    # It is imported by hand, since the version has to be changed first.
    code = f"import pathlib, pkgutil, sys, traceback; sys.version_info = (3, {minor}); import hook"
    done = run_python(code, tmp_path / "updater_startup")
    assert done.stdout == expected
    assert ("No module named 'absent'" in done.stderr) == (minor == 15)


@pytest.mark.parametrize(
    ("built", "is_locked"),
    [("My.App-1.0", True), ("my_app-1.0.0", True), ("my_app-1.0.1", False), ("my_app-1.0+g1", False), ("b-1.0", False)],
)
def test_a_build_must_give_the_locked_release(built, is_locked):
    job = {"package": "my-app", "version": "1.0"}
    if is_locked:
        assert build_wheel.check_wheel(f"{built}-py3-none-any.whl", job) is None
    else:
        with pytest.raises(SystemExit, match=r"the lock has my-app 1\.0, but"):
            build_wheel.check_wheel(f"{built}-py3-none-any.whl", job)
