"""`mirror-interpreters`, with the two forms of rules_python's table."""

import hashlib

import pytest

from tests.bazel.settings import calls
from tests.support.packages import tar_of

INTERPRETER = tar_of({"python/bin/python3": ""})
SHA256 = hashlib.sha256(INTERPRETER).hexdigest()
LINUX = "x86_64-unknown-linux-gnu"
PATH = f"20250317/cpython-3.11.10+20250317-{LINUX}-install_only.tar.gz"
TEMPLATE = "20250317/cpython-{python_version}+20250317-{platform}-{build}.tar.gz"


def tables(base_url, release):
    """3.11.9 comes last as text, and is not the newest."""
    versions = f"DEFAULT_RELEASE_BASE_URL = {base_url!r}\n"
    if release == "2.3.2":
        manifest = f"{SHA256}  {PATH}\n{'0' * 64}  {PATH.replace('3.11.10', '3.11.9')}\n"
        return {"python/versions.bzl": versions, "python/private/runtimes_manifest.txt": manifest}
    entries = {
        version: {"url": TEMPLATE, "sha256": {LINUX: sha256}, "strip_prefix": "python"}
        for version, sha256 in {"3.11.10": SHA256, "3.11.9": "0" * 64}.items()
    }
    return {"python/versions.bzl": f"{versions}TOOL_VERSIONS = {entries!r}\n"}


def configure(project, index, mirror, release, members):
    path = f"/rules_python-{release}.tar.gz"
    index.files[path] = tar_of({f"rules_python-{release}/{name}": text for name, text in members.items()})
    settings = f'rules-python = "{release}"\nmirror-interpreters = true\nhermetic = true\n{mirror.setting}'
    archive = f'[tool.updater.archives.rules_python]\nurl = "{index.base}{path}"\n'
    project.configure("", tables=f"[tool.updater.bazel]\n{settings}{archive}")


@pytest.mark.parametrize("release", ["1.4.1", "2.3.2"])
def test_an_interpreter_is_overridden_once_a_mirror_has_it(project, index, other, mirror, release):
    for spelling in PATH, PATH.replace("+", "%2B"):
        index.files[f"/{spelling}"] = INTERPRETER
    configure(project, index, mirror, release, tables(index.base, release))
    project.run("lock")
    assert calls(project, "python.single_version_platform_override") == []

    project.run("archive", "sync")
    (override,) = calls(project, "python.single_version_platform_override")
    assert (override["python_version"], override["platform"], override["sha256"]) == ("3.11.10", LINUX, SHA256)
    assert [url.startswith(f"{other.base}/sha256/{SHA256}/") for url in override["urls"]] == [True, False]
    project.run("archive", "verify")
    index.close()
    assert project.codes("check", code=0) == []


def test_a_table_that_cannot_be_read_is_an_error_at_the_setting(project, index, mirror):
    configure(project, index, mirror, "2.3.2", {"python/versions.bzl": "TOOL_VERSIONS = compute()"})
    (error,) = project.findings("lock", code=2)
    assert (error["path"], error["line"]) == ("pyproject.toml", 6)
    assert "has no table of interpreters" in error["message"]
