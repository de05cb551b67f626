"""What Bazel could build before `init --apply`, it can build after it."""

import ast

import pytest
from inline_snapshot import snapshot

from tests.bazel.settings import calls
from tests.support.packages import tar_of, wheel

PIP = 'use_extension("@rules_python//python/extensions:pip.bzl", "pip"'
PYTHON = 'use_extension("@rules_python//python/extensions:python.bzl", "python"'
DEV = ", dev_dependency = True"
COMPILE = """\
load("@rules_python//python:pip.bzl", "compile_pip_requirements")

compile_pip_requirements(
    name = "pins",
    src = "requirements.in",
    requirements_txt = "lock.txt",
)
"""


def module(head="", *, release="1.8.5", python="", pip="", attributes="", tail=""):
    return f"""{head}
bazel_dep(name = "rules_python", version = "{release}")
python = {PYTHON}{python})
python.toolchain(python_version = "3.11")
pip = {PIP}{pip})
pip.parse(hub_name = "deps", python_version = "3.11", requirements_lock = "//:lock.txt"{attributes})
use_repo(pip, "deps")
{tail}"""


@pytest.fixture(autouse=True)
def before(project, adoption, installed_from_git):
    project.write("requirements.in", "alpha\n")
    project.write("lock.txt", adoption.compiled("alpha==1.0"))
    project.write("BUILD", COMPILE)
    project.write("MODULE.bazel", module())


def apply(adoption):
    report = adoption.run("init", "--apply", "--format", "json").json
    adoption.run("check")
    return report


def said(report):
    findings = [finding for finding in report["findings"] if finding["code"] == "not-adopted"]
    return [f"{finding['path']}:{finding['line']}: {finding['message']}" for finding in findings]


def bound_names(project):
    statements = ast.parse(project.read("MODULE.bazel")).body
    return [node.targets[0].id for node in statements if isinstance(node, ast.Assign)]


@pytest.mark.parametrize("head", ["", 'module(name = "lib", version = "1")'])
def test_apply_gives_what_the_three_steps_give(project, adoption, head):
    project.write("MODULE.bazel", module(head))
    start = project.files()
    adoption.complete()
    by_hand = project.files()
    for path in by_hand.keys() - start.keys():
        (project.root / path).unlink()
    for path, content in start.items():
        project.write(path, content)
    assert apply(adoption)["next"] == []
    assert project.files() == by_hand


def test_apply_changes_nothing_if_the_lock_fails(project, adoption):
    (project.root / "lock.txt").unlink()
    project.write("requirements.in", "alpha>5\n")
    start = project.files()
    adoption.run("init", "--apply", code=1)
    assert project.files() == start


def test_apply_keeps_line_ends_and_writes_nothing_in_a_dry_run(project, adoption):
    project.write("MODULE.bazel", module('module(name = "lib", version = "1")').replace("\n", "\r\n").encode())
    start = project.files()
    assert "Would write" in adoption.run("init", "--apply", "--dry-run").text
    assert project.files() == start
    apply(adoption)
    content = (project.root / "MODULE.bazel").read_bytes()
    assert content.count(b"\n") == content.count(b"\r\n") > 10


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("MODULE.bazel", module('module(name = "lib", version = "0.0.0")')),
        ("MODULE.bazel", module('module(name = "lib", compatibility_level = 1)')),
        ("MODULE.bazel", module('module(name = "lib")', tail=f'bazel_dep(name = "lint", version = "1"{DEV})')),
        ("MODULE.bazel", module('module(name = "rules_x")')),
        (".bcr/source.template.json", "{}"),
        ("examples/one/MODULE.bazel", 'bazel_dep(name = "lib")'),
        (".bazelversion", "7.1.2"),
    ],
)
def test_a_module_that_cannot_include_gets_a_block(project, adoption, path, text):
    project.write("MODULE.bazel", module('module(name = "lib")'))
    project.write(path, text)
    apply(adoption)
    assert "include(" not in project.read("MODULE.bazel")
    assert calls(project, "pip.parse", "MODULE.bazel")[0]["hub_name"] == "deps"


