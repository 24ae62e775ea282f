"""Guesses at what a misspelt word was. Their number does not depend on the vocabulary's size."""

from collections import Counter
from collections.abc import Iterable

_LONGEST_WORD = 32
_LETTERS = 48


def alphabet(words: Iterable[str]) -> str:
    """The commonest characters of these words."""
    return "".join(letter for letter, _ in Counter("".join(words)).most_common(_LETTERS))


def variants(word: str, letters: str) -> set[str]:
    """Other letter cases, and all that is one deletion, swap, change or insertion away."""
    if len(word) > _LONGEST_WORD:
        return set()
    lower = word.lower()
    found = {word.title(), word.upper(), lower.strip(), *(lower.replace(" ", j) for j in "-_")}
    for text in {word, lower}:
        for at in range(len(text) + 1):
            head, tail, rest = text[:at], text[at:], text[at + 1 :]
            found.update((head + rest, head + rest[:1] + tail[:1] + rest[1:]))
            found.update([head + letter + end for letter in letters for end in (tail, rest)])
    return found
