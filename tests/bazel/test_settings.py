"""The settings that are passed on to rules_python."""

import pytest

from tests.bazel.settings import MODULE, WORKSPACE_HUBS, bzlmod, calls, lock_offline, workspace
from tests.support.packages import native, sdist, wheel
from tests.support.project import INPUT

pytestmark = pytest.mark.usefixtures("packages")

MY_LIB = """\
[tool.updater.bazel.packages.My_Lib]
build-content = 'filegroup(name = "headers") # \\ ""\"'
aliases = ["headers", "pkg"]
"""
CONTENT = 'filegroup(name = "headers") # \\ """'
PATCHES = '[tool.updater.bazel.packages.c]\npatches = ["//third_party:c.patch"]\n'


def test_a_set_names_its_hub_or_has_none(project):
    sets = '[tool.updater.sets.docs]\nhub = "Site-Deps"\n[tool.updater.sets.old]\nhub = false\npython = ["3.7"]\n'
    project.write("MODULE.bazel", 'module(name = "lib")\n')
    assert lock_offline(project, sets + bzlmod("1.7.0", "library = true")) == []
    assert [call["hub_name"] for call in calls(project, "pip.parse", "MODULE.bazel")] == ["lib_pypi", "lib_Site-Deps"]
    assert calls(project, "use_repo", "MODULE.bazel") == [{"pypi": "lib_pypi", None: {"Site-Deps": "lib_Site-Deps"}}]
    assert calls(project, "python.toolchain", "MODULE.bazel") == [{"python_version": "3.11"}]


def test_a_library_can_keep_the_global_name_of_its_hub(project):
    project.write("MODULE.bazel", 'module(name = "lib")\n')
    tables = bzlmod("1.7.0", 'library = true\nhub = "lib_deps"\npip-parse.hub-name = "lib_deps"\n')
    lock_offline(project, "[tool.updater.sets.docs]\n" + tables)
    hub_names = [call["hub_name"] for call in calls(project, "pip.parse", "MODULE.bazel")]
    assert hub_names == ["lib_deps", "lib_docs_lib_deps"]


def test_sets_share_a_hub_by_python_and_by_platform(project):
    sets = '[tool.updater.sets.new]\nhub = "pypi"\npython = ["3.12"]\n'
    sets += '[tool.updater.sets.win]\nhub = "pypi"\nplatforms = ["windows-x86_64"]\n'
    lock_offline(project, sets + bzlmod("1.7.0"), platforms=["linux-x86_64", "macos-arm64"])
    old, new = calls(project, "pip.parse")
    assert old["requirements_by_platform"] == {
        "//lockfiles:requirements_lock_3_11.txt": "linux_x86_64,osx_aarch64",
        "//lockfiles:win_lock_3_11.txt": "windows_x86_64",
    }
    assert (new["hub_name"], new["requirements_lock"]) == ("pypi", "//lockfiles:new_lock_3_12.txt")


@pytest.mark.parametrize(
    ("python", "reason"), [("3.11", "both have Python 3.11 on linux-x86_64"), ("3.11.9", "both Python 3.11 and 3.11.9")]
)
def test_sets_that_overlap_cannot_share_a_hub(project, python, reason):
    project.configure(tables=f'[tool.updater.sets.docs]\nhub = "pypi"\npython = ["{python}"]\n' + bzlmod("1.7.0"))
    (finding,) = project.findings("lock")
    assert (finding["code"], finding["line"]) == ("bazel-name", 5)
    assert reason in finding["message"]


@pytest.mark.parametrize("release", ["1.3.0", "1.7.0"])
def test_the_default_python_can_be_left_to_the_users_files(project, release):
    lock_offline(project, bzlmod(release, "default-python = false"), python="3.11 3.12")
    assert "default" not in project.read(MODULE)


