import errno
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.packages import sdist, wheel
from tests.support.project import INPUT, THIS_PYTHON
from updater.model.target import Platform, Python
from updater.system.installer import run_uv
from updater.system.interpreters import current_platform, find_interpreter, venv_python

HOST = current_platform()
SITE = "Lib/site-packages" if sys.platform == "win32" else f"lib/python{THIS_PYTHON}/site-packages"
LIST_PACKAGES = (
    "from importlib.metadata import distributions; print(*sorted(f'{d.name}=={d.version}' for d in distributions()))"
)
BACKEND = """
import pathlib, tool
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = "built-1.0-py3-none-any.whl"
    pathlib.Path(wheel_directory, name).write_bytes(pathlib.Path(f"made-by-{tool.version}.zip").read_bytes())
    return name
"""


def configure(project, requirements, python=THIS_PYTHON, **keys):
    project.configure(requirements, python=python, **{"platforms": [HOST.name], **keys})
    project.run("lock")


def run_in(venv, code):
    command = [venv_python(venv), "-I", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def site_packages(venv):
    return Path(run_in(venv, "import sysconfig; print(sysconfig.get_path('purelib'))"))


def install_by_hand(project, venv, package):
    file = project.write(f"elsewhere/{package.filename}", package.data)
    outcome = run_uv(file.parent, "pip", "install", "--reinstall", "--no-deps", "--python", venv_python(venv), file)
    assert outcome.code == 0, outcome.stderr


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "lib", "win; sys_platform == 'plan9'"), wheel("lib 1.0", files={"lib.py": "x = 1"}))
    configure(project, "app\n")
    return project


@pytest.fixture
def venv(locked):
    assert locked.run("venv", ".venv").stdout.splitlines() == [
        "+ app 1.0",
        "+ lib 1.0",
        f"Created .venv, with Python {THIS_PYTHON} and the 2 packages of {locked.lock_path(THIS_PYTHON)}.",
    ]
    return locked.root / ".venv"


def test_it_has_exactly_the_lock_and_a_second_run_does_nothing(project, index, venv):
    assert run_in(venv, LIST_PACKAGES) == "app==1.0 lib==1.0"
    assert run_in(venv, "import lib; print(lib.x)") == "1"
    assert not list(venv.rglob("direct_url.json"))

    before = project.files()
    index.close()
    shutil.rmtree(project.cache)
    assert project.run("venv", ".venv").stdout.startswith("Up to date: .venv")
    assert project.files() == before


def test_changed_packages_are_replaced_and_extra_ones_removed(project, index, venv):
    index.publish(wheel("lib 2.0"))
    project.run("lock", "-P", "lib")
    install_by_hand(project, venv, wheel("Extra.Tool 3.0"))
    report = project.run("venv", ".venv", "--format", "json").json
    assert (report["created"], report["installed"]) == (False, {"lib": "2.0"})
    assert report["removed"] == {"extra-tool": "3.0", "lib": "1.0"}
    assert run_in(venv, LIST_PACKAGES) == "app==1.0 lib==2.0"

    configure(project, "")
    project.run("venv", ".venv")
    assert run_in(venv, LIST_PACKAGES) == ""


@pytest.mark.parametrize("damage", ["another file", "edited", "deleted", "no RECORD", "overlapping package"])
def test_a_package_that_is_not_as_we_installed_it_is_installed_again(project, venv, damage):
    site = site_packages(venv)
    if damage == "another file":
        install_by_hand(project, venv, wheel("lib 1.0", files={"lib.py": "x = 2"}))
    elif damage == "edited":
        (site / "lib.py").write_text("x = 2")
    elif damage == "deleted":
        (site / "lib.py").unlink()
    elif damage == "no RECORD":
        (site / "lib-1.0.dist-info/RECORD").unlink()
    else:
        (site / "other-1.0.dist-info").mkdir()
        (site / "other-1.0.dist-info/RECORD").write_text("lib.py,,\nother-1.0.dist-info/RECORD,,\n")
    assert project.run("venv", ".venv", "--offline", "--format", "json").json["installed"] == {"lib": "1.0"}
    assert run_in(venv, f"import lib; print(lib.x); {LIST_PACKAGES}").split() == ["1", "app==1.0", "lib==1.0"]


def test_a_wrong_hash_leaves_the_venv_as_it_was(project, index, venv):
    published = index.publish(wheel("lib 2.0"))
    project.run("lock", "-P", "lib")
    index.files[f"/files/{published.filename}"] = wheel("lib 2.0", files={"evil.py": ""}).data
    before = project.files()
    assert project.codes("venv", ".venv") == ["changed-file"]
    assert project.files() == before


def test_each_file_comes_from_its_own_source(project, index, other):
    index.publish(wheel("corp 1.0", files={"corp.py": "source = 'public'"}))
    other.publish(wheel("corp 1.0", files={"corp.py": "source = 'private'"}))
    local = wheel("local 1.0")
    remote = other.publish(wheel("remote 1.0"))
    project.write(f"wheels/{local.filename}", local.data)
    binding = f'[tool.updater.indexes.own]\nurl = "{other.url}"\npackages = ["corp"]\n'
    configure(project, f"corp\nwheels/{local.filename}\n{other.base}/files/{remote.filename}\n", tables=binding)
    project.run("venv", "a venv")
    assert run_in(project.root / "a venv", "import corp, local, remote; print(corp.source)") == "private"
    assert index.requests == []


