"""Poetry's constraints become specifiers that allow the same versions."""

import itertools

import pytest
from packaging.specifiers import SpecifierSet

from updater.commands.init.readers.poetry_versions import poetry_alternatives, poetry_specifier

RANGES = [
    *("^1.0", "^1.2", "^2.0", "^3.1.1", "^0.2", "~1.1", "~2", "~=2.1", "1.2.1", "2.*", "*"),
    *("<1.2", "<=2.0", "> 2.0", ">= 3", ">=1,<3,!=2.1.*", "!=1.1.0", ">=1.1 <1.3"),
]
VERSIONS = [".".join(map(str, numbers)) for numbers in itertools.product(range(5), range(4), range(3))]


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~1.2", ">=1.2,<1.3"),
        ("^1.0 || ^2.0", ">=1.0,<3"),
        ("^3.1 || ^1.4", ">=1.4,<4,!=2.*,!=3.0.*"),
        (">=3.8,<3.9.7 || >3.9.7,<4", ">=3.8,<4,!=3.9.7"),
    ],
)
def test_a_constraint_becomes_one_specifier(constraint, specifier):
    assert poetry_specifier(constraint) == specifier


def test_alternatives_allow_just_their_own_versions_or_are_refused():
    converted = 0
    for pair in itertools.combinations(RANGES, 2):
        constraint = " || ".join(pair)
        sides = [SpecifierSet(text) for text in poetry_alternatives(constraint)]
        expected = [version for version in VERSIONS if any(version in side for side in sides)]
        try:
            specifier = SpecifierSet(poetry_specifier(constraint))
        except ValueError:
            continue
        converted += 1
        assert list(specifier.filter(VERSIONS)) == expected, constraint
    assert converted > 100
