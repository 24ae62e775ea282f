"""Cuts words into fastText's character n-grams, and averages the rows that those hash to."""

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.memory import prefetch

# Of the 32-bit FNV-1a hash.
_BASIS, _PRIME = 2166136261, 16777619


@inlined
def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@inlined
def _visit(table: Array, shortest: int, longest: int, word: Array, total: Array, add: bool) -> int:
    """Add each n-gram's row to `total`, or only start to load it. Gives how many there are."""
    count = 0
    for start in range(len(word)):
        if _continues_character(word[start]):
            continue
        digest, characters = np.uint32(_BASIS), 0
        for at in range(start, len(word)):
            # fastText widens each byte as a signed char, and its models depend on that.
            digest = np.uint32((digest ^ np.uint32(np.int8(word[at]))) * np.uint32(_PRIME))
            is_last = at + 1 == len(word)
            if not is_last and _continues_character(word[at + 1]):
                continue
            characters += 1
            is_bracket = characters == 1 and (start == 0 or is_last)
            if characters >= shortest and not is_bracket:
                row = np.int64(digest % np.uint32(len(table)))
                count += 1
                if add:
                    values = table[row]
                    for column in range(len(total)):
                        total[column] += values[column]
                else:
                    prefetch(table, row)
            if characters >= longest:
                break
    return count


@entry_point
def average_ngrams(
    table: Array, shortest: int, longest: int, text: Array, sizes: Array, held: int, vectors: Array
) -> None:
    """Turn each of `vectors`, a sum of `held` rows, into the mean of those and a word's n-grams.

    `text` holds the words end to end, each between < and >, and `sizes` their lengths in bytes.
    """
    start = 0
    for at in range(len(sizes)):
        word, total = text[start : start + sizes[at]], vectors[at]
        start += sizes[at]
        # Rows lie all over a large table, so all are asked for before any is read.
        _visit(table, shortest, longest, word, total, False)
        count = held + _visit(table, shortest, longest, word, total, True)
        for column in range(len(total)):
            total[column] /= np.float32(max(count, 1))
