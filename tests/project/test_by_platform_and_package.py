"""Settings that have one value for a platform or a package, and lists that only one input has."""

import pytest

from tests.support.packages import native, wheel

LINUX = ["linux-x86_64", "linux-aarch64"]


def test_glibc_may_differ_by_platform_and_sets_inherit_the_table(project, index):
    index.publish(native("fast 1.0", "311"))
    for cpu in "x86_64", "aarch64":
        index.publish(native("fast 2.0", "311", platform=f"manylinux_2_39_{cpu}"))
    tables = 'glibc = { linux-aarch64 = "2.39" }\n[tool.updater.sets.arm]\nplatforms = ["linux-aarch64"]\n'
    project.configure("fast\n", platforms=LINUX, tables=tables)
    project.run("lock")
    project.run("check")
    assert "# platforms: linux-x86_64 (glibc 2.28), linux-aarch64 (glibc 2.39)" in project.read(project.lock_path())
    assert (project.pins(), project.pins("lockfiles/arm_lock_3_11.txt")) == ("fast==1.0 fast==2.0", "fast==2.0")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[tool.updater.glibc]\nmacos-arm64 = "2.39"', "'macos-arm64' is not a platform with glibc"),
        ('[tool.updater.macos]\nmacos-arm64 = "new"', 'macos must be a version such as "13.0"'),
        ('[tool.updater.exclude-newer-package]\nlib = "soon"', 'lib must be a duration such as "12h", "7d" or "2w"'),
    ],
)
def test_a_wrong_entry_is_an_error_at_its_line(project, table, message):
    project.configure("", tables=f"{table}\n")
    (finding,) = project.findings("check", code=2)
    assert (finding["line"], finding["message"]) == (5, message)


def test_a_packages_own_cutoff_replaces_the_sets(project, index):
    for name in "early", "late", "usual":
        index.publish([wheel(f"{name} {year}", uploaded=f"{year}-06-01T00:00:00Z") for year in (2020, 2021, 2022)])
    tables = 'exclude-newer-package = { early = "2021-01-01", Late = "1d" }\n'
    project.configure("early\nlate\nusual\n", exclude_newer="2022-01-01", tables=tables)
    project.run("lock")
    assert project.pins() == "early==2020 late==2022 usual==2021"


def test_an_extra_or_a_group_need_be_in_only_one_input(project, index):
    index.publish(wheel("lint 1.0"), wheel("fast 1.0"))
    project.write("a/pyproject.toml", '[dependency-groups]\nlint = ["lint"]\n')
    project.write("b/pyproject.toml", '[project]\nname = "b"\noptional-dependencies.fast = ["fast"]\n')
    inputs = ["a/pyproject.toml", "b/pyproject.toml"]
    project.configure(input=inputs, extras=["fast"], groups=["lint"])
    project.run("lock")
    assert project.pins() == "fast==1.0 lint==1.0"
    project.configure(input=inputs, groups=["lnit"])
    assert "there is no dependency group 'lnit'" in project.run("lock", code=2).text
