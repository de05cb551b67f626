"""Overrides, exclusions, inline constraints and declared metadata."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import sdist, wheel

LINUX_AND_WINDOWS = ["linux-x86_64", "windows-x86_64"]
BROKEN_BUILD = {"setup.py": "raise SystemExit('needs a compiler')"}


@pytest.fixture
def capped(index):
    """`app` caps `proto` below what `tool` needs."""
    index.publish(wheel("app 1.0", "proto<4"), wheel("tool 1.0", "proto>=5"), wheel("proto 3.0"), wheel("proto 5.0"))


def declare(name, *requires, **fields):
    lines = [f'{key.replace("_", "-")} = "{value}"' for key, value in {"name": name, **fields}.items()]
    return "\n".join(["[[tool.updater.dependency-metadata]]", *lines, f"requires-dist = {list(requires)}\n"])


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_an_override_solves_a_conflict_and_removing_it_is_drift(project, capped, engine):
    project.configure("app\ntool\n", engine=engine, override_dependencies=["proto>=5"])
    project.run("lock")
    assert project.pins() == "app==1.0 proto==5.0 tool==1.0"
    assert "# requires proto<4" in project.read(project.lock_path())
    assert project.codes("check", "--online", code=0) == []

    project.configure(engine=engine)
    assert project.codes("check") == ["unmet-edge"]


def test_an_override_that_the_pin_does_not_meet_is_drift(project, capped):
    project.configure("app\n")
    project.run("lock")
    project.configure(override_dependencies=["proto>=5"])
    stale, finding = project.findings("check")
    assert stale["message"] == "this lock was made without the override of proto"
    assert finding["message"].startswith("app 1.0 requires proto<4, overridden by proto>=5, which is not met")
    project.run("lock")
    assert project.pins() == "app==1.0 proto==5.0"


def test_an_override_replaces_an_input_line_and_not_a_constraint(project, capped):
    project.configure("proto==3.0\n", override_dependencies=["proto>=5"])
    project.run("lock")
    assert project.pins() == "proto==5.0"
    project.configure(override_dependencies=["proto>=5"], constraint_dependencies=["proto<5"])
    assert project.codes("check") == ["unmet-input"]
    assert "conflict" in project.codes("lock")


def test_the_markers_of_an_override_replace_those_of_the_dependency(project, index):
    index.publish(wheel("app 1.0", "color; os_name == 'nt'", "fast", "docs; extra == 'docs'", extras=["docs"]))
    index.publish(wheel("color 1.0"), wheel("color 2.0"), wheel("fast 1.0"), wheel("docs 1.0"))
    overrides = ["color<2; os_name == 'nt'", "color; os_name != 'nt'", "fast; os_name == 'nt'", "docs"]
    project.configure("app\n", platforms=LINUX_AND_WINDOWS, override_dependencies=overrides)
    project.run("lock")
    lock = project.lock()
    linux, windows = (lock.pins_for(target) for target in lock.header.targets)
    assert (sorted(linux), sorted(windows)) == (["app", "color"], ["app", "color", "fast"])
    assert str(windows["color"].version) == "1.0"
    assert [finding["package"] for finding in project.findings("check", code=0)] == ["docs"]


def test_an_override_may_name_a_url(project, capped, other):
    patched = other.publish(wheel("proto 4.5"))
    project.configure("app\n", override_dependencies=[f"proto @ {other.base}/files/{patched.filename}"])
    project.run("lock")
    assert (project.pins(), project.hashes("proto")) == ("app==1.0 proto==4.5", {patched.sha256})
    project.run("check")


def test_each_set_has_its_own_overrides(project, capped):
    project.configure("app\n", tables='[tool.updater.sets.next]\noverride-dependencies = ["proto>=5"]\n')
    project.run("lock")
    assert project.pins() == "app==1.0 proto==3.0"
    assert project.pins("lockfiles/next_lock_3_11.txt") == "app==1.0 proto==5.0"


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_an_excluded_package_is_never_looked_up_and_restoring_it_is_drift(project, index, engine):
    index.publish(wheel("app 1.0", "gpu-a", "gpu-b", "lib"), wheel("gpu-a 1.0", "leaf"), wheel("lib 1.0"))
    project.configure("app\ngpu-c\n", engine=engine, exclude_dependencies=["GPU_*"])
    project.run("lock")
    assert project.pins() == "app==1.0 lib==1.0"
    assert not [path for path in index.requests if "gpu" in path or "leaf" in path]
    assert project.codes("check", "--online", code=0) == []

    project.configure(engine=engine)
    assert sorted(finding["package"] for finding in project.findings("check")) == ["gpu-a", "gpu-b", "gpu-c"]


def test_a_new_exclusion_is_drift_only_where_its_marker_matches(project, index):
    index.publish(wheel("app 1.0", "huge"), wheel("huge 1.0"))
    project.configure("app\n", platforms=LINUX_AND_WINDOWS)
    project.run("lock")
    project.configure(platforms=LINUX_AND_WINDOWS, exclude_dependencies=["huge; os_name == 'nt'"])
    (finding,) = project.findings("check")
    assert (finding["code"], finding["targets"]) == ("orphan", ["3.11/windows-x86_64"])
    project.run("lock")
    assert project.lock().pins_named("huge")[0].marker == 'sys_platform == "linux"'


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_declared_metadata_spares_the_build_and_changing_it_is_drift(project, index, engine):
    index.publish(sdist("kernels 1.0", files=BROKEN_BUILD), wheel("tensors 1.0"), wheel("tensors 2.0"))
    project.configure("kernels\n", engine=engine, allow_sdist=["kernels"], tables=declare("kernels", "tensors"))
    project.run("lock")
    assert project.pins() == "kernels==1.0 tensors==2.0"
    project.run("check", "--online")

    project.configure(engine=engine, allow_sdist=["kernels"], tables=declare("kernels", "tensors<2"))
    assert project.codes("check") == ["stale-settings"]
    project.run("lock")
    assert project.pins() == "kernels==1.0 tensors==1.0"

    project.configure(engine=engine, allow_sdist=["kernels"])
    assert project.codes("check") == ["stale-settings"]


def test_metadata_for_one_version_wins_and_the_real_one_returns_without_it(project, index):
    index.publish(wheel("app 1.0", "real"), wheel("real 1.0"), wheel("any 1.0"), wheel("exact 1.0"))
    project.configure("app\n", tables=declare("app", "any") + declare("App", "exact", version="1.0"))
    assert project.codes("lock", code=0) == ["unused-setting"]
    assert project.pins() == "app==1.0 exact==1.0"
    project.configure()
    project.run("lock")
    assert project.pins() == "app==1.0 real==1.0"


def test_settings_that_no_pin_needs_get_a_warning(project, index):
    index.publish(wheel("app 2.0", "proto>=4", "lib"), wheel("proto 5.0"), wheel("lib 1.0"), wheel("lib 2.0"))
    project.configure(
        "app\n",
        override_dependencies=["proto>=5", "lib<2"],
        exclude_dependencies=["triton"],
        constraint_dependencies=["gone>=2", "banned<0", "app<3"],
        tables=declare("kernels") + '[tool.updater.extra-build-dependencies]\napp = ["cython"]\n',
    )
    assert project.codes("lock", code=0) == ["unused-setting"] * 5
    assert project.run("check").stdout == snapshot("""\
