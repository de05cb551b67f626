"""A refusal says nothing that is false or beside the point, and reads no more than it must."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import MANYLINUX, native, sdist, wheel
from tests.support.project import INPUT


def test_an_extra_that_only_a_dependency_asks_for_is_not_blamed_on_the_input(project, index):
    index.publish(wheel("flow 1.0", "orm[async]>=2"), wheel("orm 1.0"), wheel("orm 2.0", extras=["async"]))
    project.configure("flow\norm<2\n")
    (finding,) = project.findings("lock")
    assert finding["code"] == "conflict"
    assert finding["fix"].endswith('add override-dependencies = ["orm<2"]')


def test_nor_is_it_when_the_input_allows_only_a_source_archive(project, index):
    index.publish(wheel("flow 1.0", "orm[async]>=2"), sdist("orm 1.0"), wheel("orm 2.0", extras=["async"]))
    project.configure("flow\norm<2\n")
    assert sorted(project.codes("lock")) == ["conflict", "no-wheel"]


def test_the_nearest_release_is_found_though_later_ones_fail(project, index):
    index.publish(*(wheel(f"lib {version}", *([] if version in (12, 30) else ["gone"])) for version in range(1, 31)))
    project.configure("lib==1\n")
    (finding,) = project.findings("lock")
    assert finding["fix"].startswith(f"change {INPUT}:1 to allow lib 12,")


def test_one_release_serves_all_targets_and_a_build_that_would_not_help_is_not_offered(project, index):
    index.publish(wheel("app 1.0", "array>=2"), sdist("array 1.0"), native("array 2.0", "311"), sdist("array 2.0"))
    index.publish(native("array 3.0", "311 312"))
    project.configure("app\narray<2\n", python="3.11 3.12")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:2: error: conflicting requirements for array [conflict]
  lockfiles/requirements.in:2 asks for array<2
  lockfiles/requirements.in:1 asks for app, and app 1.0 requires array>=2
  the nearest release that works is array 3.0
  targets: 3.11, 3.12 on linux-x86_64
lockfiles/requirements.in:2: error: array 1.0 has no wheel for 3.11, 3.12 on linux-x86_64 [no-wheel]
  the nearest release that works is array 3.0
  fix: change lockfiles/requirements.in:2 to allow array 3.0

Nothing was changed.
""")


def test_a_release_that_another_target_calls_for_names_all_those_targets(project, index):
    index.publish(native("lib 1.0", "311", "gone"), native("lib 2.0", "311"), native("lib 3.0", "311 312"))
    project.configure("lib==1.0\n", python="3.11 3.12")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: gone is not in the default index (<index>/simple/) [not-found]
  lockfiles/requirements.in:1 asks for lib==1.0, and lib 1.0 requires gone
  the nearest release that works for 3.11, 3.12 on linux-x86_64 is lib 3.0
  targets: 3.11 on linux-x86_64
  fix: change lockfiles/requirements.in:1 to allow lib 3.0, or check the name, or bind the package to its index under [tool.updater.indexes.NAME]
lockfiles/requirements.in:1: error: lib 1.0 has no wheel for 3.12 on linux-x86_64 [no-wheel]
  the nearest release that works for 3.11, 3.12 on linux-x86_64 is lib 3.0
  fix: change lockfiles/requirements.in:1 to allow lib 3.0

Nothing was changed.
""")


def test_a_blocker_behind_another_quotes_the_real_requirement(project, index):
    index.publish(wheel("app 1.0", "lib==4"), wheel("lib 3", "part"), sdist("part 1.0"))
    project.configure("app\n")
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: no release in the default index (<index>/simple/) matches lib==4 [not-found]
  lockfiles/requirements.in:1 asks for app, and app 1.0 requires lib==4
  the newest is 3
  targets: 3.11 on linux-x86_64
  fix: as a last resort, add override-dependencies = ["lib"]
lockfiles/requirements.in:1: error: part 1.0 has no wheel for 3.11 on linux-x86_64 [no-wheel]
  lockfiles/requirements.in:1 asks for app, and app 1.0 requires lib==4 (once that is fixed), and lib 3 requires part
  no release of part installs there yet
note: part can be built from source, which runs code from the index and is opt-in [allow-sdist]
  fix: to allow it, set allow-sdist = ["part"]

Nothing was changed.
""")


