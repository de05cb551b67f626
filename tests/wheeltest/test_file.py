import io
import platform
import zipfile
from dataclasses import replace

import pytest

from tests.support.native import library
from tests.support.packages import wheel, zip_of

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
