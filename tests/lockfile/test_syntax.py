"""`check` reads a lock as pip does."""

import re

import pytest
from pip._internal.exceptions import PipError
from pip._internal.req.constructors import install_req_from_parsed_requirement
from pip._internal.req.req_file import parse_requirements

from tests.support.packages import wheel

LOCK = "lockfiles/requirements_lock_3_11.txt"

HARMLESS = {
    "spelling": lambda text: text.replace("lib==2.0", "Lib == 2.0"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "comments like records": lambda text: text + "# on hold until Q3\n# version bump needs review\n# file a bug\n",
    "comment among records": lambda text: text.replace("    # file lib", "    # index is slow today\n    # file lib"),
    "comment after a hash": lambda text: re.sub(r"(sha256:\w+)\n", r"\1  # ok\n", text),
    "comment on top": lambda text: "# Copyright: us\n" + text,
    "one line": lambda text: text.replace(" \\\n    ", " "),
}
HARMFUL = {
    "space after a backslash": lambda text: text.replace("2.0 \\\n", "2.0 \\ \n"),
    "comment after a backslash": lambda text: text.replace("2.0 \\\n", "2.0 \\ # why\n"),
    "comment before a backslash": lambda text: text.replace("2.0 \\\n", "2.0 # why \\\n"),
    "comment inside a statement": lambda text: text.replace("2.0 \\\n", "2.0 \\\n    # why\n"),
    "blank line inside a statement": lambda text: text.replace("2.0 \\\n", "2.0 \\\n\n"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no space at a backslash": lambda text: text.replace("2.0 \\\n    ", "2.0\\\n"),
    "no-break spaces": lambda text: text.replace("    --", "\u00a0--"),
    "latin-1": lambda text: (text + "# caf\xe9\n").encode("latin-1"),
    "form feed in a comment": lambda text: text + "# note\fother\n",
    "encoding declaration": lambda text: "# coding: utf-16\n" + text,
    "crlf twice": lambda text: text.replace("\n", "\r\r\n"),
}


def as_pip_reads(path):
    try:
        lines = map(install_req_from_parsed_requirement, parse_requirements(str(path), session=None))
        return [(line.name.lower(), str(line.specifier), line.hash_options) for line in lines]
    except (PipError, ValueError):
        return None


@pytest.fixture
def locked(project, index):
    index.publish(wheel("app 1.0", "lib"), wheel("lib 2.0"))
    project.configure("app\n")
    project.run("lock")
    return project


@pytest.mark.parametrize("edit", HARMLESS)
def test_what_pip_reads_the_same_is_not_drift(locked, edit):
    before = as_pip_reads(locked.root / LOCK)
    assert len(before) == 2
    file = locked.write(LOCK, HARMLESS[edit](locked.read(LOCK)))
    assert as_pip_reads(file) == before
    assert locked.findings("check", code=0) == []


@pytest.mark.parametrize("edit", HARMFUL)
def test_what_pip_misreads_is_drift_and_lock_mends_it(locked, index, edit):
    text = locked.read(LOCK)
    before = as_pip_reads(locked.root / LOCK)
    file = locked.write(LOCK, HARMFUL[edit](text))
    assert as_pip_reads(file) != before
    locked.run("check", code=1)
    index.publish(wheel("lib 3.0"))
    locked.run("lock")
    assert as_pip_reads(file) == before
    locked.run("check")
