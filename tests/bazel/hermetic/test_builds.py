"""The hub in real Bazel, with the index down and a mirror up."""

import json
import platform
import textwrap
from unittest.mock import ANY

import pytest

from tests.sdist.sources import needs, source, tool
from tests.support import rules_python
from tests.support.bazel import Bazel
from tests.support.native import library
from tests.support.packages import tar_of, wheel
from tests.support.project import INPUT, THIS_PYTHON
from updater.bazel.module import INCLUDE
from updater.bazel.workspace import STEPS, workspace_lines

pytestmark = [pytest.mark.tools, pytest.mark.skipif(platform.machine() != "x86_64", reason="locks for x86-64")]

OTHER_PYTHON = "3.12" if THIS_PYTHON == "3.13" else "3.13"
FLAG = "--@rules_python//python/config_settings:"
ABI = OTHER_PYTHON.replace("3.", "cp3")
FAST_TAGS = {
    "host": "py3-none-manylinux_2_17_x86_64",
    "arm": "py3-none-manylinux_2_17_aarch64",
    "musl": "py3-none-musllinux_1_2_x86_64",
    "other": f"{ABI}-{ABI}-manylinux_2_17_x86_64",
}

BUILD = """
load("@pypi//:requirements.bzl", "all_requirements", "requirement")
load("@rules_python//python:defs.bzl", "py_library", "py_test")
load(":probe.bzl", "probe")
py_library(name = "own_core", srcs = ["own/core.py"], imports = ["own"], visibility = ["//visibility:public"])
probe(
    name = "probe",
    deps = ["@pypi//chicken", "@pypi//patched", "@pypi//built"],
    wheels = ["@pypi//built:whl", "@pypi//chicken:whl"],
    data = ["@pypi//:requirements.bzl"],
)
py_test(name = "plugin_first_test", srcs = ["plugin_test.py"], deps = ["@pypi//host_plugin", "@pypi//host"])
py_test(name = "host_first_test", srcs = ["plugin_test.py"], deps = ["@pypi//host", "@pypi//host_plugin"])
py_test(name = "venv_test", srcs = ["venv_test.py"], deps = ["@pypi//schemes", "@pypi//host_plugin", "@pypi//host", "@pypi//built"])
py_test(name = "local_test", srcs = ["local_test.py"], deps = ["@pypi//unpinned"])
py_test(name = "all_test", srcs = ["all_test.py"], deps = all_requirements + ["@docs_pypi//theme"])
py_test(name = "fast_test", srcs = ["fast_test.py"], deps = [requirement("Fast")])
platform(name = "arm", constraint_values = ["@platforms//os:linux", "@platforms//cpu:aarch64"])
platform(name = "mac", constraint_values = ["@platforms//os:osx", "@platforms//cpu:aarch64"])
"""

# What genrules, type checkers and gazelle read of a package.
PROBE = """
load("@rules_python//python:py_info.bzl", "PyInfo")

def _names(files, root = ""):
    return sorted([file.path.removeprefix(root) if file.is_source else file.basename for file in files.to_list()])

def _probe(ctx):
    found = {}
    for dep in ctx.attr.deps:
        root = dep.label.workspace_root + "/site-packages/"
        found[dep.label.workspace_name.split(".")[-1]] = [_names(dep.files, root), _names(dep[PyInfo].transitive_pyi_files, root)]
    wheels = depset(ctx.files.wheels, transitive = [wheel[DefaultInfo].data_runfiles.files for wheel in ctx.attr.wheels])
    found["wheels"] = sorted([file.basename for file in wheels.to_list() if not file.is_directory])
    found["folders"] = [file.basename for file in wheels.to_list() if file.is_directory]
    output = ctx.actions.declare_file("probe.json")
    ctx.actions.write(output, json.encode(found))
    return [DefaultInfo(files = depset([output], transitive = [wheels]))]

probe = rule(_probe, attrs = {name: attr.label_list(allow_files = True) for name in ["data", "deps", "wheels"]})
"""

