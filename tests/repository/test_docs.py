"""The docs say what the product does."""

import json
import re
import shlex
from itertools import takewhile

import pytest
import tomli
import tomlkit

from tests.support.markdown import code_blocks, prose
from tests.support.packages import tar_of, wheel
from tests.support.project import REPOSITORY, THIS_PYTHON
from tests.support.server import Answer
from updater.cli.arguments import parsers_below
from updater.cli.main import build_parser, full_parser
from updater.model.codes import Code
from updater.model.risks import ACCEPTABLE
from updater.project.config import loader as config

# The reference pages use one sample project. The tutorial and each how-to page have their own.
REFERENCE = sorted(page for page in (REPOSITORY / "docs").glob("*.md") if page.stem != "tutorial")
PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("examples/*/README.md")])


def name(page):
    return page.relative_to(REPOSITORY).as_posix()


def commands(page, languages=("sh",)):
    """Return the arguments of each line that starts with `updater`, up to a pipe or a redirection."""
    found = []
    for block in code_blocks(page):
        if block.language not in languages:
            continue
        for line in re.findall(r"(?m)^(?:\$ )?updater (.*)", block.text.replace("\\\n", "")):
            words = shlex.split(line, comments=True)
            found.append(list(takewhile(lambda word: word not in ("|", ">", ">>", "&&", "||"), words)))
    return found


def anchors(page):
    """Return the anchors that GitHub gives the headings of a page."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Return the file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [page for page in REFERENCE if commands(page)], ids=name)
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


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, ("sh", "console"))], ids=name)
def test_the_commands_of_a_page_have_real_flags(page):
    for arguments in commands(page, ("sh", "console")):
        assert build_parser(arguments).parse_args(arguments).run


@pytest.mark.parametrize("page", [page for page in PAGES if "```toml" in page.read_text(encoding="utf-8")], ids=name)
def test_the_configurations_of_a_page_are_valid(page, tmp_path):
    for block in code_blocks(page):
        document = tomli.loads(block.text) if block.language == "toml" else {}
        if "updater" in document.get("tool", {}):
            document["tool"]["updater"].setdefault("python", ["3.12"])
            assert config.parse_config(tomlkit.dumps(document), tmp_path).locks


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    dead = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []


def test_every_code_has_one_row_with_its_severity_meaning_and_fix():
    page = (REPOSITORY / "docs/findings.md").read_text(encoding="utf-8")
    listed = re.findall(r"(?m)^\| `([a-z-]+)` \| (?:Error|Warning|Note)[^|]* \| [^|]+ \| [^|]+ \|$", page)
    assert sorted(listed) == sorted(code.value for code in Code)
    accepted = re.findall(r"(?m)^\| `([a-z-]+)` .* can be accepted", page)
    assert sorted(accepted) == sorted(code.value for code in ACCEPTABLE)


@pytest.mark.parametrize("command", [parser.prog for parser in parsers_below(full_parser())])
def test_help_has_examples_that_parse(project, command):
    examples = re.findall(r"(?m)^  updater ([^|>&\n]*)", project.run(*command.split()[1:], "--help").stdout)
    assert examples
    for arguments in map(shlex.split, examples):
        assert build_parser(arguments).parse_args(arguments).run