def test_attributes_are_merged_with_the_generated_ones(project, index):
    index.publish(wheel("d 1.0"))
    settings = """\
pip-parse = { extra_pip_args = ["--no-compile"], timeout = 9, experimental-requirement-cycles.mine = ["B", "d", "x"] }
toolchain = { register_coverage_tool = true }
"""
    docs = "[tool.updater.sets.docs]\npip-parse.quiet = false\n"
    lock_offline(project, docs + bzlmod("1.7.0", settings), requirements="a\nd\n")
    main, own = calls(project, "pip.parse")
    assert main["extra_pip_args"] == [f"--index-url={index.url}", "--no-compile"]
    assert main["experimental_requirement_cycles"] == {"a": ["a", "b", "d"]}
    assert (main["timeout"], own.get("timeout"), own["quiet"]) == (9, None, False)
    assert calls(project, "python.toolchain") == [{"configure_coverage_tool": True, "python_version": "3.11"}]


@pytest.mark.parametrize(("release", "key"), [("0.31.0", "my-lib"), ("1.7.0", "my_lib")])
def test_build_content_in_bzlmod(project, index, release, key):
    index.publish(wheel("my-lib 1.0"))
    lock_offline(project, bzlmod(release) + MY_LIB.partition("aliases")[0], requirements="my-lib\n")
    assert calls(project, "pip.whl_mods") == [
        {"additive_build_content": CONTENT, "hub_name": "updater_whl_mods", "whl_name": "my-lib"}
    ]
    assert calls(project, "pip.parse")[0]["whl_modifications"] == {"@updater_whl_mods//:my-lib.json": key}


def test_package_settings_in_a_workspace(project, index):
    index.publish(wheel("my-lib 1.0"))
    project.write("third_party/c.BUILD", "# one\n")
    settings = 'toolchain.configure-coverage-tool = true\npackages.c.build-content-file = "//third_party:c.BUILD"\n'
    lock_offline(project, workspace("1.4.1", settings) + MY_LIB, requirements="my-lib\nc\n")
    assert calls(project, "pip_parse", WORKSPACE_HUBS)[0]["extra_hub_aliases"] == {"my_lib": ["headers"]}
    contents = [call["additive_build_content"] for call in calls(project, "package_annotation", WORKSPACE_HUBS)]
    assert contents == ["# one\n", CONTENT]
    assert "register_coverage_tool = True" in project.read("bazel/python_toolchains.bzl")
    project.write("third_party/c.BUILD", "# two\n")
    assert "bazel-drift" in project.codes("check")


def test_every_locked_wheel_of_a_package_is_patched(project, index):
    wheels = native("c 2.0", "311 312")
    index.publish(*wheels)
    project.write("third_party/c.patch", "")
    assert lock_offline(project, bzlmod("1.7.0") + PATCHES, python="3.11 3.12") == []
    assert calls(project, "pip.override") == [
        {"file": file.filename, "patch_strip": 1, "patches": ["//third_party:c.patch"]} for file in wheels
    ]
    assert "third_party/BUILD.bazel" in project.files()


def test_patches_that_bazel_would_skip_are_refused(project, index):
    index.publish(sdist("c 2.0"))
    findings = lock_offline(project, bzlmod("1.7.0") + PATCHES, code=1, allow_sdist=["c"])
    assert any("not applied where it is built from source" in finding["message"] for finding in findings)
    project.write(INPUT, "c<2\n")
    project.write("MODULE.bazel", 'module(name = "lib")\n')
    (finding,) = lock_offline(project, bzlmod("1.7.0", "library = true\n") + PATCHES, code=1)
    assert finding["code"] == "bazel-ignored-setting"


def test_settings_of_a_package_that_is_not_locked_get_a_warning(project):
    (finding,) = lock_offline(project, bzlmod("1.7.0", 'packages.cc.aliases = ["x"]\n'))
    assert (finding["code"], finding["line"], finding["fix"]) == ("bazel-unused-setting", 6, "did you mean c?")


