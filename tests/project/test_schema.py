"""The JSON Schema agrees with the parser, and docs/configuration.md with the schema. To update the page:

bash tests/run.sh -n 0 tests/project/test_schema.py --inline-snapshot=fix
"""

import json
import re
from copy import copy

import pytest
import tomli
import tomlkit
from inline_snapshot import external_file
from jsonschema import Draft7Validator

from tests.support.markdown import code_blocks
from tests.support.project import REPOSITORY
from updater.model.errors import UsageError
from updater.project.config.bazel_attributes import PIP_PARSE, TOOLCHAIN
from updater.project.config.loader import parse_config
from updater.project.config.table import Table

SCHEMA = json.loads((REPOSITORY / "updater/project/config/schema.json").read_text(encoding="utf-8"))
PAGE = REPOSITORY / "docs/configuration.md"
ANY_NAME = "x"
SAMPLES = {"string": "x", "boolean": False, "integer": 1, "object": {}}
URL = "https://files.example/x.zip"


def resolve(node):
    """Follow references, and take the first of several alternatives."""
    if "$ref" in node:
        target = SCHEMA
        for part in node["$ref"].split("/")[1:]:
            target = target[part]
        return resolve(target)
    for keyword in "allOf", "anyOf":
        if keyword in node:
            return resolve(node[keyword][0]) | {key: value for key, value in node.items() if key != keyword}
    return node


def tables(node=SCHEMA["definitions"]["updater"], path=()):
    """Yield each table that has fixed keys, with its path. A list of tables has 0 in its path."""
    node = resolve(node)
    if node.get("additionalProperties") is False:
        yield path, node
        for key, child in node["properties"].items():
            yield from tables(child, (*path, key))
    elif "additionalProperties" in node:
        yield from tables(node["additionalProperties"], (*path, ANY_NAME))
    elif "items" in node:
        yield from tables(node["items"].get("anyOf", [node["items"]])[-1], (*path, 0))


def sample(node):
    node = resolve(node)
    if "default" in node or "examples" in node:
        return node["default"] if "default" in node else node["examples"][0]
    if "enum" in node:
        return node["enum"][0]
    if "required" in node:
        return {key: sample(node["properties"][key]) for key in node["required"]}
    return [sample(node["items"])] if node["type"] == "array" else copy(SAMPLES[node["type"]])


def settings_with(path, value):
    """Return a [tool.updater] that has one value, and whatever the tables around it require."""
    for depth in reversed(range(len(path))):
        if path[depth] == 0:
            value = [value]
        else:
            table = sample(TABLES[path[:depth]]) if path[:depth] in TABLES else {}
            if path[:depth] == ("archives", ANY_NAME):
                # rules_python's own archive needs no URL, so the schema cannot require one.
                table["url"] = URL
            value = table | {path[depth]: value}
    # A set's Bazel keys are read only if there is a bazel table.
    return {"bazel": {}} | value


def parse(settings, root):
    return parse_config(tomlkit.dumps({"tool": {"updater": settings}}), root)


TABLES = dict(tables())


def title(path):
    return ".".join(map(str, path))


@pytest.mark.parametrize("path", TABLES, ids=title)
def test_a_table_has_the_keys_that_the_parser_allows(path, tmp_path, monkeypatch):
    allowed = {}
    monkeypatch.setattr(Table, "allow_only", lambda table, known: allowed.update({table.keys[2:]: set(known)}))
    key, node = next(iter(TABLES[path]["properties"].items()))
    parse(settings_with((*path, key), sample(node)), tmp_path)
    assert allowed[tuple(part for part in path if part != 0)] == TABLES[path]["properties"].keys()


@pytest.mark.parametrize("path", TABLES, ids=title)
def test_both_take_a_good_value_and_refuse_a_wrong_one(path, tmp_path):
    validator = Draft7Validator(SCHEMA)
    for key, node in TABLES[path]["properties"].items():
        good = settings_with((*path, key), sample(node))
        if path == ("sets", ANY_NAME) and key == "output":
            good["output"] = "other.txt"
        validator.validate({"tool": {"updater": good}})
        parse(good, tmp_path)

        wrong = settings_with((*path, key), [[1]])
        assert not validator.is_valid({"tool": {"updater": wrong}}), key
        with pytest.raises(UsageError):
            parse(wrong, tmp_path)


def test_the_attributes_are_those_of_rules_python():
    bazel = SCHEMA["definitions"]["bazel"]["properties"]
    assert resolve(bazel["pip-parse"])["properties"].keys() == PIP_PARSE.keys()
    assert bazel["toolchain"]["properties"].keys() == TOOLCHAIN.keys()


def test_it_accepts_every_example(project):
    schema = project.run("schema").json
    Draft7Validator.check_schema(schema)
    texts = [path.read_text(encoding="utf-8") for path in REPOSITORY.glob("examples/*/*.toml")]
    texts += [
        block.text
        for page in REPOSITORY.glob("docs/**/*.md")
        for block in code_blocks(page)
        if block.language == "toml"
    ]
    examples = [tomli.loads(text).get("tool", {}).get("updater") for text in texts]
    assert len(examples) > 20
    for settings in filter(None, examples):
        # An editor gives a schema each date as a string.
        document = json.dumps({"tool": {"updater": {"python": "3.12"} | settings}}, default=str)
        Draft7Validator(schema).validate(json.loads(document))


def test_the_page_has_every_key():
    """Each heading that is the title of a table in the schema is followed by that table's keys."""
    text = PAGE.read_text(encoding="utf-8")
    for table in TABLES.values():
        rows = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
        for key, node in table["properties"].items():
            if "description" in node:
                default = f"`{json.dumps(node['default'])}`" if "default" in node else ""
                default = "required" if key in table.get("required", ()) else default
                rows.append(f"| `{key}` | {default} | {node['description']} |")
        if len(rows) > 2:
            before, heading, after = text.partition(f"## {table['title']}\n")
            assert heading, table["title"]
            text = before + heading + re.sub(r"(?m)^(\|.*\n)+", "\n".join(rows) + "\n", after, count=1)
    assert text == external_file(PAGE, format=".txt")
