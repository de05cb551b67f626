"""What a refusal says."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import native, sdist, wheel


@pytest.mark.parametrize("engine", ["uv", "pip-tools"])
def test_an_unsatisfiable_extra_is_not_dodged_by_an_older_release(project, index, engine):
    index.publish(wheel("tf 1.0"), wheel("tf 2.0", "cudnn==9; extra == 'and-cuda'", extras=["and-cuda"]))
    index.publish(wheel("cudnn 8"))
    project.configure("tf[and-cuda]\n", engine=engine)
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: no release in the default index (<index>/simple/) matches cudnn==9 [not-found]
  lockfiles/requirements.in:1 asks for tf[and-cuda], and tf[and-cuda] 2.0 requires cudnn==9
  the newest is 8
  targets: 3.11 on linux-x86_64
  fix: as a last resort, add override-dependencies = ["cudnn"]

Nothing was changed.
""")


def test_an_extra_that_needs_an_unknown_package_names_the_chain_and_the_index(project, index):
    index.publish(wheel("tf 2.0", "tensorrt-libs==8.6.1; extra == 'and-cuda'", extras=["and-cuda"]))
    project.configure("# GPU\ntf[and-cuda]\n")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:2: error: tensorrt-libs is not in the default index (<index>/simple/) [not-found]
  lockfiles/requirements.in:2 asks for tf[and-cuda], and tf[and-cuda] 2.0 requires tensorrt-libs==8.6.1
  targets: 3.11 on linux-x86_64
  fix: check the name, or bind the package to its index under [tool.updater.indexes.NAME]

Nothing was changed.
""")


def test_a_conflict_names_both_lines(project, index):
    index.publish(wheel("a 1.0", "lib<2"), wheel("b 1.0", "lib>=2"), wheel("lib 1.0"), wheel("lib 2.0"), wheel("c 1"))
    project.configure("a\nc\nb\n", python="3.11 3.12")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: conflicting requirements for lib [conflict]
  lockfiles/requirements.in:1 asks for a, and a 1.0 requires lib<2
  lockfiles/requirements.in:3 asks for b, and b 1.0 requires lib>=2
  targets: 3.11, 3.12 on linux-x86_64
  fix: as a last resort, add override-dependencies = ["lib"]

Nothing was changed.
""")


def test_a_mistyped_extra_lists_the_real_ones(project, index):
    index.publish(wheel("app 1.0", extras=["proxy"]))
    project.configure("app[proxi]\n")
    (finding,) = project.findings("lock")
    assert (finding["code"], finding["line"]) == ("no-such-extra", 1)
    assert "proxy" in finding["fix"]


def test_an_undeclared_extra_deep_in_the_graph_is_a_warning(project, index):
    index.publish(wheel("app 1.0", "lib[gone]"), wheel("lib 1.0"))
    project.configure("app\n")
    assert project.codes("lock", code=0) == ["undeclared-extra"]
    assert project.codes("check", code=0) == []


def test_every_source_only_package_is_named_with_the_line_to_add(project, index):
    index.publish(sdist("lit 1.0", "deep"), sdist("deep 1.0"), sdist("jax 1.0"))
    project.configure("lit\njax\n")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: lit 1.0 has no wheel for 3.11 on linux-x86_64 [no-wheel]
  no release of lit installs there yet
lockfiles/requirements.in:1: error: deep 1.0 has no wheel for 3.11 on linux-x86_64 [no-wheel]
  lockfiles/requirements.in:1 asks for lit, and lit 1.0 requires deep
  no release of deep installs there yet
lockfiles/requirements.in:2: error: jax 1.0 has no wheel for 3.11 on linux-x86_64 [no-wheel]
  no release of jax installs there yet
note: deep, jax, lit can be built from source, which runs code from the index and is opt-in [allow-sdist]
  fix: to allow it, set allow-sdist = ["deep", "jax", "lit"]

Nothing was changed.
""")
    project.configure(allow_sdist=["deep", "jax", "lit"])
    project.run("lock")
    assert project.pins() == "deep==1.0 jax==1.0 lit==1.0"


def test_a_release_passed_over_for_want_of_a_wheel_is_told(project, index):
    index.publish(wheel("lib 1.0"), sdist("lib 2.0"))
    project.configure("lib\n")
    (held,) = project.run("lock", "--format", "json").json["held"]
    assert (held["version"], held["available"], held["cause"]) == ("1.0", "2.0", "no-wheel")


def test_a_pin_that_needs_a_higher_floor_never_moves_in_silence(project, index):
    index.publish(native("tpu 1.0", "311"), native("tpu 2.0", "311", platform="manylinux_2_31_x86_64"))
    project.configure("tpu\n")
    project.write(project.lock_path(), "tpu==2.0\n")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements_lock_3_11.txt:1: error: tpu 2.0 has no wheel for 3.11 on linux-x86_64 [no-wheel]
  its wheels need glibc 2.31, but `glibc` is set to 2.28
  it is pinned, and would have to move to 1.0
  fix: move it with updater lock -P tpu, or set glibc = "2.31"

Nothing was changed.
""")
    project.run("lock", "-P", "tpu")
    assert project.pins() == "tpu==1.0"


def test_no_lock_changes_unless_all_can(project, index):
    index.publish(wheel("lib 1.0"), native("lib 2.0", "311"))
    project.configure("lib==1.0\n", python="3.11 3.12")
    project.run("lock")
    project.configure("lib==2.0\n", python="3.11 3.12")
    before = project.files()
    project.run("lock", code=1)
    assert project.files() == before


def test_an_engine_is_not_believed(project, index, monkeypatch):
    from packaging.version import Version

    index.publish(wheel("app 1.0", "lib>=2"), wheel("app 2.0", "gone"), wheel("lib 1.0"), wheel("lib 2.0"))
    monkeypatch.setattr(
        "updater.resolver.engine.run.run_engine", lambda *_: {"app": Version("1.0"), "lib": Version("1.0")}
    )
    project.configure("app\n", engine="uv")
    assert "fails verification" in project.run("lock", code=3).text
    assert project.lock() is None
