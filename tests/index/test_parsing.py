"""The fast readers of pages, metadata and wheels agree with the general ones."""

import gzip
import io
import json
import os
import random
import zipfile
from email.parser import HeaderParser
from unittest import mock

import pytest
from packaging.version import Version

from tests.support.packages import wheel
from tests.support.waiting import wait_until
from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS, wheel_metadata
from updater.index.metadata import parse_metadata
from updater.index.zip_member import read_only_member
from updater.project.config.indexes import Index
from updater.system.http import HttpError

METADATA = "lib-1.0.dist-info/METADATA"
CONTENT = b"Name: lib\nVersion: 1.0\n"


def page_of(client, index, *filenames):
    entries = [{"filename": filename, "url": filename} for filename in filenames]
    index.files["/simple/my-lib/"] = json.dumps({"files": entries}).encode()
    return client.project_page("my-lib", Index("", index.url))


def test_files_are_grouped_by_version_however_they_are_spelled_and_ordered(client, index):
    first = ["My.Lib-1.0.tar.gz", "my_lib-1.0-py3-none-any.whl", "my_lib-1.0-py2-none-any.whl", "my-lib-1.0.0.zip"]
    others = ["my_lib-1.10+cpu-py3-none-any.whl", "my_lib-1.9-py3-none-any.whl"]
    unusable = ["my_lib-1.9-any.whl", "my_lib-3-any.whl", "my_lib-4-py3.egg", "my_lib-x.zip", "other-5.zip"]
    page = page_of(client, index, *first[:2], *others, *unusable, *first[2:])
    assert list(map(str, page.newest_first)) == ["1.10+cpu", "1.9", "1.0"]
    assert page.local_versions == [Version("1.10+cpu")]
    assert {link.name for link in page.versions[Version("1")]} == set(first)
    assert [kind.tags for kind in page.versions[Version("1.9")].kinds] == ["py3-none-any"]


def test_a_page_orders_its_versions_as_packaging_does(client, index):
    endings = ["", ".0", ".1", "a1", "rc1.dev1", "rc1", ".dev0", ".post0", ".post1.dev1", "+cpu", "+2", "rc1+cpu"]
    labels = [base + ending for base in ["0", "0.9", "1", "01.0", "1.4", "1.10", "1!0.5", "v2"] for ending in endings]
    page = page_of(client, index, *(f"my_lib-{label}-py3-none-any.whl" for label in labels))
    assert list(page.newest_first) == sorted(set(map(Version, labels)), reverse=True)


def test_an_old_version_that_was_used_is_at_hand_in_the_next_run(project, index):
    index.publish(*(wheel(f"lib {number}") for number in range(1, 30)))
    project.configure("lib\n")
    project.run("lock")
    project.configure("lib<3\n")
    project.run("lock")
    with mock.patch("updater.index.page_digest.parse_page", side_effect=AssertionError):
        project.run("lock", "--refresh", "--offline")


@pytest.mark.parametrize("etags", [True, False])
@pytest.mark.parametrize("html", [True, False])
def test_only_a_changed_page_is_parsed_again(project, index, etags, html):
    index.etags, index.html = etags, html
    index.publish(wheel("lib 1.0"))
    project.configure("lib\n")
    project.run("lock")
    with mock.patch("updater.index.page_digest.parse_page") as parse:
        project.run("lock", "--upgrade")
    parse.assert_not_called()
    index.publish(wheel("lib 2.0"))
    project.run("lock", "--upgrade")
    assert project.pins() == "lib==2.0"


