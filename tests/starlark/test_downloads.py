import ast
import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from updater.bazel.syntax import literal
from updater.model.errors import UsageError
from updater.starlark.downloads import find_downloads

SHA = "ab" * 32
URL = "https://host.invalid/x-1.2.zip"
INTEGRITY = "sha256-" + base64.b64encode(bytes.fromhex(SHA)).decode()


def read(folder, text, **others):
    files = {f"{name}.bzl": content for name, content in others.items()}
    for name, content in {"WORKSPACE": text, **files}.items():
        (folder / name).write_text(f'S = "{SHA}"\nV = "1.2"\n{content}')
    return find_downloads(folder, ["."])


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
def test_the_ways_people_write_a_download(tmp_path, text):
    (download,) = read(tmp_path, text)
    assert (download.name, download.urls, download.digest, download.unevaluated) == ("x", (URL,), SHA, "")


def test_tensorflows_macros(tmp_path):
    (download,) = read(tmp_path, f'tf_http_archive(name = "x", sha256 = S, urls = tf_mirror_urls("{URL}"))')
    assert download.urls == ("https://storage.googleapis.com/mirror.tensorflow.org/host.invalid/x-1.2.zip", URL)


def test_a_wrapper_in_another_file_is_placed_at_its_caller(tmp_path):
    wrapper = 'def get(name, version):\n  http_archive(name = name, url = "https://host.invalid/x-%s.zip" % version, sha256 = S)'
    (download,) = read(tmp_path, 'load("//:macros.bzl", "get")\nget("x", V)', macros=wrapper)
    assert (download.location, download.urls) == ("WORKSPACE:4", (URL,))


def test_what_cannot_be_evaluated_is_listed(project):
    project.write("WORKSPACE", 'load("@other//:v.bzl", "URL")\nhttp_archive(name = "x", url = URL)\n')
    (finding,) = project.findings("archive", "verify", "WORKSPACE", code=0)
    assert (finding["code"], finding["line"]) == ("unevaluated", 2)


def test_every_bad_file_is_reported_at_once(project):
    project.write("broken.bzl", "x = (")
    findings = project.findings("archive", "verify", "gone.bzl", "broken.bzl", "lost.bzl", code=2)
    assert [finding["path"] for finding in findings] == ["gone.bzl", "broken.bzl", "lost.bzl"]


def test_a_checksum_that_bazel_refuses(tmp_path):
    (download,) = read(tmp_path, f'http_archive(name = "x", url = "{URL}", sha256 = "sha256:" + S)')
    assert download.invalid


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
    (download,) = read(tmp_path, text)
    assert download.unevaluated
    assert not (tmp_path / "made").exists()


@given(st.text() | st.lists(st.text()) | st.dictionaries(st.text(), st.text()))
def test_any_text_stays_text(value):
    assert ast.literal_eval(literal(value)) == value


def urls_of(downloads):
    return [url.removeprefix("https://host.invalid/") for download in downloads for url in download.urls]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("get(n)", "a b c end"),
        ('if n == "b":\n      continue\n    get(n)', "a c end"),
        ('if n == "b":\n      break\n    get(n)', "a end"),
        ('if n == "b":\n      return\n    get(n)', "a"),
        ("if native.existing_rule(n):\n      break\n    get(n)", "a b c end"),
    ],
    ids=["plain", "continue", "break", "return", "unknown-break"],
)
def test_a_for_statement(tmp_path, body, expected):
    get = 'def get(name):\n  http_archive(name = name, url = "https://host.invalid/" + name, sha256 = S)\n'
    text = f'{get}def deps():\n  for n in ["a", "b", "c"]:\n    {body}\n  get("end")\ndeps()'
    assert urls_of(read(tmp_path, text)) == expected.split()


def test_a_for_statement_unpacks_and_accumulates(tmp_path):
    text = """
def deps():
  urls = []
  for host, names in {"host.invalid": ["a", "b"]}.items():
    for name in names:
      urls += ["https://%s/%s" % (host, name)]
  http_archive(name = "x", urls = urls, sha256 = S)
"""
    assert urls_of(read(tmp_path, text)) == ["a", "b"]


