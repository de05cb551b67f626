"""Starts the tool under Bazel, as @hermetic_updater//:updater."""

import os
import sys

from updater.__main__ import run

if __name__ == "__main__":
    # `bazel run` starts a program among its runfiles.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    # rules_python starts Python through a venv in the runfiles, on which no other venv can be based.
    sys.executable = os.path.realpath(sys.executable)
    sys.exit(run())
