"""The examples, workflows, hooks and updater.sh."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.packages import wheel
from tests.support.project import REPOSITORY
from tests.support.tools import tool
from updater.cli.main import build_parser


@pytest.mark.parametrize(
    "example", sorted(REPOSITORY.glob("examples/*/pyproject.toml")), ids=lambda path: path.parent.name
)
def test_an_example_has_not_drifted(project, example):
    assert "No drift" in project.run("check", "--config", example).stdout


@pytest.mark.tools
def test_actionlint_accepts_the_workflows():
    files = [*REPOSITORY.glob(".github/workflows/*.yml"), *REPOSITORY.glob("examples/*/.github/workflows/*.yml")]
    done = subprocess.run([tool("misc", "actionlint"), *files], capture_output=True, text=True)
    assert (len(files), done.returncode, done.stdout) == (3, 0, "")


def test_the_hooks_run_real_commands():
    entries = re.findall("entry: updater (.*)", (REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert [build_parser([each]).parse_args([each]).run.__module__ for each in entries] == [
        "updater.cli.check",
        "updater.cli.lock",
    ]


class Checkout:
    """The real script, beside a small package that says how it was run."""

    def __init__(self, project, index):
        self.project, self.index = project, index
        self.dependency = index.publish(wheel("dep 1.0"))
        project.write("a checkout/updater/__main__.py", "import dep, os, sys; print(os.getcwd(), *sys.argv[1:])")
        self.script = shutil.copy(REPOSITORY / "updater.sh", project.root / "a checkout")
        self.lock(self.dependency.sha256)

    def lock(self, sha256):
        self.project.write("a checkout/lockfiles/requirements_lock_3_10.txt", f"dep==1.0 --hash=sha256:{sha256}\n")

    def run(self, *arguments, python=sys.executable):
        env = self.project.environment({"UPDATER_INDEX_URL": self.index.url, "UPDATER_PYTHON": python})
        return subprocess.run(
            ["bash", self.script, *arguments], cwd=self.project.root, env=env, capture_output=True, text=True
        )


def test_updater_sh_installs_once_and_runs_in_the_callers_folder(project, index):
    checkout = Checkout(project, index)
    assert checkout.run().stdout == f"{project.root} lock\n"
    index.close()
    assert checkout.run("-P", "a b").stdout == f"{project.root} lock -P a b\n"
    assert checkout.run("--config", "x", "check").stdout == f"{project.root} --config x check\n"


def test_updater_sh_refuses_a_wrong_hash_and_gives_the_way_back(project, index):
    checkout = Checkout(project, index)
    checkout.lock("0" * 64)
    done = checkout.run()
    assert (done.returncode, done.stdout) == (3, "")
    assert "UPDATER_UNLOCKED=1" in done.stderr


def test_updater_sh_with_no_python(project, index):
    done = Checkout(project, index).run(python="false")
    assert (done.returncode, "no Python 3.10" in done.stderr) == (3, True)
