import json
import subprocess
import sys
from dataclasses import replace
from pathlib import PurePosixPath, PureWindowsPath

import pytest
import tomli
from packaging.pylock import Pylock

from tests.support.packages import native, sdist, wheel
from tests.support.project import INPUT, THIS_PYTHON
from updater.commands.export import relative_path
from updater.system.interpreters import uv_binary


def export(project):
    (path,) = project.run("export", "--format", "json").json["files"]
    return path, Pylock.from_dict(tomli.loads(project.read(path)))


def install_with_uv(project, path, folder):
    command = [uv_binary(), "pip", "install", "-q", "--no-config", "--python", sys.executable, "--target", folder]
    subprocess.run([*command, "-r", path], cwd=project.root, env=project.environment(), check=True)
    return sorted(entry.name for entry in folder.iterdir() if "." not in entry.name)


def test_packaging_validates_it_and_uv_installs_from_it(project, index, tmp_path):
    index.publish(wheel("app 1.0", "win; os_name == 'nt'"), sdist("win 1.0"))
    local = wheel("x 1.0", "app")
    remote = index.publish(wheel("y 1.0"))
    project.write(f"wheels/{local.filename}", local.data)
    project.configure(
        f"wheels/{local.filename}\n{index.base}/files/{remote.filename}\n",
        python=THIS_PYTHON,
        platforms=["linux-x86_64", "linux-aarch64", "macos-arm64", "windows-x86_64"],
        allow_sdist=["win"],
    )
    project.run("lock")
    path, pylock = export(project)
    assert [package.name for package in pylock.packages] == ["app", "win", "x", "y"]
    assert install_with_uv(project, path, tmp_path / "site") == ["app", "x", "y"]


def test_no_login_is_exported(project, index):
    index.publish(wheel("a 1.0"))
    index.login = "ci:hunter22"
    project.configure("a\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    project.run("lock", env={"TOKEN": "hunter22"})
    project.run("export", "-o", "out", env={"TOKEN": "hunter22"})
    assert f'url = "{index.base}/files/a-1.0-py3-none-any.whl"' in project.read("out/pylock.3_11.toml")


@pytest.mark.parametrize(
    "query", ["X-Amz-Expires=300&X-Amz-Signature=c0ffee", "sv=2024&sig=c0ffee", "t=c0ffee", "c0ffee"]
)
def test_an_address_with_a_query_is_refused(project, index, query):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")

    def sign(request, answer):
        page = json.loads(answer.body)
        page["files"][0]["url"] += f"?{query}"
        return replace(answer, body=json.dumps(page).encode())

    index.intercept = sign
    before = project.files()
    run = project.run("export", "-v", code=1)
    assert "[signed-address]" in run.text
    assert "c0ffee" not in run.text
    assert project.files() == before


def test_a_drifted_lock_is_not_exported(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    project.write(INPUT, "a>1\n")
    assert project.codes("export") == ["unmet-input"]


@pytest.mark.parametrize("filename", ["old-1.0-1.tar.gz", "old-1.0.post1.tgz"])
def test_an_old_style_source_archive_gets_a_standard_name(project, index, filename):
    index.publish(replace(sdist("old 1.0.post1"), filename=filename))
    project.configure("old\n", allow_sdist=["old"])
    project.run("lock")
    (package,) = export(project)[1].packages
    assert (package.sdist.name, package.sdist.url) == ("old-1.0.post1.tar.gz", f"{index.base}/files/{filename}")


def test_a_source_archive_that_the_format_cannot_list_is_not_left_out_in_silence(project, index):
    index.publish(native("old 1.0", "311"), replace(sdist("old 1.0"), filename="old-1.0.tar.bz2"))
    project.configure("old\n", allow_sdist=["old"], platforms=["linux-x86_64", "macos-arm64"])
    project.run("lock")
    (finding,) = project.findings("export")
    assert (finding["code"], finding["targets"]) == ("unexported-source", ["3.11/macos-arm64"])


@pytest.mark.parametrize("root", [PureWindowsPath(r"C:\src\app"), PurePosixPath("/src/app")])
def test_the_path_of_a_local_wheel_is_relative_on_every_system(root):
    assert relative_path(root, "wheels/x.whl", "lockfiles") == "../wheels/x.whl"
    assert relative_path(root, "../dist/x.whl", "") == "../dist/x.whl"


@pytest.mark.parametrize("is_link", [False, True])
def test_only_its_own_file_is_replaced(project, index, is_link):
    index.publish(wheel("a 1.0"), wheel("b 1.0"))
    project.configure("a\n")
    project.run("lock")
    path = project.root / "lockfiles/pylock.3_11.toml"
    theirs = project.write("theirs.toml" if is_link else path, 'created-by = "another-tool"\n')
    if is_link:
        path.symlink_to(theirs)
    assert project.codes("export") == ["foreign-file"]
    assert theirs.read_text() == 'created-by = "another-tool"\n'

    path.unlink()
    project.run("export")
    project.configure("b\n")
    project.run("lock")
    project.run("export")
    assert 'name = "b"' in path.read_text()
