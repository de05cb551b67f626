"""`updater tree`"""

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel
from tests.support.project import INPUT


@pytest.fixture
def locked(project, index):
    index.publish(
        wheel("app 1.0", "lib>=1", "web[socks]", 'colors; sys_platform == "win32"'),
        wheel("web 1.0", "lib<3", 'socks; extra == "socks"', 'unused; extra == "other"', extras=["socks", "other"]),
        wheel("lib 1.0", "leaf"),
        wheel("lib 2.0", "leaf", requires_python=">=3.12"),
        [wheel(f"{name} 1.0") for name in ("colors", "leaf", "socks", "old")],
    )
    project.configure(
        "app\nold; python_version < '3.12'\n", python="3.11 3.12", platforms=["linux-x86_64", "windows-x86_64"]
    )
    project.run("lock")
    index.requests.clear()
    return project


def test_targets_are_marked_only_where_they_differ(locked, index):
    assert locked.run("tree").text == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
app 1.0
├── colors 1.0 (windows-x86_64)
├── lib 1.0 (3.11)
│   └── leaf 1.0
├── lib 2.0 (3.12)
│   └── leaf 1.0
└── web[socks] 1.0
    ├── lib 1.0 (3.11) (*)
    ├── lib 2.0 (3.12) (*)
    └── socks 1.0 (extra: socks)
old 1.0 (3.11)

(*) What it needs is shown elsewhere.
""")
    assert locked.run("tree", "--python", "3.12", "--platform", "linux-x86_64").text == snapshot("""\
For 3.12 on linux-x86_64
app 1.0
├── lib 2.0
│   └── leaf 1.0
└── web[socks] 1.0
    ├── lib 2.0 (*)
    └── socks 1.0 (extra: socks)

(*) What it needs is shown elsewhere.
""")
    assert not index.requests


def test_inverted(locked):
    assert locked.run("tree", "LEAF", "--invert").text == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
leaf 1.0
├── lib 1.0 (3.11)
│   ├── app 1.0 (requires lib>=1)
│   │   └── lockfiles/requirements.in:1
│   └── web 1.0 (requires lib<3)
│       └── app 1.0 (requires web[socks]) (*)
└── lib 2.0 (3.12)
    ├── app 1.0 (requires lib>=1) (*)
    └── web 1.0 (requires lib<3) (*)

(*) What needs it is shown elsewhere.
""")
    assert locked.run("tree", "--invert", "--depth", "1").text == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
colors 1.0 (windows-x86_64)
└── app 1.0
leaf 1.0
├── lib 1.0 (3.11)
└── lib 2.0 (3.12)
old 1.0 (3.11)
└── lockfiles/requirements.in:2
socks 1.0
└── web[socks] 1.0
""")


def test_one_package_to_a_depth(locked):
    assert locked.run("tree", "web", "--depth", "1").text == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
web 1.0
├── lib 1.0 (3.11)
├── lib 2.0 (3.12)
└── socks 1.0 (extra: socks)
""")
    assert locked.run("tree", "--depth", "0").text == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
app 1.0
old 1.0 (3.11)
""")


def test_json_is_the_graph_of_what_is_shown(locked):
    assert locked.run("tree", "socks", "--invert", "-d", "1", "--python", "3.12", "--format", "json").json == snapshot(
        {
            "findings": [],
            "sets": [
                {
                    "set": "default",
                    "targets": ["3.12/linux-x86_64", "3.12/windows-x86_64"],
                    "packages": [
                        {
                            "id": 0,
                            "name": "socks",
                            "version": "1.0",
                            "source": "the default index",
                            "member": None,
                            "newest": None,
                            "targets": ["3.12/linux-x86_64", "3.12/windows-x86_64"],
                        },
                        {
                            "id": 1,
                            "name": "web",
                            "version": "1.0",
                            "source": "the default index",
                            "member": None,
                            "newest": None,
                            "targets": ["3.12/linux-x86_64", "3.12/windows-x86_64"],
                        },
                    ],
                    "edges": [
                        {
                            "parent": 1,
                            "input": None,
                            "child": 0,
                            "specifiers": [],
                            "extras": [],
                            "parent_extras": ["socks"],
                            "targets": ["3.12/linux-x86_64", "3.12/windows-x86_64"],
                        }
                    ],
                }
            ],
        }
    )


def test_what_cannot_be_shown(locked):
    assert "did you mean leaf?" in locked.run("tree", "leaff", code=1).text
    assert "not configured" in locked.run("tree", "--platform", "macos-arm64", code=2).text
    locked.run("tree", "--depth", "-1", code=2)
    locked.write(INPUT, "app>1\n")
    assert "The locks must be current first." in locked.run("tree", code=1).text


def test_outdated_passes_over_yanked_releases_and_pre_releases(locked, index):
    index.publish(wheel("leaf 1.5"), wheel("leaf 2.0", yanked=True), wheel("leaf 3.0rc1"), wheel("socks 1.0+cpu"))
    online = locked.run("tree", "web", "--outdated").text
    assert online == snapshot("""\
