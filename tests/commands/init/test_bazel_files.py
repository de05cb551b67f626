"""What `init` reads from a project's Bazel files, and the edits that it prints for them."""

import pytest
from inline_snapshot import snapshot

from tests.bazel.settings import calls
from tests.support.packages import native, tar_of, wheel

EXTENSIONS = """\
python = use_extension("@rules_python//python/extensions:python.bzl", "python")
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
"""
MODULE = f'bazel_dep(name = "rules_python", version = "1.7.0")\n{EXTENSIONS}'
ONE_HUB = """\
python.toolchain(python_version = "3.11")
pip.parse(hub_name = "deps", python_version = "3.11", requirements_lock = "//:lock.txt"{})
use_repo(pip, "deps")
"""


@pytest.fixture(autouse=True)
def lock(project, adoption, installed_from_git):
    project.write("requirements.in", "alpha\n")
    project.write("lock.txt", adoption.compiled("alpha==1.0"))
    project.write("BUILD", "")


def messages(report, code):
    return [f"{found['path']}: {found['message']}" for found in report["findings"] if found["code"] == code]


def test_hubs_and_pythons_are_read_through_include_variables_and_comprehensions(project, index, adoption):
    wheels = native("fast 1.0", "311 312")
    index.publish(wheels)
    project.write("requirements.in", "fast\n")
    project.write("lock.txt", adoption.compiled("fast==1.0"))
    project.write("docs/requirements.in", "beta\n")
    project.write("docs/lock.txt", adoption.compiled("beta==1.0", via="-r docs/requirements.in"))
    project.write("MODULE.bazel", 'include("//tools:python.MODULE.bazel")\n')
    project.write(
        "tools/python.MODULE.bazel",
        f"""{MODULE}
VERSIONS = ["3.11", "3.12"]
[python.toolchain(python_version = version, is_default = version == VERSIONS[-1]) for version in VERSIONS]
[pip.parse(hub_name = "deps", python_version = version, requirements_lock = "//:lock.txt") for version in VERSIONS]
pip.parse(hub_name = "site", python_version = "3.12", requirements_lock = "//docs:lock.txt")
use_repo(pip, "deps", "site")
""",
    )
    adoption.complete()
    assert project.hashes("fast", "lock.txt") == {file.sha256 for file in wheels}
    assert calls(project, "python.defaults") == [{"python_version": "3.12"}]
    hubs = [(call["hub_name"], call["python_version"]) for call in calls(project, "pip.parse")]
    assert hubs == [("deps", "3.11"), ("deps", "3.12"), ("site", "3.12")]
    assert calls(project, "bazel_dep") == []
    assert project.read("tools/python.MODULE.bazel") == snapshot(
        'bazel_dep(name = "rules_python", version = "1.7.0")\n'
    )


def test_bazels_python_wins_over_the_header(project, adoption):
    command = "uv pip compile requirements.in --python-version 3.12"
    project.write("lock.txt", adoption.compiled("alpha==1.0", command=command))
    project.write("MODULE.bazel", MODULE + ONE_HUB.format(""))
    report = adoption.complete()
    assert adoption.settings["python"] == ["3.11"]
    assert messages(report, "disagreement") == snapshot(
        ["lock.txt: this was made for Python 3.12, but Bazel reads it for 3.11, which is followed"]
    )


def test_the_attributes_and_package_settings_of_a_hub_pass_through(project, adoption):
    attributes = """,
    extra_pip_args = ["--no-compile"],
    extra_hub_aliases = {"alpha": ["headers"]},
    whl_modifications = {"@mods//:alpha.json": "alpha"},
"""
    more = """
pip.whl_mods(hub_name = "mods", whl_name = "alpha", additive_build_content = 'filegroup(name = "headers")')
pip.override(file = "alpha-1.0-py3-none-any.whl", patches = ["//:fix.patch"], patch_strip = 1)
use_repo(pip, "mods")
"""
    project.write("fix.patch", "")
    hub = ONE_HUB.format(attributes).replace('"3.11")', '"3.11", configure_coverage_tool = True)', 1)
    project.write("MODULE.bazel", MODULE + hub + more)
    adoption.complete()
    assert adoption.settings["bazel"] == snapshot(
        {
            "mode": "bzlmod",
            "rules-python": "1.7.0",
            "default-python": "3.11",
            "updater": "@hermetic_updater//:updater",
            "hub": "deps",
            "packages": {
                "alpha": {
                    "aliases": ["headers"],
                    "build-content": 'filegroup(name = "headers")',
                    "patches": ["//:fix.patch"],
                    "patch-strip": 1,
                }
            },
            "toolchain": {"configure_coverage_tool": True},
            "pip-parse": {"extra_pip_args": ["--no-compile"]},
        }
    )
    assert project.read("MODULE.bazel") == snapshot("""\
bazel_dep(name = "rules_python", version = "1.7.0")

bazel_dep(name = "hermetic_updater")
git_override(
    module_name = "hermetic_updater",
    commit = "c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0",
    remote = "https://git.example/updater",
)

include("//bazel:updater.MODULE.bazel")
""")


