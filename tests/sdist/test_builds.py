"""Running a backend: when it runs, what it sees, and how it ends."""

import json
import os
import select
import tarfile
from io import BytesIO

import pytest

from tests.sdist.sources import configure, source
from tests.support.packages import Package, sdist, tar_of, wheel
from tests.support.project import THIS_PYTHON
from tests.support.server import Answer

DYNAMIC_PYTHON = "Metadata-Version: 2.2\nName: app\nVersion: 1.0\nDynamic: Requires-Python\n"


def test_a_build_gets_network_and_compiler_settings_and_no_other(project, index, tmp_path):
    seen = tmp_path / "seen.json"
    index.publish(source("app 1.0", runs=f"import json; json.dump(dict(os.environ), open({str(seen)!r}, 'w'))"))
    configure(project)
    passed = {"HTTPS_PROXY": "http://proxy.invalid", "SSL_CERT_DIR": str(tmp_path), "CC": "cc -O1"}
    withheld = {"TOKEN": "made-up", "NETRC": "netrc", "PIP_INDEX_URL": index.url, "UPDATER_CLIENT_CERT": "key.pem"}
    project.run("lock", env=passed | withheld)
    environment = json.loads(seen.read_text())
    assert passed.items() <= environment.items()
    assert not withheld.keys() & environment.keys()
    assert environment["PIP_NO_INDEX"] == "1"
    assert not os.path.exists(environment["HOME"])  # noqa: PTH110


@pytest.mark.skipif(os.name != "posix", reason="uses a named pipe")
def test_a_build_ends_with_a_run_that_fails_elsewhere(project, index, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    waits = f"import time; os.write(os.open({str(pipe)!r}, os.O_WRONLY), b'started'); time.sleep(600)"
    index.publish(source("slow 1.0", runs=waits))

    def fail_once_it_builds(request, _):
        if request.path == "/simple/app/":
            select.select([reader], [], [], 30)
            return Answer(403)
        return None

    index.intercept = fail_once_it_builds
    # Each Python is solved on a thread of its own.
    requirements = 'app; python_version == "3.8"\nslow; python_version != "3.8"\n'
    configure(project, requirements, python=f"3.8 {THIS_PYTHON}", allow_sdist=["slow"])
    assert "403" in project.run("lock", code=3).text
    assert os.read(reader, 100) == b"started"
    # The pipe reaches its end when the process that writes to it is gone.
    assert select.select([reader], [], [], 30)[0]
    assert os.read(reader, 100) == b""


def test_a_step_that_takes_too_long_is_stopped(project, index, monkeypatch):
    monkeypatch.setattr("updater.sdist.backend.TIMEOUT", 0.01)
    index.publish(source("app 1.0", runs="import time; time.sleep(600)"))
    configure(project)
    assert "took over 0.01 s" in project.run("lock", code=3).text


def test_a_dynamic_requires_python_is_asked_of_the_backend(project, index):
    index.publish(source("app 1.0", requires_python=">=3.99", files={"PKG-INFO": DYNAMIC_PYTHON}))
    configure(project)
    assert "requires-python" in project.codes("lock")


def test_a_build_that_fails_only_to_confirm_requires_python_is_an_error(project, index):
    index.publish(source("app 1.0", runs="sys.exit('no compiler')", files={"PKG-INFO": DYNAMIC_PYTHON}))
    configure(project)
    assert "dependency-metadata" in project.run("lock", code=3).text


def test_a_build_is_cached_and_works_offline_only_then(project, index, tmp_path):
    count = tmp_path / "count"
    index.publish(source("app 1.0", runs=f"open({str(count)!r}, 'a').write('x')"))
    configure(project, platforms=["linux-x86_64", "macos-arm64"])
    project.run("lock", "--dry-run")
    project.run("lock", "--dry-run", "--offline")
    assert count.read_text() == "x"
    configure(project, build_constraint_dependencies=["gen<3"])
    assert "must be built" in project.run("lock", "--offline", code=3).text


def test_the_project_in_a_subdirectory_is_built_and_installed(project, index, other, tmp_path):
    index.publish(wheel("helper 1.0"))
    with tarfile.open(fileobj=BytesIO(source("app 1.0", "helper").data)) as archive:
        members = {member.name.replace("app-1.0", "repo/py"): archive.extractfile(member).read() for member in archive}
    other.files["/main.tar.gz"] = tar_of({"repo/PKG-INFO": sdist("app 0.1").metadata, **members})
    configure(project, f"app @ {other.base}/main.tar.gz#subdirectory=py\n")
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0 helper==1.0"
    project.run("venv", tmp_path / "venv")
    assert list((tmp_path / "venv").rglob("app-1.0.dist-info"))


@pytest.mark.parametrize(
    ("filename", "pkg_info", "version"),
    [("main.tar.gz", False, 'version = "1.0"'), ("main.tar.gz", True, ""), ("app-1.0.tar.gz", False, "")],
)
def test_declared_metadata_spares_the_build_of_an_archive_at_a_url(project, index, filename, pkg_info, version):
    members = {"repo/setup.py": "raise SystemExit('no compiler')"}
    if pkg_info:
        members["repo/PKG-INFO"] = "Metadata-Version: 1.0\nName: app\nVersion: 1.0\n"
    index.files[f"/{filename}"] = tar_of(members)
    declared = f'[[tool.updater.dependency-metadata]]\nname = "app"\n{version}\n'
    configure(project, f"app @ {index.base}/{filename}\n", tables=declared)
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "app==1.0"


@pytest.mark.parametrize(
    ("pyproject", "backend", "says"),
    [
        ("[build-system", "", "its pyproject.toml is not valid"),
        ("build-system = 1", "", "its pyproject.toml is not valid"),
        ('[build-system]\nrequires = "gen"', "", "must be an array of strings"),
        ('[build-system]\nrequires = ["gen =! 1"]', "", "its build requirement 'gen =! 1' is not valid"),
        ('[build-system]\nrequires = []\nbuild-backend = "absent"', "", "its backend absent cannot be imported"),
        ('[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = [".."]', "", "inside source tree"),
        (None, "import os; os._exit(0)", "its backend failed"),
        (None, "def get_requires_for_build_wheel(_): return 1", "its backend failed"),
        (None, "def get_requires_for_build_wheel(_): return ['-e .']", "is not valid"),
        (None, "def prepare_metadata_for_build_wheel(*_): return 'absent'", "its backend wrote no METADATA"),
        (None, "def prepare_metadata_for_build_wheel(*_): return None", "cannot read the dependencies"),
    ],
)
def test_a_broken_project_gets_a_message(project, index, pyproject, backend, says):
    pyproject = pyproject or '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]'
    index.publish(sdist("app 1.0", files={"pyproject.toml": pyproject, "b.py": backend}))
    configure(project)
    text = project.run("lock", code=3).text
    assert says in text
    assert "app-1.0.tar.gz" in text


def test_an_archive_with_no_project_gets_a_message(project, index):
    index.publish(Package("app", "app-1.0.tar.gz", tar_of({"app-1.0/README": ""}), ""))
    configure(project)
    assert "neither pyproject.toml nor setup.py" in project.run("lock", code=3).text
