"""Plain lines are parsed in parts. That must give what packaging gives for the whole line."""

import random

import pytest
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from updater.model.dependency import MAX_DIGITS, MAX_LENGTH, MAX_NESTING, Dependency, parse_dependency
from updater.model.markers import marker_matches
from updater.model.target import Platform, Python, Target

NAMES = ["a", "Foo_Bar", "zope.interface", "a--b", "1", "a_", "a-", "a[x]", "a[X_y, z]"]
OPERATORS = ["==", ">=", "<=", "!=", "~=", "<", ">", "===", "="]
VERSIONS = ["1", "1.0", "1.00", "2.0.1", "1.*", "1.0rc1", "1.0.post1", "1.0+cpu", "1!2", "v1", "1.0a1.*", "1..0", "1x"]
URLS = [" @ https://example.com/a.whl", "@https://example.com/a;b.whl", ' @ file:a;extra=="x"']
MARKERS = [
    'extra == "x"',
    "extra=='X_y'",
    "extra == 'X_y'",
    '(os_name == "nt" or extra == "a") and extra == "b.c"',
    "os_name == \"extra == 'a'\"",
    'python_version < "3.12" and extra == "x"',
    '(os_name == "nt" or sys.platform == "a;b@c") and (extra == "x")',
    '"linux" in sys_platform',
    "extra ==",
    "",
]
STRAY = " \t\n;,()[]@=<*.-_\"'é"


def random_line(generator):
    def space():
        return generator.choice(["", "", " "])

    count = generator.choice([0, 1, 1, 2, 3])
    clauses = [generator.choice(OPERATORS) + space() + generator.choice(VERSIONS) for _ in range(count)]
    specifier = generator.choice([",", ",", ", ", " ,", " "]).join(clauses)
    middle = generator.choice([specifier, specifier, specifier, f"({specifier})", generator.choice(URLS)])
    line = generator.choice(NAMES) + space() + middle
    if generator.random() < 0.6:
        line += f"{space()};{space()}{generator.choice(MARKERS)}"
    if generator.random() < 0.3:
        position = generator.randint(0, len(line))
        line = line[:position] + generator.choice(STRAY) + line[position + generator.randint(0, 1) :]
    return line


def read_by_packaging(line):
    try:
        parsed = Requirement(line)
    except InvalidRequirement as error:
        return str(error).splitlines()[0]
    extras = frozenset(map(canonicalize_name, parsed.extras))
    dependency = Dependency(
        canonicalize_name(parsed.name), extras, str(parsed.specifier), str(parsed.marker or ""), parsed.url or ""
    )
    if not str(dependency).isprintable():
        return "it contains a control character"
    try:
        marker_matches(dependency.marker, Target(Python(12), Platform.named("linux-x86_64")))
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        return f"its marker cannot be evaluated: {error}"
    return dependency


@pytest.mark.parametrize("seed", range(4))
def test_a_line_is_read_or_refused_as_by_packaging(seed):
    generator = random.Random(seed)
    for _ in range(5000):
        line = random_line(generator)
        try:
            result = parse_dependency(line)
        except ValueError as error:
            result = str(error)
        assert result == read_by_packaging(line), line


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("a" * (MAX_LENGTH + 1), "over the limit"),
        ("a>=1; " + "(" * (MAX_NESTING + 1) + 'extra == "x"' + ")" * (MAX_NESTING + 1), "nested brackets"),
        ("a>=" + "1" * (MAX_DIGITS + 1), "digits"),
        ('a; python_version > "' + "1" * (MAX_DIGITS + 1) + '"', "digits"),
        ('a>=1; os_name == "\\n"', "control character"),
        ('a>=1; os_name ~= "nt"', "cannot be evaluated"),
    ],
    ids=["length", "nesting", "long version", "long marker", "line break", "undefined comparison"],
)
def test_a_plain_line_has_the_same_limits(line, reason):
    with pytest.raises(ValueError, match=reason):
        parse_dependency(line)
