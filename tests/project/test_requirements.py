import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pip_requirements_parser import RequirementsFile

from tests.support.project import INPUT
from updater.model.dependency import parse_dependency
from updater.model.errors import UsageError
from updater.project.config.loader import parse_config
from updater.project.policy import read_policy

SHA = "ab" * 32


def read(root, content, keys="", **others):
    for path, data in {INPUT: content, **others}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data.encode() if isinstance(data, str) else data)
    config = parse_config(f'[tool.updater]\npython = ["3.11"]\n{keys}', root)
    return read_policy(config, config.sets["default"]).inputs


def spelled(inputs):
    return [f"{'-c ' * line.constraint}{line.dependency}" for line in inputs.lines]


TEXT = "# café\nNumPy >= 1.26  # fast\n\nrequests[socks] ; os_name == 'posix'\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\r\n"),
        TEXT.replace(" ", "\t"),
        TEXT.replace(" ", "\u00a0"),
        TEXT.rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    inputs = read(tmp_path, data)
    assert spelled(inputs) == ["numpy>=1.26", 'requests[socks]; os_name == "posix"']
    assert [line.line for line in inputs.lines] == [2, 4]


def test_includes_are_relative_to_the_including_file(tmp_path):
    others = {"lockfiles/sub/a.in": "a\n--constraint=../../c.txt\n", "c.txt": "c<2\n"}
    assert spelled(read(tmp_path, "-rsub/a.in\n-r sub/a.in\nb\n", **others)) == ["a", "-c c<2", "b"]


def test_variables_are_filled_in_except_in_urls(tmp_path, monkeypatch):
    monkeypatch.setenv("V", "1.2")
    inputs = read(tmp_path, "a==${V}\nb @ https://u:${V}@host.invalid/b-1-py3-none-any.whl\n")
    assert spelled(inputs) == ["a==1.2", "b @ https://u:${V}@host.invalid/b-1-py3-none-any.whl"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("-e .", "has no pyproject.toml with a [project] table"),
        ("a @ hg+https://host.invalid/a", "only git can be locked"),
        ("./src", "no wheel, source archive or folder"),
        ("-i https://host.invalid/simple", 'set index = "https://host.invalid/simple"'),
        ("--extra-index-url https://host.invalid/simple", "[tool.updater.indexes.extra]"),
        ("-f https://host.invalid/wheels", "not a web page"),
        ("--trusted-host host.invalid", "REQUESTS_CA_BUNDLE"),
        ("--no-binary a", "allow-sdist"),
        ("-r requirements.in", "includes itself"),
        ("-r gone.in", "there is no file lockfiles/gone.in"),
        ("-r https://host.invalid/r.txt", "cannot be checked offline"),
        ("--onlybinary a", "did you mean --only-binary?"),
        ("a=>1", "did you mean a>=1?"),
        ("a\u2265 1", "plain ASCII"),
        ("a==1#why", "space before the #"),
        ("a --hash=md5:00", "not sha256"),
        (f"--hash=sha256:{SHA}", "backslash"),
        ("a @ https://u:literal@host.invalid/a-1-py3-none-any.whl", "would be written to the lock"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("a; " + "(" * 40 + "os_name == 'x'" + ")" * 40, "over the limit"),
    ],
)
def test_what_is_refused_says_where_and_why(tmp_path, line, says):
    with pytest.raises(UsageError) as caught:
        read(tmp_path, f"fine\n{line}\n")
    (finding,) = caught.value.findings
    assert (finding.path, finding.line) == (INPUT, 2)
    assert says in f"{finding.message} {finding.fix}"


def test_every_bad_line_is_reported_at_once(tmp_path):
    with pytest.raises(UsageError) as caught:
        read(tmp_path, "a=1\nfine\n-e .\n")
    assert [finding.line for finding in caught.value.findings] == [1, 3]


def test_limits(tmp_path):
    with pytest.raises(UsageError, match="over the limit of 4 MiB"):
        read(tmp_path, "#" * (4 * 2**20 + 1))
    with pytest.raises(UsageError, match="nested past the limit of 20"):
        read(tmp_path, "-r 0\n", **{f"lockfiles/{number}": f"-r {number + 1}\n" for number in range(30)})


def test_a_file_included_along_many_paths_is_read_once(tmp_path):
    others = {f"lockfiles/{number}": f"-r {number + 1}\n" * 10 for number in range(18)}
    assert spelled(read(tmp_path, "-r 0\n", **others, **{"lockfiles/18": "a\n"})) == ["a"]


def test_a_pyproject_gives_dependencies_extras_and_groups(tmp_path):
    text = """
[project]
name = "own"
dependencies = ["a>=1"]
[project.optional-dependencies]
gpu = ["b"]
all = ["own[gpu]; os_name == 'posix'"]
unused = ["never"]
[dependency-groups]
lint = ["c"]
dev = [{include-group = "lint"}, "d"]
"""
    inputs = read(tmp_path, "", 'input = "sub.toml"\nextras = ["all"]\ngroups = ["Dev"]', **{"sub.toml": text})
    assert spelled(inputs) == ["a>=1", 'b; os_name == "posix"', "c", "d"]
    assert [line.line for line in inputs.lines] == [4, 6, 10, 11]


@st.composite
def lines(draw):
    def one(*choices):
        return draw(st.sampled_from(choices))

    def gap():
        return one("", " ", "  ", "\t", " \\\n  ")

    if draw(st.integers(0, 5)) == 0:
        return one("", "# note", "  # note \\", "--pre", "--prefer-binary", "--only-binary=:all:")
    text = one("a", "Foo_Bar", "z.y-2") + one("", "[x]", "[x, y]") + gap()
    text += one("", "==1.0", ">=1,<2", "~= 1.2", "!=1.*", "(>=1)", "===1", " @ https://host.invalid/main.zip ")
    text += one("", "", f";{gap()}python_version<'3.12'", ' ; os_name == "nt" or sys_platform != "linux"')
    text += one("", f"{gap()} --hash=sha256:{SHA}", f" --hash sha256:{SHA} \\\n --hash=sha256:{'0' * 64}")
    return one("", " ") + text + one("", " # note", "\t# -r x")


@settings(max_examples=100)
@given(st.lists(lines(), max_size=5))
def test_the_reader_agrees_with_pips_own_parser(tmp_path, rows):
    ours = read(tmp_path, "\n".join(rows))
    theirs = RequirementsFile.from_file(str(tmp_path / INPUT))
    assert not theirs.invalid_lines
    expected = []
    for entry in theirs.requirements:
        requirement = str(entry.req).partition(";")[0].strip()
        dependency = parse_dependency(f"{requirement} ; {entry.marker}" if entry.marker else requirement)
        hashes = frozenset(value.removeprefix("sha256:") for value in entry.hash_options)
        expected.append((dependency, hashes))
    # We keep only the first of equal lines.
    assert [(line.dependency, line.hashes) for line in ours.lines] == list(dict.fromkeys(expected))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"a1-=<;@#[](),.:/\\'\" \n\0\u00e9", "-r ", "-f ", "https://", "file:", ".whl"])))
def test_any_text_is_read_or_refused_with_its_place(tmp_path, parts):
    try:
        assert all(line.line for line in read(tmp_path, "".join(parts)).lines)
    except UsageError as error:
        assert all(finding.path for finding in error.findings)
