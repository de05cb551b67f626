import subprocess
import sys

import tomli
from packaging.pylock import Pylock

from tests.support.packages import sdist, wheel
from tests.support.project import INPUT, THIS_PYTHON
from updater.system.interpreters import uv_binary


def test_packaging_validates_it_and_uv_installs_from_it(project, index, tmp_path):
    index.publish(wheel("app 1.0", "win; os_name == 'nt'"), sdist("win 1.0"))
    local, remote = wheel("x 1.0", "app"), index.publish(wheel("y 1.0"))
    project.write(f"wheels/{local.filename}", local.data)
    platforms = ["linux-x86_64", "linux-aarch64", "macos-arm64", "windows-x86_64"]
    project.configure(
        f"wheels/{local.filename}\n{index.base}/files/{remote.filename}\n",
        python=THIS_PYTHON,
        platforms=platforms,
        allow_sdist=["win"],
    )
    project.run("lock")
    (path,) = project.run("export", "--format", "json").json["files"]
    assert [each.name for each in Pylock.from_dict(tomli.loads(project.read(path))).packages] == [
        "app",
        "win",
        "x",
        "y",
    ]
    command = [
        uv_binary(),
        "pip",
        "install",
        "-q",
        "--no-config",
        "--python",
        sys.executable,
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([*command, "-r", path], cwd=project.root, env=project.environment(), check=True)
    assert sorted(each.name for each in (tmp_path / "site").iterdir() if "." not in each.name) == ["app", "x", "y"]


def test_no_login_is_exported(project, index):
    index.publish(wheel("a 1.0"))
    index.login = "ci:hunter22"
    project.configure("a\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    project.run("lock", env={"TOKEN": "hunter22"})
    project.run("export", "-o", "out", env={"TOKEN": "hunter22"})
    assert f'url = "{index.base}/files/a-1.0-py3-none-any.whl"' in project.read("out/pylock.3_11.toml")


def test_a_drifted_lock_is_not_exported(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n")
    project.run("lock")
    project.write(INPUT, "a>1\n")
    assert project.codes("export") == ["unmet-input"]
