import pytest
from inline_snapshot import snapshot

from tests.support.packages import native, sdist, wheel
from tests.support.project import INPUT


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "fast"), native("fast 1.0", "312 313"), wheel("tool 1.0"))
    project.configure("app\ntool\n", python="3.12 3.13")
    project.replace("pyproject.toml", '"3.13"]', '"3.13"]  # what we ship')
    project.run("lock")
    index.publish(
        wheel("tool 2.0"), native("fast 1.1", "313"), native("fast 1.2", "314 314t"), native("fast 2.0", "314")
    )
    return project


@pytest.fixture
def blocked(project, index):
    index.publish(native("plot 1.0", "313"), native("plot 1.5", "313 314"), native("plot 2.0", "314"))
    index.publish(wheel("old 1.0", requires_python="<3.14"), wheel("old 1.1"), wheel("old 2.0"))
    index.publish(
        wheel("parent 1.0", "yaml<2"), wheel("parent 2.0", "yaml"), native("yaml 1.0", "313"), native("yaml 2.0", "314")
    )
    project.configure(
        "plot==1.0  # charts\nold<1.1\nparent==1.0\n",
        python="3.13",
        tables='[tool.updater.bazel]\nrules-python = "1.4.1"\n',
    )
    project.run("lock")
    return project


def test_pins_are_kept_or_go_to_the_first_release_that_works(locked):
    before = locked.files()
    assert locked.run("python", "add", "3.14").stdout == snapshot("""\
1 upgraded
  fast  upgraded  1.0 -> 1.2  [1.0 has no wheel]

lockfiles/requirements_lock_3_14.txt  3.14  linux-x86_64  3 pins  written
pyproject.toml                                                    written
""")
    assert locked.pins("3.14") == "app==1.0 fast==1.2 tool==1.0"
    assert '["3.12", "3.13", "3.14"]  # what we ship' in locked.read("pyproject.toml")
    assert all(locked.files()[path] == before[path] for path in before if path != "pyproject.toml")
    locked.run("check")


@pytest.mark.parametrize("python", ["3.14", "3.14t", "3.14.2"])
def test_remove_undoes_add_to_the_byte(locked, python):
    locked.write(
        "pyproject.toml", "\ufeff" + (locked.read("pyproject.toml") + "[tool.updater.bazel]\n").replace("\n", "\r\n")
    )
    locked.run("lock")
    before = locked.files()
    locked.run("python", "add", python)
    assert locked.lock(python)
    locked.run("check")
    locked.run("python", "remove", python)
    assert locked.files() == before


def test_a_dry_run_writes_nothing(locked):
    before = locked.files()
    assert "would be written" in locked.run("python", "add", "3.14", "--dry-run").stdout
    assert locked.files() == before


def test_one_set_alone(locked):
    locked.write("pyproject.toml", locked.read("pyproject.toml") + "[tool.updater.sets.docs]\n")
    locked.run("lock")
    before = locked.files()
    locked.run("python", "add", "3.14", "--set", "docs")
    assert (locked.lock("3.14"), locked.pins("lockfiles/docs_lock_3_14.txt")) == (None, "app==1.0 fast==1.2 tool==1.0")
    locked.run("python", "remove", "3.14", "--set", "docs")
    assert locked.files() == before


def test_a_lone_lock_is_renamed_for_the_free_threaded_build_of_its_python(project, index):
    index.publish(wheel("a 1.0"))
    project.configure("a\n", python="3.13", output="lock.txt")
    project.run("lock")
    assert project.codes("python", "add", "3.13t", code=0) == ["renamed"]
    assert sorted(path for path in project.files() if path.endswith(".txt")) == ["lock_3_13.txt", "lock_3_13_ft.txt"]
    project.run("check")


@pytest.mark.parametrize("output", ["lock.txt", "lock_{platform}.txt"])
def test_a_lone_lock_is_shared_with_a_new_python_and_back(project, index, output):
    index.publish(native("fast 1.0", "311"), native("fast 2.0", "312"), wheel("tool 1.0"), wheel("new 1.0"))
    project.configure("fast\ntool\nnew; python_version > '3.11'\n", output=output, tables="[tool.updater.bazel]\n")
    project.run("lock")
    before = project.files()
    path = output.format(platform="linux_x86_64")
    index.publish(wheel("tool 2.0"))
    assert "renamed" not in project.codes("python", "add", "3.12", code=0)
    assert project.pins(path) == "fast==1.0 fast==2.0 new==1.0 tool==1.0"
    project.run("check")

    index.close()
    project.run("cache", "clean")
    assert project.codes("python", "remove", "3.12", code=0).count("unused-line") == 1
    assert project.files() == before


def test_a_lock_that_another_set_builds_on_is_not_deleted(project, index):
    index.publish(wheel("a 1.0"))
    dev = '[tool.updater.sets.dev]\npython = ["3.11", "3.12"]\nconstraints = ["lockfiles/requirements_lock_{python}.txt"]\n'
    project.configure("a\n", python="3.11 3.12", tables=dev)
    project.run("lock")
    before = project.files()
    assert "the set dev builds on" in project.run("python", "remove", "3.12", code=2).stderr
    assert project.files() == before
    assert project.codes("python", "remove", "3.12", "--set", "default", "--set", "dev", code=0) == []
    project.run("check")


