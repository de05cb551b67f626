import shutil
import subprocess

import pytest

from tests.bazel.settings import hermetic_table
from tests.sdist.sources import source, tool
from tests.support import tools
from tests.support.packages import native
from tests.support.project import REPOSITORY


@pytest.fixture
def example(project, index, mirror):
    """examples/hermetic, locked and synced, with a loopback index and mirror."""
    for platform in "manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "macosx_11_0_arm64":
        index.publish(native("numpy 2.0", "312 313", platform=platform))
    index.publish(source("docopt 0.6", tools=["backend-tool"]), tool("backend-tool 1.0"))
    shutil.copytree(REPOSITORY / "examples/hermetic", project.root, dirs_exist_ok=True)
    placeholder = 'mirrors = [{ url = "https://mirror.example/bazel", upload = "s3://mirror/bazel" }]\n'
    project.replace("pyproject.toml", placeholder, mirror.setting)
    for command in ["lock"], ["archive", "sync"]:
        project.run(*command, env={"UPDATER_INDEX_URL": index.url})


def test_every_file_of_the_example_is_on_the_mirror(project, other, example):
    files = hermetic_table(project, "FILES").values()
    assert len(files) == 8
    assert all(file["urls"] == [f"{other.base}/sha256/{file['sha256']}/{file['filename']}"] for file in files)
    assert project.codes("check", code=0) == []


@pytest.mark.tools
def test_buildifier_has_nothing_to_change_or_warn_about(project, example):
    command = [tools.tool("misc", "buildifier"), "-mode=check", "-lint=warn", "-r", "."]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
