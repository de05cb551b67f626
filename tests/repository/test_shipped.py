"""The examples, workflows and hooks."""

import re
import subprocess

import pytest

from tests.support.project import REPOSITORY
from tests.support.tools import BASH, tool
from updater import __version__
from updater.cli.main import build_parser
from updater.project.config.loader import load_config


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


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text())[0] == __version__
