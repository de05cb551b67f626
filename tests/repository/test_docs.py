"""The docs say what the product does."""

import json
import re
import shlex

import pytest
import tomli
import tomlkit

from tests.support.packages import tar_of, wheel
from tests.support.project import REPOSITORY, THIS_PYTHON
from tests.support.server import Answer
from updater.cli.arguments import parsers_below
from updater.cli.main import build_parser, full_parser
from updater.model.codes import Code
from updater.project.config import bazel as config_bazel
from updater.project.config import loader as config
from updater.project.config import wheel as config_wheel

DOCS = sorted((REPOSITORY / "docs").glob("*.md"))
PAGES = [REPOSITORY / "README.md", *DOCS, *sorted(REPOSITORY.glob("examples/*/README.md"))]
SUBCOMMANDS = [
    "python add",
    "python remove",
    "python list",
    "archive add",
    "archive verify",
    "archive sync",
    "wheel test",
]


def name(page):
    return page.relative_to(REPOSITORY).as_posix()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("updater ")]


@pytest.mark.parametrize("page", [page for page in DOCS if commands(page)], ids=name)
def test_the_commands_of_a_page_run_in_order(project, index, page):
    index.publish(wheel("numpy 2.0"), wheel("requests 2.0", "urllib3"), wheel("urllib3 2.0"))
    index.files["/zlib-1.3.1.tar.gz"] = tar_of({"zlib-1.3.1/zlib.h": ""})
    index.intercept = lambda request, _: request.body and Answer(200, json.dumps({"results": [{}] * 3}).encode())
    built = wheel("app 1.0", "numpy", extras=["and-cuda"])
    project.write(f"dist/{built.filename}", built.data)
    project.write("third_party/repo.bzl", "")
    project.write("WORKSPACE", "")
    # Wheel tests need an interpreter, and only this one is sure to be there.
    python = THIS_PYTHON if page.stem == "wheel-tests" else "3.12"
    if page.stem != "migration":
        project.configure("numpy\nrequests\n", python=python)
        project.run("lock")
    else:
        (project.root / "WORKSPACE").unlink()
    for arguments in ["init"], ["add", "."], ["commit", "-m", "start"]:
        project.git(*arguments)
    index.publish(wheel("numpy 2.1"))
    stand_ins = {"https://example.org": index.base, "*.whl": built.filename, "3.12": python}
    for arguments in commands(page):
        for written, real in stand_ins.items():
            arguments = [argument.replace(written, real) for argument in arguments]
        project.run(*arguments, env={"UPDATER_INDEX_URL": index.url, "UPDATER_OSV_URL": index.base})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name)
def test_the_configurations_of_a_page_are_valid(page, tmp_path):
    for block in blocks(page, "toml"):
        document = tomli.loads(block)
        document["tool"]["updater"].setdefault("python", ["3.12"])
        assert config.parse_config(tomlkit.dumps(document), tmp_path).locks


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-")
                for title in re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            ]


def test_every_key_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS)
    keys = config._SET_KEYS | config_bazel._KEYS | config_wheel._KEYS | config_wheel._EXTRA_KEYS
    assert not [key for key in keys if f"`{key}`" not in text]


def test_every_code_is_listed():
    codes = {code.value for code in Code}
    assert len(codes) > 80
    assert codes <= set(re.findall("`(.*?)`", (REPOSITORY / "docs/findings.md").read_text(encoding="utf-8")))


@pytest.mark.parametrize("command", [parser.prog for parser in parsers_below(full_parser())])
def test_help_has_examples_that_parse(project, command):
    examples = re.findall(r"(?m)^  updater ([^|>&\n]*)", project.run(*command.split()[1:], "--help").stdout)
    assert examples
    for arguments in map(shlex.split, examples):
        assert build_parser(arguments).parse_args(arguments).run
