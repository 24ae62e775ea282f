"""Tells whether the order of a vocabulary can be that of its words' frequencies."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise
from statistics import fmean

import numpy as np

# All of these are judgements. Fewer words than the two minimums can look either way by chance.
_SAMPLE = 100
_SORTED_MIN_WORDS = 20
_SORTED_SHARE = 0.9
_SHUFFLED_MIN_WORDS = 5000
_SHUFFLED_LENGTH_RATIO = 0.85


def may_be_by_frequency(size: int, word_at: Callable[[int], str]) -> bool:
    return not (_is_alphabetical(size, word_at) or _is_shuffled(size, word_at))


def _is_alphabetical(size: int, word_at: Callable[[int], str]) -> bool:
    if size < _SORTED_MIN_WORDS:
        return False
    # Files in frequency order often sort words of equal count, which makes long sorted runs among
    # the rare words. So the sample favours the first rows, and takes long strides later.
    rows = np.unique(np.geomspace(1, size, _SAMPLE).round().astype(int)) - 1
    words = [word_at(row) for row in rows.tolist()]
    for keys in (words, [unicodedata.normalize("NFD", word).casefold() for word in words]):
        rising = fmean(a <= b for a, b in pairwise(keys))
        if max(rising, 1 - rising) >= _SORTED_SHARE:
            return True
    return False


def _is_shuffled(size: int, word_at: Callable[[int], str]) -> bool:
    """A language's commonest words are much shorter than the rest (Zipf's law of abbreviation)."""
    if size < _SHUFFLED_MIN_WORDS:
        return False
    first = fmean(len(word_at(row)) for row in range(2 * _SAMPLE))
    overall = fmean(len(word_at(row)) for row in range(0, size, size // (4 * _SAMPLE)))
    return first >= _SHUFFLED_LENGTH_RATIO * overall