def test_a_blocker_is_described_without_a_fix_that_proved_needless(project, index):
    index.publish(wheel("app 1.0", "plugin==1.0"), wheel("app 2.0", "plugin==2.0"))
    index.publish(wheel("plugin 1.0", tag=f"py3-none-{MANYLINUX}"))
    project.configure("app\n", platforms=["linux-x86_64", "macos-arm64", "windows-x86_64"])
    assert project.run("lock", code=1).stdout == snapshot("""\
lockfiles/requirements.in:1: error: plugin 1.0 has no wheel for 3.11 on macos-arm64, windows-x86_64 [no-wheel]
  lockfiles/requirements.in:1 asks for app, and app 1.0 requires plugin==1.0
  no release of plugin installs there yet
  fix: add the marker sys_platform == 'linux' to lockfiles/requirements.in:1, or if plugin is not needed there, add exclude-dependencies = ["plugin; sys_platform != 'linux'"]

Nothing was changed.
""")


def test_no_override_is_offered_that_would_replace_the_line_of_another_python(project, index):
    index.publish(wheel("app 1.0", "lib>=2"), wheel("lib 1.0"), wheel("lib 2.0"))
    project.configure(
        "app\nlib==1.0; python_version < '3.12'\nlib==2.0; python_version >= '3.12'\n", python="3.11 3.12"
    )
    (finding,) = project.findings("lock")
    assert finding["fix"].startswith(f"change {INPUT}:2 to allow lib 2.0")
    assert "override" not in finding["fix"]


def test_the_line_that_rules_out_older_releases_is_the_one_quoted(project, index):
    index.publish(wheel("app 1.0"), wheel("app 2.0", "lib>=2"), wheel("lib 1.0"), wheel("lib 2.0"))
    project.configure("app\napp>=2\nlib<2\n")
    assert f"{INPUT}:2 asks for app>=2, and app 2.0 requires lib>=2" in project.run("lock", code=1).stdout


def test_of_many_extras_only_the_similar_ones_are_listed(project, index):
    index.publish(wheel("app 1.0", extras=["cncf-kubernetes", *(f"other{number}" for number in range(30))]))
    project.configure("app[kubernetes]\n")
    (finding,) = project.findings("lock")
    assert finding["fix"] == "correct the extra: it has cncf-kubernetes and 30 others"


def test_the_pages_behind_a_release_that_does_not_fit_are_not_read(project, index):
    index.publish(*(wheel(f"app {version}", "lib>=2") for version in range(3, 9)), wheel("app 2", "lib>=2", "unused"))
    index.publish(wheel("app 1", "lib"), wheel("lib 1"), wheel("lib 2"), wheel("unused 1"))
    project.configure("app\nlib<2\n")
    project.run("lock")
    assert project.pins() == "app==1 lib==1"
    assert "/simple/unused/" not in index.requests


def test_held_back_names_the_requirement_that_sets_the_pin(project, index):
    index.publish(wheel("loose 1", "hub<3"), wheel("tight 1", "hub<2"), *(wheel(f"hub {major}") for major in "123"))
    project.configure("loose\ntight\n")
    (held,) = project.run("lock", "--upgrade", "--format", "json").json["held"]
    assert (held["version"], held["available"], held["reason"]) == ("1", "3", "tight 1 requires hub<2")


def test_held_back_says_which_other_platform_has_the_cause(project, index):
    index.publish(wheel("lib 1"), wheel("lib 2", tag=f"py3-none-{MANYLINUX}"))
    index.publish(wheel("lib 2", tag="py3-none-macosx_14_0_arm64"))
    project.configure("lib\n", platforms=["linux-x86_64", "macos-arm64"], align=True)
    assert "it has no wheel on macos-arm64: its wheels need macos 14.0" in project.run("lock").stdout