@pytest.mark.parametrize(
    ("tables", "fix"),
    [
        (workspace("1.4.1") + PATCHES, "remove the patches of c"),
        (bzlmod("0.26.0") + PATCHES, 'set rules-python = "0.27.0"'),
        (workspace("0.40.0") + MY_LIB, 'set rules-python = "1.0.0"'),
        (bzlmod("0.37.0") + MY_LIB, 'set rules-python = "0.38.0"'),
        (bzlmod("1.3.0", 'pip-parse.simpleapi_skip = ["c"]'), 'set rules-python = "1.4.0"'),
        (bzlmod("2.1.0", "pip-parse.experimental_target_platforms = []"), "remove experimental_target_platforms"),
        (bzlmod("1.7.0", 'toolchain.base_url = "x"'), "remove base_url"),
    ],
)
def test_what_the_release_or_the_mode_cannot_do_is_an_error(project, tables, fix):
    (finding,) = lock_offline(project, tables, code=1)
    assert (finding["code"], finding["fix"]) == ("rules-python", fix)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('pip-parse.requirements_lock = "x"', "is generated from output"),
        ('pip-parse."a b" = 1', "has no attribute"),
        ("pip-parse.quite = true", "did you mean quiet?"),
        ("pip-parse.timeout = 1.5", "whole number"),
        ("toolchain.is_default = true", "is generated from default-python"),
        ('packages.c.patches = ["c.patch"]', "not a full label"),
        ('packages.c.aliases = ["a\\"b"]', "names of targets"),
        ('packages.c = { build-content = "", build-content-file = "//:x" }', "not both"),
        ("packages = { a-b = {}, a_b = {} }", "two spellings"),
        ("hub = false\nhermetic = true", "no set has a hub"),
        ('toolchain.name = "a b"', "cannot have this name"),
    ],
)
def test_a_bad_setting_is_refused_at_its_line(project, setting, message):
    project.configure(tables=bzlmod("1.7.0", setting))
    text = project.run("lock", code=2).text
    assert "pyproject.toml:6" in text
    assert message in text


def test_a_bazel_dep_in_an_included_file_is_not_repeated(project):
    project.write("MODULE.bazel", 'include("//tools:a.MODULE.bazel")\ninclude("//bazel:updater.MODULE.bazel")\n')
    project.write("tools/a.MODULE.bazel", 'include("//tools:a.MODULE.bazel")\ninclude("//tools:py/b.MODULE.bazel")\n')
    project.write("tools/py/b.MODULE.bazel", 'bazel_dep(\n    name = "rules_python",\n    version = "1.6.0",\n)\n')
    (finding,) = lock_offline(project, bzlmod("1.7.0"), code=1)
    assert (finding["code"], finding["path"]) == ("rules-python-differs", "tools/py/b.MODULE.bazel")
    lock_offline(project, bzlmod("1.6.0"))
    assert "bazel_dep" not in project.read(MODULE)
    project.write("tools/py/b.MODULE.bazel", "")
    project.run("lock")
    project.run("check")
    assert "bazel_dep" in project.read(MODULE)


def test_a_bazel_dep_in_a_comprehension_is_not_repeated(project):
    project.write("MODULE.bazel", '[bazel_dep(name = n, version = v) for n, v in [("rules_python", "1.7.0")]]\n')
    assert lock_offline(project, bzlmod("1.7.0")) == []
    assert "bazel_dep" not in project.read(MODULE)
    project.write("MODULE.bazel", "\nbazel_dep(\n")
    assert "MODULE.bazel:2" in project.run("lock", code=2).text


def test_the_users_own_toolchain_and_hub_cannot_stand_beside_the_generated_ones(project):
    own = """\
py = use_extension("@rules_python//python/extensions:python.bzl", "python")
[py.toolchain(python_version = version) for version in ["3.11", "3.12"]]
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(hub_name = "pypi", python_version = "3.11")
pip.parse(hub_name = "other", python_version = "3.11")
"""
    project.write("MODULE.bazel", own)
    lock_offline(project, bzlmod("1.7.0"))
    assert project.codes("check", code=0) == []
    project.write("MODULE.bazel", own + 'include("//bazel:updater.MODULE.bazel")\n')
    findings = project.findings("check", code=0)
    assert [(finding["code"], finding["line"]) for finding in findings] == [("bazel-setup", 2), ("bazel-setup", 4)]
