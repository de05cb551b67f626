import shutil
import subprocess

import pytest

# Asks the function that the script registers, as bash does for Tab after the words given.
PRESS_TAB = """
source ./completion.bash
read -r -a registered <<<"$(complete -p updater)"
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
"${registered[${#registered[@]} - 2]}" 2>/dev/null
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "completions"),
    [
        ("updater ex", "export"),
        ("updater python re", "remove"),
        ("updater lock --upg", "--upgrade --upgrade-package"),
        ("updater check --format j", "json junit"),
        ("updater check --config comp", "completion.bash"),
    ],
)
def test_bash(project, line, completions):
    project.write("completion.bash", project.run("completion", "bash").stdout)
    command = [shutil.which("bash"), "-c", PRESS_TAB, "bash", *line.split()]
    assert subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout.strip() == completions


@pytest.mark.parametrize(("shell", "registration"), [("zsh", "#compdef updater"), ("fish", "complete -c updater")])
def test_the_other_shells_get_every_level_of_commands(project, shell, registration):
    script = project.run("completion", shell).stdout
    assert [
        text for text in (registration, "upgrade-package", "split the input lines", "junit") if text not in script
    ] == []


def test_other_commands_do_not_import_the_library(project):
    project.configure("")
    output, _ = project.start("check", python=("-X", "importtime", "-m", "updater")).communicate()
    assert "updater.commands.check" in output
    assert "shtab" not in output
