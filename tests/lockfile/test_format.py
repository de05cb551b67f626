from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version
from pip_requirements_parser import RequirementsFile

from updater.lockfile.format import parse_lock, render_lock
from updater.model.dependency import parse_dependency
from updater.model.lock import Edge, LockHeader, Pin
from updater.model.release import File, Source
from updater.model.target import Platform, Python

HEADER = LockHeader(
    (Python(13, 2, True),), (Platform.named("linux-x86_64"), Platform.named("windows-x86_64")), "gpu", True
)
EDGES = "b>=1", "c[x]!=2,<3; extra == 'x'", "d; platform_version == 'a # b'"


def with_one_local_wheel(pin):
    """A path names one file, whose name gives the package and version."""
    if not pin.source.folder:
        return pin
    filename = f"{pin.name.replace('-', '_')}-{pin.version}-py3-none-any.whl"
    return replace(pin, files=(File(filename, pin.files[0].sha256),), marker="")


pins = st.builds(
    Pin,
    name=st.sampled_from(["a", "b-c", "z9"]),
    version=st.sampled_from(["1", "2.0rc1", "1!2.post1+cpu"]).map(Version),
    extras=st.frozensets(st.sampled_from("xy")),
    marker=st.sampled_from(["", 'sys_platform == "linux"']),
    files=st.lists(
        st.builds(File, st.just("a-1.tar.gz"), st.binary(min_size=32, max_size=32).map(bytes.hex)),
        min_size=1,
        max_size=3,
    ).map(tuple),
    edges=st.lists(
        st.builds(Edge, st.sampled_from(EDGES).map(parse_dependency), st.sampled_from([(), ("linux-x86_64",)])),
        max_size=3,
    ).map(tuple),
    undeclared_extras=st.frozensets(st.just("gone")),
    requires_python=st.sampled_from(["", "<4,>=3.8"]),
    source=st.sampled_from(
        [Source(), Source(index="corp"), Source(folder="my wheels"), Source(url="https://host.invalid/main.zip")]
    ),
    yanked=st.booleans(),
    via=st.sampled_from([(), ("-r a b.in", "parent")]),
    sealed=st.just(True),
    line=st.just(0),
    declared_metadata=st.sampled_from(["", "0badcafe"]),
).map(with_one_local_wheel)
locks = st.lists(pins, max_size=3, unique_by=lambda pin: pin.name).map(
    lambda some: sorted(some, key=lambda pin: pin.name)
)


@settings(max_examples=60)
@given(locks)
def test_what_is_written_is_read_back_by_us_and_by_pips_parser(tmp_path, written):
    text = render_lock(HEADER, written)
    lock = parse_lock(text, "lock.txt")
    assert (lock.header, list(lock.pins), lock.unexpected_lines) == (HEADER, written, ())
    (tmp_path / "lock.txt").write_text(text)
    theirs = RequirementsFile.from_file(str(tmp_path / "lock.txt"))
    assert not theirs.invalid_lines
    assert [(each.name, len(each.hash_options)) for each in theirs.requirements] == [
        (pin.name, len(pin.files)) for pin in written
    ]


@settings(max_examples=100)
@given(locks, st.randoms(use_true_random=False), st.sampled_from(["", "x", "9", "#", "\n", "\\", " ", "="]))
def test_no_small_edit_makes_a_sealed_pin_that_was_not_written(written, chance, replacement):
    text = render_lock(HEADER, written)
    at = chance.randrange(text.index("# platforms"), len(text))
    edited = parse_lock(text[:at] + replacement + text[at + 1 :], "lock.txt")
    sealed = {replace(pin, via=()) for pin in edited.pins if pin.sealed}
    assert sealed <= {replace(pin, via=()) for pin in written}
