"""The hub that `init` chooses, and the lines that make the tool a module."""

import pytest

from tests.bazel.settings import calls
from tests.support.project import REPOSITORY
from updater.bazel.tool_module import TOOL_LABEL

COMMIT = "c0" * 20


@pytest.fixture(autouse=True)
def new_project(project):
    project.write("requirements.in", "alpha\n")
    project.write("MODULE.bazel", 'module(name = "new")\n')


def test_a_new_project_gets_the_hermetic_hub_and_this_checkout(project, adoption):
    adoption.complete()
    assert adoption.settings["bazel"] == {"mode": "bzlmod", "hermetic": True, "updater": TOOL_LABEL}
    assert calls(project, "bazel_dep", "MODULE.bazel") == [{"name": "hermetic_updater"}]
    (override,) = calls(project, "local_path_override", "MODULE.bazel")
    assert (project.root / override["path"]).resolve() == REPOSITORY.resolve()


@pytest.mark.parametrize(
    ("url", "remote"),
    [
        ("https://${USER}:${TOKEN}@git.example/tools/updater", "https://git.example/tools/updater"),
        ("ssh://git@git.example/updater.git", "ssh://git@git.example/updater.git"),
    ],
)
def test_a_git_url_becomes_a_git_override(project, adoption, install, url, remote):
    install({"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT, "requested_revision": "main"}})
    adoption.complete()
    expected = {"module_name": "hermetic_updater", "commit": COMMIT, "remote": remote}
    assert calls(project, "git_override", "MODULE.bazel") == [expected]


def test_a_library_depends_on_the_checkout_only_for_development(project, adoption, install):
    project.write(".bcr/metadata.template.json", "{}")
    project.write("tools/updater/MODULE.bazel", 'module(name = "hermetic_updater")')
    install({"url": (project.root / "tools/updater").as_uri(), "dir_info": {}})
    patch = adoption.run("init", "--format", "json").json["bazel_patch"]
    assert '+bazel_dep(name = "hermetic_updater", dev_dependency = True)' in patch
    assert '+    path = "tools/updater",' in patch


@pytest.mark.parametrize(
    "origin",
    [None, [], {"url": "https://files.example/a.whl", "archive_info": {}}, {"url": "file:///gone", "dir_info": {}}],
)
def test_no_lines_are_added_for_another_origin(project, adoption, install, origin):
    install(origin)
    adoption.complete()
    assert "hermetic_updater" not in project.read("MODULE.bazel") + project.read("pyproject.toml")


def test_the_module_does_not_raise_the_projects_rules_python(project, adoption):
    project.write("MODULE.bazel", 'bazel_dep(name = "rules_python", version = "1.0.0")\n')
    adoption.complete()
    assert "hermetic_updater" not in project.read("MODULE.bazel")


def test_bazel_6_keeps_pip_parse(project, adoption):
    project.write(".bazelversion", "6.5.0\n")
    adoption.run("init")
    assert "hermetic" not in adoption.settings["bazel"]