For 3.11, 3.12 on linux-x86_64, windows-x86_64
web 1.0
├── lib 1.0 (newest: 2.0) (3.11)
│   └── leaf 1.0 (newest: 1.5)
├── lib 2.0 (3.12)
│   └── leaf 1.0 (newest: 1.5)
└── socks 1.0 (extra: socks)
""")
    assert sorted(index.requests) == ["/simple/leaf/", "/simple/lib/", "/simple/socks/", "/simple/web/"]
    index.close()
    assert locked.run("tree", "web", "--outdated", "--offline").text == online


def test_outdated_asks_only_the_index_of_each_package(project, index, other):
    index.publish(wheel("corp 9.0"), wheel("local 9.0"), wheel("core 9.0"))
    other.publish(wheel("corp 1.0"))
    local = wheel("local 1.0", "core[more]")
    project.write(f"wheels/{local.filename}", local.data)
    project.write(
        "core/pyproject.toml", '[project]\nname = "core"\nversion = "1"\noptional-dependencies.more = ["corp"]\n'
    )
    tables = f'[tool.updater.indexes.private]\nurl = "{other.url}"\npackages = ["corp"]\n'
    project.configure(f"./wheels/{local.filename}\n", members=["core"], tables=tables)
    project.run("lock")
    other.publish(wheel("corp 2.0"))
    assert project.run("tree", "--outdated").text == snapshot("""\
For 3.11 on linux-x86_64
core 1 (member in core)
└── corp 1.0 (from the index private) (newest: 2.0) (extra: more)
local 1.0 (from the folder wheels)
└── core[more] 1 (member in core) (*)

(*) What it needs is shown elsewhere.
""")
    assert not index.requests


def test_each_set_has_a_tree_and_an_included_lock_keeps_its_shape(project, index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0"), wheel("tool 1.0"))
    project.write("lockfiles/dev.in", "-r requirements_lock_{python}.txt\ntool\n")
    project.configure("app\n", tables='[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n')
    project.run("lock")
    assert project.run("tree").text == snapshot("""\
For 3.11 on linux-x86_64
app 1.0
└── lib 1.0

For dev:3.11 on linux-x86_64
app 1.0
└── lib 1.0
tool 1.0
""")
    assert project.run("tree", "tool").text == snapshot("""\
For dev:3.11 on linux-x86_64
tool 1.0
""")


def test_overrides_and_exclusions_apply(project, index):
    index.publish(wheel("app 1.0", "lib<2", "gone"), wheel("lib 2.0"))
    project.configure("app\n", override_dependencies=["lib>=2"], exclude_dependencies=["gone"])
    project.run("lock")
    assert project.run("tree", "--invert").text == snapshot("""\
For 3.11 on linux-x86_64
lib 2.0
└── app 1.0 (requires lib>=2)
    └── lockfiles/requirements.in:1
""")


def test_a_cycle(project, index):
    index.publish(wheel("a 1.0", "b", 'a[x]; extra == "y"', extras="xy"), wheel("b 1.0", "a"))
    project.configure("a[y]\n")
    project.run("lock")
    assert project.run("tree").text == snapshot("""\
For 3.11 on linux-x86_64
a[y] 1.0
└── b 1.0
    └── a 1.0 (cycle)
""")
    assert project.run("tree", "--invert").text == snapshot("""\
For 3.11 on linux-x86_64
a 1.0
├── lockfiles/requirements.in:1 (requires a[y])
└── b 1.0
    └── a 1.0 (cycle)
""")


@pytest.mark.parametrize("flags", [[], ["--invert"]])
def test_the_output_grows_no_faster_than_the_graph(project, index, flags):
    """The paths through this ladder double at each step."""
    steps = 80
    for step in range(steps):
        below = [f"{side}{step + 1}" for side in "ab" if step + 1 < steps]
        index.publish([wheel(f"{side}{step} 1.0", *below) for side in "ab"])
    project.configure("a0\nb0\n")
    project.run("lock")
    rows = project.run("tree", *flags).text.splitlines()
    assert len(rows) < 5 * steps
    assert max(map(len, rows)) < 160
    assert all(any(f"{side}{step} 1.0" in row for row in rows) for step in range(steps) for side in "ab")


def test_an_empty_lock(project):
    project.configure("")
    project.run("lock")
    assert project.run("tree").text == snapshot("""\
For 3.11 on linux-x86_64
No package is locked.
""")
