"""Which input `add` and `remove` edit, where there are several."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import sdist
from tests.support.project import INPUT

DEV = "lockfiles/dev.in"
DEV_LOCK = "lockfiles/dev_lock_3_11.txt"


@pytest.fixture(params=["requirements.in", "requirements_lock_{python}.txt"])
def layered(project, request):
    project.write(DEV, f"-r {request.param}\n")
    project.configure("app\n", tables=f'[tool.updater.sets.dev]\ninput = "{DEV}"\n')
    project.run("lock")
    return project


def test_the_default_set_is_edited_and_the_sets_above_it_are_locked(layered):
    layered.run("add", "tool")
    assert layered.read(INPUT) == "app\ntool\n"
    assert layered.pins() == layered.pins(DEV_LOCK) == "app==1.0 lib==1.0 tool==1.0"
    layered.run("check")


def test_an_edit_for_one_set_leaves_its_base_alone(layered):
    before = layered.files()
    layered.run("add", "tool", "--set", "dev")
    assert (layered.pins(), layered.pins(DEV_LOCK)) == ("app==1.0 lib==1.0", "app==1.0 lib==1.0 tool==1.0")
    assert layered.run("remove", "app", "--set", "dev", code=1).text == snapshot("""\
error: app is not in lockfiles/dev.in, but in lockfiles/requirements.in [refused]
  fix: updater remove app --set default
""")
    layered.run("remove", "tool")
    assert layered.files() == before


def test_a_package_in_two_sets_needs_a_choice(layered):
    layered.run("add", "app>=1", "--set", "dev")
    assert layered.run("remove", "app", code=2).text == snapshot("""\
error: app is in several inputs [bad-input]
  fix: say which one is meant
    for lockfiles/requirements.in: --set default
    for lockfiles/dev.in: --set dev
""")
    layered.run("remove", "app", "--set", "default")
    assert (layered.pins(), layered.pins(DEV_LOCK)) == ("", "app==1.0 lib==1.0")


def test_a_source_build_is_allowed_where_the_set_looks(layered, index):
    index.publish(sdist("old 1.0"))
    layered.write("pyproject.toml", layered.read("pyproject.toml") + "allow-sdist = []\n")
    layered.run("add", "old", "--input", DEV, "--allow-sdist", "old")
    assert layered.read("pyproject.toml").count("allow-sdist") == 1
    assert layered.read("pyproject.toml").endswith('allow-sdist = ["old"]\n')


def test_a_set_with_no_input_of_its_own(project):
    project.configure("app\n", tables="[tool.updater.sets.gpu]\n")
    assert project.run("add", "tool", "--set", "gpu", code=2).text == snapshot("""\
pyproject.toml:4: error: the set gpu has no input of its own: other sets read lockfiles/requirements.in too [bad-input]
  fix: give the set its own input or group, or leave out --set
""")
    assert "did you mean gpu?" in project.run("add", "tool", "--set", "gpus", code=2).text
    assert "use --set gpu" in project.run("add", "tool", "--group", "gpu", code=2).text


def test_several_inputs_are_named(project):
    project.write("a.in", "app\nweb\n")
    project.write("b.in", "web<3\nlib\n")
    project.configure(input=["a.in", "b.in"])
    assert project.run("add", "tool", code=2).text == snapshot("""\
error: there are several inputs to add to [bad-input]
  fix: say which one is meant
    for a.in: --input a.in
    for b.in: --input b.in
""")
    assert "is not an input" in project.run("add", "tool", "--input", "c.in", code=2).text
    project.run("add", "tool", "--input", "b.in")
    project.run("add", "app>=1")
    project.run("remove", "web")
    assert (project.read("a.in"), project.read("b.in")) == ("app>=1\n", "lib\ntool\n")


def test_the_input_for_all_pythons_comes_before_those_for_one(project):
    project.write("only_3_11.in", "")
    project.write("only_3_12.in", "")
    project.configure("", python="3.11 3.12", input=["only_{python}.in", INPUT])
    project.run("add", "tool")
    project.run("add", "lib", "--input", "only_3_12.in")
    assert (project.pins("3.11"), project.pins("3.12")) == ("tool==1.0", "lib==1.0 tool==1.0")