def test_a_large_source_archive_is_not_downloaded_for_a_refusal(project, index, monkeypatch):
    monkeypatch.setattr("updater.resolver.target_index._MAX_ASSUMED_SIZE", 10)
    index.publish(sdist("spark 1.0"))
    project.configure("spark\n")
    assert 'allow-sdist = ["spark"]' in project.run("lock", code=1).stdout
    assert index.requests == ["/simple/spark/"]


def test_held_back_prefers_a_cause_that_no_other_pin_changes(project, index):
    index.publish(wheel("lab 1"), wheel("lab 2", "lock<2", "client"), sdist("cloud 1"))
    index.publish(*(wheel(f"client {version}", "cloud") for version in "1234"))
    index.publish(wheel("env 1"), wheel("env 2", "lock>=2"), wheel("lock 1"), wheel("lock 2"))
    project.configure("env\nlab\n")
    (held,) = project.run("lock", "--format", "json").json["held"]
    assert held["reason"] == "it needs client, which needs cloud, but cloud 1 has no wheel"


@pytest.mark.parametrize(("declared", "override"), [(["async"], "orm[async]<2"), ([], "orm<2")])
def test_an_override_has_an_extra_only_if_the_locked_release_declares_it(project, index, declared, override):
    index.publish(wheel("flow 1.0", "orm[async]>=2"), wheel("orm 1", extras=declared), wheel("orm 2", extras=["async"]))
    project.configure("orm<2\n")
    project.run("lock")
    project.configure("flow\norm<2\n")
    (finding,) = project.findings("lock")
    assert finding["fix"].endswith(f'add override-dependencies = ["{override}"]')


def test_a_line_for_another_platform_is_not_blamed(project, index):
    index.publish(wheel("app 1", "lib<1"), wheel("app 2"), wheel("lib 2", requires_python=">=3.12"))
    project.configure("app==1\nlib; sys_platform == 'win32'\n")
    assert [(finding["code"], finding["line"]) for finding in project.findings("lock")] == [("not-found", 1)]


def test_held_back_blames_the_platform_that_cannot_downgrade(project, index):
    index.publish(wheel("web 1", "watch"), wheel("web 2", "watch<2"), wheel("watch 2"), native("watch 1", "311"))
    project.configure("watch\nweb\n", platforms=["linux-x86_64", "macos-arm64"], align=True)
    reasons = [held["reason"] for held in project.run("lock", "--format", "json").json["held"]]
    assert sorted(reasons) == [
        "it needs watch<2, but watch 1 has no wheel",
        "it needs watch<2, but watch 1 has no wheel on macos-arm64",
    ]


def test_two_long_histories_are_ruled_out_by_their_newest_releases(project, index):
    for version in range(1, 31):
        index.publish(wheel(f"sdk {version}", f"core>={version}"), wheel(f"core {version}", "http>=2"))
    index.publish(wheel("http 1"), wheel("http 2"))
    project.configure("sdk\nhttp<2\n")
    assert "core 30 requires http>=2" in project.run("lock", code=1).stdout


def held_back(project, *arguments):
    return [
        (held["available"], held["reason"]) for held in project.run("lock", *arguments, "--format", "json").json["held"]
    ]


def test_held_back_also_explains_the_newest_release_that_installs(project, index):
    index.publish(wheel("app 1"), wheel("app 2", "legacy"), native("app 3", "310"), sdist("legacy 1"))
    project.configure("app\n")
    assert held_back(project) == [("3", "it has no wheel"), ("2", "it needs legacy, but legacy 1 has no wheel")]


def test_held_back_also_explains_the_newest_release_that_a_downgrade_would_let_in(project, index):
    index.publish(wheel("base 1"), wheel("base 2"), wheel("torch 1", "base"), wheel("torch 2", "base<2"))
    index.publish(wheel("torch 3", "gone"), wheel("torch 4", "gone"))
    project.configure("base\ntorch\n")
    assert held_back(project) == [
        ("4", "it needs gone, but its index has no such release"),
        ("2", "it needs base<2, which would downgrade base 2"),
    ]
