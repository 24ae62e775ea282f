"""Looks up many words at once in the vocabulary's hash table."""

from collections.abc import Callable
from functools import partial
from zlib import crc32

import numpy as np

from nearword.index.arrays import Array, Rows
from nearword.index.search.kernels.compiling import compiled, entry_point, inlined
from nearword.index.search.kernels.memory import prefetch

_ONES = 0xFFFFFFFF
# What each byte adds to a CRC-32, which zlib starts from all ones and inverts at the end.
_CRC_TERMS = np.array([crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)], np.uint32)
_AHEAD = 16  # words; enough to hide a read from memory


def finder(
    table: Array, slots: int, text: Array, offsets: Array
) -> Callable[[bytes, int], Rows | None]:
    """Compiles `_find` for a vocabulary whose files have been checked."""
    places = np.empty(1, np.int64)
    example = np.frombuffer(b"\0", np.uint8), places, places, np.empty(0, np.int32)
    kernel = compiled(find_words, table, slots, text, offsets, *example)
    return partial(_find, partial(kernel, table, slots, text, offsets))


def _find(kernel: Callable[..., bool], joined: bytes, count: int) -> Rows | None:
    """The row of each of `count` words, or -1. None if NUL bytes do not part so many words."""
    (starts, homes), rows = np.empty((2, count + 1), np.int64), np.empty(count, np.int32)
    return rows if kernel(np.frombuffer(joined, np.uint8), starts, homes, rows) else None


@inlined
def _is_word(text: Array, offsets: Array, row: int, word: Array) -> bool:
    stored = text[offsets[row] : offsets[row + 1]]
    if len(stored) != len(word):
        return False
    differs = False
    for at in range(len(word)):
        differs |= stored[at] != word[at]
    return not differs


@entry_point
def find_words(
    table: Array,
    slots: int,
    text: Array,
    offsets: Array,
    joined: Array,
    starts: Array,
    homes: Array,
    rows: Array,
) -> bool:
    """A word's slot, offset and text each miss the cache, so each is asked for well ahead."""
    count, number, crc = len(rows), 0, np.uint32(_ONES)
    starts[0] = 0
    for at in range(len(joined) + 1):
        if at < len(joined) and joined[at]:
            crc = np.uint32(_CRC_TERMS[np.uint8(crc ^ joined[at])] ^ (crc >> np.uint32(8)))
        elif number == count:
            return False
        else:
            homes[number], starts[number + 1] = np.uint32(~crc) % np.uint64(slots), at + 1
            number, crc = number + 1, np.uint32(_ONES)
    if number < count:
        return False
    for number in range(count):
        if number + 3 * _AHEAD < count:
            prefetch(table, homes[number + 3 * _AHEAD])
            prefetch(offsets, table[homes[number + 2 * _AHEAD]])
            prefetch(text, np.int64(offsets[table[homes[number + _AHEAD]]]))
        slot, word = homes[number], joined[starts[number] : starts[number + 1] - 1]
        while table[slot] >= 0 and not _is_word(text, offsets, table[slot], word):
            slot += 1
        rows[number] = table[slot]
    return True