PLUGIN_TEST = """
import host.plugins.extra
assert (host.NAME, host.plugins.NAME, host.plugins.extra.NAME) == ("host", "plugins", "extra")
assert open(host.__file__).read() == "NAME = 'host'"
"""

VENV_TEST = """
import os, pathlib, subprocess, built, greeter, host.plugins.extra
venv = pathlib.Path(os.environ["RUNFILES_DIR"], "venv")
assert pathlib.Path(greeter.__file__).parent == venv / "site-packages" and host.NAME == "host"
assert (venv / "site-packages/host/__init__.py").read_text() == "NAME = 'host'"
assert (venv / "data/share/notes.txt").read_text() == "notes"
assert subprocess.check_output([venv / "bin/greet"], text=True) == "hello\\n"
assert subprocess.check_output([venv / "bin/script"], text=True) == "1\\n"
"""

ALL_TEST = """
import ctypes, importlib.metadata, importlib.util, os, pathlib, subprocess, sys
import built, by_path, by_url, chicken, compiled, core, egg, extra, fast, from_pth, mine, patched, pure_part, space.one, space.two, theme

assert (fast.TAG, patched.TEXT, sys.pth_has_run) == ("host", "new", True)
assert [importlib.metadata.version(name) for name in ("built", "chicken")] == ["1.0", "1.0"]
files = {file.name: pathlib.Path(file.locate()) for file in importlib.metadata.files("schemes")}
assert all(path.is_file() for path in files.values()), files
assert files["BUILD"].read_text() == "not Starlark"
assert core.OWNER == "us"
assert not importlib.util.find_spec("patched_tests") and not importlib.util.find_spec("compiled.left_out")
assert files["notes.txt"].read_text() == "notes"
assert files["script"].read_text().startswith("#!/usr/bin/env python3\\n") and os.access(files["script"], os.X_OK)
assert subprocess.check_output([sys.executable, files["script"].with_name("greet")], text=True) == "hello\\n"
import nvidia.sparse
assert ctypes.CDLL(os.path.join(nvidia.sparse.__path__[0], "lib/libsparse.so")).answer() == 42
"""

SETTINGS = """
[tool.updater.sets.docs]
input = "docs.in"
[tool.updater.bazel.packages.patched]
patches = ["//patches:fix.patch"]
build-content = 'filegroup(name = "sources", srcs = glob(["site-packages/*.py"]))'
aliases = ["sources"]
exclude = ["patched_tests"]
[tool.updater.bazel.packages.compiled]
exclude = ["**/left_*.py"]
[tool.updater.bazel.packages.core]
target = "//:own_core"
"""


def schemes_wheel():
    data = "schemes-1.0.data"
    files = {
        "greeter.py": "def main():\n    print('hello')\n",
        "schemes.pth": "more\nimport sys; sys.pth_has_run = True\n",
        "more/from_pth.py": "",
        "more/BUILD": "not Starlark",
        f"{data}/purelib/pure_part.py": "",
        f"{data}/data/share/notes.txt": "notes",
        f"{data}/headers/schemes.h": "",
        f"{data}/scripts/script": "#!python\nimport os\nprint(os.environ['IN_VENV'])\n",
        "schemes-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n",
    }
    return wheel("schemes 1.0", files=files)


def nvidia_wheel(name, content, *requires):
    files = {"nvidia/__init__.py": "", f"nvidia/{name}/__init__.py": "", f"nvidia/{name}/lib/lib{name}.so": content}
    return wheel(f"nvidia-{name} 1.0", *requires, files=files)


@pytest.fixture
def fast(index):
    """A package with a wheel for each kind of target, by the value of its TAG."""
    wheels = {name: wheel("fast 1.0", tag=tag, files={"fast.py": f"TAG = {name!r}"}) for name, tag in FAST_TAGS.items()}
    index.publish(*wheels.values())
    return wheels


