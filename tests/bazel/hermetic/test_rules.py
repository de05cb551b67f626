"""Unit tests of the Starlark functions. Bazel evaluates them, and `packaging` says what some should return."""

import json
from itertools import product

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.support import rules_python
from tests.support.bazel import Bazel
from tests.support.project import Project
from updater.bazel.hermetic.rules import rule_files
from updater.bazel.hermetic.tables import target_name
from updater.bazel.syntax import literal
from updater.model.dependency import parse_dependency
from updater.model.markers import marker_matches
from updater.model.target import PLATFORMS, Platform, Python, Target

pytestmark = pytest.mark.tools

LINUX = "3.12/linux-x86_64"
WINDOWS = "3.12/windows-x86_64"


@pytest.fixture(scope="module")
def starlark(tmp_path_factory):
    """Return a function that calls a function of a .bzl file, once for each list of arguments."""
    project = Project(tmp_path_factory.mktemp("rules") / "project", None)
    for name, text in {**rule_files(), "BUILD": ""}.items():
        project.write(name, text)
    project.write("MODULE.bazel", 'bazel_dep(name = "rules_python")')
    with Bazel("9.0.0", project, rules_python.FILES) as bazel:

        def evaluate(file, function, *calls):
            results = ", ".join(f"{function}({', '.join(map(_argument, arguments))})" for arguments in calls)
            project.write("call/result.bzl", f'load("//:{file}", "{function}")\nRESULT = json.encode([{results}])')
            project.write("call/BUILD", 'load(":result.bzl", "RESULT")\nfilegroup(name = "result", tags = [RESULT])')
            rule = json.loads(bazel("query", "//call:result", "--output=streamed_jsonproto"))["rule"]
            return json.loads(next(each for each in rule["attribute"] if each["name"] == "tags")["stringListValue"][0])

        yield evaluate


class Struct(dict):
    """An argument that is a struct in Starlark."""


def _argument(value):
    return f"struct(**{literal(value)})" if isinstance(value, Struct) else literal(value)


def test_specifiers_agree_with_packaging(starlark):
    versions = "1 1.0.0 1.0.1 1.10 2.0 1!0.5 1.0.dev3 1.0a1 1.0-RC.2 1.0rc2.post1 1.0.post1 1.0-2 1.0.post1.dev0 v01.1"
    specifiers = ["", ">=1, <2", "==1.*", "!=1.0.*", "~=1.0", "~=1.0.0", "===1.10", "==1.0+cpu", "==1!0.*"]
    specifiers += map("".join, product(["==", "!=", "<", "<=", ">", ">="], versions.split()))
    cases = list(product([*versions.split(), "1.0+cpu", "1.0+CU12"], specifiers))
    results = dict(zip(cases, starlark("versions.bzl", "satisfies", *cases), strict=True))
    assert results == {(text, wanted): SpecifierSet(wanted).contains(text, prereleases=True) for text, wanted in cases}


def test_what_is_not_a_version_fits_nothing(starlark):
    assert starlark("versions.bzl", "satisfies", ["", ">1"], ["1.x", ">0"], ["1", ">=a"], ["1", "1"]) == [False] * 4


def test_requirements_agree_with_packaging(starlark):
    texts = [
        "A.b_c",
        "a (>=1.0, <2)",
        "a[X_y, z]~=1.0 ; os_name == 'nt'",
        "a[b] @ https://example.org/a;b.whl ; extra == 'c'",
    ]
    for text, found in zip(texts, starlark("requirements.bzl", "parse_requirement", *zip(texts)), strict=True):
        expected = parse_dependency(text)
        assert (found["name"], set(found["extras"])) == (expected.name, expected.extras)
        assert SpecifierSet(found["specifiers"]) == Requirement(text).specifier
        assert found["marker"].replace("'", '"') == expected.marker


def test_markers_agree_with_the_locks(starlark):
    markers = [
        'python_version < "3.12"',
        "'3.9'<python_version",
        'python_full_version >= "3.12.4"',
        'python_version in "3.11 3.14" or sys_platform == "win32" and platform_machine != "ARM64"',
        '(os_name == "nt" or platform_system == "Darwin") and (platform_machine not in "arm64 aarch64")',
        'platform_machine == "x86_64" and ((extra == "A_b") or implementation_name == "pypy")',
        '"linux" in sys_platform and platform_python_implementation == "CPython"',
        'sys_platform == "(or and)"',
    ]
    pythons = map(Python.parse, ["3.11", "3.12", "3.14t"])
    targets = [Target(python, Platform.named(name)) for python in pythons for name in PLATFORMS]
    cases = list(product(markers, targets, ["", "a-b"]))
    calls = [(marker, target_name(target), [extra]) for marker, target, extra in cases]
    normalized = {marker: parse_dependency(f"a; {marker}").marker for marker in markers}
    expected = [marker_matches(normalized[marker], target, extra) for marker, target, extra in cases]
    assert starlark("requirements.bzl", "marker_matches", *calls) == expected


