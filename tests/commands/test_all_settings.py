"""One project with every setting that shapes a lock, under each command that reads or edits locks."""

import subprocess

import pytest
import tomli
from inline_snapshot import snapshot

from tests.support.packages import sdist, wheel
from tests.support.project import THIS_PYTHON
from updater.system.interpreters import current_platform, venv_python

HOST = current_platform().name
ELSEWHERE = "windows-x86_64" if HOST.startswith("linux") else "linux-x86_64"
OLD_PYTHON = "3.9"
TABLES = """
[[tool.updater.dependency-metadata]]
name = "kernels"
requires-dist = ["tensors"]

[tool.updater.indexes.cuda]
url = "{flat_page}"
format = "flat"
packages = ["tensors"]
platforms = ["{platform}"]

[tool.updater.sets.dev]
input = "dev.in"
constraints = ["lock.txt"]
output = "dev_{{python}}.txt"

[tool.updater.sets.oldest]
resolution = "lowest-direct"
output = "oldest.txt"
"""


@pytest.fixture
def locked(project, index, other):
    index.publish(wheel("app 1.0", "proto<4"), wheel("app 2.0", "proto<4", "huge", "lib"), wheel("huge 1.0"))
    index.publish(wheel("proto 3.0"), wheel("proto 5.0"), wheel("tool 1.0", "lib"), wheel("tensors 2.0"))
    index.publish(wheel("lib 1.0"), wheel("lib 2.0", requires_python=">=3.10"), wheel("lib 3.0"))
    index.publish(sdist("kernels 1.0", files={"setup.py": "raise SystemExit('needs a compiler')"}))
    cuda = other.publish(wheel("tensors 2.1"))
    other.files["/links.html"] = f'<a href="files/{cuda.filename}#sha256={cuda.sha256}">{cuda.filename}</a>'.encode()
    project.write("dev.in", "tool\napp\ntensors\n")
    project.configure(
        "app>=1\nkernels>0\n",
        python=f"{OLD_PYTHON} {THIS_PYTHON}",
        platforms=[HOST, ELSEWHERE],
        output="lock.txt",
        header="Licensed to all",
        allow_sdist=["kernels"],
        override_dependencies=["proto>=5"],
        exclude_dependencies=["huge"],
        constraint_dependencies=["lib<3"],
        tables=TABLES.format(flat_page=f"{other.base}/links.html", platform=HOST),
    )
    project.run("lock")
    return project


def test_check_why_and_diff(locked):
    assert locked.codes("check", code=0) == []
    assert locked.codes("check", "--online", code=0) == []

    def why(name, *options):
        return locked.run("why", name, "--python", OLD_PYTHON, *options).stdout.split("\n", 1)[1]

    assert why("proto", "--set", "default") == snapshot("""\
  lockfiles/requirements.in:1 asks for app>=1
    app 2.0 requires proto<4, overridden by proto>=5
""")
    assert why("huge", "--set", "default") == snapshot("""\
  lockfiles/requirements.in:1 asks for app>=1
    app 2.0 requires huge
""")
    assert why("lib", "--set", "dev") == snapshot("""\
  pyproject.toml:10 constrains it to lib<3
  lock.txt:27 constrains it to lib==1.0
  dev.in:2 asks for app
    app 2.0 requires lib
  dev.in:1 asks for tool
    tool 1.0 requires lib
""")

    for arguments in ["init"], ["add", "."], ["commit", "-m", "start"]:
        locked.git(*arguments)
    assert locked.run("diff").stdout == "No pin changed.\n"
    locked.replace("pyproject.toml", 'exclude-dependencies = ["huge"]\n', "")
    locked.replace("pyproject.toml", "proto>=5", "proto<5")
    assert set(locked.codes("check")) == snapshot({"missing-pin", "unmet-edge"})
    locked.run("lock")
    changes = locked.run("diff", "--format", "json").json["changes"]
    assert {change["package"]: change["kind"] for change in changes} == {"huge": "added", "proto": "downgraded"}


def test_export_and_venv(locked, index, other):
    locked.run("export", "--set", "default", "--python", OLD_PYTHON)
    text = locked.read("pylock.3_9.toml")
    assert text.startswith("# Licensed to all\n")
    exported = []
    for package in tomli.loads(text)["packages"]:
        (file,) = package.get("wheels") or [package["sdist"]]
        exported.append((package["name"], package["version"], file["url"].startswith(f"{other.base}/")))
    assert sorted(exported) == [
        ("app", "2.0", False),
        ("kernels", "1.0", False),
        ("lib", "1.0", False),
        ("proto", "5.0", False),
        ("tensors", "2.0", False),
        ("tensors", "2.1", True),
    ]

    installed = locked.run("venv", ".venv", "--set", "dev", "--format", "json").json["packages"]
    assert installed == {"app": "2.0", "lib": "2.0", "proto": "5.0", "tensors": "2.1", "tool": "1.0"}
    subprocess.run([venv_python(locked.root / ".venv"), "-c", "import app, proto, tensors"], check=True)


def test_adding_and_removing_a_python(locked, index):
    before = locked.files()
    index.publish(wheel("app 3.0"), wheel("proto 6.0"))
    assert locked.codes("python", "add", "3.20", code=0) == []
    assert locked.pins("dev_3_20.txt") == locked.pins(f"dev_{THIS_PYTHON.replace('.', '_')}.txt")
    assert locked.codes("check", code=0) == []
    index.close()
    assert locked.codes("python", "remove", "3.20", code=0) == []
    assert locked.files() == before
