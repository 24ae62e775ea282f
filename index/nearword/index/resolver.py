"""From the words of a query to rows and vectors: stored if the index has them, else composed."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nearword import arguments
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError
from nearword.index.arrays import Floats, Rows, norms
from nearword.index.search.table import ExtendedTable, Table
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text.subwords import Subwords, in_steps

Found = list[int] | Rows
"""A row for each word: a list if they are few, since that is quicker."""

# Fewer words are found one by one in less time than it takes to make an array.
_FEWEST_FOR_ARRAY = 16


class Resolver:
    """Words are as the caller gave them, since looking one up checks it."""

    def __init__(self, vocabulary: Vocabulary, stored: Table, subwords: Subwords | None) -> None:
        self._vocabulary, self._stored, self._subwords = vocabulary, stored, subwords

    def accepts(self, word: Any) -> bool:
        return self._vocabulary.find(word) >= 0 or bool(self._compose([arguments.word(word)])[0])

    def would_compose(self, words: Iterable[Any]) -> list[str]:
        """Those of the words that a query would hand to the subwords."""
        find = self._vocabulary.find
        return [] if self._subwords is None else [word for word in words if find(word) < 0]

    def stored_rows(self, words: Sequence[Any]) -> Found:
        """The rows of those words that are stored."""
        rows, missing = self._find(words)
        return np.delete(rows, missing) if missing else rows

    def resolve(self, words: Sequence[Any]) -> tuple[Found, Table]:
        """A row for each word and the table that has it, or an error that lists every unknown."""
        rows, missing = self._find(words)
        if not missing:
            return rows, self._stored
        strings = [arguments.word(words[at]) for at in missing]
        composed, table = self._compose(strings)
        if unknown := [string for string in strings if string not in composed]:
            raise self._unknown(unknown)
        for at, string in zip(missing, strings, strict=True):
            rows[at] = composed[string]
        return rows, table

    def composed_vector(self, word: Any) -> Floats | None:
        """The model's vector, as one row, if the word is not stored and has one."""
        if self._subwords is None or self._vocabulary.find(word) >= 0:
            return None
        vectors = self._subwords.vectors([arguments.word(word)])
        return vectors if 0 < np.vdot(vectors, vectors) < np.inf else None

    def resolve_among(
        self, words: Sequence[Any], among: Sequence[Any]
    ) -> tuple[Found, Table, Found]:
        """`resolve`, and the rows of the words to rank, which must be stored."""
        allowed, missing = self._find(among)
        unknown = [arguments.word(among[at]) for at in missing]
        try:
            rows, table = self.resolve(words)
        except UnknownWordError as error:
            raise self._unknown(error.words + unknown) from None
        if unknown:
            raise self._unknown(unknown)
        return rows, table, allowed

    def resolve_each(
        self, items: Iterable[Any], width: int
    ) -> tuple[list[list[int] | NearwordError], Table]:
        """`resolve` for a batch of words, pairs or triples. An item that failed is its error."""
        find, incomplete = self._vocabulary.find, []

        def look_up(item: Any) -> list[int]:
            words = (item,) if width == 1 else arguments.sized(item, width)
            rows = list(map(find, words))
            if -1 in rows:
                incomplete.append({at: arguments.word(words[at]) for at in _missing(rows)})
            return rows

        found: list[Any] = arguments.each(items, look_up)
        if not incomplete:
            return found, self._stored
        composed, table = self._compose([word for each in incomplete for word in each.values()])
        waiting = iter(incomplete)
        for place, rows in enumerate(found):
            if not isinstance(rows, InvalidQueryError) and -1 in rows:
                strings = next(waiting)
                for at, string in strings.items():
                    rows[at] = composed.get(string, -1)
                if -1 in rows:
                    found[place] = self._unknown([strings[at] for at in _missing(rows)])
        return found, table

    def _find(self, words: Sequence[Any]) -> tuple[Found, Sequence[int]]:
        """The row of each word or -1, and the places of the latter."""
        if len(words) < _FEWEST_FOR_ARRAY:
            few = list(map(self._vocabulary.find, words))
            return few, _missing(few) if -1 in few else ()
        rows = self._vocabulary.find_many(words)
        return rows, (rows < 0).nonzero()[0].tolist()

    def _compose(self, strings: list[str]) -> tuple[dict[str, int], Table]:
        """The row of each string that the subwords give a vector, and the table that has it."""
        if self._subwords is None:
            return {}, self._stored
        distinct = list(dict.fromkeys(strings))
        vectors = in_steps(self._subwords, distinct)
        lengths = norms(vectors)
        has_vector = (lengths > 0) & (lengths < np.inf)
        vectors /= np.where(has_vector, lengths, 1)[:, None]
        rows = {distinct[at]: self._stored.size + at for at in has_vector.nonzero()[0].tolist()}
        return rows, ExtendedTable(self._stored, Table(vectors, lengths))

    def _unknown(self, words: list[str]) -> UnknownWordError:
        return self._vocabulary.unknown(words, [-1] * len(words))


def _missing(rows: list[int]) -> list[int]:
    return [at for at, row in enumerate(rows) if row < 0]
