"""An interrupt at any moment, and an error that nothing expected, end with a message and no traceback."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself these signals")

# Runs `updater check` as the installed script does, after the statements that a test puts first.
PROGRAM = """
import atexit, os, signal, sys
from updater.__main__ import run

def interrupt(number=signal.SIGINT):
    signal.raise_signal(number)

def when(event, text, action):
    pending = [action]
    def hook(name, arguments):
        if pending and name == event and str(arguments[0]).endswith(text):
            pending.pop()()
    sys.addaudithook(hook)

def in_a_finalizer():
    type("Doomed", (), {"__del__": lambda self: interrupt()})()

def turned_into_another_error():
    try:
        interrupt()
    except KeyboardInterrupt:
        raise RuntimeError("release unlocked lock")

def twice():
    try:
        interrupt()
    finally:
        interrupt()
        print("undone", flush=True)

def fail():
    raise ValueError("https://ci:hunter22@host/")

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
exec(sys.argv.pop(1))
sys.exit(run())
"""


def run(project, statements, *arguments):
    project.configure("")
    project.run("lock")
    child = project.start(statements, "check", *arguments, python=("-c", PROGRAM))
    output, _ = child.communicate()
    return child.returncode, output


@pytest.mark.parametrize(
    "statements",
    [
        "when('import', 'updater.cli.output', interrupt)",
        "when('import', 'updater.commands.check', lambda: interrupt(signal.SIGTERM))",
        "when('open', 'requirements.in', interrupt)",
        "when('open', 'requirements.in', lambda: interrupt(signal.SIGHUP))",
        "when('open', 'requirements.in', in_a_finalizer)",
        "when('open', 'requirements.in', turned_into_another_error)",
        "atexit.register(interrupt)",
    ],
)
def test_an_interrupt(project, statements):
    code, output = run(project, statements)
    assert (code, output.removeprefix("No drift: 1 lock, 1 target.\n")) == (130, "interrupted\n")


def test_a_signal_that_arrives_twice_does_not_cut_the_undoing_short(project):
    assert run(project, "when('open', 'requirements.in', twice)") == (130, "undone\ninterrupted\n")


def test_a_bug_is_reported_without_secrets_and_verbose_shows_where(project):
    code, output = run(project, "when('import', 'updater.commands.check', fail)")
    assert (code, output.splitlines()[0]) == (3, "internal error: ValueError: https://****@host/")
    code, output = run(project, "when('open', 'pyproject.toml', fail)", "-v")
    assert (code, "in fail" in output, "hunter22" in output) == (3, True, False)
