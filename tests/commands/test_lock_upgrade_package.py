"""Which pins `lock -P` moves, given patterns or `--with-deps`."""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel


@pytest.fixture
def locked(project, index):
    names = ["gpu-blas", "gpu-fft", "leaf", "other"]
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0", "leaf"), [wheel(f"{name} 1.0") for name in names])
    project.configure("app\ngpu-blas\ngpu-fft\nother\n", python="3.11 3.12")
    project.run("lock")
    index.publish(wheel("lib 2.0", "leaf"), [wheel(f"{name} {version}.0") for name in names for version in (2, 3)])
    return project


def moved(project):
    assert project.pins("3.11") == project.pins("3.12")
    project.run("check")
    return " ".join(pin for pin in project.pins().split() if not pin.endswith("==1.0"))


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("gpu-*", "gpu-blas==3.0 gpu-fft==3.0"),
        ("GPU_*", "gpu-blas==3.0 gpu-fft==3.0"),
        ("gpu-???", "gpu-fft==3.0"),
        ("gpu-*<3", "gpu-blas==2.0 gpu-fft==2.0"),
        ("*-fft ==2.*", "gpu-fft==2.0"),
        ("other==2.*", "other==2.0"),
    ],
)
def test_a_pattern_moves_the_pins_that_it_matches(locked, argument, expected):
    locked.run("lock", "-P", argument)
    assert moved(locked) == expected


def test_a_pattern_that_matches_nothing_is_an_error(locked):
    before = locked.files()
    assert locked.run("lock", "-P", "gpu-*", "-P", "cpu-*", code=2).text == snapshot("""\
error: -P cpu-*: no lock has a package that matches [bad-input]
  fix: use one of: app, gpu-blas, gpu-fft, leaf, lib, other
""")
    assert locked.files() == before


def test_a_pattern_works_in_a_first_lock(project, index):
    index.publish(wheel("gpu-blas 1.0"))
    project.configure("gpu-blas\n")
    project.run("lock", "-P", "gpu-*")
    assert project.pins() == "gpu-blas==1.0"


def test_with_deps_moves_all_below_a_package_even_if_that_stays(locked):
    locked.run("lock", "-P", "app")
    assert moved(locked) == ""
    locked.run("lock", "-P", "app", "--with-deps")
    assert moved(locked) == "leaf==3.0 lib==2.0"


def test_with_deps_follows_the_new_release_and_not_the_old(locked, index):
    locked.write("lockfiles/requirements.in", "app\nlib\ngpu-blas\ngpu-fft\nother\n")
    index.publish(wheel("app 2.0", "other"), wheel("other 4.0", "gpu-fft", "app"))
    locked.run("lock", "-P", "a*", "--with-deps")
    assert moved(locked) == "app==2.0 gpu-fft==3.0 other==4.0"


def test_with_deps_keeps_a_bound_on_a_dependency(locked):
    locked.run("lock", "-P", "app", "-P", "leaf<3", "--with-deps")
    assert moved(locked) == "leaf==2.0 lib==2.0"


def test_with_deps_takes_a_member(locked):
    locked.write("core/pyproject.toml", '[project]\nname = "core"\nversion = "1"\ndependencies = ["lib"]\n')
    locked.write("lockfiles/requirements.in", "-e ./core\nother\n")
    assert "--with-deps" in locked.run("lock", "-P", "core", code=2).text
    locked.run("lock", "-P", "core", "--with-deps")
    assert moved(locked) == "leaf==3.0 lib==2.0"


def test_with_deps_alone_is_an_error(locked):
    assert "-P NAME" in locked.run("lock", "--with-deps", code=2).text
