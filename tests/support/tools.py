"""Programs from outside Python, which `.ci/run` installs."""

import os
import shutil
from pathlib import Path

import pytest

# Windows would look in its system folder first, where bash.exe starts WSL.
BASH = shutil.which("bash")


def tool(environment, program):
    """The path of a program under $UPDATER_TEST_TOOLS. Without that variable the test is skipped; with it, never."""
    folder = os.environ.get("UPDATER_TEST_TOOLS")
    if not folder:
        pytest.skip(f"needs {program}: run .ci/run, which installs it")
    path = Path(folder, environment, "bin", program)
    assert path.exists(), f"{path} is missing"
    return path
