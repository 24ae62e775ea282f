"""Words to rows and back, straight from the mapped files, so workers hold no copy."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from zlib import crc32

import numpy as np

from nearword import arguments
from nearword.errors import Suggestions, UnknownWordError
from nearword.index import spelling, storage
from nearword.index.arrays import Rows

_ROW_BITS = 32
_ROW_MASK = 2**_ROW_BITS - 1
_SUGGESTIONS = 3
_WORDS_WITH_SUGGESTIONS = 3


def lookup_table(words: Sequence[bytes]) -> Rows:
    """For each word, its CRC-32 above its row in one integer; sorted, for binary search."""
    return np.sort(_keys(words) | np.arange(len(words), dtype=np.uint64))


def _keys(words: Sequence[bytes]) -> Rows:
    return np.fromiter(map(crc32, words), np.uint64, len(words)) << _ROW_BITS


class Vocabulary:
    def __init__(self, version: storage.Version) -> None:
        self.size = version.manifest.size
        self._text = version.files[storage.WORDS]
        self._table = version.array(storage.LOOKUP)
        # A memoryview gives single items several times faster than an array does.
        self._lookup = memoryview(version.files[storage.LOOKUP]).cast("Q")
        self._offsets = memoryview(version.files[storage.OFFSETS]).cast("Q")

    def words(self, rows: Iterable[int]) -> list[str]:
        text, offsets = self._text, self._offsets
        return [text[offsets[row] : offsets[row + 1]].decode() for row in rows]

    def find(self, word: str) -> int:
        """The row of a word as typed, else NFC-normalised, else lower-cased; -1 if unknown."""
        row = self._row_of(arguments.encoded(word))
        if row < 0:
            composed = unicodedata.normalize("NFC", word)
            for variant in dict.fromkeys((composed, composed.lower(), word.lower())):
                if variant != word and (row := self._row_of(variant.encode())) >= 0:
                    break
        return row

    def rows(self, words: Sequence[str]) -> list[int]:
        """The row of each word, or an error that lists every unknown one."""
        rows = list(map(self.find, words))
        if -1 in rows:
            unknown = unknown_among(words, rows)
            raise UnknownWordError(unknown, partial(self._suggest, unknown))
        return rows

    def _row_of(self, word: bytes) -> int:
        lookup, offsets = self._lookup, self._offsets
        key = crc32(word)
        at = bisect_left(lookup, key << _ROW_BITS)
        while at < self.size and (entry := lookup[at]) >> _ROW_BITS == key:
            row: int = entry & _ROW_MASK
            if self._text[offsets[row] : offsets[row + 1]] == word:
                return row
            at += 1
        return -1

    def _suggest(self, unknown: list[str]) -> Suggestions:
        return {word: self._close_to(word) for word in unknown[:_WORDS_WITH_SUGGESTIONS]}

    def _close_to(self, word: str) -> list[str]:
        """Known words one slip away, earliest (so usually commonest) first."""
        guesses = [guess.encode() for guess in spelling.variants(word, self._alphabet)]
        keys = _keys(guesses)
        entries = self._table.take(self._table.searchsorted(keys), mode="clip")
        likely = np.flatnonzero(entries >> _ROW_BITS == keys >> _ROW_BITS)
        rows = {self._row_of(guesses[at]) for at in likely.tolist()} - {-1}
        return self.words(sorted(rows)[:_SUGGESTIONS])

    @cached_property
    def _alphabet(self) -> str:
        return spelling.alphabet(self.words(range(0, self.size, self.size // 1000 + 1)))


def unknown_among(words: Sequence[str], rows: Sequence[int]) -> list[str]:
    return list(dict.fromkeys(word for word, row in zip(words, rows, strict=True) if row < 0))
