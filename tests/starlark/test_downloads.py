import ast
import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from updater.archives.verify import written_stanzas
from updater.bazel.syntax import literal
from updater.model.errors import UsageError

SHA = "ab" * 32
URL = "https://host.invalid/x-1.2.zip"
INTEGRITY = "sha256-" + base64.b64encode(bytes.fromhex(SHA)).decode()


def read(folder, text, **others):
    for name, content in {"WORKSPACE": text, **{f"{name}.bzl": each for name, each in others.items()}}.items():
        (folder / name).write_text(f'S = "{SHA}"\nV = "1.2"\n{content}')
    return written_stanzas(folder, ["."])


@pytest.mark.parametrize(
    "text",
    [
        f'http_archive(name = "x", url = "{URL}", sha256 = S)',
        f'http_file(name = "x", urls = ["{URL}"], integrity = "{INTEGRITY}")',
        'maybe(http_archive, "x", urls = ["https://host.invalid/x-%s.zip" % V], sha256 = S)',
        'http_archive(name = "x", url = "https://host.invalid/x-" + V + ".zip", sha256 = S)',
        'http_archive(name = "x", url = "https://{}/x-{v}.zip".format("host.invalid", v = V), sha256 = S)',
        f'get = use_repo_rule("@bazel_tools//:http.bzl", "http_archive")\nget(name = "x", url = "{URL}", sha256 = S)',
        f'[http_archive(name = n, **k) for n, k in {{"x": dict(url = "{URL}", sha256 = S)}}.items()]',
        f'def deps():\n  if not native.existing_rule("x"):\n    http_archive(name = "x", url = "{URL}", sha256 = S)',
        f'archive_override(module_name = "x", urls = "{URL}", integrity = "{INTEGRITY}")',
    ],
)
def test_the_ways_people_write_a_stanza(tmp_path, text):
    (stanza,) = read(tmp_path, text)
    assert (stanza.name, stanza.urls, stanza.digest, stanza.unevaluated) == ("x", (URL,), SHA, "")


def test_tensorflows_macros(tmp_path):
    (stanza,) = read(tmp_path, f'tf_http_archive(name = "x", sha256 = S, urls = tf_mirror_urls("{URL}"))')
    assert stanza.urls == ("https://storage.googleapis.com/mirror.tensorflow.org/host.invalid/x-1.2.zip", URL)


def test_a_wrapper_in_another_file_is_placed_at_its_caller(tmp_path):
    wrapper = 'def get(name, version):\n  http_archive(name = name, url = "https://host.invalid/x-%s.zip" % version, sha256 = S)'
    (stanza,) = read(tmp_path, 'load("//:macros.bzl", "get")\nget("x", V)', macros=wrapper)
    assert (stanza.place, stanza.urls) == ("WORKSPACE:4", (URL,))


def test_what_cannot_be_evaluated_is_listed(project):
    project.write("WORKSPACE", 'load("@other//:v.bzl", "URL")\nhttp_archive(name = "x", url = URL)\n')
    (finding,) = project.findings("archive", "verify", "WORKSPACE", code=0)
    assert (finding["code"], finding["line"]) == ("unevaluated", 2)


def test_every_bad_file_is_reported_at_once(project):
    project.write("broken.bzl", "x = (")
    findings = project.findings("archive", "verify", "gone.bzl", "broken.bzl", "lost.bzl", code=2)
    assert [finding["path"] for finding in findings] == ["gone.bzl", "broken.bzl", "lost.bzl"]


def test_a_checksum_that_bazel_refuses(tmp_path):
    (stanza,) = read(tmp_path, f'http_archive(name = "x", url = "{URL}", sha256 = "sha256:" + S)')
    assert stanza.invalid


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x = (", "not valid Starlark"),
        ("x = " + "[" * 5000 + "]" * 5000, "Starlark|too deeply"),
    ],
    ids=["syntax", "depth"],
)
def test_what_is_refused(tmp_path, text, says):
    with pytest.raises(UsageError, match=says):
        read(tmp_path, text)


def test_a_file_over_the_limit_is_listed_and_stops_no_other(tmp_path):
    fine, slow = read(
        tmp_path, f'http_archive(name = "x", url = "{URL}")', a="[0 for a in range(9999) for b in range(9999)]"
    )
    assert (fine.urls, slow.path) == ((URL,), "a.bzl")
    assert "over the limit" in slow.unevaluated


def test_a_macro_that_can_download_nothing_is_not_run(tmp_path):
    assert read(tmp_path, "def slow():\n  return [0 for a in range(9999) for b in range(9999)]") == []


def test_nothing_of_python_is_run(tmp_path):
    text = f'open("{tmp_path}/made", "w")\nhttp_archive(name = "x", url = "{{0.__class__}}".format(V))'
    (stanza,) = read(tmp_path, text)
    assert stanza.unevaluated
    assert not (tmp_path / "made").exists()


@given(st.text() | st.lists(st.text()) | st.dictionaries(st.text(), st.text()))
def test_any_text_stays_text(value):
    assert ast.literal_eval(literal(value)) == value
