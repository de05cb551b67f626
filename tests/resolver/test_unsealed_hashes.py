"""A hash that someone may have reviewed is not replaced unasked."""

import pytest

from tests.support.packages import native, wheel

LOCK = "lockfiles/requirements_lock_3_11.txt"
REVIEWED = wheel("lib 1.0", files={"lib.py": "reviewed"})


def foreign_lock(project, *files):
    project.configure("lib\n")
    project.write(LOCK, "lib==1.0" + "".join(f" --hash=sha256:{file.sha256}" for file in files) + "\n")


@pytest.mark.parametrize("lists_hashes", [True, False])
def test_another_tools_hash_that_the_index_contradicts(project, index, lists_hashes):
    index.hashes = lists_hashes
    changed = index.publish(wheel("lib 1.0"))
    foreign_lock(project, REVIEWED)
    assert project.codes("lock") == project.codes("lock", "--upgrade") == ["changed-file"]
    project.run("lock", "--accept-changed", "lib")
    assert project.hashes("lib") == {changed.sha256}


@pytest.mark.parametrize("lists_hashes", [True, False])
def test_the_hash_of_another_platforms_file_is_no_contradiction(project, index, lists_hashes):
    index.hashes = lists_hashes
    (mac,) = native("lib 1.0", "311", platform="macosx_11_0_arm64")
    index.publish(mac, native("lib 1.0", "311"))
    foreign_lock(project, mac)
    assert project.codes("lock", code=0) == []


def test_a_spare_hash_is_only_dropped(project, index):
    kept = index.publish(wheel("lib 1.0"))
    foreign_lock(project, REVIEWED, kept)
    assert project.codes("lock", code=0) == ["replaced-hash"]
    assert project.hashes("lib") == {kept.sha256}


def test_a_bots_edit_is_held_to_its_hash(project, index):
    old = index.publish(wheel("lib 0.9"))
    project.configure("lib\n")
    project.run("lock")
    index.publish(wheel("lib 1.0"))
    project.replace(LOCK, "lib==0.9", "lib==1.0")
    assert project.codes("lock", "--dry-run", code=0) == []
    project.replace(LOCK, old.sha256, REVIEWED.sha256)
    assert project.codes("lock") == ["changed-file"]


@pytest.mark.parametrize("keys", [{"hashes": "all"}, {}])
def test_what_only_the_wheel_for_a_newer_host_requires_is_locked(project, index, keys):
    index.hashes = bool(keys)
    index.publish(native("fast 1.0", "311"), native("fast 1.0", "311", "helper", platform="manylinux_2_34_x86_64"))
    index.publish(wheel("helper 1.0"))
    project.configure("fast\n", **keys)
    project.run("lock")
    assert (project.pins(), len(project.hashes("fast"))) == ("fast==1.0 helper==1.0", 2)
    project.run("check", "--online")
