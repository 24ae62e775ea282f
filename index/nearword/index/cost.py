"""Estimates how long a query will take, so that a server can choose where to run it.

The unit is bytes scanned: one core gets through about 30 million of them in a millisecond.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from nearword.index.resolver import Resolver
from nearword.index.search.graph import Shape
from nearword.index.search.ranker import Ranker
from nearword.index.search.selection import RowFilter, Selection
from nearword.index.search.ways import BYTES_PER_RESULT
from nearword.index.storage.word_sets import WordSets
from nearword.index.text.composed import Texts

SLOW = 2**40
"""For a query that reads from disk, guesses spellings, or first has to prepare something."""

# A character starts four of fastText's n-grams. Each is a row from anywhere in the table, which is
# counted as four rows of a scan.
_ROWS_PER_CHARACTER = 16


class Costs:
    """The estimates for one index. They look up words only if it has subwords, and read no set."""

    def __init__(self, ranker: Ranker, resolver: Resolver, sets: WordSets, text: Texts) -> None:
        self._size, self._sets, self._text = len(ranker.unit), sets, text
        self._resolver, self._row_bytes = resolver, ranker.unit.strides[0]

        @lru_cache(maxsize=256)
        def of_ranking(shape: Shape | None, k: int, rows: int) -> int:
            scans = shape is None or rows < len(ranker.unit)
            first = RowFilter(stop=rows)
            return ranker.estimate(shape or "vector", Selection(k, scans, rows=first))

        self._of_ranking = of_ranking

    def of_rankings(
        self,
        count: int,
        shape: Shape | None,
        k: int,
        options: Mapping[str, Any],
        words: Iterable[str] = (),
    ) -> int:
        """The work of `count` rankings. A `shape` of None is for a formula that always scans.

        `words` are the inputs of all of them.
        """
        if composed := self._resolver.would_compose(words):
            composing = sum(map(len, composed)) * _ROWS_PER_CHARACTER * self._row_bytes
            if shape is None:  # such a formula reads the float32 vectors, and not the codes
                return composing + count * (self._size * self._row_bytes + of_naming(k))
            return composing + self.of_rankings(count, "vector", k, options)
        if not options:
            return count * self._of_ranking(shape, k, self._size)
        rows = min(self._size, options.get("within_first") or self._size)
        if "among" in options:
            rows = min(rows, len(options["among"]))
        for name in ("among_set", "exclude_set"):
            if name in options:
                if (found := self._sets.held.get(options[name])) is None:
                    return SLOW
                rows = min(rows, len(found.rows)) if name == "among_set" else rows
        return count * self._of_ranking(None if options.get("exact") else shape, k, rows)

    def of_embedding(self) -> int:
        """The work of embedding a few short texts."""
        return 0 if self._text.is_ready else SLOW

    def of_matching(self, set_name: str, k: int) -> int:
        found = self._sets.held.get(set_name)
        if found is None or found.vectors is None:
            return SLOW
        return self.of_embedding() + found.vectors.columns.nbytes + of_naming(k)


def of_naming(words: int) -> int:
    return words * BYTES_PER_RESULT