def test_a_loop_over_an_unknown_list_is_unevaluated(tmp_path):
    (download,) = read(tmp_path, "def deps(names):\n  for n in names:\n    http_archive(name = n, url = n)")
    assert download.unevaluated == "names has no constant value"


@pytest.mark.parametrize(
    "attributes",
    [
        'remote_file_urls = {"BUILD": [U]}, remote_file_integrity = {"BUILD": I}',
        "remote_patches = {U: I}",
        "remote_module_file_urls = [U], remote_module_file_integrity = I",
    ],
)
def test_the_other_files_of_an_archive(tmp_path, attributes):
    text = f'U = "https://host.invalid/other"\nI = "{INTEGRITY}"\n'
    archive, other = read(
        tmp_path, text + f'http_archive(name = "x", url = "{URL}", sha256 = "0" + S[1:], {attributes})'
    )
    assert archive.urls == (URL,)
    assert (other.name, urls_of([other]), other.digest, other.unevaluated) == ("x", ["other"], SHA, "")


@pytest.mark.parametrize(
    "text",
    [
        f'def _get(ctx):\n  ctx.download_and_extract(url = "{URL}", sha256 = S)',
        f'def _get(ctx):\n  ctx.download(["{URL}"], "out", S)',
        f'java_import_external(name = "x", jar_urls = ["{URL}"], jar_sha256 = S)',
        f'python.single_version_platform_override(urls = ["{URL}"], sha256 = S)',
        f'load("@bazel_tools//:http.bzl", get = "http_file")\ndef f():\n  return\n  get(url = "{URL}", sha256 = S)',
        f'x = None if other else http_file(name = "x", url = "{URL}", sha256 = S)',
    ],
    ids=["context", "positional", "prefix", "tag", "unreached-alias", "conditional"],
)
def test_downloads_by_other_means(tmp_path, text):
    (download,) = read(tmp_path, text)
    assert (download.urls, download.digest, download.unevaluated) == ((URL,), SHA, "")


def test_a_repository_rule_is_run_with_its_attributes(tmp_path):
    rule = """
def _get(ctx):
  ctx.download(url = "https://%s/x-%s.zip" % (ctx.attr.host, ctx.attr.release), sha256 = S)
get = repository_rule(_get, attrs = {"release": attr.string(), "host": attr.string(default = "host.invalid")})
"""
    (download,) = read(tmp_path, 'load(":rule.bzl", "get")\nget(name = "x", release = V)', rule=rule)
    assert (download.location, download.name, download.urls) == ("WORKSPACE:4", "x", (URL,))


def test_the_modules_own_extensions_and_name_are_followed(tmp_path):
    (tmp_path / "MODULE.bazel").write_text('module(name = "shop")\nuse_extension("@shop//:ext.bzl", "ext")')
    extension = f'def _ext(ctx):\n  http_file(name = "x", url = "{URL}")\next = module_extension(_ext)'
    (tmp_path / "ext.bzl").write_text(extension)
    (download,) = find_downloads(tmp_path, ["MODULE.bazel"])
    assert (download.location, download.urls) == ("ext.bzl:2", (URL,))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('git_repository(name = "x", remote = "https://host.invalid/x.git")', "cloned with git"),
        ('jvm_maven_import_external(name = "x", artifact = "a:b:1", artifact_sha256 = S)', "has no URL"),
        ('load("//:gone.bzl", "deps")\ndeps()', "there is no file gone.bzl"),
        (f'http_archive(name = "x", url = "{URL}", sha256 = S, remote_patches = PATCHES)', "PATCHES has no"),
        (f'k = dict(url = "{URL}")\nk.update(MORE)\nhttp_archive(name = "x", **k)', "MORE has no"),
    ],
)
def test_a_download_that_cannot_be_tried_is_listed(tmp_path, text, reason):
    assert reason in read(tmp_path, text)[-1].unevaluated
