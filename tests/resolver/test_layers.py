"""Sets that build on other sets' locks, inputs for each Python, and one version across sets."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel

BASE = "lockfiles/requirements_lock_{python}.txt"
DEV_LOCK = "lockfiles/dev_lock_3_11.txt"
DEV = '[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n'
DEV_ON_BASE = f'{DEV}constraints = ["{BASE}"]\n'


@pytest.fixture
def layered(project, index):
    index.publish(wheel("app 1.0", "lib[fast]<2"), wheel("tool 1.0", "lib"))
    index.publish(wheel("lib 1.0", extras=["fast"]), wheel("lib 2.0", extras=["fast"]))
    project.write("lockfiles/dev.in", "tool\n")
    project.configure("app\n", python="3.11 3.12", tables=DEV_ON_BASE)
    return project


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_one_run_locks_the_layers_from_nothing(layered, engine):
    layered.run("lock", "--engine", engine)
    assert layered.pins(DEV_LOCK) == "lib==1.0 tool==1.0"
    assert "# via -c lockfiles/requirements_lock_3_11.txt" in layered.read(DEV_LOCK)
    layered.run("check")
    before = layered.files()
    layered.run("lock")
    assert layered.files() == before


@pytest.mark.parametrize("arguments", [["-U"], ["-P", "lib"]])
def test_one_upgrade_moves_every_layer(layered, index, arguments):
    layered.run("lock")
    index.publish(wheel("lib 1.5", extras=["fast"]))
    layered.run("lock", *arguments)
    assert (layered.pins(), layered.pins(DEV_LOCK)) == ("app==1.0 lib==1.5", "lib==1.5 tool==1.0")
    layered.run("check")


def test_a_layer_that_was_current_follows_its_base(layered):
    layered.run("lock")
    layered.write("lockfiles/requirements.in", "lib>=2\n")
    layered.run("lock")
    assert layered.pins(DEV_LOCK) == "lib==2.0 tool==1.0"


def test_locking_the_base_alone_leaves_drift_in_the_layer(layered):
    layered.run("lock")
    layered.write("lockfiles/requirements.in", "lib>=2\n")
    assert layered.codes("lock", "--set", "default", code=0) == ["other-locks"]
    assert set(layered.codes("check")) == {"unmet-input"}


def test_a_layer_alone_needs_its_base(layered):
    assert set(layered.codes("lock", "--set", "dev")) == {"missing-lock"}
    assert DEV_LOCK not in layered.files()


def test_nothing_is_written_if_a_later_layer_fails(layered):
    layered.write("lockfiles/dev.in", "lib>=2\n")
    before = layered.files()
    assert layered.run("lock", "--python", "3.11", code=1).stdout == snapshot("""\
lockfiles/dev.in:1: error: conflicting requirements for lib [conflict]
  lockfiles/requirements_lock_3_11.txt:13 asks for lib==1.0
  lockfiles/dev.in:1 asks for lib>=2
  the nearest release that works is lib 1.0
  targets: dev:3.11 on linux-x86_64
  fix: change lockfiles/dev.in:1 to allow lib 1.0

Nothing was changed.
""")
    assert layered.files() == before


def test_the_default_set_may_include_a_later_sets_lock(project, index):
    index.publish(wheel("lib 1.0", "speed; extra == 'fast'", extras=["fast"]), wheel("speed 1.0"), wheel("app 1.0"))
    project.write("lockfiles/dev.in", "lib[fast]\n")
    project.configure("-r dev_lock_3_11.txt\napp\n", tables=DEV)
    project.run("lock")
    assert project.pins() == "app==1.0 lib==1.0 speed==1.0"
    project.run("check")


def test_a_new_python_gets_every_layer(layered):
    layered.run("lock")
    layered.run("python", "add", "3.13")
    assert layered.pins("lockfiles/dev_lock_3_13.txt") == "lib==1.0 tool==1.0"
    layered.run("check")


@pytest.mark.parametrize("command", ["lock", "check"])
def test_a_cycle_is_named(layered, command):
    layered.write("lockfiles/requirements.in", "app\n-c dev_lock_3_11.txt\n")
    assert layered.run(command, code=2).stderr == snapshot("""\
pyproject.toml:6: error: the locks form a cycle: default -> dev -> default [bad-input]
  default reads lockfiles/dev_lock_3_11.txt, the lock of dev (lockfiles/requirements.in:2)
  dev reads lockfiles/requirements_lock_3_11.txt, the lock of default (pyproject.toml:6)
  fix: remove one of these; a set inherits input and constraints unless it has its own
""")


def test_an_output_does_not_overwrite_another_sets_input(project):
    project.write("lockfiles/dev.in", "")
    project.configure("app>=1\n", tables=f'{DEV}output = "lockfiles/requirements.in"\n')
    assert "would overwrite" in project.run("lock", code=2).stderr
    assert project.read("lockfiles/requirements.in") == "app>=1\n"


def test_each_python_reads_its_own_files(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"), wheel("lib 3.0"), wheel("backport 1.0"))
    project.write("in_3_11.txt", "lib\n-r common.txt\n")
    project.write("in_3_12.txt", "lib\n")
    project.write("common.txt", "backport\n")
    project.write("pins_3_11.txt", "lib==1.0\n")
    project.configure(python="3.11 3.12", input="in_{python}.txt", constraints=["pins_{python}.txt"])
    assert "there is no file pins_3_12.txt" in project.run("lock", code=2).stderr
    project.write("pins_3_12.txt", "lib==2.0\n")
    project.run("lock")
    assert (project.pins("3.11"), project.pins("3.12")) == ("backport==1.0 lib==1.0", "lib==2.0")
    project.write("pins_3_12.txt", "lib==3.0\n")
    assert [finding["targets"] for finding in project.findings("check")] == [["3.12/linux-x86_64"]]


def test_align_all_gives_the_sets_one_version_and_keeps_it(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"), wheel("lib 3.0"))
    project.write("lockfiles/dev.in", "lib<3\n")
    project.configure("lib\n", tables=DEV)
    project.run("lock")
    project.configure(align="all", tables=DEV)
    assert set(project.codes("check")) == {"stale-settings"}
    project.run("lock")
    assert project.pins() == project.pins(DEV_LOCK) == "lib==2.0"

    project.write("lockfiles/dev.in", "lib<2\n")
    project.run("lock")
    assert project.pins() == project.pins(DEV_LOCK) == "lib==1.0"

    project.write("lockfiles/requirements.in", "lib>=3\n")
    assert project.codes("lock", code=0) == ["unaligned"]


def test_a_conflict_with_a_base_lock_points_to_the_input_of_its_set(project, index):
    index.publish(wheel("lib 1"), wheel("lib 2"), wheel("tester 0.1"), wheel("tester 1", "lib<2"))
    project.configure("lib\n", tables='[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n')
    project.write("lockfiles/dev.in", "-c requirements_lock_{python}.txt\ntester>=1\n")
    assert (
        "have the set default take lib 1, with a bound in lockfiles/requirements.in" in project.run("lock", code=1).text
    )
