"""Reads many texts at once, with the tokeniser's results.

Most pieces of text between spaces are a known word of plain letters that forms no phrase with its
neighbours. Compiled code finds those, and only the stretches between them go to the tokeniser.
"""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import regex

from nearword.index.arrays import Array, Rows
from nearword.index.search.kernels import texts as kernels
from nearword.index.text.tokeniser import STOPS, Tokeniser

# Letters and digits that no normalisation changes, whatever stands beside them. Left out are the
# modifier letters, of which ʼ is an apostrophe, and two capitals with no single lower case.
_PLAIN = regex.compile(r"[[\p{L}\p{N}]&&\p{NFKC_QC=Y}--[\p{Lm}İΣ]]", regex.V1)


class BulkReader:
    """Safe across threads. `find` gives the row, or -1, of each of so many words parted by NUL."""

    add_rows = staticmethod(kernels.add_rows)

    def __init__(self, tokeniser: Tokeniser, find: Callable[[bytes, int], Rows | None]) -> None:
        self._tokeniser, self._find_joined = tokeniser, find
        self._pairs = np.frombuffer(tokeniser.phrases.bits, np.uint8)

    def terms(self, texts: Sequence[str]) -> tuple[Rows, Rows, list[tuple[int, str]]]:
        """For each known word, the number of its text and its row. Then the unknown words."""
        joined = " ".join(texts) + " "
        text_ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        pieces = kernels.cut(joined, text_ends, _characters(), self._pairs)
        rows = self._rows(pieces)

        # Whether each piece may form a phrase with the one before it, and with the one after.
        is_hard, follows = rows < 0, np.zeros(len(rows) + 1, bool)
        follows[1:-1] = (is_hard[:-1] | is_hard[1:]) & (pieces.links[1:] != kernels.PARTED)
        follows[:-1] |= pieces.links == kernels.PAIRED
        follows, leads = follows[:-1], follows[1:]
        is_hard |= follows | leads

        firsts, lasts = is_hard & ~follows, is_hard & ~leads
        stretches = pieces.texts[firsts], pieces.starts[firsts], pieces.ends[lasts]
        more_numbers, more_rows, unknown = list[int](), list[int](), list[tuple[int, str]]()
        for number, start, end in zip(*(each.tolist() for each in stretches), strict=True):
            known, words = self._tokeniser.terms(joined[start:end])
            more_numbers += [number] * len(known)
            more_rows += known
            unknown += [(number, word) for word in words]
        return (
            np.concatenate((pieces.texts[~is_hard], np.array(more_numbers, np.int32))),
            np.concatenate((rows[~is_hard], np.array(more_rows, np.int32))),
            unknown,
        )

    def _rows(self, pieces: kernels.Pieces) -> Rows:
        """Each piece's row as typed, else decomposed, else in lower case, else -1."""
        rows, cased = self._find(pieces.lower, len(pieces.starts)), np.flatnonzero(pieces.is_cased)
        decomposed = unicodedata.normalize("NFD", pieces.cased.decode()).encode()
        for spellings in dict.fromkeys((decomposed, pieces.cased)):
            found = self._find(spellings, len(cased))
            rows[cased[found >= 0]] = found[found >= 0]
        return rows

    def _find(self, joined: bytes, count: int) -> Rows:
        rows = self._find_joined(joined, count)
        return np.full(count, -1, np.int32) if rows is None else rows


@cache
def _characters() -> Array:
    """For each character of the basic plane, its lower case if it is plain, or else its kind."""
    plane = "".join(map(chr, range(2**16)))
    table = np.full(len(plane), kernels.OTHER, np.uint16)
    plain = "".join(filter(str.isalnum, _PLAIN.findall(plane)))
    table[list(map(ord, plain))] = list(map(ord, plain.lower()))
    table[list(map(ord, filter(str.isspace, plane)))] = kernels.SPACE
    table[list(map(ord, STOPS))] = kernels.STOP
    return table
