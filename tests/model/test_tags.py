import pytest
from packaging import tags

from updater.model.release import File, wheels_for
from updater.model.target import PLATFORMS, Platform, Python, Target
from updater.system.interpreters import current_platform


def target(python, platform):
    return Target(Python.parse(python), Platform.named(platform))


@pytest.mark.parametrize(
    ("python", "platform", "tags", "installs"),
    [
        ("3.11", "linux-x86_64", "py2.py3-none-any", True),
        ("3.11", "linux-x86_64", "py312-none-any", False),
        ("3.11", "linux-x86_64", "cp38-abi3-manylinux1_x86_64", True),
        ("3.11", "linux-x86_64", "cp312-abi3-manylinux1_x86_64", False),
        ("3.11", "linux-x86_64", "cp311-cp311-manylinux_2_34_x86_64.manylinux2014_x86_64", True),
        ("3.11", "linux-x86_64", "cp311-cp311-manylinux_2_31_x86_64", False),
        ("3.11", "linux-x86_64", "cp311-cp311-musllinux_1_1_x86_64", False),
        ("3.11", "linux-x86_64", "pp311-pypy311_pp73-manylinux2014_x86_64", False),
        ("3.11", "musl", "cp311-cp311-manylinux2014_x86_64", False),
        ("3.14t", "linux-x86_64", "cp39-abi3-manylinux2014_x86_64", False),
        ("3.14t", "linux-x86_64", "cp314-cp314-manylinux2014_x86_64", False),
        ("3.7", "linux-aarch64", "cp37-cp37m-manylinux2014_aarch64", True),
        ("3.11", "macos-arm64", "cp311-cp311-macosx_10_9_universal2", True),
        ("3.11", "macos-arm64", "cp311-cp311-macosx_10_9_x86_64", False),
        ("3.11", "macos-arm64", "cp311-cp311-macosx_14_0_arm64", False),
        ("3.11", "windows-x86_64", "cp311-cp311-win32", False),
    ],
)
def test_what_installs(python, platform, tags, installs):
    assert (target(python, platform).rank(tags) is not None) == installs


@pytest.mark.parametrize("platform", PLATFORMS)
def test_ranks_follow_packagings_own_order(platform):
    own = target("3.13", platform)
    places = list(own.platform.tags())
    supported = [*tags.cpython_tags((3, 13), ["cp313"], places), *tags.compatible_tags((3, 13), "cp313", places)]
    ranks = [own.rank(str(tag)) for tag in dict.fromkeys(supported)]
    assert ranks == sorted(set(ranks))


def test_this_hosts_platforms_are_in_an_installers_order():
    ours = list(current_platform().tags())
    theirs = list(tags.platform_tags())
    assert [tag for tag in ours if tag in theirs] == theirs


def test_wheels_rank_by_tag_and_then_by_build_number():
    names = [
        "a-1-cp311-abi3-manylinux1_x86_64.whl",
        "a-1-10-py3-none-any.whl",
        "a-1-9-py3-none-any.whl",
        "a-1-py3-none-any.whl",
    ]
    ranked = wheels_for(target("3.11", "linux-x86_64"), [File(name, "") for name in sorted(names)])
    assert [file.name for file in ranked] == names
