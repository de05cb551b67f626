"""The project's own packages: their dependencies are locked, and they are not."""

import pytest

from tests.sdist.projects import backend_wheel, in_venv, project_files, write_files
from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"


@pytest.fixture(autouse=True)
def strangers(index):
    index.publish(backend_wheel(), *map(wheel, ["core 99", "util 99", "lib 1.0", "lib 2.0", "fast 1.0", "later 1.0"]))
    yield
    assert not {"/simple/core/", "/simple/util/"} & set(index.requests)


def member(project, pin, *requires, **options):
    write_files(project.root / "libs" / pin.split()[0], project_files(pin, *requires, **options))


@pytest.mark.parametrize(
    "line",
    ["-e ./libs/core[speed]", "--editable=libs/core[speed]", '-e "./libs/core[speed]"', "core[speed] @ file:libs/core"],
)
def test_a_folder_in_an_input_is_a_member(project, line):
    member(project, "core 1.0", "lib<2", "later; python_version < '3'", extras={"speed": ["fast"], "docs": ["later"]})
    project.configure(f"{line}\n")
    project.run("lock")
    assert project.pins() == "fast==1.0 lib==1.0"
    project.replace("libs/core/pyproject.toml", "lib<2", "lib>=2")
    (finding,) = project.findings("check")
    assert (finding["code"], finding["path"]) == ("unmet-input", "libs/core/pyproject.toml")


def test_members_are_installed_as_editable_and_exported_as_folders(project):
    member(project, "core 1.0", "util")
    member(project, "util 1.0", "lib", "core")
    project.configure("", python=THIS_PYTHON, members=["libs/*"])
    project.run("lock")
    assert "+ core 1.0 (editable, from libs/core)" in project.run("venv", ".venv").stdout
    project.write("libs/core/src/core.py", "VERSION = 'edited'")
    assert in_venv(project, "load('core').VERSION, load('util').VERSION") == "edited 1.0"
    assert "Up to date" in project.run("venv", ".venv").stdout
    member(project, "util 1.1", "lib")
    assert "+ util 1.1" in project.run("venv", ".venv").stdout

    assert "core is the member in libs/core" in project.run("why", "core").stdout
    assert "libs/util/pyproject.toml:8 asks for lib" in project.run("why", "lib").stdout
    project.run("export")
    assert 'path = "../libs/core"' in project.read(f"lockfiles/pylock.{THIS_PYTHON.replace('.', '_')}.toml")

    project.configure("", python=THIS_PYTHON, members=["libs/util"])
    project.run("venv", ".venv")
    assert (project.root / "libs/core/src/core.py").exists()
    assert in_venv(project, "load('importlib.util').find_spec('core')") == "None"


@pytest.mark.parametrize("engine", ["builtin", "uv"])
def test_a_third_party_gets_the_member_and_a_release_that_its_version_fits(project, index, engine):
    member(project, "core 1.0", "lib<2", extras={"speed": ["fast"]})
    index.publish(wheel("plugin 1.0", "core[speed]>=1"), wheel("plugin 2.0", "core>=2"))
    project.write("lockfiles/dev.in", "plugin\n")
    project.configure("-e libs/core\n", engine=engine, tables='[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n')
    project.run("lock")
    assert project.pins("lockfiles/dev_lock_3_11.txt") == "fast==1.0 lib==1.0 plugin==1.0"
    assert "plugin 1.0, through core, requires fast" in project.run("why", "fast").stdout

    member(project, "core 0.5", "lib<2", extras={"speed": ["fast"]})
    assert project.codes("check") == ["member-version"]
    assert "libs/core has version 0.5" in project.run("lock", code=1).text


def test_a_set_with_its_own_input_has_only_the_members_that_it_needs(project):
    member(project, "core 1.0", "lib")
    project.write("lockfiles/docs.in", "later\n")
    tables = (
        '[tool.updater.sets.docs]\ninput = "lockfiles/docs.in"\n[tool.updater.sets.oldest]\nresolution = "lowest"\n'
    )
    project.configure("", members=["libs/*"], tables=tables)
    project.run("lock")
    assert project.pins("lockfiles/docs_lock_3_11.txt") == "later==1.0"
    assert project.pins("lockfiles/oldest_lock_3_11.txt") == "lib==1.0"


def test_a_uv_workspace_and_a_path_source(project):
    member(project, "core 1.0", "util", more='[tool.uv.sources]\nutil = { path = "../../other/util" }\n')
    member(project, "scratch 1.0", "later")
    write_files(project.root / "other/util", project_files("util 1.0", "lib"))
    workspace = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/scratch"]\n'
    project.configure(input="pyproject.toml", tables=workspace)
    project.run("lock")
    assert project.pins() == "lib==2.0"


def test_overrides_and_exclusions_reach_the_dependencies_of_members(project):
    member(project, "core 1.0", "lib<2", "fast")
    project.configure(
        "core>=5\n", members=["libs/*"], override_dependencies=["lib>=2", "core"], exclude_dependencies=["fast"]
    )
    assert project.findings("lock", code=0) == []
    assert project.pins() == "lib==2.0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "dependencies = []",
            'dynamic = ["dependencies"]',
            "libs/core/pyproject.toml:8: error: the dependencies of core are dynamic",
        ),
        ("[project]", "[tool.other]", "libs/core has no pyproject.toml with a [project] table"),
        ('name = "core"', 'name = "util"', "libs/util and libs/core are both the package util"),
    ],
)
def test_a_member_that_cannot_be_read_offline_is_an_error(project, old, new, message):
    member(project, "core 1.0")
    member(project, "util 1.0")
    project.replace("libs/core/pyproject.toml", old, new)
    project.configure("core\n", members=["libs/*"])
    assert message in project.run("lock", code=2).text


def test_a_pattern_or_an_extra_that_matches_nothing_is_an_error(project):
    member(project, "core 1.0")
    project.configure("core[speed]\n", members=["lib/*"])
    assert "no folder with a pyproject.toml matches lib/*" in project.run("lock", code=2).text
    project.configure("core[speed]\n", members=["libs/*"])
    assert project.codes("lock") == ["no-such-extra"]


def test_under_bazel_a_wheel_that_requires_a_member_needs_its_target(project, index):
    member(project, "core 1.0")
    index.publish(wheel("plugin 1.0", "core"))
    project.configure("plugin\n", members=["libs/*"], tables="[tool.updater.bazel]\n")
    assert "bazel-missing-package" in project.codes("lock")
    project.configure("plugin\n", members=["libs/*"], tables=HERMETIC)
    assert 'set target = "//libs/core"' in project.run("lock", code=1).text
    project.configure("plugin\n", members=["libs/*"], tables=HERMETIC + 'packages.core.target = "//libs/core"\n')
    assert "bazel-unused-setting" not in project.codes("lock", code=0)
    assert '"deps": ["core"]' in project.read("bazel/hermetic/packages.bzl")
