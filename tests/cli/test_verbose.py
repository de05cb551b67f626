import base64
import logging
import re

import pytest

from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON
from updater import __version__
from updater.cli import output, progress
from updater.cli.arguments import parsers_below
from updater.cli.main import COMMANDS, full_parser
from updater.system.interpreters import current_platform

LOG_LINE = re.compile(r"\[ *\d+\.\d{3}s\] [\w.]+: .*")


def test_every_command_and_sub_command_has_it():
    parsers = list(parsers_below(full_parser()))
    assert len(parsers) > len(COMMANDS) + 1
    assert [parser.prog for parser in parsers if "-v, --verbose" not in parser.format_help()] == []


@pytest.mark.parametrize("command", ["-v python list", "python -v list", "python list -v", "python list --verbose"])
def test_it_logs_to_stderr_from_any_position(project, command):
    project.configure("")
    quiet = project.run("python", "list")
    verbose = project.run(*command.split())
    assert (verbose.stdout, quiet.stderr) == (quiet.stdout, "")
    assert all(LOG_LINE.fullmatch(line) for line in verbose.stderr.splitlines())
    assert verbose.stderr.endswith("exit code 0\n")


@pytest.mark.parametrize("flag", ["--v", "--ve", "--ver", "--vers", "--version"])
def test_abbreviations_of_version_still_work(project, flag):
    assert project.run(flag).stdout == f"hermetic-updater {__version__}\n"


def test_a_lock_logs_its_work_and_no_secret(project, index):
    # The newest release does not work, so an engine has to run.
    index.publish(wheel("a 1.0"), wheel("a 2.0", "gone"))
    index.login = "ci:hunter22"
    project.configure("a\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    run = project.run("lock", "-v", "--engine", "uv", "--format", "json", env={"TOKEN": "hunter22"})
    assert run.json["files"] == [project.lock_path()]
    assert "3.11/linux-x86_64" in run.stderr
    assert re.search(r"uv exited with 0 after [\d.]+ s", run.stderr)
    assert "<index>/simple/a/" in run.stderr
    assert "hunter22" not in run.text


def test_each_command_logs_its_requests_with_their_times_and_no_secret(project, index):
    index.publish(wheel("a 1.0"))
    index.login = "ci:hunter22"
    index.files["/v1/querybatch"] = b'{"results": [{}]}'
    base = index.base.replace("://", "://ci:${TOKEN}@")
    platforms = [current_platform().name]
    project.configure("a\n", python=THIS_PYTHON, platforms=platforms, index=f"{base}/simple")
    built = wheel("app 1.0", "a")
    project.write(f"dist/{built.filename}", built.data)
    project.git("init")
    project.git("commit", "--allow-empty", "-m", "start")
    secrets = {"TOKEN": "hunter22", "UPDATER_OSV_URL": index.base.replace("://", "://ci:hunter22@")}
    online = ["lock", "check --online", "export", "audit", "wheelhouse out", "venv .venv", "wheel test dist"]
    offline = ["check", "why a", "diff", "matrix", "cache info"]

    for command in [*online, "python add 3.9", *offline, "python remove 3.9"]:
        project.run("cache", "clean")
        index.requests.clear()
        run = project.run("-v", *command.split(), env=secrets)
        logged = re.findall(r"(?m) (?:GET|POST) \S*?(/(?:simple|files|v1)/\S*): \d+ in [\d.]+ s$", run.stderr)
        assert sorted(logged) == sorted(index.requests), command
        assert logged or command not in online, command
        assert "hunter22" not in run.text
        assert base64.b64encode(b"ci:hunter22").decode() not in run.text


def test_logged_text_cannot_act_on_a_terminal_or_a_ci_runner(capsys):
    with progress.display(verbose=True, sanitize=output.printable):
        logging.getLogger("updater.test").debug("https://ci:hunter22@host/ said:\n::error::\x1b[2J")
    messages = [line.partition("] ")[2] for line in capsys.readouterr().err.splitlines()]
    assert messages == ["test: https://****@host/ said:", "test: ::error::\ufffd[2J"]
