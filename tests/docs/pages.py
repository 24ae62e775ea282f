"""The manual's pages, and the code blocks in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

_BLOCK = re.compile(
    r"^(?P<mark> *<!-- not run: \S[^\n]* -->\n+)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    language: str
    code: str
    line: int
    marked: bool
    """Whether `<!-- not run: REASON -->` stands before it."""


def blocks(text):
    return [
        Block(
            found["language"],
            textwrap.dedent(found["code"]),
            text.count("\n", 0, found.start("code")),
            bool(found["mark"]),
        )
        for found in _BLOCK.finditer(text)
    ]


def prose(text):
    return _BLOCK.sub("", text)
