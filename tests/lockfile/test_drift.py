import re

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel
from tests.support.project import INPUT

LOCK = "lockfiles/requirements_lock_3_11.txt"


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "lib>=1", "socks; extra == 'proxy'", extras=["proxy"]))
    index.publish(wheel("lib 1.0"), wheel("tool 1.0"), wheel("socks 1.0"))
    project.configure("app>=1\ntool\n", python="3.11 3.12")
    project.run("lock")
    return project


def block(project, name, path=LOCK):
    return re.search(rf"(?ms)^{name}==.*?# seal \w+\n", project.read(path))[0]


def test_one_cause_in_every_lock_is_one_finding(locked):
    locked.write(INPUT, "app>=1\n\ntool<1\n")
    assert locked.run("check", code=1).stdout == snapshot("""\
lockfiles/requirements.in:3: error: tool<1 is not met: 1.0 is pinned [unmet-input]
  targets: 3.11, 3.12 on linux-x86_64
  fix: updater lock
""")


@pytest.mark.parametrize(
    ("requirements", "code"),
    [
        ("app\ntool\nnew\n", "missing-pin"),
        ("app>=2\ntool\n", "unmet-input"),
        ("app[proxy]\ntool\n", "missing-extra"),
        ("tool\n", "orphan"),
        ("app\ntool; python_version < '3.12'\n", "orphan"),
        ("app\ntool @ https://files.invalid/tool-1.0-py3-none-any.whl\n", "wrong-source"),
        (f"app\ntool --hash=sha256:{'0' * 64}\n", "wrong-hash"),
    ],
)
def test_a_changed_input(locked, requirements, code):
    locked.write(INPUT, requirements)
    assert locked.codes("check") == [code]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"python": "3.11 3.12 3.13"}, "missing-lock"),
        ({"python": "3.11"}, "leftover-lock"),
        ({"glibc": "2.31"}, "stale-settings"),
        ({"hashes": "all"}, "stale-settings"),
        ({"platforms": ["linux-x86_64", "macos-arm64"]}, "stale-settings"),
        ({"constraints": ["bounds.txt"]}, "unmet-input"),
    ],
)
def test_a_changed_configuration(locked, keys, code):
    locked.write("bounds.txt", "lib>1\nunused<1\n")
    locked.configure(**{"python": "3.11 3.12", **keys})
    assert locked.codes("check") == [code]


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda lib: lib.replace("lib==1.0", "lib==1.1"), "edited-pin"),
        (lambda lib: re.sub("sha256:.", "sha256:x", lib), "edited-pin"),
        (lambda lib: "lib==1.0\n", "edited-pin"),
        (lambda lib: "", "missing-pin"),
        (lambda lib: f"{lib}\n{lib}", "duplicate-pin"),
        (lambda lib: f"{lib}\n--extra-index-url https://evil.invalid\n", "stray-line"),
        (lambda lib: f"<<<<<<< a\n{lib}=======\n>>>>>>> b\n", "merge-conflict"),
    ],
)
def test_a_changed_lock(locked, edit, code):
    locked.replace(LOCK, block(locked, "lib"), edit(block(locked, "lib")))
    assert locked.codes("check") == [code]
    locked.run("lock", code=None)
    locked.run("lock", "--upgrade")
    locked.run("check")


def test_a_block_from_another_pythons_lock_is_not_trusted(locked):
    locked.replace(LOCK, block(locked, "app"), block(locked, "app", locked.lock_path("3.12")))
    assert locked.codes("check") == ["edited-pin"]


def test_what_is_not_drift(locked, index):
    index.publish(wheel("app 2.0"))
    locked.write(INPUT, "\ufeff# tools\r\nTOOL  # for CI\r\n\r\nApp >= 0.5\r\nlib\r\n")
    locked.write(LOCK, locked.read(LOCK).replace("\n", "\r\n"))
    before = locked.files()
    assert locked.run("check").stdout == "No drift: 2 locks, 2 targets.\n"
    locked.run("lock")
    assert locked.files() == before


def test_another_tools_lock_is_unverified_and_still_held_against_its_inputs(locked):
    locked.write(LOCK, "app==0.5\nlib==1.0\ntool==1.0\n")
    assert locked.codes("check") == ["unmet-input", "unverified"]


def test_it_opens_no_socket_starts_no_process_and_imports_little(locked):
    script = """
import sys
def forbid(event, _):
    assert not event.startswith(("socket.", "subprocess.")), event
sys.addaudithook(forbid)
from updater.cli.main import main
code = main(["check"])
print(code, [name for name in ("cyclonedx", "requests", "rich", "urllib3") if name in sys.modules])
"""
    locked.configure(python="3.11 3.12", tables="[tool.updater.bazel]\n")
    locked.run("lock")
    output, _ = locked.start(python=("-c", script)).communicate()
    assert output.splitlines()[-1] == "0 []"


def test_two_branches_that_bump_neighbouring_pins_merge_and_pass(locked, index):
    index.publish(wheel("lib 2.0"), wheel("tool 2.0"))
    locked.git("init", "--initial-branch=main")
    locked.git("add", ".")
    locked.git("commit", "-m", "start")
    for name in "lib", "tool":
        locked.git("switch", "--create", name, "main")
        locked.run("lock", "-P", name)
        locked.git("commit", "-am", name)
    locked.git("merge", "--no-edit", "lib")
    assert locked.pins() == "app==1.0 lib==2.0 tool==2.0"
    locked.run("check")


def test_a_clean_merge_that_breaks_an_edge_is_caught(locked, index):
    old = block(locked, "lib")
    index.publish(wheel("app 2.0", "lib>=2"), wheel("lib 2.0"))
    locked.run("lock", "-P", "app")
    locked.replace(LOCK, block(locked, "lib"), old)
    assert locked.codes("check") == ["unmet-edge"]


@pytest.mark.parametrize(("command", "code"), [("check", 1), ("lock", 0)])
@pytest.mark.parametrize("address", ["https://ci:{}@index.example/simple", "https://index.example/{}/simple"])
def test_a_token_in_a_stray_line_is_not_printed(locked, command, code, address):
    locked.write(LOCK, f"{locked.read(LOCK)}--extra-index-url {address.format('S3cret' * 12)}\n")
    output = locked.run(command, code=code).text
    assert "is not a pin" in output
    assert "S3cret" not in output
