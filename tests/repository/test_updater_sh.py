"""updater.sh, which installs the tool's dependencies and then runs it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.packages import wheel
from tests.support.project import REPOSITORY
from tests.support.tools import BASH
from updater.commands.init.targets import RELEASED_PYTHONS
from updater.system.interpreters import venv_python


class Checkout:
    """The real script, beside a small package that says how it was run."""

    def __init__(self, project, index):
        self.project = project
        self.index = index
        self.dependency = index.publish(wheel("dep 1.0"))
        project.write("a checkout/updater/__main__.py", "import dep, os, sys; print(os.getcwd(), *sys.argv[1:])")
        self.script = shutil.copy(REPOSITORY / "updater.sh", project.root / "a checkout")
        self.lock(self.dependency.sha256)

    def lock(self, sha256):
        self.project.write(
            f"a checkout/lockfiles/requirements_lock_3_{sys.version_info.minor}.txt",
            f"dep==1.0 --hash=sha256:{sha256}\n",
        )

    def run(self, *arguments, python=sys.executable, env=None):
        env = self.project.environment({"UPDATER_INDEX_URL": self.index.url, "UPDATER_PYTHON": python, **(env or {})})
        return subprocess.run(
            [BASH, self.script, *arguments], cwd=self.project.root, env=env, capture_output=True, text=True
        )


def test_updater_sh_installs_once_and_runs_in_the_callers_folder(project, index):
    checkout = Checkout(project, index)
    assert checkout.run().stdout == f"{project.root} lock\n"
    index.close()
    assert checkout.run("-P", "a b").stdout == f"{project.root} lock -P a b\n"
    assert checkout.run("--config", "x", "check").stdout == f"{project.root} --config x check\n"
    assert checkout.run("-v", "--config", "x", "check").stdout == f"{project.root} -v --config x check\n"
    assert checkout.run("--verbose", "-U").stdout == f"{project.root} --verbose lock -U\n"


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege there")
def test_updater_sh_finds_its_checkout_through_links(project, index):
    checkout = Checkout(project, index)
    checkout.run()
    (project.root / "link.sh").symlink_to(checkout.script)
    (project.root / "folder").symlink_to("a checkout")
    for script in "link.sh", "folder/updater.sh":
        checkout.script = script
        done = checkout.run(env={"CDPATH": str(project.root)})
        assert (done.stdout, done.stderr) == (f"{project.root} lock\n", "")


def test_updater_sh_installs_again_for_another_lock_checkout_or_python(project, index):
    checkout = Checkout(project, index)
    assert "installing" in checkout.run().stderr
    assert checkout.run().stderr == ""

    # An attempt to install now fails at its first step, and leaves the first environment as it is.
    project.write("bin/mktemp", "#!/bin/sh\nexit 1\n").chmod(0o755)
    failing = {"PATH": f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / "other"], check=True)
    assert "installing" in checkout.run(python=str(venv_python(project.root / "other")), env=failing).stderr
    checkout.lock("0" * 64)
    assert "installing" in checkout.run(env=failing).stderr
    checkout.lock(checkout.dependency.sha256)
    assert checkout.run().stderr == ""
    checkout.script = shutil.copytree(project.root / "a checkout", project.root / "a copy") / "updater.sh"
    assert "installing" in checkout.run(env=failing).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not know the short form of an address")
def test_updater_sh_installs_from_a_plain_http_index(project, index):
    checkout = Checkout(project, index)
    # pip trusts a loopback address anyway, unless it is spelled in a way that it does not recognise.
    index.login = "ci:hunter22"
    index.url = index.url.replace("127.0.0.1", "ci:hunter22@127.1")
    done = checkout.run(env={"NO_PROXY": "*", "no_proxy": "*"})
    assert (done.returncode, done.stdout) == (0, f"{project.root} lock\n"), done.stderr


def test_updater_sh_refuses_a_wrong_hash_and_says_how_to_recover(project, index):
    checkout = Checkout(project, index)
    checkout.lock("0" * 64)
    done = checkout.run()
    assert (done.returncode, done.stdout) == (3, "")
    assert "UPDATER_UNLOCKED=1" in done.stderr


def test_updater_sh_with_no_python(project, index):
    done = Checkout(project, index).run(python="false")
    assert (done.returncode, "found no Python" in done.stderr) == (3, True)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for a Python is a shell script")
def test_updater_sh_passes_over_a_python_that_has_no_lock(project, index):
    checkout = Checkout(project, index)
    project.write("bin/python3", "#!/bin/sh\nprintf '99 %s' $0\n").chmod(0o755)
    (project.root / "bin/python").symlink_to(sys.executable)
    env = {"PATH": f"{project.root / 'bin'}:/usr/bin:/bin"}
    assert checkout.run(python="", env=env).stdout == f"{project.root} lock\n"
    assert "that it has a lock for" in checkout.run(python="python3", env=env).stderr


def test_updater_sh_has_a_lock_for_every_released_python():
    pythons = [python for python in RELEASED_PYTHONS if python.minor >= 10]
    for name in "requirements", "dev":
        assert all((REPOSITORY / f"lockfiles/{name}_lock_{python.slug()}.txt").is_file() for python in pythons)
