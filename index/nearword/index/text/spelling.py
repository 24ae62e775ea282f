"""Other spellings of a word. Their number does not depend on the vocabulary's size."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

# How far into a word to try ß for ss, which bounds the spellings to try.
_LONGEST_WORD = 32
_APOSTROPHES = str.maketrans("’‘ʼ", "'''")
_PHRASE_GAP = re.compile(r"[\s_-]+")
# What some files put around each word: "/c/en/cat", "en:cat", "cat_NOUN", "cat|NN" or "cat-n".
_DECORATED = re.compile(r"((?:\S*[/:])?).+?((?:_[A-Z]{1,6}|[|%#]\w{1,8}|[-.][nvajr])?)", re.DOTALL)
# How many pairs of prefix and suffix to try around an unknown word. Each costs more lookups.
_DECORATIONS = 8


def equivalents(word: str) -> Iterable[str]:
    """What a word that is not found as typed is looked up as, in order.

    These are the same word to a reader: either Unicode form, a straight apostrophe for a curly one,
    and then each of those in lower case.
    """
    if word.isascii():
        return (word.lower(),)
    texts = word, word.translate(_APOSTROPHES)
    forms = [unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")]
    return dict.fromkeys([*forms, *(form.lower() for form in forms), word.lower()])


def other_cases(word: str) -> set[str]:
    """The word in other letter cases and, if it is a phrase, joined in other ways."""
    parts = _PHRASE_GAP.split(word.strip())
    lower = [part.lower() for part in parts]
    cased = [parts, lower, [part.casefold() for part in parts], [part.upper() for part in parts]]
    cased += [[part.capitalize() for part in parts], [lower[0].capitalize(), *lower[1:]]]
    found = {gap.join(each) for each in cased for gap in ("_", "-", " ", "")}
    # Upper case writes ß as SS, and which of them were ß cannot be told.
    return found | {
        text[: match.start()] + "ß" + text[match.start() + 2 :]
        for text in found
        for match in re.finditer("(?=ss)", text[:_LONGEST_WORD])
    }


def decorations(sample: Sequence[str]) -> list[tuple[str, str]]:
    """The commonest prefixes and suffixes, if most of these words have one."""
    matches = filter(None, map(_DECORATED.fullmatch, sample))
    counts = Counter((match[1], match[2]) for match in matches if match[1] or match[2])
    is_decorated = 2 * counts.total() > len(sample)
    return [pair for pair, _ in counts.most_common(_DECORATIONS)] if is_decorated else []
