"""Warnings about a release, from its page and its source archive."""

import gc
import io
import json
import time

import pytest

from tests.sdist.sources import configure, source
from tests.support.packages import tar_of, wheel
from tests.support.server import Answer
from updater.index.source_traits import SourceTraits, read_source_traits
from updater.system.interpreters import current_platform
from updater.system.threads import parallel_map

BY_SYSTEM = "import sys\nneeds = ['a']\nif sys.platform == 'win32':\n    needs += ['b']\nsetup(install_requires=needs)"
STUB = '[build-system]\nrequires = []\nbuild-backend = "wheel_stub"\nbackend-path = ["."]\n'


def with_status(status, reason):
    def intercept(request, answer):
        if request.path != "/simple/old/":
            return None
        if answer.body.startswith(b"{"):
            page = json.loads(answer.body) | {"project-status": {"status": status, "reason": reason}}
            return Answer(200, json.dumps(page).encode())
        tags = f'<meta name="pypi:project-status" content="{status}">'
        tags += f'<meta name="pypi:project-status-reason" content="{reason}">'
        return Answer(200, tags.encode() + answer.body)

    return intercept


@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize(
    ("status", "reason", "says"),
    [
        ("archived", "", "old is archived on its index: it will get no more releases"),
        ("deprecated", "use\nnew", "old is deprecated on its index: use new"),
        ("active", "", None),
        ("unheard-of", "", None),
    ],
)
def test_the_status_of_a_project_is_reported_once(project, index, html, status, reason, says):
    index.publish(wheel("app 1.0", "old"), wheel("old 1.0"))
    index.html, index.intercept = html, with_status(status, reason)
    project.configure("app\n", python="3.11 3.12")
    expected = [("project-status", says)] if says else []
    for command in ["lock"], ["check", "--online"]:
        findings = project.findings(*command, code=0)
        assert [(finding["code"], finding["message"]) for finding in findings] == expected


@pytest.mark.parametrize("tables", ["", '[[tool.updater.dependency-metadata]]\nname = "app"\n'])
def test_a_stub_archive_is_refused_unless_it_is_accepted(project, index, tables):
    pkg_info = "Metadata-Version: 2.2\nName: app\nVersion: 1.0\n"
    index.publish(source("app 1.0", files={"pyproject.toml": STUB, "PKG-INFO": pkg_info}))
    configure(project, tables=tables)
    assert "only the stub is hashed [stub-archive]" in project.run("lock", code=1).text
    configure(project, tables=f'accept.stub-archive = ["app"]\n{tables}')
    assert project.codes("lock", code=0) == project.codes("check", code=0) == []

    configure(project, tables=tables)
    no_cache = {"XDG_CACHE_HOME": str(project.cache / "empty")}
    assert project.codes("check") == project.codes("lock", "--offline", env=no_cache) == ["stub-archive"]


@pytest.mark.parametrize("entry", ["secret-in-url = true", "foreign-file = true", "stub = true", "stub-archive = 1"])
def test_what_cannot_be_accepted(project, entry):
    project.configure("", tables=f"accept.{entry}\n")
    assert "pyproject.toml:4: error" in project.run("check", code=2).text


def test_dependencies_that_follow_the_host_are_reported_for_other_systems(project, index):
    index.publish(source("app 1.0", files={"setup.py": BY_SYSTEM}))
    platforms = [current_platform().name, "windows-x86_64"]
    configure(project, platforms=platforms)
    (finding,) = project.findings("lock")
    assert (finding["code"], len(finding["targets"])) == ("host-dependencies", 1)
    assert "windows-x86_64" in finding["targets"][0]

    configure(project, platforms=platforms, tables='[[tool.updater.dependency-metadata]]\nname = "app"\n')
    assert project.codes("lock", code=0) == []


@pytest.mark.parametrize(
    ("script", "by_system", "by_machine"),
    [
        (BY_SYSTEM, True, False),
        ("from sys import platform as p\nsetup(install_requires=['a'] if p == 'win32' else [])", True, False),
        ("WIN = os.name == 'nt'\nif WIN:\n    options['install_requires'] = ['a']\nsetup(**options)", True, False),
        ("def needs():\n    if platform.machine() == 'arm64':\n        return ['a']\nsetup(install_requires=needs())", False, True),
        ("if platform.system() == 'Linux':\n    extras['gpu'].append('a')\nsetup(extras_require=extras)", True, False),
        ("if sys.platform == 'win32':\n    flags = ['/O2']\nsetup(install_requires=['a'], flags=flags)", False, False),
        ("setup(install_requires=['a; sys_platform == \"win32\"'])", False, False),
        ("print 'Python 2'", False, False),
        ("(" * 5000, False, False),
    ],
    ids=range(9),
)  # fmt: skip
def test_what_a_setup_script_chooses_dependencies_by(script, by_system, by_machine):
    traits = read_source_traits(
        io.BytesIO(tar_of({"app-1.0/setup.py": script})), "app-1.0.tar.gz", "", with_extras=True
    )
    assert traits == SourceTraits(varies_by_system=by_system, varies_by_machine=by_machine)


@pytest.mark.parametrize(
    ("files", "varies"),
    [
        (
            {
                "setup.py": "from app.needs import NEEDS\nsetup(install_requires=NEEDS)",
                "src/app/needs.py": "NEEDS = [os.name]",
            },
            True,
        ),
        (
            {"setup.py": "import info\nsetup(install_requires=info.get())", "info.py": "def get():\n return [os.name]"},
            True,
        ),
        ({"setup.py": "import info\nsetup(install_requires=info.A)", "info.py": "A = []\nB = os.name"}, False),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "b"\nbackend-path = ["t"]', "t/b.py": "os.name"}, True),
        ({"pyproject.toml": "[project]", "setup.py": BY_SYSTEM}, False),
        ({"setup.py": "setup(extras_require={'dev': [os.name]})"}, False),
    ],
    ids=["import from", "import", "another name", "backend", "static", "extra"],
)
def test_a_choice_that_is_made_in_another_file(files, varies):
    archive = tar_of({f"app-1.0/{path}": text for path, text in files.items()})
    assert read_source_traits(io.BytesIO(archive), "app-1.0.tar.gz", "").varies_by_system == varies


def test_the_backend_of_a_stub_is_not_run(project, index):
    index.publish(source("app 1.0", files={"pyproject.toml": STUB}))
    configure(project)
    assert project.codes("lock") == ["stub-archive"]


def test_threads_can_read_scripts_while_a_collection_switches_between_them():
    archive = tar_of({"app-1.0/setup.py": "x = [[1, [2]]]\n" * 300 + BY_SYSTEM})

    def read(depth):
        return read(depth - 1) if depth else read_source_traits(io.BytesIO(archive), "app-1.0.tar.gz", "")

    def switch_threads(*_):
        time.sleep(0.0001)

    gc.callbacks.append(switch_threads)
    try:
        assert all(traits.varies_by_system for traits in parallel_map(read, range(8)))
    finally:
        gc.callbacks.remove(switch_threads)
