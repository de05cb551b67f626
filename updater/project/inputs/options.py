"""The syntax of pip's options in a requirements file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from updater.model.dependency import MAX_LENGTH
from updater.model.errors import UsageError
from updater.project.config.table import suggest_spelling
from updater.system.excerpt import excerpt

REQUIREMENT_OPTIONS = {"--hash", "--config-settings", "--global-option", "--install-option"}
"""The options that belong to the requirement before them."""

_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
}
_FLAGS = {"--pre", "--no-index", "--prefer-binary", "--require-hashes", "--no-require-hashes"}
_OPTIONS = {
    *_SHORT_OPTIONS.values(),
    *_FLAGS,
    *REQUIREMENT_OPTIONS,
    "--all-releases",
    "--extra-index-url",
    "--no-binary",
    "--only-binary",
    "--only-final",
    "--trusted-host",
    "--use-feature",
}


def split_options(statement: str) -> tuple[str, list[tuple[str, str]]]:
    """Return a statement's requirement, which may be empty, and each of its options by long name with its value."""
    requirement, *options = re.split(r"(?:^| )(?=-)", statement, maxsplit=1)
    if not options:
        return requirement, []
    return requirement, list(_parse_options(options[0]))


def parse_hash(option: str, value: str) -> str:
    """Return the sha256 of an option that follows a requirement."""
    if option != "--hash":
        raise UsageError(f"{option} cannot follow a requirement: only --hash can")
    if not re.fullmatch(r"sha256:[0-9a-fA-F]{64}", value):
        raise UsageError(f"{excerpt(value)} is not sha256: followed by 64 hex digits")
    return value.removeprefix("sha256:").lower()


def _parse_options(text: str) -> Iterator[tuple[str, str]]:
    words = iter(_split_words(text))
    for word in words:
        if word.startswith("--"):
            name, _, value = word.partition("=")
        elif word[:2] in _SHORT_OPTIONS:
            name = _SHORT_OPTIONS[word[:2]]
            value = word[2:]
        else:
            name = word
            value = ""
        option = _complete(name)
        if option not in _FLAGS and not value:
            value = next(words, "")
            if not value:
                raise UsageError(f"{option} needs a value")
        yield option, value


def _split_words(text: str) -> list[str]:
    # A backslash here is from a Windows path, and not an escape.
    text = text.replace("\\", "/")
    if "'" not in text and '"' not in text:
        return text.split()
    # shlex takes quadratic time over a long word.
    if len(text) > MAX_LENGTH:
        raise UsageError(f"this line has quotes, and is over the limit of {MAX_LENGTH} characters")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"this line cannot be read: {str(error).lower()}") from None


def _complete(name: str) -> str:
    """pip takes any prefix that fits only one option."""
    if name in _OPTIONS:
        return name
    matches = [option for option in _OPTIONS if option.startswith(name)]
    if len(matches) == 1:
        return matches[0]
    looks_like_option = name.startswith("-") and name != "-"
    fix = suggest_spelling(name, _OPTIONS) if looks_like_option else "put one requirement on a line"
    raise UsageError(f"{excerpt(name)} is not an option of requirements files", fix=fix)
