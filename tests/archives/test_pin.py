import base64
import hashlib
import re
import tracemalloc

import pytest
from inline_snapshot import snapshot

from tests.support.packages import tar_of, zip_of
from tests.support.server import Answer

DATA = tar_of({"lib-1/a.c": "a", "lib-1/b.c": "b"})
SHA = hashlib.sha256(DATA).hexdigest()
OTHER = tar_of({"lib-1/a.c": "changed"})
MODULE = "bazel/updater.MODULE.bazel"


class Scene:
    def __init__(self, project, origin, mirror):
        self.project, self.origin, self.mirror = project, origin, mirror
        self.url = f"{origin.base}/lib-1.tar.gz"
        self.copy = "/m/" + self.url.removeprefix("http://")
        origin.files["/lib-1.tar.gz"] = mirror.files[self.copy] = DATA

    def configure(self, bazel="", archive=""):
        tables = f'[tool.updater.bazel]\nmirrors = ["{self.mirror.base}/m"]\n{bazel}\n'
        tables += f'[tool.updater.archives.lib]\nurl = "{self.url}"\n{archive}'
        # No package is asked for. An index on plain http would only add a warning.
        self.project.configure("", index="https://index.invalid/simple", tables=tables)

    def stanza(self):
        text = self.project.read(MODULE).rpartition("\n\n")[2].replace(SHA, "<sha256>")
        return text.replace(self.origin.base[7:], "<origin>").replace(self.mirror.base[7:], "<mirror>")


@pytest.fixture
def scene(project, index, other):
    scene = Scene(project, index, other)
    scene.configure()
    return scene


def test_add_downloads_once_and_lists_the_mirror_first(project, scene):
    project.configure("", tables=f'[tool.updater.bazel]\nmirrors = ["{scene.mirror.base}/m"]\n')
    project.run("lock")
    project.run("archive", "add", "lib", scene.url)
    assert scene.stanza() == snapshot("""\
http_archive(
    name = "lib",
    sha256 = "<sha256>",
    strip_prefix = "lib-1",
    urls = [
        "http://<mirror>/m/<origin>/lib-1.tar.gz",
        "http://<origin>/lib-1.tar.gz",
    ],
)
""")
    project.run("lock")
    project.run("check")
    assert (scene.origin.requests, scene.mirror.requests) == (["/lib-1.tar.gz"], [scene.copy])


def test_a_new_url_is_an_upgrade_and_the_type_comes_from_the_bytes(project, scene):
    project.run("lock")
    scene.origin.files["/get?v=2"] = zip_of({"lib-2/a.c": ""})
    project.replace("pyproject.toml", "/lib-1.tar.gz", "/get?v=2")
    assert "archive-drift" in project.codes("check")
    project.run("lock")
    assert 'strip_prefix = "lib-2",\n    type = "zip",' in scene.stanza()


def test_a_mirror_without_the_file_is_left_out(project, scene):
    del scene.mirror.files[scene.copy]
    assert "mirror-missing" in project.codes("lock", code=0)
    assert "<mirror>" not in scene.stanza()
    scene.configure("require-mirrors = true")
    assert project.codes("check") == project.codes("lock") == ["mirror-missing"]


def test_a_mirror_with_a_different_file_is_an_error(project, scene):
    scene.mirror.files[scene.copy] = OTHER
    assert project.codes("lock") == ["mirror-mismatched"]
    assert project.lock() is None


def test_a_changed_origin_is_never_repinned_in_silence(project, scene):
    project.run("lock")
    scene.origin.files["/lib-1.tar.gz"] = scene.mirror.files[scene.copy] = OTHER
    assert (
        project.codes("lock", "--refresh") == project.codes("archive", "add", "lib", scene.url) == ["changed-archive"]
    )
    assert SHA in project.read(MODULE)
    project.run("lock", "--accept-changed", "lib")
    assert hashlib.sha256(OTHER).hexdigest() in project.read(MODULE)


def test_a_declared_checksum_is_verified_by_refresh(project, scene):
    scene.configure(archive=f'sha256 = "{SHA}"')
    project.run("lock", "--offline")
    assert (project.codes("check", code=0), scene.origin.requests) == (["archive-unverified"], [])
    assert "<mirror>" not in scene.stanza()
    project.run("lock", "--refresh")
    assert project.codes("check", code=0) == []
    assert "<mirror>" in scene.stanza()


@pytest.mark.parametrize(
    ("archive", "body", "code"),
    [
        (f'sha256 = "{"0" * 64}"', DATA, "changed-archive"),
        ('strip-prefix = "lib-9"', DATA, "wrong-prefix"),
        ("", b"<html>Sign in</html>", "not-an-archive"),
        ("", DATA[:40], "not-an-archive"),
    ],
    ids=["checksum", "prefix", "page", "cut"],
)
def test_what_is_refused(project, scene, archive, body, code):
    scene.origin.files["/lib-1.tar.gz"] = body
    scene.configure(archive=archive)
    assert project.codes("lock") == [code]


