"""Looks up many words at once in the vocabulary's hash table."""

from collections.abc import Callable
from functools import partial
from zlib import crc32

import numpy as np

from nearword.index.arrays import Array, Rows
from nearword.index.search.kernels.compiling import compiled, entry_point, inlined
from nearword.index.search.kernels.memory import prefetch
from nearword.index.search.selection import NO_ROWS

ONES = 0xFFFFFFFF
# What each byte adds to a CRC-32, which zlib starts from all ones and inverts at the end.
CRC_TERMS = np.array([crc32(bytes([byte]), ONES) ^ ONES for byte in range(256)], np.uint32)
_BLOCK = 128  # words; what they read fits the CPU's first cache
_COLUMNS = 3  # of working space: where a word starts, its slot, and the words that wait


def finder(
    table: Array, slots: int, text: Array, offsets: Array
) -> Callable[[bytes, int], Rows | None]:
    """Compiles `_find` for a vocabulary whose files have been checked."""
    example = np.frombuffer(b"\0", np.uint8), np.empty((_COLUMNS, 1), np.int64), NO_ROWS
    kernel = compiled(find_words, table, slots, text, offsets, *example)
    return partial(_find, partial(kernel, table, slots, text, offsets))


def _find(kernel: Callable[..., bool], joined: bytes, count: int) -> Rows | None:
    """The row of each of `count` words, or -1. None if NUL bytes do not part so many words."""
    space, rows = np.empty((_COLUMNS, _BLOCK + 1), np.int64), np.empty(count, np.int32)
    return rows if kernel(np.frombuffer(joined, np.uint8), space, rows) else None


@inlined
def _are_equal(first: Array, second: Array) -> bool:
    if len(first) != len(second):
        return False
    at = 0
    while at < len(first) and first[np.uint64(at)] == second[np.uint64(at)]:
        at += 1
    return at == len(first)


@inlined
def _read_word(joined: Array, start: int) -> tuple[int, int]:
    """The CRC-32 of the word that starts here, and where the next one starts."""
    crc, at = ONES, start
    while at < len(joined) and joined[np.uint64(at)] != 0:
        crc = CRC_TERMS[np.uint8(crc ^ joined[np.uint64(at)])] ^ (crc >> 8)
        at += 1
    return crc ^ ONES, at + 1


@inlined
def _probe(
    table: Array, text: Array, offsets: Array, joined: Array, space: Array, rows: Array, count: int
) -> int:
    """Try a slot for each waiting word. Gives how many met another word there, and still wait.

    A word's slot, offset and text each miss the cache, so all are asked for before any is read.
    """
    starts, places, waiting, left = space[0], space[1], space[2], 0
    for at in range(count):
        rows[waiting[at]] = table[places[waiting[at]]]
        prefetch(offsets, rows[waiting[at]])
    for at in range(count):
        prefetch(text, np.int64(offsets[max(rows[waiting[at]], 0)]))
    for at in range(count):
        word = waiting[at]
        row, given = rows[word], joined[starts[word] : starts[word + 1] - 1]
        if row >= 0 and not _are_equal(text[offsets[row] : offsets[row + 1]], given):
            places[word] += 1
            waiting[left] = word
            left += 1
    return left


@entry_point
def find_words(
    table: Array, slots: int, text: Array, offsets: Array, joined: Array, space: Array, rows: Array
) -> bool:
    starts, places, waiting, at = space[0], space[1], space[2], 0
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for word in range(count):
            if at > len(joined):
                return False
            starts[word], waiting[word] = at, word
            crc, at = _read_word(joined, at)
            places[word] = np.uint64(crc) % np.uint64(slots)
            prefetch(table, places[word])
        starts[count] = at
        while count:
            count = _probe(table, text, offsets, joined, space, rows[first:], count)
    return at == len(joined) + 1
