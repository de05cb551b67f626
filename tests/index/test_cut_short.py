"""Without a length, a dropped connection looks like the end of an answer."""

from dataclasses import replace

import pytest

from tests.support.packages import sdist, tar_of, wheel, zip_of


def without_length(index, suffix, shorten=lambda body: body):
    def intercept(request, answer):
        if request.path.endswith(suffix):
            return replace(answer, body=shorten(answer.body), headers={**answer.headers, "Content-Length": None})
        return None

    index.intercept = intercept


def test_a_metadata_file_is_passed_over_for_the_wheel(project, index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 1.0"))
    without_length(index, ".metadata", lambda body: body.partition(b"Requires-Dist")[0])
    project.configure("app\n")
    project.run("lock")
    assert project.pins() == "app==1.0 lib==1.0"


def test_a_page_of_bare_links_is_not_believed_or_cached(project, index):
    old, _ = index.publish(wheel("lib 1.0")), index.publish(wheel("lib 2.0"))
    without_length(index, "/lib/", lambda _: f'<a href="/files/{old.filename}">x</a>'.encode())
    project.configure("lib\n")
    assert "may be cut short" in project.run("lock", code=3).text
    project.run("lock", "--offline", code=3)


def test_a_file_with_no_listed_hash_is_hashed_only_when_it_is_whole(project, index):
    package = index.publish(sdist("lib 1.0"))
    index.hashes = False
    project.configure("lib\n", allow_sdist=["lib"])
    without_length(index, ".tar.gz", lambda body: body[:-4])
    assert "broke off" in project.run("lock", code=3).text
    without_length(index, ".tar.gz")
    project.run("lock")
    assert project.hashes("lib") == {package.sha256}


@pytest.mark.parametrize(
    "data", [tar_of({"x/BUILD": ""}), zip_of({"x/BUILD": ""})[:-2] + b"\x07\x00comment"], ids=["tar.gz", "zip"]
)
def test_an_archive_is_pinned_only_when_it_is_whole(project, index, data):
    index.files["/x"] = data
    project.configure("")
    project.run("lock")
    without_length(index, "/x", lambda body: body[:-3])
    project.run("archive", "add", "x", f"{index.base}/x", code=3)
    without_length(index, "/x")
    project.run("archive", "add", "x", f"{index.base}/x")