def test_too_many_members_are_refused(project, scene, monkeypatch):
    monkeypatch.setattr("updater.archives.contents.MAX_MEMBERS", 1)
    assert project.codes("lock") == ["archive-too-large"]


def test_an_edited_record_is_drift(project, scene):
    project.run("lock")
    project.replace("lockfiles/archives.lock", SHA, "0" * 64)
    assert project.codes("check") == ["archive-drift"]


def test_a_generated_tarball_is_warned_about(project):
    url = "https://github.com/o/r/archive/refs/tags/v1.tar.gz"
    project.configure("", tables=f'[tool.updater.archives.r]\nurl = "{url}"\nsha256 = "{SHA}"\n')
    assert "generated-tarball" in project.codes("lock", "--offline", code=0)


def test_a_download_is_not_kept_in_memory(project, scene):
    scene.origin.files["/lib-1.tar.gz"] = scene.mirror.files[scene.copy] = zip_of({"lib/zeros": bytes(48 * 2**20)})
    project.run("lock", "--dry-run")
    tracemalloc.start()
    try:
        project.run("lock")
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("answer", "state", "code"),
    [
        (None, "good", 0),
        (Answer(404), "missing", 1),
        (Answer(200, OTHER), "mismatched", 1),
        (Answer(503), "unreachable", 3),
    ],
)
def test_verify_tells_what_is_wrong_with_a_mirror(project, scene, answer, state, code):
    project.run("lock")
    project.write(
        "WORKSPACE",
        f'http_archive(name = "lib", sha256 = "{SHA}", urls = ["{scene.mirror.base}{scene.copy}", "{scene.url}"])',
    )
    scene.mirror.intercept = lambda *_: answer
    for files in [], ["WORKSPACE"]:
        rows = project.run("archive", "verify", *files, "--format", "json", code=code).json["urls"]
        assert [row["state"] for row in rows] == [state, "good"]


@pytest.mark.parametrize(("status", "warning"), [(404, "origin-missing"), (503, "origin-unreachable")])
def test_a_mirror_stands_in_for_the_origin_if_the_sha256_is_known(project, scene, status, warning):
    scene.origin.fail("/lib-1", status)
    project.run("lock", code=1 if status == 404 else 3)
    assert scene.mirror.requests == []

    scene.configure(archive=f'sha256 = "{SHA}"')
    assert warning in project.codes("lock", code=0)
    assert scene.mirror.requests == [scene.copy]
    assert 'strip_prefix = "lib-1"' in scene.stanza()
    assert "<mirror>" in scene.stanza()
    assert project.codes("check", code=0) == [warning]

    scene.origin.intercept = None
    project.run("lock", "--refresh")
    assert project.codes("check", code=0) == []


def test_a_mirror_with_a_different_file_does_not_stand_in(project, scene):
    scene.origin.fail("/lib-1", 404)
    scene.mirror.files[scene.copy] = OTHER
    scene.configure(archive=f'sha256 = "{SHA}"')
    assert project.codes("lock") == ["origin-missing"]


def test_remote_files_are_written_and_verified(project, scene):
    scene.origin.files["/BUILD"] = b"# build"
    integrity = "sha256-" + base64.b64encode(hashlib.sha256(b"# build").digest()).decode()
    scene.configure(
        archive=f"""\
remote-file-urls = {{ BUILD = ["{scene.origin.base}/BUILD"] }}
remote-file-integrity = {{ BUILD = "{integrity}" }}
remote-patches = {{ "{scene.origin.base}/gone.patch" = "{integrity}" }}
"""
    )
    project.run("lock")
    assert 'remote_file_urls = {\n        "BUILD": ["http://<origin>/BUILD"],\n    },' in scene.stanza()
    rows = project.run("archive", "verify", "--format", "json", code=1).json["urls"]
    states = {row["url"].rpartition("/")[2]: row["state"] for row in rows}
    assert states == {"lib-1.tar.gz": "good", "gone.patch": "missing", "BUILD": "good"}


@pytest.mark.parametrize(("version", "codes"), [("7.7.1", ["bazel-ignored-setting"]), ("9.0.0", [])])
def test_files_is_refused_on_a_bazel_without_it(project, scene, version, codes):
    scene.configure(archive='files = { "a.h" = "//:a.h" }')
    project.run("lock")
    project.write(".bazelversion", f"{version}\n")
    assert project.codes("check", code=len(codes)) == project.codes("lock", code=len(codes)) == codes


def test_the_hash_of_an_edited_record_is_not_replaced_unasked(project, scene):
    scene.configure()
    project.run("lock")
    path = "lockfiles/archives.lock"
    project.write(path, re.sub(r'sha256 = "\w+"', f'sha256 = "{"a" * 64}"', project.read(path)))
    assert project.codes("lock") == ["changed-archive"]
