"""Tells whether the order of a vocabulary can be that of its words' frequencies."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise
from statistics import fmean

import numpy as np

# Fewer words than the two minimums can look either way by chance.
_SAMPLE = 100
_SORTED_MIN_WORDS = 20
_SORTED_SHARE = 0.9
_LARGE_MIN_WORDS = 5000
_SHUFFLED_LENGTH_RATIO = 0.85


def may_be_by_frequency(size: int, word_at: Callable[[int], str]) -> bool:
    if size < _SORTED_MIN_WORDS:
        return True
    # Files in frequency order often sort words of equal count, which makes long sorted runs among
    # the rare words. So the sample favours the first rows, and takes long strides later.
    rows = np.unique(np.geomspace(1, size, _SAMPLE).round().astype(int)) - 1
    if _is_sorted([word_at(row) for row in rows.tolist()]):
        return False
    if size < _LARGE_MIN_WORDS:
        return True
    # A tokenizer, such as BERT's or GPT-2's, lists its alphabet before its commonest word.
    first = [word_at(row) for row in range(2 * _SAMPLE)]
    if _is_sorted(first):
        return False
    # A language's commonest words are much shorter than the rest (Zipf's law of abbreviation).
    overall = fmean(len(word_at(row)) for row in range(0, size, size // (4 * _SAMPLE)))
    return fmean(map(len, first)) < _SHUFFLED_LENGTH_RATIO * overall


def _is_sorted(words: list[str]) -> bool:
    for keys in (words, [unicodedata.normalize("NFD", word).casefold() for word in words]):
        rising = fmean(a <= b for a, b in pairwise(keys))
        if max(rising, 1 - rising) >= _SORTED_SHARE:
            return True
    return False
