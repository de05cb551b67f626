import sys

import pytest

from tests.support import rules_python
from tests.support.bazel import Bazel
from tests.support.packages import tar_of, wheel
from tests.support.project import INPUT, THIS_PYTHON
from updater.bazel.module import INCLUDE
from updater.bazel.workspace import STEPS, workspace_lines

pytestmark = pytest.mark.tools
TEXT = 'a "quoted" \\ text\n'
LISTS = """
load("@pypi//:requirements.bzl", "all_data_requirements", "all_whl_requirements", "all_whl_requirements_by_package")
filegroup(name = "lists", srcs = all_whl_requirements + all_data_requirements + [all_whl_requirements_by_package["lib"]])
"""


def publish(origin, mirror, path, members):
    origin.files[path] = mirror.files[f"/m/{origin.base.removeprefix('http://')}{path}"] = tar_of(members)
    return origin.base + path


@pytest.fixture
def tables(project, index, other):
    """The index is also the origin of an archive, and `other` its mirror. The URL does not tell the type."""
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0", "app"), wheel("new 1.0"))
    local = wheel("mine 1.0")
    project.write(f"my wheels/{local.filename}", local.data)
    project.write(INPUT, "app\nnew; python_version >= '3.13'\nmine\n-f 'my wheels'\n")
    project.write("patches/fix.patch", f"--- a/data.txt\n+++ b/data.txt\n@@ -1 +1 @@\n-old\n+{TEXT}")
    url = publish(index, other, "/download", {"data-1/data.txt": "old\n"})
    return f"""
mirrors = ["{other.base}/m"]
[tool.updater.archives.data]
url = "{url}"
patches = ["//patches:fix.patch"]
patch-args = ["-p1"]
build-file-content = 'exports_files(["data.txt"])'
"""


@pytest.mark.parametrize(("version", "release", "origin_up"), [("7.7.1", "1.4.1", True), ("9.0.0", "2.3.2", False)])
def test_bzlmod(project, index, other, tables, version, release, origin_up):
    project.write("MODULE.bazel", f'module(name = "demo")\n{INCLUDE}\n')
    project.configure(python="3.12 3.13 3.13t", tables=f'[tool.updater.bazel]\nrules-python = "{release}"{tables}')
    project.run("lock")
    (other if origin_up else index).fail("/", 404)
    with Bazel(version, project, rules_python.FILES) as bazel:
        assert bazel.file("@data//:data.txt") == TEXT
        assert "new==1.0" not in bazel.file("@pypi_gil//:3.12.txt")
        free_threaded = bazel.file("@pypi_ft//:3.13.txt")
        assert "# python: 3.13t" in free_threaded
        assert f"mine @ file://{project.root}/my%20wheels/mine-1.0-py3-none-any.whl" in free_threaded
        assert {"@pypi_gil//new:pkg", "@pypi_ft//new:pkg"} <= set(bazel("query", "deps(@pypi//new:pkg, 1)").split())
        assert bazel("query", "//bazel:all").split() == [
            f"//bazel:{name}" for name in ("check", "lock", "sync", "venv")
        ]
        assert ("@pypi//new:extracted_whl_files" in bazel("query", "@pypi//new:all")) == (release == "2.3.2")
        project.write("BUILD", LISTS)
        assert "@pypi//lib:whl" in bazel("query", "deps(//:lists, 1)").split()


def test_workspace(project, index, other, tables):
    members = {f"rules_python-1.4.1/{path}": text for path, text in rules_python.FILES.items()}
    url = publish(index, other, "/rules_python-1.4.1.tar.gz", members)
    built = wheel("built 1.0", "app")
    project.write(built.filename, built.data)
    project.write("tool.sh", f'#!/bin/sh\nexec "{sys.executable}" -m updater "$@"\n').chmod(0o755)
    project.write("BUILD", f'exports_files(["{built.filename}", "tool.sh"])\n')
    project.write("WORKSPACE", "\n".join(workspace_lines(STEPS)))
    project.configure(
        python=" ".join({"3.12", "3.13", THIS_PYTHON} - {"3.14"}),
        tables=f"""
[tool.updater.archives.rules_python]
url = "{url}"
[tool.updater.bazel]
mode = "workspace"
default-python = "3.12"
updater = ["{sys.executable}", "-m", "updater"]
wheel = "//:{built.filename}"
{tables}""",
    )
    project.run("lock")
    index.fail("/download", 404)
    index.files.pop("/rules_python-1.4.1.tar.gz")
    with Bazel("7.7.1", project) as bazel:
        assert bazel.file("@data//:data.txt") == TEXT
        assert "# python: 3.12" in bazel.file("@pypi//:selected.txt")
        for variable in "HERMETIC_PYTHON_VERSION", "TF_PYTHON_VERSION":
            assert "@pypi//new:pkg" in bazel("query", f"--repo_env={variable}=3.13", "@pypi//...")
        refusal = bazel("query", "--repo_env=HERMETIC_PYTHON_VERSION=3.8", "@pypi//...", ok=False)
        assert "Python 3.8 has no lock" in refusal

        bazel("test", "//bazel:check")
        project.write(INPUT, "lib\n")
        assert "[orphan]" in bazel("test", "//bazel:check", "--test_output=errors", ok=False)
        bazel("run", "//bazel:lock")
        assert project.pins("3.13") == "app==1.0 lib==1.0"

        project.replace("pyproject.toml", f'["{sys.executable}", "-m", "updater"]', '"//:tool.sh"')
        project.run("lock")
        bazel("test", "//bazel:check")
        if THIS_PYTHON != "3.14":
            target = f"//bazel:wheel_{THIS_PYTHON.replace('.', '_')}_test"
            assert "3 packages, 2 at the project's pins" in bazel("test", target, "--test_output=all")
