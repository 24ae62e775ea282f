"""Reads a sum of words, such as "king - man + 0.5*woman"."""

import re

from nearword.errors import InvalidQueryError, quote

SIGNS = "+-−–"  # the last two come with text pasted from documents

# A sign counts only at the start or after a space, so "mother-in-law" and "c++" are words.
_TERM = re.compile(
    r"\s*(?P<sign>[-+−–])?\s*(?:(?P<weight>\d+\.?\d*|\.\d+)\s*\*\s*)?"
    r"(?P<word>\S+(?: +[^-+−–\s]\S*)*)\s*"
)


def parse(text: str) -> list[tuple[str, float]]:
    """Each word with its signed weight. Words with no sign between them are one phrase."""
    terms: list[tuple[str, float]] = []
    at = 0
    while match := _TERM.match(text, at):
        if terms and not match["sign"]:
            break
        sign = 1 if match["sign"] in (None, "+") else -1
        terms.append((match["word"], sign * float(match["weight"] or 1)))
        at = match.end()
    if not terms or at < len(text):
        raise InvalidQueryError(f"{quote(text)} is not a sum of words, like 'king - man + woman'")
    return terms
