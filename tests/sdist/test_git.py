"""Git requirements: a commit becomes a source archive in the workspace."""

import base64
import json
import re
import shutil
import tarfile

import pytest

from tests.sdist.projects import backend_wheel, commit, git, in_venv, project_files
from tests.support.packages import wheel
from tests.support.project import INPUT, THIS_PYTHON, Project
from tests.support.server import Answer


@pytest.fixture
def repository(tmp_path, index):
    index.publish(backend_wheel(), wheel("lib 1.0"), wheel("shapes 99"))
    return tmp_path / "repository"


def configure(project, line, **keys):
    project.configure(f"{line}\n", **{"python": THIS_PYTHON, "allow_sdist": ["shapes"], **keys})


def locked_commit(project, path=THIS_PYTHON):
    return project.lock(path).pins_named("shapes")[0].commit


def archives(project):
    return sorted(path.name for path in (project.root / "lockfiles/sources").iterdir())


def test_a_branch_moves_only_when_it_is_upgraded_and_git_is_then_not_needed(project, index, repository):
    first = commit(repository, project_files("shapes 1.0", "lib"))
    configure(project, f"shapes @ git+{repository.as_uri()}@main")
    project.run("lock", "--dry-run")
    assert not (project.root / "lockfiles/sources").exists()
    project.run("lock")
    assert project.pins(THIS_PYTHON) == "lib==1.0 shapes==1.0"
    assert archives(project) == [f"shapes-1.0-git+{first}.tar.gz"]
    assert "/simple/shapes/" not in index.requests

    second = commit(repository, {"src/shapes.py": "VERSION = 'moved'"})
    project.run("lock", "--refresh")
    project.run("python", "add", "3.8")
    assert (locked_commit(project), locked_commit(project, "3.8")) == (first, first)
    assert f"commit {first[:12]} -> {second[:12]}" in project.run("lock", "-P", "shapes").stdout
    assert archives(project) == [f"shapes-1.0-git+{second}.tar.gz"]

    shutil.rmtree(repository)
    project.run("check", "--online")
    project.run("lock", "--refresh")
    project.run("venv", ".venv")
    assert in_venv(project, "load('shapes').VERSION") == "moved"
    assert f"@main at {second}" in project.run("why", "shapes").stdout
    project.run("export")
    assert f"sources/shapes-1.0-git+{second}.tar.gz" in project.read(
        f"lockfiles/pylock.{THIS_PYTHON.replace('.', '_')}.toml"
    )
    project.run("wheelhouse", "house")
    assert (project.root / "house/shapes-1.0.tar.gz").exists()


