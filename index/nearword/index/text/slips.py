"""Finds the stored words that are a few edits from a typed one, by a scan of the mapped words.

An edit adds, drops or changes a character, or swaps two (the Damerau-Levenshtein distance).
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearword.index import cancellation, storage
from nearword.index.arrays import Rows

# A few edits turn a short word into almost any other.
_SHORTEST_FOR_ONE_EDIT = 3
_SHORTEST_FOR_TWO_EDITS = 5
# With two more characters, of four bytes each, the counts of `_sieve` still fit in a byte.
_LONGEST = 60
# People seldom get the first letter wrong, or type a letter that is nowhere in the word. Each
# makes a word this many times less likely. Chosen on half of codespell's list of misspellings.
_UNLIKELY = 20
# Scanned between checks for cancellation. It bounds memory too.
_BYTES_PER_STEP = 2**17


class _Candidate(NamedTuple):
    """Sorts best first."""

    edits: int
    negated_likelihood: float
    row: int


class Slips:
    """Keeps nothing between calls, so workers hold no dictionary."""

    def __init__(
        self, version: storage.Version, words: Callable[[Iterable[int]], list[str]]
    ) -> None:
        self._words, self._is_by_frequency = words, version.manifest.frequencies == "order"
        self._text = version.array(storage.WORDS)
        self._offsets = version.array(storage.OFFSETS).view(np.int64)
        self._counts = version.array(storage.COUNTS) if storage.COUNTS in version.files else None

    def closest(self, word: str, count: int, among: Rows | None) -> list[int]:
        """The rows of up to `count` words: fewest edits first, then the likeliest."""
        # Importing takes 20 ms, which most commands can do without.
        from rapidfuzz import process
        from rapidfuzz.distance import DamerauLevenshtein

        length = len(unicodedata.normalize("NFC", word))
        reach = (length >= _SHORTEST_FOR_ONE_EDIT) + (length >= _SHORTEST_FOR_TWO_EDITS)
        forms = [form for form in _forms(word) if len(form) <= _LONGEST]
        if not reach or not forms:
            return []
        best: list[_Candidate] = []
        typed = _letters(word)
        for rows in self._sieve(forms, reach, among):
            words = self._words(rows.tolist())
            scorer = DamerauLevenshtein.distance
            edits = process.cdist(forms, words, scorer=scorer, score_cutoff=reach).min(axis=0)
            for at in np.flatnonzero(edits <= reach).tolist():
                row, meant = int(rows[at]), _letters(words[at])
                surprises = len({*typed} - {*meant}) + (typed[0] != meant[0])
                likelihood = self._frequency(row) / _UNLIKELY**surprises
                best.append(_Candidate(int(edits[at]), -likelihood, row))
            best = sorted(best)[:count]
        return [candidate.row for candidate in best]

    def _sieve(self, forms: list[str], reach: int, among: Rows | None) -> Iterator[Rows]:
        """In steps, every row within `reach` of a form, and a few others.

        Two words within reach share all but `reach` characters of the longer. A character is
        taken as shared if a form has one with the same last byte, which can only count too many.
        """
        # A sum of these has a word's length in its high byte, and what it shares in its low byte.
        # In UTF-8, a byte that starts with the bits 10 continues a character.
        marks = np.where(np.arange(256) >> 6 == 0b10, 0, 256).astype(np.uint16)
        marks[[letter.encode()[-1] for letter in {*"".join(forms)}]] += 1
        fewest, most = min(map(len, forms)) - reach, max(map(len, forms)) + reach
        firsts = self._offsets.searchsorted(np.arange(0, len(self._text), _BYTES_PER_STEP))
        for first, stop in pairwise([*firsts.tolist(), len(self._offsets) - 1]):
            cancellation.checkpoint()
            offsets = self._offsets[first : stop + 1]
            sums = np.zeros(offsets[-1] - offsets[0] + 1, np.uint16)
            marks.take(self._text[offsets[0] : offsets[-1]]).cumsum(out=sums[1:], dtype=np.uint16)
            totals = np.diff(sums.take(offsets - offsets[0]))
            length, shared = totals >> 8, totals & 255
            fits = (fewest <= length) & (length <= most)
            rows = first + np.flatnonzero(fits & (shared >= fewest) & (shared + reach >= length))
            if among is not None:
                rows = rows[among.searchsorted(rows) < among.searchsorted(rows, "right")]
            yield rows

    def _frequency(self, row: int) -> float:
        if self._counts is not None:
            return float(self._counts[row])
        return 1 / (row + 1) if self._is_by_frequency else 1  # Zipf's law


def _forms(word: str) -> set[str]:
    """The ways in which a vocabulary may write the same letters. None of them costs an edit."""
    cased = word, word.lower(), word.capitalize()
    return {unicodedata.normalize(form, text) for text in cased for form in ("NFC", "NFD")}


def _letters(word: str) -> str:
    return unicodedata.normalize("NFD", word.lower())