def test_a_block_binds_no_name_that_the_module_still_has(project, adoption):
    tail = 'use_repo(python, "python_versions")\noverride_repo(pip, other = "deps")\n'
    project.write("MODULE.bazel", module('module(name = "lib", version = "1")', tail=tail))
    apply(adoption)
    assert bound_names(project) == ["python", "pip", "updater_python", "updater_pip"]


@pytest.mark.parametrize(("python", "toolchain"), [("", "python.toolchain"), (DEV, "dev_python.toolchain")])
def test_a_dev_dependency_stays_one_and_so_does_what_is_none(project, adoption, python, toolchain):
    project.write("MODULE.bazel", module('module(name = "lib")', python=python, pip=DEV))
    apply(adoption)
    text = project.read("MODULE.bazel")
    assert adoption.settings["bazel"]["dev-dependency"]
    assert f"dev_pip = {PIP}{DEV})" in text
    assert (text.count(".toolchain("), text.count(f"\n{toolchain}(")) == (1, 1)

    adoption.run("python", "add", "3.12")
    assert calls(project, "dev_python.toolchain", "MODULE.bazel")[-1] == {"python_version": "3.12"}
    assert calls(project, "dev_python.defaults", "MODULE.bazel") == [{"python_version": "3.11"}]


def test_only_the_hub_that_was_a_dev_dependency_is_one(project, adoption):
    project.write("docs/requirements.in", "beta\n")
    project.write("docs/lock.txt", adoption.compiled("beta==1.0", via="-r docs/requirements.in"))
    tail = f"""tools = {PIP}{DEV})
tools.parse(hub_name = "docs", python_version = "3.11", requirements_lock = "//docs:lock.txt")
use_repo(tools, "docs")
"""
    project.write("MODULE.bazel", module('module(name = "lib")', tail=tail))
    apply(adoption)
    hubs = [calls(project, f"{variable}.parse", "MODULE.bazel") for variable in ("pip", "dev_pip")]
    assert [[call["hub_name"] for call in tags] for tags in hubs] == [["deps"], ["docs"]]


def test_names_that_are_in_use_stand_for_the_generated_targets(project, adoption):
    project.write("tools/repin", "#!/bin/sh\nbazel run //:pins.update\nbazel run //other:pins.run\n")
    project.write(".github/workflows/ci.yml", "run: bazel test //:pin${{ matrix.s }}_test\n")
    project.write("renovate.json", '{"commands": ["bazel run pins.update"]}')
    project.write("tools/BUILD", '# //:pins.run\nfilegroup(name = "x", srcs = ["//:requirements.in", ":pins"])\n')
    project.write("tools/macro.bzl", 'NAME = ":{}.test"\n')
    project.write("examples/MODULE.bazel", "")
    project.write("examples/README.md", "bazel run //:pins.run")
    assert said(apply(adoption)) == snapshot(
        [
            """\
BUILD:3: //:pins.update now stands for //bazel:lock. It is named in
renovate.json:1
tools/repin:2\
""",
            """\
BUILD:3: //:pins_test now stands for //bazel:check. It is named in
.github/workflows/ci.yml:1\
""",
        ]
    )
    assert project.read("BUILD") == snapshot("""\
alias(
    name = "pins.update",
    actual = "//bazel:lock",
)

test_suite(
    name = "pins_test",
    tests = ["//bazel:check"],
)

filegroup(
    name = "pins_files",
    srcs = ["requirements.in"],
)
""")


def test_a_writer_in_a_macro_or_with_an_unknown_output_goes_too(project, adoption):
    project.write(
        "pins.bzl",
        'load("@rules_python//python:pip.bzl", "compile_pip_requirements", "whl_filegroup")\n'
        'load("@chosen//:lock.bzl", "LOCK")\n\n'
        "def pins(name):\n"
        '    compile_pip_requirements(name = name, src = "requirements.in", requirements_txt = LOCK)\n'
        '    whl_filegroup(name = "other")\n',
    )
    project.write("BUILD", 'load(":pins.bzl", "pins")\n\npins(name = "requirements")\n')
    project.write("README.md", "Run `bazel run //:requirements.update`.\n")
    apply(adoption)
    assert project.read("pins.bzl") == snapshot("""\
load("@rules_python//python:pip.bzl", "whl_filegroup")

def pins(name):
    whl_filegroup(name = "other")
""")
    assert project.read("BUILD") == snapshot("""\
load(":pins.bzl", "pins")

pins(name = "requirements")

alias(
    name = "requirements.update",
    actual = "//bazel:lock",
)
""")


