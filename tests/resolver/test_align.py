import pytest
from inline_snapshot import snapshot

from tests.support.packages import native, wheel


@pytest.fixture
def apart(project, index):
    index.publish(
        wheel("a 1.0"), wheel("a 2.0"), wheel("a 3.0"), wheel("b 1.0"), wheel("b 2.0", requires_python=">=3.12")
    )
    index.publish(native("c 1.0", "311"), native("c 2.0", "312"))
    project.configure("a\nb\nc\n", python="3.11 3.12")
    project.write(project.lock_path("3.11"), "a==1.0\nb==1.0\nc==1.0\n")
    project.write(project.lock_path("3.12"), "a==2.0\nb==2.0\nc==2.0\n")
    project.run("lock")
    return project


def test_differences_with_no_cause_go_and_the_rest_are_explained(apart):
    assert apart.run("lock", "--align").stdout == snapshot("""\
note: no one version of c fits every target [unaligned]
  1.0, and not 2.0: it has no wheel (3.11 on linux-x86_64)
  2.0, and not 1.0: it has no wheel (3.12 on linux-x86_64)
  targets: 3.11, 3.12 on linux-x86_64

1 downgraded, 1 upgraded
  b  downgraded  2.0 -> 1.0 (3.12)  [major, aligned]
  a  upgraded    1.0 -> 2.0 (3.11)  [major, aligned]

lockfiles/requirements_lock_3_11.txt  3.11  linux-x86_64  3 pins  written
lockfiles/requirements_lock_3_12.txt  3.12  linux-x86_64  3 pins  written
""")
    assert (apart.pins("3.11"), apart.pins("3.12")) == ("a==2.0 b==1.0 c==1.0", "a==2.0 b==1.0 c==2.0")


def test_the_setting_holds_through_an_upgrade(apart):
    apart.configure(python="3.11 3.12", align=True)
    apart.run("lock", "--upgrade")
    assert apart.pins("3.12") == "a==3.0 b==1.0 c==2.0"
    apart.run("check")