def test_a_source_package_is_built_with_the_locked_version_of_its_tool(project, index):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["tool"]\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND,
    }
    for version in 1, 2:
        index.publish(wheel(f"tool {version}", files={"tool.py": f"version = {version}"}))
        files[f"made-by-{version}.zip"] = wheel("built 1.0", files={"built.py": f"tool = {version}"}).data
    index.publish(sdist("built 1.0", files=files))
    configure(project, "built\ntool<2\n", allow_sdist=["built"])
    project.run("venv", ".venv")
    assert run_in(project.root / ".venv", "import built; print(built.tool)") == "1"
    assert project.run("venv", ".venv").stdout.startswith("Up to date")


def test_a_set_is_chosen_by_name(locked, venv):
    locked.write("docs.in", "lib\n")
    configure(locked, None, tables='[tool.updater.sets.docs]\ninput = "docs.in"\n')
    locked.run("venv", ".venv", "--set", "docs")
    assert run_in(venv, LIST_PACKAGES) == "lib==1.0"


def test_another_python_makes_it_anew_and_is_then_kept(project, venv):
    candidates = [Python(minor) for minor in range(10, 16) if minor != sys.version_info.minor]
    another = next(filter(find_interpreter, candidates), None)
    if another is None:
        pytest.skip("only one Python is installed")
    configure(project, None, python=f"{THIS_PYTHON} {another}")
    assert project.run("venv", ".venv", "--python", another, "--format", "json").json["created"]
    assert run_in(venv, "import sys, lib; print(sys.version_info.minor)") == str(another.minor)
    assert project.run("venv", ".venv").stdout.startswith(f"Up to date: .venv, with Python {another} ")


@pytest.mark.parametrize("damage", ["moved", "no interpreter", "system packages"])
def test_an_unusable_venv_is_made_anew(project, venv, damage):
    if damage == "moved":
        venv = venv.rename(project.root / "moved")
    elif damage == "no interpreter":
        venv_python(venv).unlink()
    else:
        project.replace(
            ".venv/pyvenv.cfg", "include-system-site-packages = false", "include-system-site-packages = true"
        )
    assert project.run("venv", venv, "--format", "json").json["created"]
    assert run_in(venv, LIST_PACKAGES) == "app==1.0 lib==1.0"


def test_a_venv_that_another_tool_made_is_adopted(locked):
    venv = locked.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install_by_hand(locked, venv, wheel("lib 1.0", files={"lib.py": "x = 2"}))
    assert not locked.run("venv", ".venv", "--format", "json").json["created"]
    assert run_in(venv, "import app, lib; print(lib.x)") == "1"


@pytest.mark.parametrize(
    ("files", "folder", "message"),
    [
        ({"src/lib/code.py": ""}, "src", "is not a venv"),
        ({"src/pyvenv.cfg": "", "src/lib/code.py": ""}, "src", "is not a venv"),
        ({}, INPUT, "is not a venv"),
        ({"pyvenv.cfg": "home = /gone"}, ".", "contains the project"),
        ({"old/pyvenv.cfg": "home = /gone", f"old/{SITE}/lib.py": "mine"}, "old", "lib.py in"),
        ({"old/pyvenv.cfg": "home = /gone", f"old/{SITE}/x.egg-link": ""}, "old", "has no RECORD"),
    ],
)
def test_no_file_of_the_users_is_lost(locked, files, folder, message):
    for path, text in files.items():
        locked.write(path, text)
    before = locked.files()
    assert message in locked.run("venv", folder, code=2).text
    assert locked.files() == before


def test_it_does_not_change_the_venv_that_it_runs_from(project, venv, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(venv))
    configure(project, "lib\n")
    assert "updater itself runs from .venv" in project.run("venv", ".venv", code=2).text


def test_a_drifted_lock_is_refused(locked):
    locked.write(INPUT, "app>1\n")
    assert locked.codes("venv", ".venv") == ["unmet-input"]
    assert not (locked.root / ".venv").exists()


def test_a_python_or_platform_that_is_not_locked_or_not_there_is_named(locked, monkeypatch):
    assert "updater python add 3.98" in locked.run("venv", ".venv", "--python", "3.98", code=2).text
    configure(locked, None, python="3.98")
    assert "Python 3.98 is not installed" in locked.run("venv", ".venv", code=3).text
    monkeypatch.setattr("updater.commands.venv.sync.current_platform", lambda: Platform("windows-arm64"))
    configure(locked, None, platforms=["linux-x86_64"])
    assert 'add "windows-arm64" to platforms' in locked.run("venv", ".venv", code=2).text


