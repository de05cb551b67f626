"""Packages that do not come as wheels from an index."""

import subprocess
import sys

import pytest

from tests.support.packages import native, sdist, wheel
from tests.support.project import THIS_PYTHON
from updater.model.target import Python
from updater.system.interpreters import find_interpreter

BACKEND = """
import os, pathlib, sys
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    import helper
    assert "TOKEN" not in os.environ
    info = pathlib.Path(folder, "dyn-1.0.dist-info")
    info.mkdir()
    fields = "Metadata-Version: 2.1\\nName: dyn\\nVersion: 1.0\\nRequires-Dist: for3%d\\n"
    (info / "METADATA").write_text(fields % sys.version_info[1])
    return info.name
"""
PYPROJECT = '[build-system]\nrequires = ["helper"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def dynamic(index):
    index.publish(wheel("helper 1.0"), *(wheel(f"for3{minor} 1.0") for minor in range(8, 20)))
    return index.publish(sdist("dyn 1.0", files={"pyproject.toml": PYPROJECT, "backend.py": BACKEND}))


@pytest.mark.parametrize("line", ["./wheels/{}", "wheels\\{}", "x @ file:wheels/{}", "-f wheels\nx"])
def test_a_local_wheel_is_named_hashed_and_relative(project, index, line):
    index.publish(wheel("lib 1.0"), wheel("x 9.0"))
    local = wheel("x 1.0", "lib")
    project.write(f"wheels/{local.filename}", local.data)
    project.configure(line.format(local.filename) + "\n")
    project.run("lock")
    assert (project.pins(), project.hashes("x")) == ("lib==1.0 x==1.0", {local.sha256})
    assert f"\n./wheels/{local.filename} \\\n" in project.read(project.lock_path())


def test_a_rebuilt_local_wheel_is_drift(project):
    first, second = wheel("x 1.0"), wheel("x 1.0", files={"x.py": "new = 1"})
    project.write(f"wheels/{first.filename}", first.data)
    project.configure(f"wheels/{first.filename}\n")
    project.run("lock")
    project.write(f"wheels/{first.filename}", second.data)
    assert project.codes("check") == ["local-file"]
    project.run("lock")
    assert project.hashes("x") == {second.sha256}


def test_a_damaged_local_wheel_is_locked_as_it_is_or_refused(project):
    local = wheel("x 1.0")
    project.configure(f"./{local.filename}\n")
    # The archive's directory holds the sizes and offsets.
    for at in range(local.data.rindex(b"PK\1\2", 0, local.data.rindex(b"METADATA")), len(local.data), 3):
        project.write(local.filename, local.data[:at] + b"\x7f" + local.data[at + 1 :])
        project.write(project.lock_path(), "x==1.0\n")
        run = project.run("lock", "--dry-run", code=None)
        assert run.code == 0 or (run.code, "cannot be read: " in run.text) == (1, True), run.text


def test_a_url_is_hashed_and_its_marker_is_the_targets(project, other):
    lib = other.publish(wheel("lib 1.0"))
    url = f"{other.base}/files/{lib.filename}"
    project.configure(f"lib @ {url} ; python_version >= '3.12'\n", python="3.11 3.12")
    project.run("lock")
    assert project.pins("3.11") == ""
    assert f"lib @ {url} \\\n    --hash=sha256:{lib.sha256}" in project.read(project.lock_path("3.12"))


def test_a_source_url_needs_allow_sdist(project, index, other):
    index.publish(wheel("lib 1.0"))
    other.files["/main.tar.gz"] = sdist("app 1.0", "lib").data
    project.configure(f"app @ {other.base}/main.tar.gz\n")
    assert project.codes("lock") == ["no-wheel"]
    project.configure(allow_sdist=["app"])
    project.run("lock")
    assert project.pins() == "app==1.0 lib==1.0"


def test_only_binary_outranks_allow_sdist(project, index):
    index.publish(wheel("lib 1.0"), sdist("lib 2.0"))
    project.configure("--only-binary :all:\nlib\n", allow_sdist=["lib"])
    project.run("lock")
    assert project.pins() == "lib==1.0"


