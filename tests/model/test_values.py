import dataclasses
import functools

import pytest

from updater.model import values

EACH_DECORATOR = pytest.mark.parametrize(
    "dataclass", [dataclasses.dataclass, values.dataclass], ids=["standard", "ours"]
)


@EACH_DECORATOR
def test_a_frozen_class_compares_hashes_and_shows_the_fields_that_say_so(dataclass):
    @dataclass(frozen=True, kw_only=True)
    class Index:
        name: str
        url: str = dataclasses.field(default="", repr=False)
        line: int = dataclasses.field(default=0, compare=False)

    index = Index(name="a", url="secret", line=1)
    assert {index} == {dataclasses.replace(index, line=2)}
    assert index != Index(name="a")
    assert index != ("a", "secret")
    assert repr(index) == f"{Index.__qualname__}(name='a', line=1)"
    with pytest.raises(TypeError):
        Index("a")


@EACH_DECORATOR
def test_a_class_that_can_change_has_no_hash(dataclass):
    @dataclass
    class Names:
        names: tuple[str, ...]

    assert Names(("a",)) == Names(("a",))
    with pytest.raises(TypeError):
        hash(Names(("a",)))


@EACH_DECORATOR
def test_a_subclass_inherits_defaults_and_cached_properties(dataclass):
    @dataclass(frozen=True)
    class Options:
        names: str = "a b"

        @functools.cached_property
        def words(self):
            return self.names.split()

    @dataclass(frozen=True)
    class MoreOptions(Options):
        quiet: bool = False

    options = MoreOptions(quiet=True)
    assert options.words is options.words
    assert (options.words, dataclasses.replace(options, names="c").words) == (["a", "b"], ["c"])