def test_fix_does_not_edit_the_lock_of_another_set(project, index):
    index.publish(wheel("lib 1.0"), wheel("lib 2.0"), native("tool 1.0", "311"), native("tool 2.0", "312", "lib>=2"))
    project.write("dev.in", "tool\n")
    dev = '[tool.updater.sets.dev]\ninput = "dev.in"\nconstraints = ["lock.txt"]\n'
    project.configure("lib<2\n", output="lock.txt", tables=f'{dev}output = "dev.txt"\n')
    project.run("lock")
    before = project.files()
    assert "lib" in project.run("python", "add", "3.12", "--fix", code=1).stdout
    assert project.files() == before


def test_every_blocker_is_listed_in_one_run(blocked):
    before = blocked.files()
    assert blocked.run("python", "add", "3.14", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: plot 1.0 has no wheel for 3.14 on linux-x86_64 [no-wheel]
  the nearest release that works is plot 1.5
  fix: change lockfiles/requirements.in:1 to allow plot 1.5
lockfiles/requirements.in:2: error: old 1.0 needs Python <3.14: the nearest release that works is old 1.1 [requires-python]
  targets: 3.14 on linux-x86_64
  fix: change lockfiles/requirements.in:2 to allow old 1.1
lockfiles/requirements.in:3: error: yaml 1.0 has no wheel for 3.14 on linux-x86_64 [no-wheel]
  lockfiles/requirements.in:3 asks for parent==1.0, and parent 1.0 requires yaml<2
  the first yaml that installs is 2.0
  the nearest release that works is parent 2.0
  fix: change lockfiles/requirements.in:3 to allow parent 2.0
pyproject.toml:5: error: rules_python 1.4.1 has no Python 3.14: the first release that can is 1.7.0 [rules-python]
  fix: set rules-python = "1.7.0"
note: where a release that works is named, the edit can be made for you [fixable]
  fix: updater python add 3.14 --fix

Python 3.14 cannot be added. Nothing was changed.
""")
    assert blocked.files() == before


def test_fix_splits_the_lines_and_raises_rules_python(blocked):
    older = blocked.read(blocked.lock_path("3.13"))
    blocked.run("python", "add", "3.14", "--fix")
    assert blocked.read(INPUT) == snapshot("""\
plot==1.0; python_version < "3.14"  # charts
plot==1.5; python_version >= "3.14"
old<1.1; python_version < "3.14"
old>=1.1; python_version >= "3.14"
parent==1.0; python_version < "3.14"
parent==2.0; python_version >= "3.14"
""")
    assert 'rules-python = "1.7.0"' in blocked.read("pyproject.toml")
    assert blocked.read(blocked.lock_path("3.13")) == older
    blocked.run("check")
    assert blocked.codes("python", "remove", "3.13", code=0).count("unused-line") == 3


def test_fix_edits_a_pyproject(project, index):
    index.publish(native("plot 1.0", "313"), native("plot 1.5", "314"))
    project.configure(
        python="3.13", input="pyproject.toml", tables='[project]\ndependencies = [\n  "plot==1.0",  # charts\n]\n'
    )
    project.run("lock")
    project.run("python", "add", "3.14", "--fix")
    assert (project.pins("3.13"), project.pins("3.14")) == ("plot==1.0", "plot==1.5")
    assert "# charts" in project.read("pyproject.toml")


def test_fix_changes_nothing_while_a_blocker_has_no_release_that_works(blocked, index):
    index.publish(native("late 1.0", "313"))
    blocked.write(INPUT, blocked.read(INPUT) + "late\n")
    blocked.run("lock")
    before = blocked.files()
    assert "no release of late installs there yet" in blocked.run("python", "add", "3.14", "--fix", code=1).stdout
    assert blocked.files() == before


def test_the_only_python_stays(blocked):
    assert "the only Python" in blocked.run("python", "remove", "3.13", code=2).text


def test_list(project, index):
    index.publish(native("fast 1.0", "311"), sdist("fast 1.0"), wheel("backport 1.0"))
    project.configure("fast\nbackport; python_version < '3.12'\n", python="3.11 3.12", allow_sdist=["fast"])
    project.run("lock")
    assert project.run("python", "list").stdout == snapshot("""\
3.11  lockfiles/requirements_lock_3_11.txt  2 pins
3.12  lockfiles/requirements_lock_3_12.txt  1 pin   from source: fast

default set on linux-x86_64 (- is not needed)
            3.11   3.12
  backport  wheel  -
  fast      wheel  source
""")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["3.11", "3.12"]', '["3.10", "3.11", "3.12"]'),
        ("['3.11']", """["3.10", '3.11']"""),
        ('[\r\n  "3.11",\n]', '[\r\n  "3.10",\r\n  "3.11",\n]'),
    ],
)
def test_adding_at_the_front_keeps_the_layout_and_each_line_ending(project, before, after):
    text = "# a\r\n# b\n[tool.updater]\npython = {}\n# c\r\n"
    project.write("pyproject.toml", text.format(before))
    project.write("lockfiles/requirements.in", "")
    project.run("lock")
    project.run("python", "add", "3.10")
    assert project.files()["pyproject.toml"].decode() == text.format(after)
    project.run("python", "remove", "3.10")
    assert project.files()["pyproject.toml"].decode() == text.format(before)