def test_the_drift_test_stays_where_bazel_cannot_build_the_tool(project, adoption, install):
    install({"url": "https://files.example/updater.whl", "archive_info": {}})
    report = apply(adoption)
    assert project.read("BUILD") == COMPILE
    assert [finding["fix"] for finding in report["findings"] if finding["path"] == "BUILD"] == snapshot(
        [
            """\
add to MODULE.bazel
  bazel_dep(name = "hermetic_updater")
  git_override(
      module_name = "hermetic_updater",
      commit = "COMMIT",
      remote = "URL",
  )
run
  updater lock
then delete the targets at BUILD:3\
"""
        ]
    )


def test_the_drift_test_is_replaced_where_only_the_locks_are_adopted(project, adoption):
    project.write("MODULE.bazel", module(attributes=", patched_in = 1"))
    start = project.read("MODULE.bazel")
    adoption.complete()
    assert adoption.settings["bazel"]["hub"] is False
    assert project.read("MODULE.bazel").startswith(start)
    assert "include(" not in project.read("MODULE.bazel")
    assert "compile_pip_requirements" not in project.read("BUILD")
    assert calls(project, "updater_test", "bazel/BUILD.bazel")[0]["tool"] == "@hermetic_updater//:updater"
    assert not (project.root / "bazel/updater.MODULE.bazel").exists()


def test_a_hub_stays_if_a_repository_of_one_of_its_wheels_is_imported(project, adoption):
    project.write("MODULE.bazel", module(tail='use_repo(pip, "deps_311_alpha")\n'))
    assert "@deps_311_alpha would get another name" in said(apply(adoption))[0]
    assert calls(project, "pip.parse", "MODULE.bazel")


def test_gazelles_manifest_gets_its_step(project, adoption):
    project.write("py/BUILD", 'gazelle_python_manifest(name = "manifest", requirements = "//:lock.txt")\n')
    assert apply(adoption)["afterwards"] == ["bazel run //py:manifest.update"]


def test_a_change_of_all_requirements_is_named(project, index, adoption):
    index.publish(wheel("shell 1.0", 'beta; sys_platform == "linux"'))
    project.write("requirements.in", "shell\n")
    project.write("lock.txt", adoption.compiled("shell==1.0", "beta==1.0"))
    project.write("app/BUILD", 'load("@deps//:requirements.bzl", "all_requirements")\n')
    assert said(apply(adoption)) == snapshot(
        ["app/BUILD:1: all_requirements of @deps has what every platform needs, so it loses beta"]
    )


@pytest.mark.parametrize("lock", ["lock.txt", "uv.lock"])
def test_a_lock_that_another_rule_set_parses_is_left_alone(project, adoption, lock):
    project.write("uv.lock", "version = 1\n")
    project.write(
        "MODULE.bazel", f'x = use_extension("@other_rules//:x.bzl", "x")\nx.parse(locks = {{"//:{lock}": ""}})\n'
    )
    (error,) = adoption.refusal()
    assert (error["path"], error["line"]) == ("MODULE.bazel", 2)
    assert error["message"].endswith(f"@other_rules parses these locks itself, so they are left as they are\n{lock}")


def test_a_hub_that_must_go_on_reading_uv_lock_stops_init(project, adoption):
    project.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\ndependencies = []\n')
    project.write("uv.lock", 'version = 1\n[[package]]\nname = "p"\nversion = "1"\nsource = { virtual = "." }\n')
    text = module(release="2.3.2", attributes=", patched_in = 1")
    project.write("MODULE.bazel", text.replace('requirements_lock = "//:lock.txt"', 'uv_lock = "//:uv.lock"'))
    assert "@deps reads uv.lock" in adoption.refusal()[0]["message"]