def test_the_archive_does_not_depend_on_the_host(tmp_path, index, repository):
    commit(repository, {**project_files("shapes 1.0"), "notes.txt": "one\ntwo\n"})
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\n")
    hosts = {
        "here": {},
        "there": {"TZ": "Asia/Tokyo", "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "GIT_DIR": "x"},
    }
    results = []
    for name, env in hosts.items():
        clone = Project(tmp_path / name, index)
        configure(clone, f"shapes @ git+{repository.as_uri()}")
        clone.run("lock", env=env)
        results.append(clone.files())
    assert results[0] == results[1]


def test_a_tag_a_subdirectory_and_a_submodule(project, repository, tmp_path):
    commit(tmp_path / "vendored", {"inner.py": "VALUE = 7"})
    commit(repository, project_files("shapes 1.0"), folder="python/shapes")
    git(repository, "submodule", "add", "../vendored", "python/shapes/src/vendored")
    tagged = commit(repository, {})
    git(repository, "tag", "--annotate", "--message=release", "v1")
    commit(repository, project_files("shapes 2.0"), folder="python/shapes")
    for ref in "v1", tagged[:9]:
        configure(project, f"-e git+{repository.as_uri()}@{ref}#egg=shapes&subdirectory=python/shapes")
        project.run("check", code=1)
        project.run("lock")
        assert locked_commit(project) == tagged
    with tarfile.open(project.root / "lockfiles/sources" / archives(project)[0]) as archive:
        assert "shapes-1.0/src/vendored/inner.py" in archive.getnames()
        assert not [name for name in archive.getnames() if name.endswith(".git")]


def test_a_lost_archive_is_made_again_from_the_locked_commit(project, repository):
    commit(repository, project_files("shapes 1.0"))
    configure(project, f"shapes @ git+{repository.as_uri()}@main")
    project.run("lock")
    before = project.files()
    commit(repository, project_files("shapes 2.0"))
    shutil.rmtree(project.root / "lockfiles/sources")
    assert project.codes("check") == ["local-file"]
    project.run("lock")
    assert project.files() == before


def test_a_set_that_builds_on_the_lock_has_its_commit(project, repository):
    first = commit(repository, project_files("shapes 1.0"))
    url = f"shapes @ git+{repository.as_uri()}@main"
    configure(project, url)
    project.run("lock")
    second = commit(repository, {"more.txt": ""})
    project.write("lockfiles/dev.in", "-r requirements_lock_{python}.txt\n")
    configure(project, url, tables='[tool.updater.sets.dev]\ninput = "lockfiles/dev.in"\n')
    dev = project.lock_path(THIS_PYTHON).replace("requirements", "dev")
    project.run("lock")
    project.run("lock", "--set", "dev", "-P", "shapes")
    assert locked_commit(project, dev) == first
    project.run("lock", "-P", "shapes")
    assert (locked_commit(project), locked_commit(project, dev)) == (second, second)
    project.run("check")


def test_the_git_source_of_uv_is_fetched_only_if_it_is_needed(project, repository):
    first = commit(repository, project_files("shapes 1.0", extras={"round": ["lib"]}))
    sources = f'shapes = {{ git = "{repository.as_uri()}", branch = "main" }}\nunused = {{ git = "file:///nowhere" }}\n'
    tables = f'[project]\nname = "app"\ndependencies = ["shapes[round]"]\n[tool.uv.sources]\n{sources}'
    project.configure(python=THIS_PYTHON, input="pyproject.toml", allow_sdist=["shapes"], tables=tables)
    project.run("lock")
    assert (project.pins(THIS_PYTHON), locked_commit(project)) == ("lib==1.0 shapes==1.0", first)


def test_init_keeps_the_commit_of_another_tools_lock(project, index, repository):
    first = commit(repository, project_files("shapes 1.0", "lib"))
    commit(repository, project_files("shapes 2.0"))
    lib = index.publish(wheel("lib 0.5"))
    project.write("requirements.in", f"shapes @ git+{repository.as_uri()}@main\n")
    header = f"# This file was autogenerated by uv via the following command:\n#    uv pip compile requirements.in -o requirements.txt --python-version {THIS_PYTHON}\n"
    pins = f"lib==0.5 --hash=sha256:{lib.sha256}\n    # via shapes\nshapes @ git+{repository.as_uri()}@{first}\n    # via -r requirements.in\n"
    project.write("requirements.txt", header + pins)
    env = {"UPDATER_INDEX_URL": index.url}
    project.run("init", env=env)
    project.run("lock", env=env)
    assert (project.pins("requirements.txt"), locked_commit(project, "requirements.txt")) == (
        "lib==0.5 shapes==1.0",
        first,
    )


def test_a_login_reaches_the_host_and_is_written_nowhere(project, other, repository):
    commit(repository, project_files("shapes 1.0"))
    git(repository, "update-server-info")
    expected = "Basic " + base64.b64encode(b"user:s3cret-token").decode()

    def serve(request, _):
        file = repository / ".git" / request.path.partition("?")[0].removeprefix("/shapes.git/")
        if request.headers.get("Authorization") != expected:
            return Answer(403)
        return Answer(200, file.read_bytes()) if file.is_file() else Answer(404)

    other.intercept = serve
    configure(project, f"shapes @ git+{other.base.replace('://', '://user:${TOKEN}@')}/shapes.git@main")
    refused = project.run("-v", "lock", code=3, env={"TOKEN": "wrong-token"})
    run = project.run("-v", "lock", env={"TOKEN": "s3cret-token"})
    assert "wrong-token" not in refused.text
    assert not [data for data in (run.text.encode(), *project.files().values()) if b"s3cret" in data]
    project.run("check")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("shapes @ git+https://user:token@git.example.invalid/x", 2, "the login in this URL would be written"),
        ("git+URL@main", 2, "does not say which package it is"),
        ("shapes @ git+git@git.example.invalid:x.git", 2, "write git\\+https://HOST/PATH"),
        ("shapes @ git+URL@--upload-pack=x", 2, "cannot be a branch"),
        ("shapes @ git+URL#subdirectory=../x", 2, "must be a folder inside"),
        ("shapes @ git+URL@nothing", 1, "has no branch, tag or commit nothing"),
        ("shapes @ git+URL#subdirectory=nothing", 1, "it has no subdirectory nothing"),
        ("other @ git+URL", 1, "is shapes, not other"),
        ("third @ git+URL", 1, 'add allow-sdist = \\["third"\\]'),
        ("shapes @ git+URL.gone", 3, "git cannot read"),
    ],
)
def test_what_cannot_be_locked_is_refused(project, repository, line, code, message):
    commit(repository, project_files("shapes 1.0"))
    configure(project, line.replace("URL", repository.as_uri()), allow_sdist=["shapes", "other"])
    assert re.search(message, project.run("lock", code=code).text)
    assert sorted(project.files()) == [INPUT, "pyproject.toml"]


def test_an_archive_that_is_too_large_to_commit_is_refused(project, repository, monkeypatch):
    monkeypatch.setattr("updater.sdist.git_archive.MAX_ARCHIVE_SIZE", 2**20)
    commit(repository, {**project_files("shapes 1.0"), "data.json": json.dumps("x" * 2**20)})
    configure(project, f"shapes @ git+{repository.as_uri()}")
    assert "over the limit of 1 MiB" in project.run("lock", code=1).text
