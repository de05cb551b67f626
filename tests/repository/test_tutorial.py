"""The tutorial's commands, in order, with stand-ins for the index and rules_python."""

import os
import platform
import re
import shlex
import shutil
import site
import subprocess
import sys

import pytest

from tests.support import rules_python
from tests.support.bazel import Bazel, write_tree
from tests.support.markdown import code_blocks
from tests.support.packages import wheel
from tests.support.project import REPOSITORY, THIS_PYTHON

# It builds the wheel that flit would, from the tutorial's one module.
BACKEND = f"""
import pathlib, sys
sys.path.append({str(REPOSITORY)!r})
sys.path.extend({sys.path!r})
from tests.support.packages import wheel

def build_wheel(folder, config_settings=None, metadata_directory=None):
    built = wheel("sizes 1.0", "humanize", "tabulate", files={{"sizes.py": pathlib.Path("sizes.py").read_text()}})
    pathlib.Path(folder, built.filename).write_bytes(built.data)
    return built.filename
"""
HUMANIZE = {"humanize.py": "def naturalsize(size):\n    return f'{size / 1000} kB'\n"}


def words(text):
    return [line.split() for line in text.splitlines() if line.strip()]


def clone_the_tool(project):
    """Put a clone of the working tree's module beside the project, where the tutorial has its own."""
    patterns = "*.bazel", "bazel/*.*", "lockfiles/*.txt", "updater/**/*.py", "updater/**/*.bzl", "updater/**/*.json"
    files = [file for pattern in patterns for file in REPOSITORY.glob(pattern)]
    origin = project.root.with_name("origin")
    write_tree(origin, {file.relative_to(REPOSITORY): file.read_text(encoding="utf-8") for file in files})
    for arguments in ["init"], ["add", "."], ["commit", "-m", "start"]:
        project.git("-C", str(origin), *arguments)
    project.git("clone", str(origin), "../hermetic-updater")


@pytest.mark.tools
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the tutorial locks for x86-64")
def test_each_step_prints_what_the_page_says(project, index):
    index.publish(*(wheel(f"humanize {version}", files=HUMANIZE) for version in ("4.9.0", "4.17.0")))
    index.publish(wheel("tabulate 0.10.0"), wheel("flit-core 4.0", files={"flit_core/buildapi.py": BACKEND}))
    index.publish(wheel("idna 3.0"))
    clone_the_tool(project)
    # Only this interpreter is sure to be there.
    minors = {"11": THIS_PYTHON[2:], "12": "13" if THIS_PYTHON == "3.12" else "12"}

    def adapted(text):
        text = re.sub(r"(?<=3[._])1[12]\b", lambda found: minors[found[0]], text)
        return text.replace("[tool.updater]\n", f'[tool.updater]\nindex = "{index.url}"\n')

    with Bazel("9.0.0", project, rules_python.FILES) as bazel:
        with (bazel.scratch / "bazelrc").open("a") as bazelrc:
            bazelrc.write("test --test_env=EXTRA_PATH\n")
        # The stand-in's pip.parse is empty, so the tool that Bazel builds has the dependencies of the tests.
        paths = {"PYTHONPATH": str(REPOSITORY), "EXTRA_PATH": os.pathsep.join(site.getsitepackages())}
        folder = bazel.scratch / "folder"
        folder.write_text(str(project.root))
        functions = f"""
            set -e
            cd "$(cat {folder})"
            trap 'pwd > {folder}' EXIT
            deactivate() {{ :; }}
            git() {{ command git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false "$@"; }}
            updater() {{ "{sys.executable}" -m updater "$@"; }}
            pip() {{ "{sys.executable}" -m pip "$@" --index-url {index.url} --disable-pip-version-check; }}
            bazel() {{ {shlex.join(bazel.command)} "$@"; }}
        """
        blocks = [block for block in code_blocks(REPOSITORY / "docs/tutorial.md") if block.language != "bash"]
        assert [block.language for block in blocks] == ["sh", "text"] * 12
        for commands, expected in zip(blocks[::2], blocks[1::2], strict=True):
            done = subprocess.run(
                [shutil.which("bash"), "-c", functions + adapted(commands.text)],
                env={**bazel.environment, **paths},
                capture_output=True,
                text=True,
            )
            assert done.returncode == (1 if "error:" in expected.text else 0), done.stdout + done.stderr
            printed = words(done.stdout)
            assert [line for line in words(adapted(expected.text)) if line not in printed] == [], done.stdout
