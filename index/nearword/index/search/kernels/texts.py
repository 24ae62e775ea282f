"""Cuts many texts at their spaces, and sums the vectors of their words."""

from typing import NamedTuple

import numpy as np

from nearword.index.arrays import Array, Floats, Rows
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.lookup import CRC_TERMS, ONES
from nearword.index.search.kernels.memory import prefetch

# The kinds of character that are no plain letter or digit. A stop is a comma or the like.
OTHER, SPACE, STOP = range(3)
# How a piece stands to the one before it: after a stop or in another text, only after a space, or
# as a plain word that may follow that plain word in a phrase.
PARTED, ADJACENT, PAIRED = range(3)

_AHEAD = 8  # rows; enough to hide the wait for memory


class Pieces(NamedTuple):
    """What stands between spaces. A piece is plain if it is plain letters, and then any stops."""

    texts: Rows
    starts: Rows
    ends: Rows
    links: Rows
    is_cased: Rows
    lower: bytes
    """The letters of each plain piece in lower case, and nothing for the others, parted by NUL."""
    cased: bytes
    """The letters as typed of the pieces that `is_cased` marks, parted by NUL."""


def cut(joined: str, text_ends: Rows, characters: Array, pairs: Array) -> Pieces:
    """Each text must end with a space. `pairs` holds the bits of a `PhraseFilter`."""
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    table = np.empty((5, len(codes) // 2), np.int32)
    lower, cased = np.empty((2, 3 * len(codes)), np.uint8)
    count, lower_end, cased_end = cut_texts(
        codes, text_ends, characters, pairs, table, lower, cased
    )
    texts, starts, ends, links, is_cased = table[:, :count]
    spellings = lower[:lower_end][:-1].tobytes(), cased[:cased_end][:-1].tobytes()
    return Pieces(texts, starts, ends, links, is_cased, *spellings)


def compile_kernels(unit: Floats) -> None:
    """Run both kernels on nothing, with the types that texts will have, so that no query waits."""
    no_rows, no_floats = np.empty(0, np.int32), np.empty(0, np.float32)
    cut("", np.empty(0, np.int64), np.empty(0, np.uint16), np.empty(0, np.uint8))
    add_rows(unit, no_rows, no_floats, no_rows, no_floats.reshape(0, unit.shape[1]))


@inlined
def _kind(characters: Array, code: int) -> int:
    kind: int = characters[np.uint64(min(code, 0xFFFF))]  # U+FFFF is no character
    return kind


@inlined
def _put(out: Array, at: int, code: int) -> int:
    """Write a character of the basic plane in UTF-8, and give where it ends."""
    if code < 0x80:
        out[np.uint64(at)] = code
        return at + 1
    if code < 0x800:
        out[np.uint64(at)] = 0xC0 | code >> 6
        out[np.uint64(at + 1)] = 0x80 | code & 0x3F
        return at + 2
    out[at], out[at + 1], out[at + 2] = (
        0xE0 | code >> 12,
        0x80 | code >> 6 & 0x3F,
        0x80 | code & 0x3F,
    )
    return at + 3


@inlined
def _crc_step(crc: int, byte: int) -> int:
    following: int = CRC_TERMS[np.uint8(crc ^ byte)] ^ (crc >> 8)
    return following


@entry_point
def cut_texts(
    codes: Array,
    text_ends: Array,
    characters: Array,
    pairs: Array,
    table: Array,
    lower: Array,
    cased: Array,
) -> tuple[int, int, int]:
    count, lower_end, cased_end, text, at = 0, 0, 0, 0, 0
    # The state of the CRC after the key of the piece before, or -1 if that was not plain.
    link, before = PARTED, -1
    while at < len(codes):
        if _kind(characters, codes[at]) == SPACE:
            at += 1
            continue
        while at >= text_ends[text]:
            text, link = text + 1, PARTED
        start, first_byte, is_cased = at, lower_end, False
        for at in range(start, len(codes)):
            letter = _kind(characters, codes[np.uint64(at)])
            if letter <= STOP:
                break
            is_cased |= letter != codes[np.uint64(at)]
            lower_end = _put(lower, lower_end, letter)
        letters_end = at
        while _kind(characters, codes[at]) == STOP:
            at += 1
        if letters_end == start or _kind(characters, codes[at]) != SPACE:
            while _kind(characters, codes[at]) != SPACE:
                at += 1
            lower_end, is_cased, before = first_byte, False, -1
        else:
            alone, paired = ONES, before & ONES
            for byte in lower[first_byte:lower_end]:
                alone, paired = _crc_step(alone, byte), _crc_step(paired, byte)
            crc = _crc_step(paired, 0x20) ^ ONES
            is_pair = pairs[np.uint32(crc >> 3) % np.uint32(len(pairs))] >> (crc & 7) & 1
            if link == ADJACENT and before >= 0 and is_pair:
                link = PAIRED
            before = _crc_step(alone, 0x20)
        if is_cased:
            for code in codes[start:letters_end]:
                cased_end = _put(cased, cased_end, code)
            cased_end = _put(cased, cased_end, 0)
        lower_end = _put(lower, lower_end, 0)
        table[0, count], table[1, count], table[2, count] = text, start, at
        table[3, count], table[4, count] = link, is_cased
        link = PARTED if before >= 0 and letters_end < at else ADJACENT
        count += 1
    return count, lower_end, cased_end


@entry_point
def add_rows(unit: Floats, rows: Rows, weights: Floats, texts: Rows, sums: Floats) -> None:
    """Add each row's vector, at its weight, to the sum of its text."""
    for at in range(len(rows)):
        prefetch(unit, rows[min(at + _AHEAD, len(rows) - 1)])
        vector, total, weight = unit[rows[at]], sums[texts[at]], weights[at]
        for place in range(len(vector)):
            total[place] += weight * vector[place]