LOCK = """\
\ufeff# A header
--find-links wheels

a[x]==1.0 ; sys_platform == "linux" \\
    --hash=sha256:aa \\
    --hash=sha256:ab
    # via b

# A comment of the user's \\
b @ https://example.org/b-2.0.tar.gz#subdirectory=b --hash=sha256:bb  # and another
./wheels/c-3.0-py3-none-any.whl \\
    --hash=sha256:cc
"""
FILES = {"a": {"sha256": "ab"}, "b": {"sha256": "bb"}}
HUB = {
    "locks": {"lock.txt": [LINUX, WINDOWS]},
    "packages": {
        "a": [{"file": "a", "marker": 'sys_platform == "linux"', "targets": [LINUX], "version": "1.0"}],
        "b": [{"file": "b", "version": "2.0"}],
        "c": [{"sha256": "cc", "version": "3.0"}],
        "elsewhere": [{"sha256": "ee", "targets": ["3.13/linux-x86_64"], "version": "1"}],
    },
}


def test_every_edit_of_a_pin_is_drift(starlark):
    edits = {
        ("\n", "\r\n"): None,
        ('a[x]==1.0 ; sys_platform == "linux"', "A==1.0.0;sys_platform=='linux'"): None,
        ("# via b", "# via c"): None,
        ("==1.0", "==1.1"): 'a[x]==1.1 ; sys_platform == "linux"',
        ("==1.0", ">=1.0"): 'a[x]>=1.0 ; sys_platform == "linux"',
        ('"linux"', '"win32"'): 'a[x]==1.0 ; sys_platform == "win32"',
        (":ab", ":ac"): 'a[x]==1.0 ; sys_platform == "linux"',
        (":bb", ":bc"): "b",
        ("b @ https", "# b @ https"): "b==2.0",
        ("--find-links wheels", "new==1.0"): "new==1.0",
        ("--find-links wheels", "<<<<<<< ours"): "<<<<<<< ours",
    }
    locks = starlark("locks.bzl", "parse_lock", *([LOCK.replace(old, new)] for old, new in edits))
    calls = [(HUB, FILES, {"lock.txt": lock}) for lock in locks]
    *found, missing = starlark("locks.bzl", "find_drift", *calls, (HUB, FILES, {}))
    assert [sentence and sentence.partition(" about ")[2] for sentence in found] == list(edits.values())
    assert missing == "lock.txt is missing"


def local(pin, *requires, tag="py3-none-any", requires_python=""):
    name, version = pin.split()
    facts = {"name": name, "version": version, "requires": requires, "requires_python": requires_python}
    return {**facts, "filename": f"{name}-{version}-{tag}.whl", "local": "path"}


def test_metadata_is_read_up_to_the_description(starlark):
    text = "Name: My_Lib\r\nVersion: 1.0\r\nrequires-dist: a;\r\n os_name == 'nt'\r\n\r\nRequires-Dist: prose\r\n"
    assert starlark("local_wheels.bzl", "parse_metadata", [text]) == [
        {"name": "my-lib", "version": "1.0", "requires": ["a; os_name == 'nt'"], "requires_python": ""}
    ]


def test_what_a_local_wheel_depends_on(starlark):
    pins = {"app": {"deps": ["old"], "extras": ["cli"], "version": "1"}, "replaced": {}}
    pins |= {name: {"extras": ["locked"], "version": "1"} for name in ("old", "lib", "click", "forced")}
    hub = {"excluded": {"nvidia-*-cu1?": [LINUX], "lib": [WINDOWS]}, "overridden": ["forced"]}
    cases = [
        ([local("app 2", "lib[locked]", "click; extra == 'cli'", "gone; extra == 'other'")], ["click", "lib"]),
        ([local("app 2", "nvidia-cublas-cu12", "forced>5", "replaced>5")], ["forced", "replaced"]),
        ([local("app 2", "app[all]; extra == 'cli'", "lib; extra == 'all'")], ["lib"]),
        ([local("app 2", "lib; extra == 'more'"), local("tool 1", "app[more]")], ["lib"]),
        ([local("app 2", "lib"), local("app 2", "click", tag="cp39-abi3-linux_x86_64")], ["click"]),
        ([local("app 2", tag="cp311-cp311-linux_x86_64")], ["old"]),
        ([local("app 2", "lib>1", "gone<3")], "It needs lib>1, but the lock has 1; gone<3, which is not locked."),
        ([local("app 2", "lib[other]")], "It needs lib[other], but that extra is not locked."),
        ([local("app 2", "lib==1"), local("lib 2")], "It needs lib==1, but the local wheel is 2."),
        ([local("app 2", requires_python=">=3.13")], "It needs Python >=3.13."),
        ([local("app 2"), local("app 3")], "has several versions"),
    ]
    results = starlark("local_wheels.bzl", "with_local_wheels", *((pins, wheels, LINUX, hub) for wheels, _ in cases))
    for (_, expected), result in zip(cases, results, strict=True):
        if isinstance(expected, str):
            assert expected in result["app"]["problem"]
        else:
            assert (result["app"]["deps"], result["app"].get("problem")) == (expected, None)


