"""fastText's subwords: a string's vector is the mean of the rows of its character n-grams."""

from collections.abc import Sequence

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Floats
from nearword.index.search.kernels.compiling import compiled
from nearword.index.search.kernels.ngrams import average_ngrams

TABLE = f"{storage.SUBWORD_FILES}ngrams.f32"
_LARGEST_SETTING = 2**31 - 1  # a model's header holds each as an int32


class Ngrams:
    """A float32 table with a row for each hash bucket, and the lengths that n-grams have."""

    def __init__(self, table: Floats, min_n: int, max_n: int) -> None:
        self.table, self.min_n, self.max_n = table.view(), min_n, max_n
        self.table.flags.writeable = False  # as a mapped one is, so that one kernel serves both
        text, sizes = np.frombuffer(b"<>", np.uint8), np.empty(1, np.int64)
        self._average = compiled(
            average_ngrams, self.table, min_n, max_n, text, sizes, 0, np.empty((1, 1), np.float32)
        )

    def vectors(self, strings: Sequence[str]) -> Floats:
        words = [f"<{each}>".encode(errors="backslashreplace") if each else b"" for each in strings]
        return self._mean(words, 0, np.zeros((len(words), self.table.shape[1]), np.float32))

    def word_vectors(self, words: Sequence[bytes], own_rows: Floats) -> Floats:
        """The vectors of words of the model's dictionary, each of which also has its own row."""
        return self._mean([b"<%b>" % word for word in words], 1, np.array(own_rows, np.float32))

    def _mean(self, words: list[bytes], held: int, vectors: Floats) -> Floats:
        text = np.frombuffer(b"".join(words), np.uint8)
        sizes = np.fromiter(map(len, words), np.int64, len(words))
        self._average(self.table, self.min_n, self.max_n, text, sizes, held, vectors)
        return vectors


class FastText(Ngrams):
    """The n-grams that a version stores."""

    def __init__(self, version: storage.Version) -> None:
        settings = version.manifest.subwords or {}
        buckets, min_n, max_n = (settings.get(name, 0) for name in ("buckets", "min_n", "max_n"))
        version.require(
            all(type(n) is int and 0 < n <= _LARGEST_SETTING for n in (buckets, min_n, max_n)),
            storage.MANIFEST,
        )
        super().__init__(version.array(TABLE, buckets, version.manifest.dimension), min_n, max_n)
