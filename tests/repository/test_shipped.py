"""The examples, workflows, hooks and updater.sh."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.packages import wheel
from tests.support.project import REPOSITORY
from tests.support.tools import tool
from updater import __version__
from updater.cli.main import build_parser
from updater.commands.init.targets import RELEASED_PYTHONS
from updater.project.config.loader import load_config
from updater.system.interpreters import venv_python

# Windows would look in its system folder first, where bash.exe starts WSL.
BASH = shutil.which("bash")


@pytest.mark.parametrize(
    "example", sorted(REPOSITORY.glob("examples/*/pyproject.toml")), ids=lambda path: path.parent.name
)
def test_an_example_has_not_drifted(project, example):
    if not any((example.parent / spec.path).exists() for spec in load_config(example).locks):
        pytest.skip("this example has only a configuration and inputs")
    assert "No drift" in project.run("check", "--config", example).stdout


@pytest.mark.tools
def test_actionlint_accepts_the_workflows():
    files = [*REPOSITORY.glob(".github/workflows/*.yml"), *REPOSITORY.glob("examples/*/.github/workflows/*.yml")]
    done = subprocess.run([tool("misc", "actionlint"), *files], capture_output=True, text=True)
    assert (len(files), done.returncode, done.stdout) == (3, 0, "")


def test_a_failed_scheduled_upgrade_fails_its_step_and_says_why_in_the_log(project, tmp_path):
    workflow = (REPOSITORY / ".github/workflows/upgrade.yml").read_text()
    (script,) = re.findall(r"shell: bash\n +run: (.*--upgrade.*)", workflow)
    project.write("updater.sh", "echo the reason; exit 1")
    # This is how GitHub runs a step that has `shell: bash`.
    command = [BASH, "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    env = project.environment({"RUNNER_TEMP": str(tmp_path)})
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "the reason\n")


def test_the_hooks_run_real_commands():
    entries = re.findall("entry: updater (.*)", (REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    commands = [entry.split() for entry in entries]
    assert [build_parser(command).parse_args(command).run.__module__ for command in commands] == [
        "updater.cli.check",
        "updater.cli.lock",
    ]


def test_the_lock_hook_fails_until_git_tracks_what_it_wrote(project):
    (entry,) = re.findall("entry: updater (lock.*)", (REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    project.configure("", tables="[tool.updater.bazel]\n")
    outside_git = {"GIT_CEILING_DIRECTORIES": str(project.root.parent)}
    assert "not a git repository" in project.run(*entry.split(), code=2, env=outside_git).text
    assert project.lock() is None

    project.git("init")
    project.git("add", ".")
    before = project.files()
    untracked = [finding["path"] for finding in project.findings(*entry.split()) if finding["code"] == "untracked-file"]
    assert project.lock_path() in untracked
    assert set(untracked) == project.files().keys() - before.keys()

    project.write(".gitignore", "*_lock_*.txt\n")
    project.git("add", ".")
    project.run(*entry.split())


def test_the_lock_hook_in_a_sub_folder_of_a_linked_worktree(project):
    project.configure("")
    project.run("lock")
    project.git("init", project.root.parent)
    project.git("add", ".")
    project.run("lock", "--tracked", env={"GIT_DIR": str(project.root.parent / ".git")})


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

    # With no index, an attempt to install fails at once, and leaves the first environment as it is.
    index.close()
    no_retries = {"PIP_RETRIES": "0"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / "other"], check=True)
    assert "installing" in checkout.run(python=str(venv_python(project.root / "other")), env=no_retries).stderr
    checkout.lock("0" * 64)
    assert "installing" in checkout.run(env=no_retries).stderr
    checkout.lock(checkout.dependency.sha256)
    assert checkout.run().stderr == ""
    checkout.script = shutil.copytree(project.root / "a checkout", project.root / "a copy") / "updater.sh"
    assert "installing" in checkout.run(env=no_retries).stderr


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


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text())[0] == __version__