pyproject.toml:4: warning: no pin needs the entry for proto in override-dependencies [unused-setting]
  no pin requires it, or the pins fit without the override
pyproject.toml:5: warning: no pin needs the entry for triton in exclude-dependencies [unused-setting]
  no input or pin requires it
pyproject.toml:6: warning: no pin needs the entry for gone in constraint-dependencies: no lock has it [unused-setting]
pyproject.toml:8: warning: no pin needs the entry for kernels in dependency-metadata [unused-setting]
  no lock has a release that this entry describes
pyproject.toml:11: warning: no pin needs the entry for app in extra-build-dependencies [unused-setting]
  no lock builds it from source
  fix: delete the entry, unless it is there to steer upgrades

No drift: 1 lock, 1 target.
""")


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('override-dependencies = [\n  "a>=1",\n  # "b=2"\n  "b=2",\n]', 6, "did you mean b==2?"),
        ('override-dependencies = [{ package = { name = "a" } }]', 3, "dependency-metadata"),
        ('exclude-dependencies = ["a<2"]', 3, "constraint-dependencies"),
        ('exclude-dependencies = ["a; os ="]', 3, "not valid"),
        ('constraint-dependencies = ["a[b]"]', 3, "cannot have extras"),
        ('build-constraint-dependencies = ["a @ https://files.invalid/a.whl"]', 3, "URL"),
        ('extra-build-dependencies = ["a"]', 3, "a table"),
        ('dependency-metadata = { name = "a" }', 3, "[[tool.updater.dependency-metadata]]"),
        (declare("a") + declare("b", version="one"), 8, "version"),
        (declare("a") + declare("b", "c>"), 8, "not valid"),
        (declare("a") + declare("A"), 7, "two entries"),
        ('resolution = "lowest_direct"', 3, "did you mean lowest-direct?"),
        ('align = "sets"', 3, '"all"'),
    ],
)
def test_a_wrong_value_is_an_error_at_its_line(project, text, line, says):
    project.write("pyproject.toml", f'[tool.updater]\npython = ["3.11"]\n{text}\n')
    project.write("lockfiles/requirements.in", "")
    (finding,) = project.findings("check", code=2)
    assert (finding["path"], finding["line"]) == ("pyproject.toml", line)
    assert says in f"{finding['message']} {finding['fix']}"


@pytest.mark.parametrize("lock_format", ["2", "3"])
def test_a_new_override_reaches_a_dependency_whose_marker_is_false(project, index, lock_format):
    index.publish(wheel("app 1.0", 'tint; sys_platform == "win32"'), wheel("tint 1.0"))
    project.configure("app\n")
    project.run("lock")
    project.replace(project.lock_path(), "# format: 3", f"# format: {lock_format}")
    project.configure(override_dependencies=["tint>=1"])
    assert project.codes("check") == ["stale-settings"]
    project.run("lock")
    assert project.pins() == "app==1.0 tint==1.0"
    project.run("check")


INCLUDING = '[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n'


def test_no_override_replaces_the_pins_of_an_included_lock(project, index):
    index.publish(wheel("app 1", "proto<4"), wheel("proto 5"))
    project.configure("app\n", override_dependencies=["proto>=5"], tables=INCLUDING)
    project.write("lockfiles/dev.in", "-r requirements_lock_{python}.txt\n")
    project.run("lock")
    index.publish(wheel("proto 6"))
    project.run("lock", "--upgrade", "--set", "dev")
    assert project.pins("lockfiles/dev_lock_3_11.txt") == "app==1 proto==5"


def test_an_override_that_contradicts_an_included_lock_is_a_conflict(project, index):
    index.publish(wheel("lib 1"), wheel("lib 2"))
    project.configure("lib\n", tables=INCLUDING + 'override-dependencies = ["lib<2"]\n')
    project.write("lockfiles/dev.in", "-r requirements_lock_{python}.txt\n")
    assert project.run("lock", code=1).stdout == snapshot("""\
pyproject.toml:6: error: conflicting requirements for lib [conflict]
  pyproject.toml:6 asks for lib<2
  lockfiles/requirements_lock_3_11.txt:6 asks for lib==2
  the nearest release that works is lib 2
  targets: dev:3.11 on linux-x86_64
  fix: change pyproject.toml:6 to allow lib 2

Nothing was changed.
""")


def test_an_override_that_drops_an_extra_of_an_input_is_named(project, index):
    index.publish(wheel("lib 1", "fast; extra == 'speed'", extras=["speed"]), wheel("fast 1"))
    project.configure("lib[speed]\n", override_dependencies=["lib<2"])
    assert project.codes("lock", code=0) == ["dropped-extra"]
    assert project.run("check").stdout == snapshot("""\
pyproject.toml:4: warning: the override lib<2 drops lib[speed] [dropped-extra]
  lockfiles/requirements.in:1 asks for lib[speed]
  fix: write the override as lib[speed]<2, or take the extra out of the input

No drift: 1 lock, 1 target.
""")
