"""Finding a locked file again: its address, and the names in a wheel."""

import random
from dataclasses import replace

import pytest

from tests.support.packages import wheel
from tests.support.server import Answer
from updater.index.client import IndexClient
from updater.index.downloads import download_locked_file, find_link
from updater.index.origins import NoAddress, locked_file_address
from updater.model.errors import Refusal
from updater.project.config.loader import load_config


def locked(project):
    """The set, pin and file of a project with one package."""
    project.run("lock", env={"TOKEN": "made-up-1", "PART": "files"})
    (pin,) = project.lock().pins
    return load_config(project.root / "pyproject.toml").sets["default"], pin, pin.files[0]


def test_an_address_is_absolute_and_has_no_login(project, index, client, monkeypatch):
    lib = index.publish(wheel("lib 1.0"))
    project.configure("lib\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    monkeypatch.setenv("TOKEN", "made-up-1")
    assert locked_file_address(client, *locked(project)) == f"{index.base}/files/{lib.filename}"


def test_a_mirror_gives_no_address_unless_it_is_the_index_itself(project, index, other, client, monkeypatch):
    lib = index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    arguments = locked(project)
    monkeypatch.setenv("UPDATER_INDEX_URL", other.url)
    other.publish(lib)
    assert locked_file_address(client, *arguments) is NoAddress.VARIABLE
    monkeypatch.setenv("UPDATER_INDEX_URL", f"{index.url}/")
    assert locked_file_address(IndexClient(project.root), *arguments) == f"{index.base}/files/{lib.filename}"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'.whl", "hashes', b'.whl?sig=abc", "hashes', NoAddress.SIGNED),
        (b"/files/", b"/made-up-1/", NoAddress.VARIABLE),
    ],
)
def test_a_secret_address_is_withheld(project, index, client, monkeypatch, old, new, reason):
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n", index=index.url.replace("://", "://ci:${TOKEN}@"))
    monkeypatch.setenv("TOKEN", "made-up-1")
    arguments = locked(project)
    index.intercept = lambda _, answer: Answer(200, answer.body.replace(old, new))
    assert locked_file_address(client, *arguments) is reason


def test_the_address_of_a_file_that_an_input_names(project, index, client):
    lib = index.publish(wheel("lib 1.0"))
    url = f"{index.base}/files/{lib.filename}"
    for line, address in [
        (f"lib @ {url}#sha256={lib.sha256}", url),
        (f"lib @ {url.replace('files', '${PART}')}", NoAddress.VARIABLE),
    ]:
        project.configure(f"{line}\n")
        assert locked_file_address(client, *locked(project)) == address


def test_a_changed_file_has_no_address(project, index, client):
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    arguments = locked(project)
    index.publish(wheel("lib 1.0", files={"other.py": ""}))
    with pytest.raises(Refusal, match="hash mismatch"):
        locked_file_address(client, *arguments)


@pytest.mark.parametrize("ranges", [True, False])
def test_the_members_of_a_wheel_are_listed_and_cached(project, index, client, ranges):
    lib = index.publish(wheel("lib 1.0", files={"lib/libbig.so.9": random.Random(0).randbytes(600_000)}))
    project.configure("lib\n")
    link = find_link(client, *locked(project))
    sent = []
    index.ranges = ranges
    index.intercept = lambda _, answer: sent.append(len(answer.body))
    assert client.wheel_members(link)[0] == "lib/libbig.so.9"
    assert (sum(sent) < len(lib.data) / 2) == ranges
    members = client.wheel_members(link)
    client.close()
    assert IndexClient(project.root, offline=True).wheel_members(link) == members


def test_other_bytes_under_the_locked_hash_are_a_changed_file(project, index):
    lib = index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    project.run("lock")
    index.files[f"/files/{lib.filename}"] = wheel("lib 1.0", files={"other.py": ""}).data
    assert project.codes("wheelhouse", "house") == ["changed-file"]
    assert not list(project.root.rglob("*.whl"))


def test_a_plus_in_a_link_is_quoted(project, index):
    index.publish(wheel("lib 1.0+cpu"))
    paths = []
    index.intercept = lambda request, answer: (
        paths.append(request.path) or replace(answer, body=answer.body.replace(b"%2B", b"+"))
    )
    project.configure("lib\n")
    project.run("lock")
    assert paths[-1].startswith("/files/lib-1.0%2Bcpu-")


def test_two_files_of_one_name_are_refused_until_a_hash_chooses(project, index):
    builds = {kind: wheel("lib 1.0", files={"lib.py": kind}) for kind in ("cpu", "gpu")}
    for kind, file in builds.items():
        index.files[f"/{kind}/{file.filename}"] = file.data
    links = "".join(f'<a href="/{kind}/{file.filename}#sha256={file.sha256}">x</a>' for kind, file in builds.items())
    index.files["/simple/lib/"] = links.encode()
    project.configure("lib\n")
    assert project.codes("lock") == ["name-clash"]
    project.configure(f"lib==1.0 --hash=sha256:{builds['cpu'].sha256}\n")
    project.run("lock")
    project.run("check", "--online")
    project.run("lock", "--upgrade")
    assert project.hashes("lib") == {builds["cpu"].sha256}


def test_a_file_that_another_download_brought_meanwhile_is_not_set_aside(project, index, client):
    lib = index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    lock_set, pin, file = locked(project)

    def save_it_first(_request, _answer):
        project.write(f"downloads/{lib.filename}", lib.data)

    index.intercept = save_it_first
    folder = project.root / "downloads"
    download_locked_file(client, lock_set, pin, file, folder / lib.filename)
    assert [path.name for path in folder.iterdir()] == [lib.filename]
