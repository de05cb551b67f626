"""Reading the pages of the manual."""

import re
import textwrap
from typing import NamedTuple

# A block in a list item is indented.
_CODE_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")


class CodeBlock(NamedTuple):
    language: str
    text: str


def code_blocks(page):
    """Return the fenced blocks of a page, in order."""
    found = _CODE_BLOCK.findall(page.read_text(encoding="utf-8"))
    return [CodeBlock(language, textwrap.dedent(text)) for language, text in found]


def prose(page):
    """Return the text of a page without its fenced blocks."""
    return _CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))