@pytest.mark.parametrize("query", ["", "?t=c0ffee11"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_page_that_the_second_process_parses(client, index, monkeypatch, query, compress):
    client._pages._parser.start()
    wait_until(lambda: client._pages._parser.call(os.getpid) != os.getpid())
    monkeypatch.setattr("updater.index.page_reader._SMALL_PAGE_SIZE", 0)
    names = [f"lib-{number}-py3-none-any.whl" for number in range(1, 30)]
    entries = [{"filename": name, "url": name + query, "hashes": {"sha256": "a" * 64}} for name in names]
    index.files["/simple/lib/"] = compress(json.dumps({"files": entries}).encode())
    index.files["/simple/cut/"] = index.files["/simple/lib/"][:-9]

    with mock.patch("updater.index.page_digest.parse_page", side_effect=AssertionError):
        page = client.project_page("lib", Index("", index.url))
        links = [link for version in page.newest_first for link in page.versions[version]]
    assert [(link.href, link.sha256) for link in links] == [(name + query, "a" * 64) for name in reversed(names)]
    with pytest.raises(HttpError, match="cut short"):
        client.project_page("cut", Index("", index.url))


@pytest.mark.parametrize("other", [b'"\xff"', b"9" * 5000], ids=["not UTF-8", "a long number"])
def test_a_listed_sha256_is_kept_beside_a_hash_that_cannot_be_read(client, index, other):
    entry = b'{"filename": "lib-1.tar.gz", "url": "x", "hashes": {"md5": %b, "sha256": "%b"}}' % (other, b"a" * 64)
    index.files["/simple/lib/"] = b'{"files": [%b]}' % entry
    (link,) = client.project_page("lib", Index("", index.url)).versions[Version("1")]
    assert link.sha256 == "a" * 64


def test_a_page_with_an_invalid_base_is_refused(project, index):
    index.files["/simple/lib/"] = b'<base href="http://["><a href="lib-1.0.tar.gz">lib</a></html>'
    project.configure("lib\n")
    assert "not a usable index page" in project.run("lock", code=3).text


@pytest.mark.parametrize("seed", range(200))
def test_metadata_is_read_as_the_email_package_reads_it(seed):
    chance = random.Random(seed)
    lines = [
        *("Requires-Dist: a", "requires-dist:b", "REQUIRES-DIST: c\n\t>=1", "Requires-Dist:\n d", "Name: second"),
        *("License: x\n Requires-Dist: folded", "X-Requires-Dist: other", "Summary: \x0c\u2028Requires-Dist: e"),
        *("not a field", "Requires-Dist : spaced", "From here", ""),
    ]
    text = "\n".join(["Name: lib", "Version: 1", *chance.sample(lines, 6)])
    text = text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))
    expected = {"".join(value.split()) for value in HeaderParser().parsestr(text).get_all("Requires-Dist", [])}
    metadata = parse_metadata(text.encode(chance.choice(["utf-8", "utf-8-sig"])))
    assert (metadata.name, set(map(str, metadata.requires))) == ("lib", expected)


def test_wheels_that_differ_in_no_field_that_is_used_share_their_metadata():
    assert parse_metadata(CONTENT + b"Summary: one\n") is parse_metadata(CONTENT.replace(b"\n", b"\r\n"))


def zip_with(*names, method=zipfile.ZIP_DEFLATED, comment=b""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = comment
        for name in names:
            archive.writestr(name, CONTENT if name == METADATA else b"other")
    return file


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_member_is_found_by_name_within_the_limits(method):
    file = zip_with("lib/vendored-1.dist-info/METADATA", METADATA, "lib.py", method=method)
    assert read_only_member(file, b".dist-info/METADATA", max_members=3, max_size=100) == CONTENT
    assert read_only_member(file, b".dist-info/METADATA", max_members=2, max_size=100) is None
    assert read_only_member(file, b".dist-info/METADATA", max_members=3, max_size=10) is None


def test_an_unusual_wheel_is_read_too():
    commented, bzipped = zip_with(METADATA, comment=b"signed"), zip_with(METADATA, method=zipfile.ZIP_BZIP2)
    for file in commented, bzipped, zip_with(METADATA, f"{METADATA}.orig"):
        assert wheel_metadata(file) == CONTENT


@pytest.mark.parametrize("names", [["lib.py"], [METADATA, "other-1.dist-info/METADATA"]])
def test_a_wheel_needs_exactly_one_metadata_file(names):
    with pytest.raises(ValueError, match="METADATA files"):
        wheel_metadata(zip_with(*names))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_damaged_byte_never_gives_other_metadata(method):
    data = zip_with("lib.py", METADATA, method=method).getvalue()
    for position, byte in enumerate(data):
        try:
            found = wheel_metadata(io.BytesIO(data[:position] + bytes([byte ^ 1]) + data[position + 1 :]))
        except DAMAGED_ARCHIVE_ERRORS:
            continue
        assert found == CONTENT