@pytest.fixture
def lock(project, index, other, mirror, fast):
    """Return a function that locks a project with one package of each kind, fills the mirror, and stops the index."""
    linked = library("int answer(void) { return 42; }", "-Wl,-rpath,$ORIGIN/../../link/lib", links="liblink.so")
    index.publish(
        wheel("chicken 1.0", "egg", "extra; extra == 'more'", "absent", extras=["more"]),
        wheel("egg 1.0", "chicken", "space-one<1", files={"egg.py": "", "egg.pyi": ""}),
        wheel("core 1.0", "theme", files={"core.py": "OWNER = 'them'"}),
        wheel("host 1.0", files={"host/__init__.py": "NAME = 'host'", "host/plugins/__init__.py": "NAME = 'plugins'"}),
        wheel("host-plugin 1.0", files={"host/plugins/extra.py": "NAME = 'extra'"}),
        *(wheel(f"{name} 1.0") for name in ("extra", "theme")),
        wheel("space-one 1.0", files={"space/one.py": ""}),
        wheel("space-two 1.0", files={"space/two.py": ""}),
        wheel("patched 1.0", "core", files={"patched.py": "TEXT = 'old'\n", "patched_tests/test_it.py": ""}),
        schemes_wheel(),
        nvidia_wheel("sparse", linked, "nvidia-link"),
        nvidia_wheel("link", library("int needed;", "-Wl,-soname,liblink.so")),
        tool("backend-tool 2.0"),
        source("built 1.0", tools=["backend-tool"], runs=needs(backend_tool="2.0")),
        source(
            "compiled 1.0",
            tag="py3-none-linux_x86_64",
            built_files={"compiled/__init__.py": "", "compiled/left_out.py": ""},
        ),
    )
    local = wheel("mine 1.0")
    project.write(f"my wheels/{local.filename}", local.data)
    by_path, by_url = wheel("by-path 1.0+local"), index.publish(wheel("by-url 1.0"))
    project.write(f"built/{by_path.filename}", by_path.data)
    lines = ["-f 'my wheels'", f"./built/{by_path.filename} ; platform_machine == 'x86_64'"]
    lines.append(f"by-url @ {index.base}/files/{by_url.filename} ; python_version == '{THIS_PYTHON}'")
    names = "chicken[more] space-two patched schemes nvidia-sparse built compiled fast mine host host-plugin"
    project.write(INPUT, "\n".join([*names.split(), *lines]))
    project.write("docs.in", "theme\n")
    project.write(
        "patches/fix.patch", "--- a/patched.py\n+++ b/patched.py\n@@ -1 +1 @@\n-TEXT = 'old'\n+TEXT = 'new'\n"
    )
    project.write("BUILD.bazel", BUILD)
    project.write("probe.bzl", PROBE)
    project.write("own/core.py", "OWNER = 'us'")
    project.write("all_test.py", ALL_TEST)
    project.write("plugin_test.py", PLUGIN_TEST)
    project.write("venv_test.py", VENV_TEST)
    project.write("local_test.py", "import chicken, fast, unpinned\nprint('TAG is', fast.TAG)\n")
    project.write("fast_test.py", "import fast\nprint('TAG is', fast.TAG)\n")

    def run(bazel_settings, tables=""):
        project.configure(
            python=f"{THIS_PYTHON} {OTHER_PYTHON}",
            platforms=["linux-x86_64", "linux-aarch64", "linux-x86_64-musl"],
            allow_sdist=["built", "compiled"],
            override_dependencies=["space-one"],
            exclude_dependencies=["absent"],
            tables=f'[tool.updater.bazel]\nhermetic = true\ndefault-python = "{THIS_PYTHON}"\n'
            + f"{mirror.setting}{bazel_settings}{SETTINGS}{tables}",
        )
        project.run("lock")
        project.run("archive", "sync")
        assert project.codes("check", code=0) == []
        index.close()
        other.requests.clear()

    return run


def chosen_wheel(bazel, *flags):
    return bazel("cquery", "@pypi//fast:whl", "--output=files", *flags).strip().rpartition("/")[2]


