"""Reads a sum of words, such as "king - man + 0.5*woman"."""

import re

from nearword.errors import InvalidQueryError, quote

SIGNS = "+-−–"  # the last two come with text pasted from documents

# A sign counts only at the start or after a space, so "mother-in-law" and "c++" are words.
_SIGN = rf"[{re.escape(SIGNS)}]"
_WEIGHT = r"(?P<weight>\d+\.?\d*|\.\d+)\s*\*"
_TERM = re.compile(
    rf"\s*(?P<sign>{_SIGN})?\s*(?:{_WEIGHT}\s*)?(?P<word>\S+(?: +(?!{_SIGN})\S+)*)\s*"
)
_ARITHMETIC = re.compile(rf"(?<!\S){_SIGN}|^\s*{_WEIGHT}")


def is_sum(text: str) -> bool:
    """Whether it has a sign or starts with a weight, so is meant as a sum, well formed or not."""
    return bool(_ARITHMETIC.search(text))


def parse(text: str) -> list[tuple[str, float]]:
    """Each word with its signed weight. Words with no sign between them are one phrase."""
    terms: list[tuple[str, float]] = []
    at = 0
    while match := _TERM.match(text, at):
        has_two_signs = re.match(f"{_SIGN} ", match["word"])
        if has_two_signs or (terms and not match["sign"]):
            break
        sign = 1 if match["sign"] in (None, "+") else -1
        terms.append((match["word"], sign * float(match["weight"] or 1)))
        at = match.end()
    if not terms or at < len(text):
        raise InvalidQueryError(f"{quote(text)} is not a sum of words, like 'king - man + woman'")
    return terms