def test_a_host_that_is_too_old_for_a_wheel_is_told_the_setting(project, index, monkeypatch):
    index.publish(wheel("fast 1.0", tag="py3-none-manylinux_2_28_x86_64"))
    configure(project, "fast\n", platforms=["linux-x86_64"])
    monkeypatch.setattr("updater.commands.venv.sync.current_platform", lambda: Platform("linux-x86_64", (2, 17)))
    (finding,) = project.findings("venv", ".venv")
    assert finding["message"].endswith("too old for the locked wheels of fast 1.0")
    assert finding["fix"] == 'set glibc = "2.17", then: updater lock'


def test_making_it_anew_keeps_what_no_installer_wrote(project, venv):
    scripts = venv_python(venv).parent.name
    mine = [f"{scripts}/train.py", "etc/jupyter/config.py", "lib/helper.py", f"{SITE}/app/notes.txt"]
    for path in mine:
        project.write(venv / path, "mine")
    edited = [f"{scripts}/activate", f"{SITE}/lib.py"]
    for path in edited:
        project.write(venv / path, "edited")
    moved = venv.rename(project.root / "moved")
    assert project.codes("venv", moved, code=0) == ["saved-file"]
    assert [(moved / path).read_text() for path in mine] == ["mine"] * 4
    saved = {path for path in (moved / "updater-saved").rglob("*") if path.is_file()}
    assert saved == {moved / "updater-saved" / path for path in edited}
    assert {path.read_text() for path in saved} == {"edited"}
    assert run_in(moved, "import lib; print(lib.x)") == "1"


def test_nothing_is_deleted_or_written_through_a_link(project, venv):
    checkout = project.write("src/app/__init__.py", "mine")
    shutil.rmtree(venv / SITE / "app")
    (venv / SITE / "app").symlink_to(checkout.parent)
    assert project.codes("venv", ".venv", code=2) == ["foreign-file"]
    configure(project, "lib\n")
    project.run("venv", ".venv")
    assert checkout.read_text() == "mine"


def test_a_removed_package_leaves_nothing_to_import(project, venv):
    run_in(venv, "import compileall, app; compileall.compile_dir(app.__path__[0])")
    configure(project, "lib\n")
    project.run("venv", ".venv")
    assert run_in(venv, "import importlib.util; print(importlib.util.find_spec('app'))") == "None"


def test_a_full_disk_is_named_and_the_next_run_finishes(locked, monkeypatch):
    def write_part(source, destination, algorithm):
        destination.write(b"x")
        raise OSError(errno.ENOSPC, "No space left on device")

    locked.write(".venv/pyvenv.cfg", "")
    with monkeypatch.context() as patch:
        patch.setattr("installer.destinations.copyfileobj_with_hashing", write_part)
        assert "the disk is full" in locked.run("venv", ".venv", code=3).text
    assert locked.codes("venv", ".venv", code=0) == []
    assert run_in(locked.root / ".venv", "import app, lib; print(lib.x)") == "1"


def test_two_packages_that_disagree_on_a_module(project, index):
    index.publish(*(wheel(f"{name} 1.0", files={"camera/__init__.py": f"x = {name!r}"}) for name in ("full", "lite")))
    configure(project, "lite\n")
    project.run("venv", ".venv")
    configure(project, "full\nlite\n")
    assert "full and lite write different contents to camera/__init__.py" in project.run("venv", ".venv", code=1).text
    configure(project, None, tables='accept.overlap = ["lite"]\n')
    assert project.codes("venv", ".venv", code=0) == []
    assert run_in(project.root / ".venv", "import camera; print(camera.x)") == "lite"


@pytest.mark.parametrize(
    ("path", "codes"),
    [("ns/__init__.py", []), ("tests/__init__.py", []), ("tests/a.py", ["overlap"]), ("README", ["overlap"])],
)
def test_other_shared_files_stop_nothing(project, index, path, codes):
    index.publish(wheel("a 1.0", files={path: "# a"}), wheel("b 1.0", files={path: "from pkgutil import extend_path"}))
    configure(project, "a\nb\n")
    assert project.codes("venv", ".venv", code=0) == codes


@pytest.mark.parametrize(
    "change",
    [lambda data: data + b"trailing", lambda data: b"leading" + data, lambda data: data],
    ids=["trailing", "leading", "plain"],
)
def test_a_wheel_that_pip_takes_and_uv_does_not(project, index, change):
    files = {"app.py": "", "__pycache__/app.pyc": "", "App-1.0.data/scripts/tools/run": "#!python\n"}
    package = wheel("app 1.0", files=files)
    index.publish(replace(package, data=change(package.data)))
    configure(project, "app\n")
    project.run("venv", ".venv")
    python = venv_python(project.root / ".venv")
    assert (python.parent / "tools/run").read_text() == f"#!{python}\n"


@pytest.mark.parametrize(
    "files", [{"../../../../out.py": ""}, {"app-1.0.dist-info/entry_points.txt": "[console_scripts]\npython = a:b\n"}]
)
def test_a_wheel_cannot_write_outside_or_over_the_interpreter(project, index, files):
    index.publish(wheel("app 1.0", files=files))
    configure(project, "app\n")
    before = project.files()
    project.run("venv", ".venv", code=1 if "../../../../out.py" in files else 2)
    assert project.files() == before