def use_the_hub(project, other, fast, bazel):
    """What is the same in every mode."""
    assert "TAG is host" in bazel("test", "//:fast_test", "--test_output=all")
    assert [path.rpartition("/")[2] for path in other.requests if path.endswith(".whl")] == [fast["host"].filename]
    bazel("test", "//:all_test", "//:plugin_first_test", "//:host_first_test", "//:probe", "--test_output=errors")
    abi = THIS_PYTHON.replace("3.", "cp3")
    assert json.loads(next(bazel.scratch.glob("out/execroot/*/bazel-out/*/bin/probe.json")).read_text()) == {
        "chicken": [["chicken/__init__.py"], [ANY]],
        "patched": [["patched.py"], []],
        "built": [["site-packages"], ["site-packages"]],
        "wheels": [
            f"built-1.0-{abi}-{abi}-linux_x86_64.whl",
            *(f"{name}-1.0-py3-none-any.whl" for name in ("chicken", "egg", "extra", "space_one")),
        ],
        "folders": [],
    }
    assert bazel("cquery", "@pypi//patched:sources", "--output=files").endswith("/site-packages/patched.py\n")
    assert "@pypi//extra:pkg" in bazel("query", "deps(@pypi//chicken:pkg, 2)").split()

    assert chosen_wheel(bazel, "--platforms=//:arm") == fast["arm"].filename
    assert chosen_wheel(bazel, f"{FLAG}py_linux_libc=musl") == fast["musl"].filename
    refusal = bazel("build", "@pypi//fast", "--platforms=//:mac", ok=False)
    assert "fast is not locked for this Python and platform" in refusal
    refusal = bazel("build", "@pypi//compiled:whl", "--platforms=//:arm", ok=False)
    assert "compiled has compiled code, so it cannot be cross built" in refusal

    bazel("test", "//:venv_test", "--test_output=errors", f"{FLAG}venvs_site_packages=yes")
    use_local_wheels(project, bazel)
    edit_a_lock(project, bazel)


def use_local_wheels(project, bazel):
    local = "--repo_env=UPDATER_LOCAL_WHEELS=dist"
    for just_built in (
        wheel("fast 2.0", "chicken[more]>=1", "absent", files={"fast.py": "TAG = 'local'"}),
        wheel("unpinned 1.0", "fast==2.*", "colorama; os_name == 'nt'"),
        wheel("demanding 1.0", "egg>=2"),
    ):
        project.write(f"dist/{just_built.filename}", just_built.data)
    assert "TAG is local" in bazel("test", "//:local_test", "--test_output=all", local)
    assert "It needs egg>=2, but the lock has 1.0" in bazel("build", "@pypi//demanding", local, ok=False)


def edit_a_lock(project, bazel):
    """Only the hub whose lock it is stops."""
    path = project.lock_path(OTHER_PYTHON)
    project.replace(path, "egg==1.0", "egg==1.1")
    refusal = bazel("build", "//:fast_test", ok=False)
    assert f"{path} and bazel/hermetic/packages.bzl disagree about egg==1.1" in refusal
    assert "run: bazel run //bazel:lock" in refusal
    bazel("build", "@docs_pypi//theme", "//bazel:lock")
    project.replace(path, "egg==1.1", "egg==1.0")


@pytest.mark.parametrize("version", ["7.7.1", "9.0.0"])
def test_bzlmod(project, other, fast, lock, version):
    project.write("MODULE.bazel", f'module(name = "demo")\nbazel_dep(name = "platforms", version = "1")\n{INCLUDE}\n')
    lock("")
    with Bazel(version, project, rules_python.FILES) as bazel:
        use_the_hub(project, other, fast, bazel)
        assert chosen_wheel(bazel, f"{FLAG}python_version={OTHER_PYTHON}") == fast["other"].filename
        metadata = bazel("query", "--output=build", "kind('_rule', deps(@pypi//space_two))")
        assert (
            f'"pkg:pypi/space-two@1.0?file_name=space_two-1.0-py3-none-any.whl&repository_url={project.index.url}"'
            in metadata
        )


