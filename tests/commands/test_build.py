"""Source builds follow their tools and settings, and `updater build` makes one for everyone."""

import shutil
import subprocess
import sys

import pytest

from tests.sdist.projects import BACKEND, backend_wheel, in_venv, project_files
from tests.sdist.sources import source, tool
from tests.support.packages import sdist, wheel
from tests.support.project import THIS_PYTHON
from tests.support.server import Answer
from updater.system.interpreters import current_platform

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"
AGAINST_TENSOR = "importlib.import_module('tensor').VERSION"
MATCH_RUNTIME = 'extra-build-dependencies = { kernel = [{ requirement = "tensor", match-runtime = true }] }\n'
ON_GLIBC = pytest.mark.skipif(current_platform().runtime != "glibc", reason="needs a Linux host with glibc")


@pytest.fixture(autouse=True)
def tools(index):
    index.publish(backend_wheel(), tool("tensor 2.6"), tool("tensor 2.7"))


def kernel(version="1.0", files=None, **options):
    pin = f"kernel {version}"
    return sdist(pin, files={**project_files(pin, **options), **(files or {}), "PKG-INFO": wheel(pin).metadata})


def configure(project, requirements="kernel\n", **keys):
    keys = {"python": THIS_PYTHON, "platforms": [current_platform().name], "allow_sdist": ["kernel"], **keys}
    project.configure(requirements, **keys)


def seen(project):
    project.run("venv", ".venv")
    return in_venv(project, "load('kernel_build').SEEN")


def files_of_kernel(project):
    return sorted(file.name for pin in project.lock(THIS_PYTHON).pins_named("kernel") for file in pin.files)


def test_a_tool_that_is_a_pin_has_its_version_everywhere(project, index):
    index.publish(kernel(tools=["tensor"], records=AGAINST_TENSOR))
    for version, other in ("2.7", "2.6"), ("2.6", "2.7"):
        configure(project, f"kernel\ntensor=={version}\n", tables=HERMETIC)
        project.run("lock")
        project.run("check")
        assert seen(project) == version
        assert f"tensor-{other}" not in project.read("lockfiles/downloads.lock")
        project.run("wheelhouse", version)
        assert [path.name for path in (project.root / version).glob("tensor*")] == [
            f"tensor-{version}-py3-none-any.whl"
        ]
    assert "Up to date" in project.run("venv", ".venv").stdout


def test_a_build_that_cannot_take_the_pin_is_named_and_with_match_runtime_refused(project, index):
    index.publish(kernel(tools=["tensor>=2.7"]))
    configure(project, "kernel\ntensor==2.6\n")
    for command in "lock", "check":
        assert "kernel 1.0 is built with tensor>=2.7, and runs with tensor 2.6" in project.run(command).text
    configure(project, "kernel\ntensor==2.6\n", tables=MATCH_RUNTIME)
    assert project.codes("lock") == ["build-tool-differs"]
    configure(project, "kernel\n", tables=MATCH_RUNTIME)
    assert "the lock has none" in project.run("lock", code=1).text


def test_the_hub_names_a_pin_that_another_tool_rules_out(project, index):
    index.publish(kernel(tools=["helper"]), wheel("helper 1.0", "tensor>=2.7"))
    configure(project, "kernel\ntensor==2.6\n", tables=HERMETIC)
    for command in "lock", "check":
        assert "kernel 1.0 is built with tensor 2.7, and runs with tensor 2.6" in project.run(command).text


def test_variables_and_settings_reach_the_build_and_a_change_builds_again(project, index):
    index.publish(kernel(records="os.environ['MODE'] + config_settings['size']"))
    for mode, size in ("a", "1"), ("b", "1"), ("b", "2"):
        tables = f'extra-build-variables.kernel.MODE = "{mode}"\nconfig-settings-package.kernel.size = "{size}"\n'
        configure(project, tables=tables + HERMETIC)
        project.run("check", code=1)
        project.run("lock")
        assert seen(project) == mode + size
        assert f'"MODE": "{mode}"' in project.read("bazel/hermetic/packages.bzl")


def test_a_change_of_variables_reads_dynamic_dependencies_again(project, index, tmp_path):
    log = tmp_path / "log"
    index.publish(source("kernel 1.0", runs=f"open({str(log)!r}, 'a').write(os.environ['MODE'])"))
    for mode in "ab":
        configure(project, tables=f'extra-build-variables.kernel.MODE = "{mode}"\n')
        project.run("lock")
    assert log.read_text() == "ab"


def test_locked_tools_do_not_depend_on_the_path(project, index):
    backend = "import shutil\ndef get_requires_for_build_wheel(settings=None):\n    return [] if shutil.which('git') else ['tensor']\n"
    package = source("kernel 1.0", files={"backend.py": backend, "PKG-INFO": wheel("kernel 1.0").metadata})
    index.publish(package)
    configure(project, tables=HERMETIC)
    project.run("lock")
    assert "tensor-2.7" in project.read("lockfiles/downloads.lock")


