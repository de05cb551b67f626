"""Unpacking source archives, whatever is in them."""

import io
import os
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.packages import tar_of, zip_of
from updater.sdist.errors import BuildError
from updater.sdist.unpack import unpack_project

PROJECT = {"app-1.0/setup.py": "", "app-1.0/sub/pyproject.toml": ""}


def unpack(data, folder, filename="app-1.0.tar.gz", subdirectory=""):
    return unpack_project(io.BytesIO(data), filename, subdirectory, folder / "source")


def tar_with(**fields):
    """A project, and one more member with these fields."""
    odd = tarfile.TarInfo("app-1.0/odd")
    for name, value in fields.items():
        setattr(odd, name, value)
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("app-1.0/setup.py"))
        archive.addfile(odd)
    return out.getvalue()


@pytest.mark.parametrize(
    ("members", "subdirectory", "found"),
    [
        (PROJECT, "", "app-1.0"),
        (PROJECT, "sub", "app-1.0/sub"),
        ({"./app-1.0/setup.py": "", "._app-1.0": ""}, "", "app-1.0"),
        ({"setup.py": "", "app/__init__.py": ""}, "", "."),
    ],
)
@pytest.mark.parametrize(("pack", "filename"), [(tar_of, "a.tar.gz"), (zip_of, "a.zip")])
def test_the_project_is_found(tmp_path, pack, filename, members, subdirectory, found):
    assert unpack(pack(members), tmp_path, filename, subdirectory) == tmp_path / "source" / found


@pytest.mark.parametrize("subdirectory", ["absent", "../..", "setup.py", "a" * 5000], ids=lambda text: text[:10])
def test_a_wrong_subdirectory_is_named(tmp_path, subdirectory):
    with pytest.raises(BuildError, match="it has no subdirectory"):
        unpack(tar_of(PROJECT), tmp_path, subdirectory=subdirectory)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "../outside"},
        {"type": tarfile.SYMTYPE, "linkname": "../../outside"},
        {"type": tarfile.LNKTYPE, "linkname": "app-1.0/absent"},
        {"type": tarfile.FIFOTYPE},
        {"name": "app-1.0/setup.py/below"},
        {"name": "app-1.0/" + "long" * 100},
        {"mtime": 10**30},
    ],
    ids=lambda fields: str(fields)[:40],
)
def test_a_member_that_cannot_be_unpacked_safely_is_refused(tmp_path, fields):
    with pytest.raises(BuildError, match="it cannot be unpacked"):
        unpack(tar_with(**fields), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize(("pack", "filename"), [(tar_of, "a.tar.gz"), (zip_of, "a.zip")])
def test_an_archive_over_the_size_limit_is_refused(tmp_path, monkeypatch, pack, filename):
    for module in "sdist.unpack", "index.distributions":
        monkeypatch.setattr(f"updater.{module}.MAX_UNPACKED_SIZE", 9)
    with pytest.raises(BuildError, match="over the limit"):
        unpack(pack({"setup.py": "ten bytes."}), tmp_path, filename)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_script_in_a_zip_stays_executable(tmp_path):
    script = zipfile.ZipInfo("configure")
    script.external_attr = 0o755 << 16
    out = io.BytesIO(zip_of({"setup.py": ""}))
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr(script, "")
    assert os.access(unpack(out.getvalue(), tmp_path, "a.zip") / "configure", os.X_OK)


@settings(max_examples=150)
@given(st.sampled_from(["a.tar.gz", "a.zip"]), st.data())
def test_a_damaged_archive_unpacks_or_is_refused(tmp_path_factory, filename, data):
    content = bytearray(zip_of(PROJECT) if filename.endswith(".zip") else tar_of(PROJECT))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    folder = tmp_path_factory.mktemp("damaged")
    try:
        assert unpack(bytes(content), folder, filename).is_relative_to(folder)
    except BuildError as error:
        assert str(error).startswith("it ")