def test_the_target_that_wrote_the_lock_names_its_inputs_and_is_removed(project, adoption):
    project.write("lock.txt", adoption.compiled("alpha==1.0", "beta==1.0", via="nothing"))
    project.write("more.in", "beta\n")
    project.write("MODULE.bazel", MODULE + ONE_HUB.format(""))
    project.write(
        "BUILD",
        'load("@rules_python//python:pip.bzl", "compile_pip_requirements")\n\n'
        'compile_pip_requirements(name = "x", srcs = ["requirements.in", "more.in"], requirements_txt = "lock.txt")\n\n'
        'filegroup(name = "kept")\n',
    )
    adoption.complete()
    assert adoption.settings["input"] == ["requirements.in", "more.in"]
    assert project.read("BUILD").strip() == 'filegroup(name = "kept")'


def test_a_workspace_gets_the_generated_steps(project, other, adoption):
    other.files["/rules_python-1.4.1.tar.gz"] = tar_of({"rules_python-1.4.1/WORKSPACE": ""})
    project.write("versions.bzl", 'PYTHON = "3.11"\n')
    project.write(
        "WORKSPACE",
        f"""\
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("//:versions.bzl", "PYTHON")
http_archive(name = "rules_python", strip_prefix = "rules_python-1.4.1", url = "{other.base}/rules_python-1.4.1.tar.gz")
load("@rules_python//python:repositories.bzl", "py_repositories", "python_register_toolchains")
py_repositories()
python_register_toolchains(name = "python", python_version = PYTHON)
load("@rules_python//python:pip.bzl", "pip_parse")
pip_parse(name = "deps", requirements_lock = "//:lock.txt", python_interpreter_target = "@python_host//:python")
load("@deps//:requirements.bzl", "install_deps")
install_deps()
""",
    )
    adoption.complete()
    assert (adoption.settings["bazel"]["mode"], adoption.settings["bazel"]["hub"]) == ("workspace", "deps")
    assert project.read("WORKSPACE") == snapshot("""\
load("//bazel:python_repositories.bzl", "python_repositories")

python_repositories()
load("@rules_python//python:repositories.bzl", "py_repositories")
py_repositories()

load("//bazel:python_toolchains.bzl", "python_toolchains")

python_toolchains()

load("//bazel:python_hubs.bzl", "python_hubs")

python_hubs()

load("//bazel:python_packages.bzl", "python_packages")

python_packages()
""")


def test_with_an_old_rules_python_only_the_locks_are_adopted(project, adoption):
    module = MODULE.replace("1.7.0", "0.22.0") + ONE_HUB.format("")
    project.write("MODULE.bazel", module)
    report = adoption.complete()
    assert "bazel" not in adoption.settings
    assert (project.read("MODULE.bazel"), project.pins("lock.txt")) == (module, "alpha==1.0")
    assert messages(report, "not-adopted") == snapshot(
        [
            "MODULE.bazel: only the locks are adopted, and the hubs and toolchains stay as they are: rules_python 0.22.0 is too old (the oldest is 0.26.0)"
        ]
    )


def test_a_file_that_cannot_be_read_is_named_and_init_goes_on(project, adoption):
    project.write("MODULE.bazel", f'include("//:broken.MODULE.bazel")\n{MODULE}{ONE_HUB.format("")}')
    project.write("broken.MODULE.bazel", "x = (\n")
    report = adoption.run("init", "--format", "json").json
    assert "broken.MODULE.bazel" in [finding["path"] for finding in report["findings"]]
    assert adoption.settings["output"] == "lock.txt"


def test_the_default_of_a_variable_in_an_index_is_followed(project, index, other, adoption):
    other.publish(*index.projects["alpha"].values())
    attributes = f', envsubst = ["MIRROR"], extra_pip_args = ["--index-url=${{MIRROR:-{other.url}}}"]'
    project.write("MODULE.bazel", MODULE + ONE_HUB.format(attributes))
    adoption.complete()
    assert adoption.settings["index"] == other.url
    assert f"--index-url=${{MIRROR:-{other.url}}}" in calls(project, "pip.parse")[0]["extra_pip_args"]


@pytest.mark.parametrize("has_lock", [True, False])
def test_the_hermetic_hub_is_chosen_where_pip_parse_would_build_wrong(project, index, adoption, has_lock):
    index.publish(wheel("nvidia-a 1.0", "nvidia-b"), wheel("nvidia-b 1.0"))
    project.write("requirements.in", "nvidia-a\n")
    project.write("lock.txt", adoption.compiled("nvidia-a==1.0", "nvidia-b==1.0"))
    project.write("MODULE.bazel", MODULE + ONE_HUB.format(", timeout = 900") * has_lock)
    if not has_lock:
        (project.root / "lock.txt").unlink()
    report = adoption.complete()
    assert adoption.settings["bazel"]["hermetic"]
    assert "accept" not in adoption.settings
    (reason,) = [guess for guess in report["guesses"] if guess.startswith("hermetic = true")]
    assert ("NVIDIA" in reason) == has_lock
    assert any("carried over: timeout" in message for message in messages(report, "not-adopted")) == has_lock
