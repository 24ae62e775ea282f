"""Tells quickly which runs of words cannot be a phrase of a vocabulary."""

import re
from collections.abc import Callable, Iterable
from zlib import crc32

from nearword.index.storage.vocabulary import Vocabulary

_JOINERS = "_ -"
JOINER = re.compile(f"[{_JOINERS}]")
# A phrase sets about three bits, so under 1% of other runs of words are looked up in vain.
_BYTES_PER_PHRASE = 64
_MAX_BYTES = 2**25


def phrase_key(text: str) -> bytes:
    """Each part and a space. A phrase's key is then its words' keys, however they are joined."""
    return (text if text.isalnum() else JOINER.sub(" ", text)).encode() + b" "


class PhraseFilter:
    """A Bloom filter of the CRC-32s of phrase keys, which takes far less memory than a set.

    It holds each phrase's beginnings and each pair of its adjacent words. The whole phrase is also
    there with its CRC inverted.
    """

    def __init__(self, vocabulary: Vocabulary, fold: Callable[[str], str]) -> None:
        rows = vocabulary.rows_containing(_JOINERS.encode())
        self.bits = bytearray(min(_BYTES_PER_PHRASE * len(rows) + 1, _MAX_BYTES))
        self._size = len(self.bits)
        for row in rows:
            first, *rest = map(phrase_key, JOINER.split(fold(vocabulary.words((row,))[0])))
            so_far = last = crc32(first)
            for key in rest:
                self._add(crc32(key, last))
                so_far, last = crc32(key, so_far), crc32(key)
                self._add(so_far)
            self._add(~so_far)

    def may_begin(self, crc: int) -> int:
        """0 if no phrase begins with these two or more words."""
        return self.bits[(crc >> 3) % self._size] >> (crc & 7) & 1

    def starts(self, words: Iterable[tuple[str, int, bytes, int]]) -> list[int]:
        """Where a word and the next may begin a phrase. Each ends with its key and CRC.

        An empty key parts a word from the one before, and a CRC of 0 from the one after.
        """
        bits, size, before, starts = self.bits, self._size, 0, []
        for at, (_, _, key, own) in enumerate(words, -1):
            # This is `may_begin`, whose call would double the time for each word of a text.
            if before and key and bits[((crc := crc32(key, before)) >> 3) % size] >> (crc & 7) & 1:
                starts.append(at)
            before = own
        return starts

    def may_be(self, crc: int) -> int:
        """0 if these words are no phrase."""
        return self.may_begin(~crc)

    def _add(self, crc: int) -> None:
        self.bits[(crc >> 3) % self._size] |= 1 << (crc & 7)