@pytest.mark.parametrize(("line", "pins"), [("lib", "lib==1.0"), ("lib>1", "lib==2.0"), ("app", "app==1.0 lib==2.0")])
def test_prefer_binary_builds_only_where_it_must(project, index, line, pins):
    index.publish(wheel("lib 0.9"), wheel("lib 1.0"), sdist("lib 2.0"), wheel("app 1.0", "lib>1"))
    project.configure(f"--prefer-binary\n{line}\n", allow_sdist=["lib"])
    for arguments in [], ["-P", "lib"], ["--upgrade"]:
        project.run("lock", *arguments)
        assert project.pins() == pins


def test_a_backend_is_asked_once_and_sees_no_secret(project, index, dynamic):
    project.configure("dyn\n", python=THIS_PYTHON, allow_sdist=["dyn"])
    project.run("lock", env={"TOKEN": "secret"})
    assert project.pins(THIS_PYTHON) == f"dyn==1.0 for3{sys.version_info.minor}==1.0"
    index.requests.clear()
    project.run("lock", "--upgrade", env={"XDG_CACHE_HOME": str(project.cache / "empty")})
    assert f"/files/{dynamic.filename}" not in index.requests


def test_source_metadata_is_cached_for_each_interpreter(project, dynamic):
    others = [each for each in ("3.12", "3.11", "3.13", "3.10") if each != THIS_PYTHON]
    second = next((each for each in others if find_interpreter(Python.parse(each))), None)
    if not second:
        pytest.skip("needs a second Python")
    for python in THIS_PYTHON, second:
        project.configure("dyn\n", python=python, allow_sdist=["dyn"])
        project.run("lock")
        assert project.pins(python) == f"dyn==1.0 for{python.replace('.', '')}==1.0"


def test_building_under_another_minor_version_is_refused(project, dynamic):
    project.configure("dyn\n", python="3.30", allow_sdist=["dyn"])
    assert project.codes("lock") == ["other-python"]
    project.configure("dyn\n", python="3.30", allow_sdist=["dyn"], tables="accept.other-python = true\n")
    assert project.codes("lock", code=0) == []
    project.configure("dyn\n", python="3.30", allow_sdist=["dyn"])
    assert project.codes("check") == project.codes("lock") == ["other-python"]


def test_another_patch_release_is_good_enough(project, dynamic):
    project.configure("dyn\n", python=f"{THIS_PYTHON}.99", allow_sdist=["dyn"])
    assert project.codes("lock", code=0) == []
    assert project.pins(THIS_PYTHON) == f"dyn==1.0 for3{sys.version_info.minor}==1.0"


def test_no_code_runs_without_allow_sdist(project, index, dynamic):
    project.configure("dyn\n")
    project.run("lock", code=1)
    assert "/simple/helper/" not in index.requests


def test_pip_installs_the_lock_with_hashes_required(project, index, tmp_path):
    index.publish(wheel("app 1.0", "lib", "win; os_name == 'nt'"), wheel("lib 1.0"), native("win 1.0", "39"))
    index.publish(wheel("win 1.0"))
    local = wheel("x 1.0", "app")
    project.write(f"wheels/{local.filename}", local.data)
    project.configure(f"wheels/{local.filename}\n", python=THIS_PYTHON, platforms=["linux-x86_64", "windows-x86_64"])
    project.run("lock")
    command = [sys.executable, "-m", "pip", "install", "--require-hashes", "--disable-pip-version-check", "-q"]
    command += ["--no-cache-dir", "-i", index.url, "--target", tmp_path / "site", "-r", project.lock_path(THIS_PYTHON)]
    subprocess.run(command, cwd=project.root, env=project.environment(), check=True)
    assert sorted(path.name for path in (tmp_path / "site").iterdir() if "." not in path.name) == ["app", "lib", "x"]


def test_a_url_in_a_packages_metadata_is_not_followed(project, index, other):
    lib = other.publish(wheel("lib 1.0"))
    index.publish(wheel("app 1.0", f"lib @ {other.base}/files/{lib.filename}"), wheel("lib 1.0"))
    project.configure("app\n")
    assert lib.filename in project.run("lock", code=1).text
    assert other.requests == []
    assert project.lock() is None
