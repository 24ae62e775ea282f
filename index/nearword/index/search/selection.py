"""What a ranking asks for, in rows: the queries, and which results are wanted."""

from typing import Any, NamedTuple

import numpy as np

from nearword.index.arrays import Floats, Rows

NO_ROWS: Rows = np.empty(0, np.int32)

MAX_K, MAX_TERMS = 10_000, 64
"""The most results and inputs that the compiled kernels have room for in one query."""
NO_DIRECTION = -1
"""In place of a count of results: the query's terms cancel out."""
GAVE_UP = -2
"""In place of a count of results: the work outgrew its limit."""

Ranked = tuple[list[int], list[float]]
"""Rows and their scores, best first."""


class Selection(NamedTuple):
    """Which results a ranking wants. Lists of rows are sorted, without repeats, and int32."""

    k: int
    exact: bool = False
    min_score: float | None = None
    exclude: Rows = NO_ROWS
    among: Rows | None = None
    within_first: int | None = None
    among_memo: dict[str, Any] | None = None
    """If `among` is a word set's rows, a place to keep what was worked out from them."""

    def qualifying(self, size: int) -> int:
        """About how many rows of an index pass the filters; `size` only if there are none."""
        first = self.within_first or size
        if self.among is not None:
            first = min(size - 1, int(self.among.searchsorted(np.int32(first))))
        return max(min(first, size - len(self.exclude)), min(first, 1))


class Queries(NamedTuple):
    """Queries of one form: weighted sums of their inputs, or given vectors."""

    inputs: Rows
    """One row for each query. They are left out of its results."""
    weights: tuple[float, ...] = ()
    """The weight of each input, at most 1 in size. Empty if the vectors are given."""
    vectors: Floats | None = None
    """Unit vectors."""

    def part(self, which: slice | Rows) -> "Queries":
        vectors = None if self.vectors is None else self.vectors[which]
        return Queries(self.inputs[which], self.weights, vectors)


def row_set(rows: "list[int] | Rows") -> Rows:
    """Rows in the form that `Selection` wants."""
    return np.array(sorted(set(rows)), np.int32) if len(rows) else NO_ROWS
