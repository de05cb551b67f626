"""Edits to the text of a TOML array."""

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from updater.project.editing.toml_array import with_appended, with_replaced, without


def values(array):
    return tomli.loads(f"value = {array}")["value"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[]", '["new"]'),
        ('["a"]', '["a", "new"]'),
        ("[ 'a', 'b' ]", "[ 'a', 'b', 'new' ]"),
        ('["a", "b",]', '["a", "b", "new",]'),
        ("[\n]", '[\n    "new",\n]'),
        ("[\n  # none yet\n]", '[\n  # none yet\n    "new",\n]'),
        ('[\n\t"a",  # why\n]', '[\n\t"a",  # why\n\t"new",\n]'),
        ('[\n  "a"  # why, "really"\n]', '[\n  "a",  # why, "really"\n  "new"\n]'),
        ('[\n  "a", "b",  # both\n]', '[\n  "a", "b",  # both\n  "new",\n]'),
        ('["a",\n     "b"]', '["a",\n     "b",\n     "new"]'),
        ('[\n  "a",\n  # "b",\n]', '[\n  "a",\n  "new",\n  # "b",\n]'),
        ('[{ include-group = "a,]" }]', '[{ include-group = "a,]" }, "new"]'),
    ],
)
def test_a_new_item_follows_the_layout_and_can_be_taken_out_again(before, after):
    assert with_appended(before, "new") == after
    assert without(after, len(values(before))) == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["a", "b"]', '["b"]'),
        ('[\n  # first\n  "a",  # own\n  # second\n  "b",\n]', '[\n  # first\n  # second\n  "b",\n]'),
        ('[\n  "a", "b",  # both\n]', '[\n  "b",  # both\n]'),
    ],
)
def test_removing_keeps_the_comments_of_others(before, after):
    assert without(before, 0) == after


def test_the_quotes_of_a_marker_need_no_escape():
    assert with_appended("[]", 'a; os_name == "nt"') == """["a; os_name == 'nt'"]"""
    assert with_replaced("['a']", 0, 'a; os_name == "nt"') == """['a; os_name == "nt"']"""


GAPS = st.sampled_from(["", " ", "\n", "\n  ", '  # ], "x"\n', "\n# it's\n  "])
ITEMS = st.sampled_from(['"a"', "'b#'", r'"c\"]"', '"""d\n"e"""', "'''f,'''", '{ include-group = "g" }'])


@given(st.lists(st.tuples(GAPS, ITEMS, GAPS), min_size=1, max_size=4), st.sampled_from(["", ","]), GAPS, st.data())
def test_in_any_layout_only_the_one_item_changes(items, comma, end, data):
    array = f"[{','.join(map(''.join, items))}{comma}{end}]"
    position = data.draw(st.integers(0, len(items) - 1))
    before, after = values(array)[:position], values(array)[position + 1 :]
    assert values(with_appended(array, "new")) == [*values(array), "new"]
    assert values(with_replaced(array, position, "new")) == [*before, "new", *after]
    assert values(without(array, position)) == [*before, *after]
    assert without(array, position).count("# it's") == array.count("# it's")
