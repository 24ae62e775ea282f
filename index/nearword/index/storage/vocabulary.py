"""Words to rows and back, straight from the mapped files, so workers hold no copy."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar
from zlib import crc32

import numpy as np

from nearword import arguments
from nearword.errors import Suggestions, UnknownWordError
from nearword.index import cancellation, storage
from nearword.index.arrays import Rows
from nearword.index.text import spelling
from nearword.index.text.slips import Slips

T = TypeVar("T")

# The hash table is a third full, so lookups seldom collide. This is part of the stored format.
_SLOTS_PER_WORD = 3
# Words looked up between checks for cancellation: a few milliseconds, in Python or compiled.
_WORDS_PER_STEP = 4096
_WORDS_PER_KERNEL_CALL = 2**16
# For suggestions: how many words to sample for their decorations, how many to suggest,
# and for how many unknown words. More of each gives more help, and a slower error.
_SAMPLE = 1000
_SUGGESTIONS = 3
_WORDS_WITH_SUGGESTIONS = 3


def lookup_table(words: Sequence[bytes]) -> Rows:
    """A hash table of rows. A word is in the slot of its CRC-32, or the next free one after it."""
    slots = _SLOTS_PER_WORD * len(words)
    homes = np.fromiter(map(crc32, words), np.int64, len(words)) % slots
    rows, before = homes.argsort(kind="stable"), np.arange(len(words))
    places = np.maximum.accumulate(homes[rows] - before) + before
    table = np.full(max(slots, places[-1] + 2), -1, np.int32)
    table[places] = rows
    return table


class Vocabulary:
    def __init__(self, version: storage.Version, compiled: bool = False) -> None:
        """`compiled` makes long lists of words quicker to look up, at the cost of loading numba."""
        self.size = version.manifest.size
        self._slots = _SLOTS_PER_WORD * self.size
        self.longest_word = check_words(version)
        table = version.array(storage.LOOKUP)  # every lookup must end, and at a row of the index
        is_whole = len(table) >= self._slots and table[-1] < 0 and table.max() < self.size
        version.require(is_whole and table.min() >= -1, storage.LOOKUP)
        self._text = version.files[storage.WORDS]
        # A memoryview gives single items several times faster than an array does.
        self._table = memoryview(version.files[storage.LOOKUP]).cast("i")
        self._offsets = memoryview(version.files[storage.OFFSETS]).cast("Q")
        self._slips = Slips(version, self.words)
        self.find_joined: Callable[[bytes, int], Rows | None] | None = None
        """If `compiled`: the row as typed, or -1, of each of so many words parted by NUL."""
        if compiled:
            from nearword.index.search.kernels import lookup

            text, offsets = version.array(storage.WORDS), version.array(storage.OFFSETS)
            self.find_joined = lookup.finder(table, self._slots, text, offsets)

    def words(self, rows: Iterable[int]) -> list[str]:
        text, offsets = self._text, self._offsets
        return [text[offsets[row] : offsets[row + 1]].decode() for row in rows]

    def find(self, word: str, as_typed: bool = False) -> int:
        """The row of a word as typed, else of its first known equivalent; -1 if unknown."""
        try:
            data = word.encode()
        except (AttributeError, UnicodeError):
            data = arguments.encoded(word)
        at, offsets = crc32(data) % self._slots, self._offsets
        row: int
        while (row := self._table[at]) >= 0:
            if self._text[offsets[row] : offsets[row + 1]] == data:
                return row
            at += 1
        return -1 if as_typed else self._find_folded(arguments.word(word))

    def find_many(self, words: Sequence[str]) -> Rows:
        """`find` for each word, in steps between which the query can be cancelled."""
        if len(words) > _WORDS_PER_KERNEL_CALL:
            return np.concatenate(list(map(self.find_many, _steps(words, _WORDS_PER_KERNEL_CALL))))
        rows = None
        if self.find_joined:
            with suppress(TypeError, UnicodeError):  # `find` will say which word is unfit
                rows = self.find_joined("\0".join(words).encode(), len(words))
        if rows is None:
            rows = np.full(len(words), -1, np.int32)
        for missing in _steps((rows < 0).nonzero()[0].tolist(), _WORDS_PER_STEP):
            rows[missing] = [self.find(words[at]) for at in missing]
        return rows

    def rows_containing(self, characters: bytes) -> list[int]:
        """The rows of the words that have any of these ASCII characters."""
        is_wanted = np.zeros(256, bool)
        is_wanted[list(characters)] = True
        places = np.flatnonzero(is_wanted[np.frombuffer(self._text, np.uint8)])
        ends = np.frombuffer(self._offsets, np.int64)[1:]
        rows: list[int] = np.unique(ends.searchsorted(places, "right")).tolist()
        return rows

    def unknown(self, words: Sequence[str], rows: Sequence[int]) -> UnknownWordError:
        """The error for the words whose row is -1."""
        missing = [word for word, row in zip(words, rows, strict=True) if row < 0]
        unknown = list(dict.fromkeys(missing))
        return UnknownWordError(unknown, partial(self._suggest, unknown), self._examples)

    def close_to(self, word: str, among: Rows | None = None) -> list[str]:
        """Other words that may have been meant: in another case or decorated, else misspelt.

        `among`, which is sorted, has the only rows to suggest. This reads every stored word, so
        it takes about 10 ms for each 400,000.
        """
        if not word.strip():
            return []
        guesses = spelling.other_cases(word)
        guesses |= {pre + text + post for pre, post in self._decorations for text in guesses}
        guesses |= {unicodedata.normalize("NFD", text) for text in guesses}
        rows = sorted({self.find(guess, as_typed=True) for guess in guesses} - {-1})
        if among is not None:
            rows = [row for row in rows if row in among]
        rows += self._slips.closest(word, _SUGGESTIONS + 1, among)  # one may be the word itself
        return [other for other in self.words(dict.fromkeys(rows)) if other != word][:_SUGGESTIONS]

    def _find_folded(self, word: str) -> int:
        for variant in spelling.equivalents(word):
            if variant != word and (row := self.find(variant, as_typed=True)) >= 0:
                return row
        return -1

    def _suggest(self, unknown: list[str]) -> Suggestions:
        return {word: self.close_to(word) for word in unknown[:_WORDS_WITH_SUGGESTIONS]}

    @cached_property
    def _sample(self) -> list[str]:
        return self.words(range(0, self.size, self.size // _SAMPLE + 1))

    @cached_property
    def _decorations(self) -> list[tuple[str, str]]:
        return spelling.decorations(self._sample)

    @cached_property
    def _examples(self) -> list[str]:
        """A few words to show, if they are not written as a user would expect."""
        return self._sample[:: len(self._sample) // 3 + 1] if self._decorations else []


def _steps(items: Sequence[T], step: int) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), step):
        if start:
            cancellation.checkpoint()
        yield items[start : start + step]


def check_words(version: storage.Version) -> int:
    """Require that the offsets cut the text into words of UTF-8. Gives the bytes of the longest."""
    size, text = version.manifest.size, version.array(storage.WORDS)
    offsets = version.array(storage.OFFSETS, size + 1)
    is_ordered = offsets[-1] == len(text) and (offsets[:-1] < offsets[1:]).all()
    version.require(is_ordered, storage.OFFSETS)
    # In UTF-8, a byte that starts with the bits 10 continues a character.
    version.require((text[offsets[:-1]] >> 6 != 0b10).all(), storage.OFFSETS)
    try:
        str(text.data, "utf-8")
    except UnicodeDecodeError:
        version.require(False, storage.WORDS)
    longest = int(np.diff(offsets).max())
    version.require(longest <= arguments.MAX_WORD_BYTES, storage.OFFSETS)
    return longest
