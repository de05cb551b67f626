import contextlib
import os
import subprocess
import sys

import pytest

from tests.support.packages import wheel

pty = pytest.importorskip("pty")


def test_progress_shows_on_a_terminal_and_stays_out_of_the_result(project, index):
    # The newest release does not work, so an engine has to run.
    index.publish(wheel("a 1.0"), wheel("a 2.0", "gone"))
    project.configure("a\n")
    ours, theirs = pty.openpty()
    command, env = [sys.executable, "-m", "updater", "lock"], project.environment({"TERM": "xterm"})
    with subprocess.Popen(command, cwd=project.root, env=env, stdout=subprocess.PIPE, stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
        assert child.stdout.read().splitlines() == [
            b"Held back",
            b"  a  1.0, not 2.0  it needs gone, but its index has no such release",
            b"",
            b"lockfiles/requirements_lock_3_11.txt  3.11  linux-x86_64  1 pin  written",
        ]
    assert b"solving 3.11/linux-x86_64" in shown or b"reading the index: " in shown
    assert project.run("lock", "--upgrade").stderr == ""