def test_a_built_wheel_takes_the_place_of_the_source_on_this_hosts_targets_only(project, index):
    index.publish(kernel(records="os.urandom(8).hex()"))
    other_platform = "windows-arm64"
    configure(project, platforms=[current_platform().name, other_platform], tables=HERMETIC)
    project.run("lock")
    as_source = project.files()
    assert "built wheel" in project.run("build", "kernel").stdout
    assert files_of_kernel(project) == ["kernel-1.0-py3-none-any.whl", "kernel-1.0.tar.gz"]
    built = project.files()
    for command in "check", "check --online", "lock", "lock -U", "lock --refresh", "build kernel":
        project.run(*command.split())
        assert project.files() == built
    first = seen(project)
    shutil.rmtree(project.root / ".venv")
    assert seen(project) == first
    assert "built from kernel-1.0.tar.gz" in project.run("why", "kernel").stdout

    shutil.rmtree(project.root / ".venv")
    project.run("build", "--remove", "kernel")
    assert project.files() == as_source


@pytest.mark.parametrize("change", ["tool", "variable", "constraint", "release"])
def test_check_says_to_build_again(project, index, change):
    index.publish(kernel(tools=["tensor"], records=AGAINST_TENSOR))
    configure(project, "kernel\ntensor==2.6\n")
    project.run("lock")
    project.run("build", "kernel")
    if change == "tool":
        configure(project, "kernel\ntensor==2.7\n")
    elif change == "release":
        index.publish(kernel("2.0", tools=["tensor"], records=AGAINST_TENSOR))
        configure(project, "kernel>=2\ntensor==2.6\n")
    else:
        setting = {
            "variable": 'extra-build-variables.kernel.A = "1"',
            "constraint": 'build-constraint-dependencies = ["maker>1"]',
        }
        index.publish(wheel("maker 2.0", files={"maker.py": BACKEND}))
        configure(project, "kernel\ntensor==2.6\n", tables=setting[change] + "\n")
        assert "updater build kernel" in project.run("check", code=1).text
    project.run("lock")
    assert "updater build kernel" in project.run("check").text
    assert not list((project.root / "lockfiles/wheels").rglob("*.whl"))
    project.run("build", "kernel")
    assert project.findings("check", code=0) == []
    assert seen(project) == ("2.7" if change == "tool" else "2.6")


def test_the_wheel_goes_to_a_mirror_that_takes_uploads(project, index, other, tmp_path):
    index.publish(kernel())
    bucket = tmp_path / "bucket"

    def serve(request, _):
        file = bucket / request.path.lstrip("/")
        return Answer(200, file.read_bytes()) if file.is_file() else Answer(404)

    other.intercept = serve
    configure(project, tables=HERMETIC + f'mirrors = [{{ url = "{other.base}", upload = "{bucket.as_posix()}" }}]\n')
    project.run("lock")
    project.run("build", "kernel")
    (pin,) = project.lock(THIS_PYTHON).pins
    assert pin.source.url == f"{other.base}/sha256/{pin.files[0].sha256}/kernel-1.0-py3-none-any.whl"
    assert not (project.root / "lockfiles/wheels").exists()
    assert project.findings("check", code=0) == []
    assert seen(project) == "None"


@ON_GLIBC
def test_a_compiled_wheel_gets_a_true_tag_that_fits_the_projects_glibc(project, index, tmp_path):
    # arc4random has the symbol version 2.36.
    if current_platform().min_version < (2, 36):
        pytest.skip("needs glibc 2.36")
    (tmp_path / "random.c").write_text("#include <stdlib.h>\nunsigned pick(void) { return arc4random(); }\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "libpick.so", "random.c"], cwd=tmp_path, check=True)
    machine = current_platform().machine
    index.publish(
        kernel(tag=f"py3-none-linux_{machine}", files={"src/libpick.so": (tmp_path / "libpick.so").read_bytes()})
    )
    configure(project)
    project.run("lock")
    before = project.files()
    assert "or raise glibc" in project.run("build", "kernel", code=1).text
    assert project.files() == before

    configure(project, glibc="2.36")
    project.run("lock")
    project.run("build", "kernel")
    assert files_of_kernel(project) == [f"kernel-1.0-py3-none-manylinux_2_36_{machine}.whl"]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--isolated",
        "--dry-run",
        "--no-index",
        "--require-hashes",
        "-r",
    ]
    subprocess.run([*install, project.lock_path(THIS_PYTHON)], cwd=project.root, check=True, capture_output=True)


def test_a_wheel_that_needs_more_than_the_lock_has_is_refused(project, index):
    index.publish(
        sdist("kernel 1.0", files={**project_files("kernel 1.0", "tensor"), "PKG-INFO": wheel("kernel 1.0").metadata})
    )
    configure(project)
    project.run("lock")
    assert "requires tensor, and the lock has none" in project.run("build", "kernel", code=1).text


def test_only_a_source_package_can_be_built(project):
    configure(project, "tensor\n")
    project.run("lock")
    assert "is locked as a wheel on every target" in project.run("build", "tensor", code=2).text
    assert "did you mean tensor" in project.run("build", "tensr", code=2).text
