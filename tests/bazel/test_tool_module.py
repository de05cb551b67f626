"""The tool as a Bazel module."""

import ast
import os
import re
import site

import pytest
import tomli
from packaging.requirements import Requirement

from tests.bazel.settings import SHA, bzlmod, calls, lock_offline, workspace
from tests.support import rules_python
from tests.support.bazel import Bazel
from tests.support.packages import tar_of
from tests.support.project import INPUT, REPOSITORY, THIS_PYTHON
from updater.bazel.module import INCLUDE
from updater.bazel.tool_module import OLDEST_RULES_PYTHON, TOOL_LABEL
from updater.bazel.workspace import STEPS, workspace_lines

TARGETS = "bazel/BUILD.bazel"
DECLARED = 'bazel_dep(name = "hermetic_updater")\n'
ARCHIVE = f'[tool.updater.archives.hermetic_updater]\nurl = "https://tools.example/updater.tar.gz"\nsha256 = "{SHA}"\n'


def tools(project):
    return {call.get("tool") or tuple(call["command"]) for call in calls(project, "updater_binary", TARGETS)}


def test_the_module_has_every_dependency_and_asks_for_the_oldest_rules_python():
    metadata = tomli.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    requirements = [*metadata["dependencies"], *metadata["optional-dependencies"]["mirror"]]
    in_build_file = re.findall(r"@hermetic_updater_pypi//(\w+)", (REPOSITORY / "BUILD.bazel").read_text())
    assert sorted(in_build_file) == sorted(Requirement(text).name.replace("-", "_") for text in requirements)
    module = ast.unparse(ast.parse((REPOSITORY / "MODULE.bazel").read_text()))
    assert f"bazel_dep(name='rules_python', version='{OLDEST_RULES_PYTHON}')" in module


@pytest.mark.parametrize(
    ("module", "setting", "expected"),
    [
        ("", "", ("updater",)),
        (DECLARED, "", TOOL_LABEL),
        ('bazel_dep(name = "hermetic_updater", repo_name = "locker")\n', "", "@locker//:updater"),
        (DECLARED, 'updater = "bash updater.sh"', ("bash", "updater.sh")),
    ],
)
def test_the_targets_use_the_module_where_it_is_declared(project, packages, module, setting, expected):
    project.write("MODULE.bazel", module)
    lock_offline(project, bzlmod("2.3.2", setting))
    assert tools(project) == {expected}
    arguments = {call["name"]: call["arguments"] for call in calls(project, "updater_binary", TARGETS)}
    assert arguments == {"lock": ["lock"], "sync": ["archive", "sync"], "venv": ["venv"]}


def test_lock_gets_every_python_only_if_it_may_build(project, packages):
    project.write("MODULE.bazel", DECLARED)
    for allowed, expected in ([], None), (["other"], [":python_3_11", ":python_3_12"]):
        lock_offline(project, bzlmod("2.3.2"), python="3.11 3.12", allow_sdist=allowed)
        assert calls(project, "updater_binary", TARGETS)[0].get("other_pythons") == expected


def test_in_a_library_an_archive_of_the_tool_is_a_dev_dependency(project, packages):
    project.write("MODULE.bazel", 'module(name = "lib")\n')
    lock_offline(project, bzlmod("2.3.2", "library = true\n") + ARCHIVE)
    assert {"name": "hermetic_updater", "dev_dependency": True} in calls(project, "bazel_dep", "MODULE.bazel")
    assert [call["module_name"] for call in calls(project, "archive_override", "MODULE.bazel")] == ["hermetic_updater"]
    assert tools(project) == {TOOL_LABEL}


def test_a_rules_python_that_cannot_build_the_tool_is_an_error(project, packages):
    (finding,) = lock_offline(project, workspace("1.0.0") + ARCHIVE, code=1)
    assert finding["fix"] == f'set rules-python = "{OLDEST_RULES_PYTHON}"'


def test_a_label_of_a_module_that_is_not_declared_is_noted(project, packages):
    project.configure(tables=bzlmod("2.3.2", f'updater = "{TOOL_LABEL}"'))
    assert "MODULE.bazel has no bazel_dep on it" in project.run("lock").text


def repair_a_merge_conflict(project, bazel):
    """The stand-in's hub is empty, so the tool's dependencies are those of the tests."""
    project.replace("bazel/hermetic/packages.bzl", "FILES = {", "<<<<<<< ours\n=======\n>>>>>>> theirs\nFILES = {")
    assert "packages.bzl has a merge conflict" in bazel("build", "@pypi//c", ok=False)
    project.write(INPUT, "c\na\n")
    bazel("run", "//bazel:lock")
    assert project.pins(THIS_PYTHON) == "a==1.0 b==1.0 c==1.0"
    bazel("test", "//bazel:check", "@pypi//a", "--test_env=EXTRA_PATH", "--test_output=errors")
    bazel("run", "//bazel:venv")
    assert list(project.root.glob(".venv/lib/*/site-packages/a-1.0.dist-info"))


@pytest.fixture
def dependencies(monkeypatch):
    monkeypatch.setenv("EXTRA_PATH", os.pathsep.join(site.getsitepackages()))


@pytest.mark.tools
def test_bzlmod(project, index, packages, dependencies):
    override = f'local_path_override(module_name = "hermetic_updater", path = "{REPOSITORY}")'
    project.write("MODULE.bazel", f"{DECLARED}{override}\n{INCLUDE}\n")
    project.configure(python=THIS_PYTHON, tables=bzlmod("2.3.2", "hermetic = true"))
    project.run("lock")
    with Bazel("9.0.0", project, rules_python.FILES) as bazel:
        repair_a_merge_conflict(project, bazel)
        assert "c 1.0" in bazel("run", TOOL_LABEL, "--", "why", "c")


@pytest.mark.tools
def test_workspace(project, index, packages, dependencies):
    patterns = "*.bazel", "bazel/*.*", "lockfiles/*.txt", "updater/**/*.py", "updater/**/*.bzl", "updater/**/*.json"
    files = [file for pattern in patterns for file in REPOSITORY.glob(pattern)]
    index.files["/updater.tar.gz"] = tar_of(
        {f"tool/{file.relative_to(REPOSITORY)}": file.read_bytes() for file in files}
    )
    index.files["/rules_python-1.7.0.tar.gz"] = tar_of({f"r/{path}": text for path, text in rules_python.FILES.items()})
    project.write("WORKSPACE", "\n".join(workspace_lines(STEPS)))
    tables = f"""
[tool.updater.bazel]
mode = "workspace"
hermetic = true
[tool.updater.archives]
rules_python.url = "{index.base}/rules_python-1.7.0.tar.gz"
hermetic_updater.url = "{index.base}/updater.tar.gz"
"""
    project.configure(python=THIS_PYTHON, tables=tables)
    project.run("lock")
    with Bazel("7.7.1", project) as bazel:
        repair_a_merge_conflict(project, bazel)
