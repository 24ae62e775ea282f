"""The vectors that a query's rows stand for."""

from collections.abc import Sequence

import numpy as np

from nearword.index.arrays import Floats, Rows


class Table:
    """The unit vector and length of each stored word. Rows may be an array of any shape."""

    has_composed = False

    def __init__(self, unit: Floats, lengths: Floats) -> None:
        self._unit, self._lengths, self.size = unit, lengths, len(unit)

    def unit(self, row: int) -> Floats:
        vector: Floats = self._unit[row]
        return vector

    def units(self, rows: Sequence[int] | Rows) -> Floats:
        """A copy, which the caller may change."""
        return self._unit.take(rows, axis=0)

    def lengths(self, rows: Sequence[int] | Rows) -> Floats:
        return self._lengths.take(rows)


class ExtendedTable(Table):
    """The stored words and then, from row `size` on, the words that one query composed.

    No ranking holds such a row, and the compiled kernels must never read from one.
    """

    has_composed = True

    def __init__(self, stored: Table, composed: Table) -> None:
        super().__init__(stored._unit, stored._lengths)
        self._composed = composed

    def unit(self, row: int) -> Floats:
        return super().unit(row) if row < self.size else self._composed.unit(row - self.size)

    def units(self, rows: Sequence[int] | Rows) -> Floats:
        return self._take(self._unit, self._composed._unit, np.asarray(rows))

    def lengths(self, rows: Sequence[int] | Rows) -> Floats:
        return self._take(self._lengths, self._composed._lengths, np.asarray(rows))

    def _take(self, stored: Floats, composed: Floats, rows: Rows) -> Floats:
        taken: Floats = composed.take(rows - self.size, axis=0, mode="clip")
        is_stored = rows < self.size
        taken[is_stored] = stored[rows[is_stored]]
        return taken
