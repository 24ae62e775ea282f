"""What a ranking asks for, in rows: the queries, and which results are wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from nearword.index.arrays import Array, Floats, Rows

NO_ROWS: Rows = np.empty(0, np.int32)

MAX_K, MAX_TERMS = 10_000, 64
"""The most results and inputs that the compiled kernels have room for in one query."""
NO_DIRECTION = -1
"""In place of a count of results: the query's terms cancel out."""
GAVE_UP = -2
"""In place of a count of results: the work outgrew its limit."""

_FEW_ROWS = 32  # Python sorts so few in less time than numpy takes to start
_NO_STOP = 2**31 - 1  # no index has such a row
# A scan reads a word set's codes several times faster from a copy than from all over the index,
# but each process keeps a copy of its own.
_MAX_GATHERED_BYTES = 2**24


@dataclass(eq=False, slots=True)
class RowFilter:
    """Which rows may be results. It is never changed; its lists are as `row_set` makes them."""

    stop: int = _NO_STOP
    """Only rows below this."""
    banned: Rows = field(default_factory=lambda: NO_ROWS)
    among: Rows | None = None
    """If given, only these. All are below `stop`, but some may be banned."""
    memo: dict[str, Any] | None = None
    """If `among` is a word set's rows, or the first of them, that set's place to keep copies."""

    @staticmethod
    def of(
        size: int,
        within_first: int | None,
        excluded: list[Rows],
        among: list[Rows],
        memo: dict[str, Any] | None,
    ) -> "RowFilter":
        """The rows that are in no list of `excluded`, and in every list of `among`."""
        stop = within_first if within_first and within_first < size else _NO_STOP
        banned = excluded[0] if excluded else NO_ROWS
        if len(excluded) > 1:
            banned = row_set(np.concatenate(excluded))
        if not among:
            return RowFilter(stop, banned) if len(banned) or stop < size else EVERY_ROW
        common = reduce(partial(np.intersect1d, assume_unique=True), among)
        if stop < size:
            common = common[: common.searchsorted(np.int32(stop))]
        return RowFilter(stop, banned, common, memo if len(among) == 1 else None)

    def without(self, rows: Sequence[int]) -> "RowFilter":
        return replace(self, banned=row_set(np.concatenate([self.banned, rows])))

    def narrowed_to(self, rows: Rows) -> "RowFilter":
        """The filter for a shortlist of the rows that a scan under this one reads."""
        return replace(self, among=rows, memo=None)

    def scanned(self, size: int) -> int:
        """How many rows of an index a scan has to read."""
        return min(size, self.stop) if self.among is None else len(self.among)

    def qualifying(self, size: int) -> int:
        """About how many rows of an index pass; `size` only if nothing is filtered."""
        scanned = self.scanned(size)
        if self.among is not None:
            scanned = min(size - 1, scanned)
        return max(min(scanned, size - len(self.banned)), min(scanned, 1))

    def only_bans(self) -> bool:
        return self.among is None and self.stop == _NO_STOP

    def bans_any(self, rows: list[int]) -> bool:
        if not len(self.banned):
            return False
        nearest = self.banned.take(self.banned.searchsorted(np.array(rows, np.int32)), mode="clip")
        return bool((nearest == rows).any())

    def listed(self) -> Rows | None:
        """The rows that pass, if the filter lists any."""
        if self.among is None or not len(self.banned):
            return self.among
        return np.setdiff1d(self.among, self.banned, assume_unique=True)

    def mask(self, size: int) -> Array:
        """Whether each row of an index passes."""
        passes = np.zeros(size, bool)
        passes[slice(self.stop) if self.among is None else self.among] = True
        passes[self.banned] = False
        return passes

    def gathered(self, codes: Array) -> Array | None:
        """The codes of `among` side by side, if it is a word set that is small enough."""
        if self.memo is None or self.among is None:
            return None
        copy: Array | None = self.memo.get("codes")
        if copy is None or len(copy) < len(self.among):
            if len(self.among) * codes.shape[1] > _MAX_GATHERED_BYTES:
                return None
            copy = codes[self.among]
            copy.flags.writeable = False  # the kernels are compiled for mapped arrays
            self.memo["codes"] = copy
        return copy


EVERY_ROW = RowFilter()


class Selection(NamedTuple):
    """Which results a ranking wants."""

    k: int
    exact: bool = False
    min_score: float | None = None
    rows: RowFilter = EVERY_ROW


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
    """Sorted, without repeats, and int32."""
    if len(rows) <= _FEW_ROWS:
        return np.array(sorted(set(rows)), np.int32) if len(rows) else NO_ROWS
    ordered = np.sort(np.asarray(rows, np.int32))  # `np.unique` hashes, which is far slower
    distinct: Rows = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return distinct


def parts(size: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, size)) for start in range(0, size, step))