def test_workspace(project, index, other, fast, lock):
    members = {f"rules_python-1.4.1/{path}": text for path, text in rules_python.FILES.items()}
    index.files["/rules_python-1.4.1.tar.gz"] = tar_of(members)
    project.write("WORKSPACE", "\n".join(workspace_lines(STEPS)))
    lock('mode = "workspace"', f'[tool.updater.archives.rules_python]\nurl = "{index.base}/rules_python-1.4.1.tar.gz"')
    with Bazel("7.7.1", project) as bazel:
        use_the_hub(project, other, fast, bazel)
        assert chosen_wheel(bazel, f"--repo_env=HERMETIC_PYTHON_VERSION={OTHER_PYTHON}") == fast["other"].filename
        assert bazel("query", "@pypi_fast//:pkg") == "@pypi_fast//:pkg\n"


def test_a_library_with_one_shared_lock_a_login_and_free_threading(project, index, tmp_path):
    wheels = [wheel("fast 1.0", tag=f"cp313-{abi}-manylinux_2_17_x86_64") for abi in ("cp313", "cp313t")]
    index.publish(wheels, wheel("fast 0.9"))
    index.login = "user:password"
    netrc = project.write("netrc", "machine 127.0.0.1 login user password password\n")
    project.write("MODULE.bazel", 'module(name = "lib")\n')
    project.write("BUILD", 'alias(name = "whl", actual = "@pypi//fast:whl", visibility = ["//visibility:public"])')
    tables = "[tool.updater.bazel]\nhermetic = true\nlibrary = true\n"
    project.configure("fast\n", python="3.12 3.13", output="lock.txt", tables=tables)
    project.replace(
        "pyproject.toml",
        "[tool.updater.bazel]",
        '[tool.updater.sets.ft]\npython = ["3.13t"]\nhub = "pypi"\noutput = "ft.txt"\n[tool.updater.bazel]',
    )
    project.run("lock", env={"NETRC": str(netrc)})
    assert not any(b"password" in data for path, data in project.files().items() if path != "netrc")

    library_root = project.root.rename(tmp_path / "lib")
    user_module = f"""\
        bazel_dep(name = "lib")
        local_path_override(module_name = "lib", path = "{library_root}")
        bazel_dep(name = "rules_python")
    """
    project.write("MODULE.bazel", textwrap.dedent(user_module))
    with Bazel("9.0.0", project, rules_python.FILES) as bazel:

        def chosen(python, *flags):
            flags += f"{FLAG}python_version={python}", f"--repo_env=NETRC={library_root / 'netrc'}"
            return bazel("cquery", "@lib//:whl", "--output=files", *flags).strip().rpartition("/")[2]

        assert chosen("3.12") == "fast-0.9-py3-none-any.whl"
        assert chosen("3.13") == wheels[0].filename
        assert chosen("3.13", f"{FLAG}py_freethreaded=yes") == wheels[1].filename


def test_moving_a_pin_analyses_only_what_depends_on_it(project, index):
    many_files = {f"big/module_{number}.py": "" for number in range(200)}
    index.publish(wheel("big 1.0", "shared", files=many_files), wheel("shared 1.0"), wheel("leaf 1.0", "shared"))
    project.write("MODULE.bazel", f"{INCLUDE}\n")
    project.write("BUILD", 'filegroup(name = "all_packages", srcs = ["@pypi//big", "@pypi//leaf"])')
    project.configure("big\nleaf\n", tables="[tool.updater.bazel]\nhermetic = true\n")
    project.run("lock")
    with Bazel("9.0.0", project, rules_python.FILES) as bazel:
        bazel("build", "//:all_packages")
        index.publish(wheel("leaf 2.0", "shared", files={"leaf_two.py": ""}))
        project.run("lock", "-P", "leaf")
        events = bazel.scratch / "events.json"
        bazel("build", "//:all_packages", f"--build_event_json_file={events}")
        assert bazel("cquery", "@pypi//leaf", "--output=files").endswith("/leaf_two.py\n")
    metrics = next(
        event["buildMetrics"] for event in map(json.loads, events.read_text().splitlines()) if "buildMetrics" in event
    )
    assert metrics["packageMetrics"]["packagesLoaded"] == "1"
    assert int(metrics["targetMetrics"]["targetsConfigured"]) < 20