@pytest.fixture
def workspace(project, other):
    other.files["/rules_python-1.4.1.tar.gz"] = tar_of({"rules_python-1.4.1/WORKSPACE": ""})
    (project.root / "MODULE.bazel").unlink()
    text = f"""\
http_archive(name = "rules_python", strip_prefix = "rules_python-1.4.1", url = "{other.base}/rules_python-1.4.1.tar.gz")
python_register_toolchains(name = "python311", python_version = "3.11")
pip_parse(name = "deps", requirements_lock = "//:lock.txt", python_interpreter_target = "@python311_host//:python")
load("@deps//:requirements.bzl", "install_deps")
install_deps()
"""
    project.write("WORKSPACE", text)
    return text


def test_a_workspaces_toolchain_keeps_its_name(project, adoption, workspace):
    apply(adoption)
    assert calls(project, "python_register_toolchains", "bazel/python_toolchains.bzl")[0]["name"] == "python311"
    assert (
        calls(project, "pip_parse", "bazel/python_hubs.bzl")[0]["python_interpreter_target"]
        == "@python311_host//:python"
    )


def test_a_workspace_stays_if_a_file_names_one_of_several_toolchains(project, adoption, workspace):
    project.write("WORKSPACE", workspace + 'python_register_toolchains(name = "again", python_version = "3.11")\n')
    project.write("tools/BUILD", 'load("@again//:defs.bzl", "py_test")\n')
    assert said(apply(adoption))[-1].startswith("tools/BUILD:1: only the locks are adopted")
    assert "bazel" not in adoption.settings


@pytest.mark.parametrize("text", [module(), 'module(name = "app")\n'])
def test_a_workspace_beside_a_module_stays_as_it_is(project, adoption, workspace, text):
    project.write("MODULE.bazel", text)
    apply(adoption)
    assert project.read("WORKSPACE") == workspace
    assert project.pins("lock.txt") == "alpha==1.0"


def test_the_generated_targets_are_skipped_in_that_workspace(project, adoption, workspace):
    project.write("MODULE.bazel", module())
    apply(adoption)
    assert calls(project, "updater_test", "bazel/BUILD.bazel")[0]["target_compatible_with"] == "ONLY_WITH_BZLMOD"


def test_a_library_on_an_old_rules_python_keeps_pip_parse_and_its_default(project, adoption):
    project.write("MODULE.bazel", module('module(name = "lib", version = "1")', release="1.1.0"))
    apply(adoption)
    assert "hermetic" not in adoption.settings["bazel"]
    assert calls(project, "python.toolchain", "MODULE.bazel")[0]["is_default"]


def test_a_hub_that_stays_must_not_lose_the_index_in_its_lock(project, index, adoption):
    project.write("lock.txt", f"--index-url {index.url}\n" + project.read("lock.txt"))
    project.write("MODULE.bazel", module(attributes=", patched_in = 1"))
    (error,) = adoption.refusal()
    assert (error["path"], error["line"]) == ("lock.txt", 1)
    project.write("MODULE.bazel", module(attributes=f', patched_in = 1, extra_pip_args = ["-i", "{index.url}"]'))
    apply(adoption)


def test_another_lock_that_installs_a_folder_is_left_alone(project, adoption):
    project.write("core/pyproject.toml", '[project]\nname = "core"\nversion = "1"\ndependencies = []\n')
    project.write("test.in", "-r requirements.in\n-e ./core\n")
    text = "-e ./core\n" + adoption.compiled("alpha==1.0", via="-r test.in")
    project.write("test.txt", text)
    project.write("BUILD", 'pip_compile(name = "x", requirements_in = "test.in", requirements_txt = "test.txt")\n')
    assert "would no longer get '-e ./core'" in said(apply(adoption))[0]
    assert project.read("test.txt") == text


def test_a_vendored_requirements_bzl_keeps_its_hub_and_gets_its_step(project, adoption, workspace):
    project.write("WORKSPACE", workspace.replace("@deps//:requirements.bzl", "//:requirements.bzl"))
    project.write("requirements.bzl", "def install_deps():\n    pass\n")
    project.write("BUILD", 'genrule(name = "copy", srcs = ["@deps//:requirements.bzl"])\n')
    copy, hub = said(apply(adoption))
    assert copy == "BUILD:1: this copies the requirements.bzl of @deps, in which the hashes will change"
    assert hub.endswith("the packages of @deps are not declared by its own install_deps")