def test_a_cycle_shares_its_dependencies_and_nvidia_is_found_at_any_depth(starlark):
    edges = {"top": ["a"], "a": ["b"], "b": ["a", "c"], "c": [], "gpu": ["cuda"], "cuda": ["nvidia-x"], "nvidia-x": []}
    (links,) = starlark("plan.bzl", "links_of", [edges])
    assert (links["top"], links["c"]) == ({"deps": ["a"]}, {})
    assert (links["a"], links["b"]) == ({"cycle": ["b"], "deps": ["c"]}, {"cycle": ["a"], "deps": ["c"]})
    assert links["gpu"] == {"closure": ["cuda", "gpu", "nvidia-x"], "deps": ["cuda"], "nvidia": ["nvidia-x"]}


def test_the_plan_of_a_hub(starlark):
    packages = {
        "app": [
            {"deps": ["lib"], "file": "pypi.app", "targets": [LINUX], "version": "1"},
            {"deps": ["lib", "win"], "file": "pypi.app", "targets": [WINDOWS], "version": "1"},
        ],
        "lib": [{"deps": ["mine"], "file": "pypi.lib", "version": "1"}],
        "win": [{"file": "pypi.win", "targets": [WINDOWS], "version": "1"}],
    }
    inputs = Struct(
        files={f"pypi.{name}": {"hub": "pypi"} for name in packages} | {"docs.app": {"hub": "docs"}},
        hubs={"pypi": {"packages": packages, "targets": [LINUX, WINDOWS]}},
        local_wheels=[],
        settings={"mine": {"target": "//mine"}},
    )
    in_a_cycle = Struct(inputs, local_wheels=[local("lib 2", "app")])
    plan, local_plan = starlark("plan.bzl", "plan_hub", ["pypi", inputs], ["pypi", in_a_cycle])
    assert plan["locked"] == {"app": True, "lib": True, "win": False}
    assert plan["choices"]["mine"] == {LINUX: {"label": "//mine"}, WINDOWS: {"label": "//mine"}}
    assert {name: file["links"] for name, file in plan["files"].items()} == {
        "pypi.app": {LINUX: {"deps": ["lib"]}, WINDOWS: {"deps": ["lib", "win"]}},
        "pypi.lib": {"*": {"deps": ["mine"]}},
        "pypi.win": {"*": {}},
    }
    assert local_plan["choices"]["lib"][LINUX] == {"repository": "pypi.lib.local.py3_none_any"}
    assert local_plan["files"]["pypi.app"]["links"][LINUX] == {"cycle": ["lib"]}
    assert "pypi.lib" not in local_plan["files"]


def test_which_packages_other_wheels_may_share(starlark):
    def sizes(*paths):
        return [{f"site-packages/{path.removesuffix('!')}": 0 if path.endswith("!") else 1 for path in paths}]

    found = starlark(
        "unpack.bzl",
        "shared_packages",
        sizes("google/cloud/storage/__init__.py", "google/cloud/storage/data/x.py"),
        sizes("nvidia/__init__.py!", "nvidia/cublas/__init__.py!", "nvidia/cublas/lib.so"),
        sizes("plain/__init__.py!", "plain/module.py", "numpy.libs/x.so", "fast/__init__.abi3.so", "top.py"),
    )
    assert found == [["site-packages/google", "site-packages/google/cloud"], ["site-packages/nvidia"], []]


def test_console_scripts(starlark):
    text = "[gui_scripts]\nshow = a.b:C.run [x]\n../escape = a:b\nbare = a\n[other]\nplugin = a:b\n"
    (scripts,) = starlark("unpack.bzl", "console_scripts", [text])
    assert list(scripts) == ["bin/show"]
    assert "from a.b import C\n" in scripts["bin/show"]
    assert "sys.exit(C.run())" in scripts["bin/show"]


def test_names_of_built_wheels_and_package_urls(starlark):
    calls = [("a-b", "1.0", target) for target in ("3.14t/linux-aarch64-musl", WINDOWS)]
    names = ["a_b-1.0-cp314-cp314t-linux_aarch64.whl", "a_b-1.0-cp312-cp312-win_amd64.whl"]
    assert starlark("source_targets.bzl", "wheel_name", *calls) == names
    file = {"filename": "a-1+cpu.whl", "name": "a", "version": "1+cpu"}
    assert starlark("build_file.bzl", "package_url", [file]) == ["pkg:pypi/a@1%2Bcpu?file_name=a-1%2Bcpu.whl"]
