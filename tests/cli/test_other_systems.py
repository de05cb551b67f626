"""What the tool does differently on macOS and Windows, as far as it can be tested on any system."""

import io
import platform
import subprocess
import sys
from unittest import mock

from updater.cli import main
from updater.system.interpreters import current_platform


def test_output_to_a_pipe_on_windows_is_utf_8_with_plain_line_ends():
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n", write_through=True)
    with mock.patch.multiple(sys, platform="win32", stdout=pipe, stderr=io.StringIO()):
        main._configure_streams()
    print("café \udcff", file=pipe)
    assert pipe.buffer.getvalue() == "café \\udcff\n".encode()


def test_the_version_of_macos_is_the_real_one_where_python_is_told_10_16():
    real_version = subprocess.CompletedProcess([], 0, stdout="14.5\n")
    with (
        mock.patch.object(sys, "platform", "darwin"),
        mock.patch.object(platform, "mac_ver", return_value=("10.16", ("", "", ""), "x86_64")),
        mock.patch.object(platform, "machine", return_value="x86_64"),
        mock.patch.object(subprocess, "run", return_value=real_version),
    ):
        host = current_platform()
    assert (host.name, host.min_version) == ("macos-x86_64", (14, 0))


def test_a_host_with_no_git_is_told_so(project, tmp_path):
    project.configure("")
    assert "git is not installed" in project.run("diff", code=3, env={"PATH": str(tmp_path)}).stderr
