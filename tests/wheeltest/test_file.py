import io
import platform
import zipfile
from dataclasses import replace

import pytest

from tests.support.native import library
from tests.support.packages import wheel, zip_of
from updater.wheeltest.checks.registry import VENV_CHECKS, WHEEL_CHECKS
from updater.wheeltest.steps import SKIPPABLE_STEPS

NO_VENV = "--skip", "lock"


def edited(package, change):
    with zipfile.ZipFile(io.BytesIO(package.data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | change
    return replace(package, data=zip_of({name: data for name, data in members.items() if data is not None}))


@pytest.mark.parametrize(
    ("change", "code", "says"),
    [
        ({"app/__init__.py": "x"}, "bad-record", "hash mismatch with RECORD"),
        ({"app/new.py": ""}, "bad-record", "not listed in RECORD: app/new.py"),
        ({"app/__init__.py": None}, "bad-record", "missing from the archive"),
        ({"../out.py": ""}, "unsafe-path", "outside the venv"),
        ({"b-1.dist-info/METADATA": ""}, "bad-archive", "2 .dist-info"),
    ],
)
def test_a_wheel_that_differs_from_its_record(wheels, change, code, says):
    wheels.test(edited(wheel("app 1.0", files={"app/__init__.py": "", "app/core.py": ""}), change), *NO_VENV, code=1)
    assert wheels.codes == [code]
    assert says in wheels.messages


@pytest.mark.parametrize(
    ("name", "code"), [("app-2.0-py3-none-any.whl", "bad-metadata"), ("app-1.0-py2.py3-none-any.whl", "renamed-wheel")]
)
def test_a_renamed_wheel(wheels, name, code):
    wheels.test(replace(wheel("app 1.0"), filename=name), code=1)
    assert wheels.codes == [code]


def test_what_could_not_run_is_skipped_and_not_passed(wheels):
    steps = wheels.test(replace(wheel("app 1.0"), data=b"not a zip"), code=1)
    assert {step["status"] for name, step in steps.items() if name != "record"} == {"skipped"}


def test_too_large_a_wheel_names_its_largest_members(wheels):
    wheels.configure(size_limit="2K")
    wheels.test(wheel("app 1.0", files={"app/__init__.py": "", "app/model.bin": bytes(5000)}), *NO_VENV, code=1)
    assert wheels.codes == ["too-large"]
    assert "4.9 KiB  app/model.bin" in wheels.messages


def test_an_undeclared_extra(wheels):
    wheels.test(wheel("app 1.0", extras=["and-cuda"]), "--extra", "cuda", *NO_VENV, code=1)
    assert "did you mean and-cuda?" in wheels.messages


@pytest.mark.parametrize(("tag", "status"), [("manylinux_2_28", "passed"), ("manylinux_2_17", "failed")])
def test_a_platform_tag_must_be_true(wheels, tag, status):
    # getrandom came with glibc 2.25.
    binary = library("#include <sys/random.h>\nlong f(void *b) { return getrandom(b, 1, 0); }")
    package = wheel("app 1.0", tag=f"py3-none-{tag}_{platform.machine()}", files={"app/core.so": binary})
    assert wheels.test(package, *NO_VENV, code=int(status == "failed"))["platform-tag"]["status"] == status


def test_a_run_that_installs_nothing_fails(wheels):
    wheels.test(wheel("app 1.0", tag="cp37-cp37m-win_amd64"), code=1)
    assert wheels.codes == ["nothing-tested"]


def test_a_wheel_with_no_code_fails_unless_that_is_allowed(wheels):
    package = wheel("app 1.0", files={"app/README.md": ""})
    wheels.test(package, *NO_VENV, code=1)
    assert wheels.codes == ["empty-wheel"]
    wheels.configure(allow_empty=True)
    assert wheels.test(package, *NO_VENV)["contents"]["status"] == "passed"


@pytest.mark.parametrize(
    ("tag", "extension", "status"),
    [
        ("cp310-abi3-macosx_11_0_arm64", "core.cpython-310-darwin.so", "failed"),
        ("cp310-abi3-macosx_11_0_arm64", "core.abi3.so", "passed"),
        ("cp312-cp312-win_amd64", "core.cp311-win_amd64.pyd", "failed"),
        ("cp312-cp312-win_amd64", "core.cp312-win_amd64.pyd", "passed"),
        ("cp313-cp313t-macosx_11_0_arm64", "core.cpython-313-darwin.so", "failed"),
        ("cp313-cp313t-macosx_11_0_arm64", "core.abi3.so", "failed"),
        ("py3-none-macosx_11_0_arm64", "core.cpython-312-darwin.so", "failed"),
        ("py3-none-macosx_11_0_arm64", "libcore.so", "passed"),
    ],
)
def test_an_extension_module_must_fit_the_tag(wheels, tag, extension, status):
    steps = wheels.test(wheel("app 1.0", tag=tag, files={f"app/{extension}": ""}), *NO_VENV, code=None)
    assert steps["contents"]["status"] == status
    assert ("wrong-abi" in wheels.codes) == (status == "failed")


def test_a_top_level_tests_package_is_a_warning(wheels):
    wheels.test(wheel("app 1.0", files={"app/__init__.py": "", "tests/__init__.py": "import pytest"}))
    assert wheels.codes == ["generic-name"]


def test_skip_takes_every_step_that_others_do_not_rely_on(wheels, project):
    names = {check.name for check in (*WHEEL_CHECKS, *VENV_CHECKS)}
    assert set(SKIPPABLE_STEPS) == names - {"record", "metadata", "extras"}
    assert "did you mean imports?" in project.run("wheel", "test", "dist", "--skip", "import", code=2).text
