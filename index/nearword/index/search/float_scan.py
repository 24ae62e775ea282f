"""Ranks exactly, from the float32 vectors.

It serves indexes without codes (small ones, and format 1), and large exact batches, where a matrix
product reads each vector once for many queries.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nearword.index import cancellation
from nearword.index.arrays import Floats, Rows
from nearword.index.search import scan, scoring
from nearword.index.search.graph import Shape
from nearword.index.search.selection import (
    NO_DIRECTION,
    NO_ROWS,
    Queries,
    RowFilter,
    Selection,
    parts,
)
from nearword.index.search.table import Table
from nearword.index.search.ways import BYTES_PER_RESULT, Answer, Plan, Ranking
from nearword.index.storage.vocabulary import Vocabulary
from nearword.results import ranking

_ROUNDING = 3e-7  # how far two ways of summing one cosine in float32 may differ


class FloatScan:
    """The last way: it takes any query, and never gives up."""

    def __init__(self, unit: Floats, lengths: Floats, vocabulary: Vocabulary) -> None:
        self._unit, self._lengths, self._vocabulary = unit, lengths, vocabulary

    def plan(self, shape: Shape, selection: Selection) -> Plan:
        scanned = selection.rows.scanned(len(self._unit)) * self._unit.strides[0]
        cost = scanned + selection.k * BYTES_PER_RESULT
        one, many = partial(self._one, selection), partial(self._many, selection)
        return Plan("float scan", cost, one, many)

    def analogies(self, analogies: scoring.Analogies, selection: Selection) -> list[Ranking]:
        is_cosine = analogies.method != "mul"
        return self._scan(
            lambda part: analogies.part(part).scorer(), analogies.rows, selection, is_cosine
        )

    def count_closer(self, row: int, other: int, table: Table, rows: RowFilter) -> int:
        size, vector = len(self._unit), table.unit(row)
        scores = np.empty(size, np.float32)
        for part in parts(size, 4 * scores_per_step() // len(vector) + 1):
            cancellation.checkpoint()
            np.matmul(self._unit[part], vector, out=scores[part])
        # A stored word with the same vector as `other` must not come out closer by rounding.
        bar = scores[other] if other < size else table.unit(other).dot(vector) + _ROUNDING
        closer = scores > bar
        if row < size:
            closer[row] = False
        return int(np.count_nonzero(closer & rows.mask(size)))

    def _one(
        self,
        selection: Selection,
        inputs: Sequence[int],
        weights: tuple[float, ...],
        vector: Floats | None,
    ) -> Answer:
        vectors = None if vector is None else vector[None]
        return self._many(selection, Queries(np.array([inputs], np.intp), weights, vectors))[0]

    def _many(self, selection: Selection, queries: Queries) -> list[Answer]:
        inputs, weights, given = queries
        vectors, valid = given, np.ones(len(inputs), bool)
        if vectors is None:
            vectors, valid = scoring.sum_directions(self._unit[inputs], weights)
        asked = vectors[valid]
        found = iter(
            self._scan(lambda part: scoring.cosines(asked[part]), inputs[valid], selection)
        )
        return [next(found) if is_valid else NO_DIRECTION for is_valid in valid]

    def _scan(
        self,
        scorer: Callable[[slice], scan.Scorer],
        inputs: Rows,
        selection: Selection,
        clamp: bool = True,
    ) -> list[Ranking]:
        """`scorer` gives the formula for a slice of the queries."""
        candidates = self._candidates(selection.rows)
        ranked = []
        for part in parts(len(inputs), scan.QUERIES_PER_PASS):
            given, score = inputs[part].tolist(), _cancellable(scorer(part))
            depth = selection.k + inputs.shape[1]
            rows, scores = scan.best(score, len(given), candidates, depth, scores_per_step())
            for item in zip(rows.tolist(), scores.tolist(), given, strict=True):
                best, their_scores = _finish(*item, selection.k, clamp)
                ranked.append(ranking(self._vocabulary.words(best), their_scores))
        return ranked

    def _candidates(self, rows: RowFilter) -> scan.Candidates:
        if (listed := rows.listed()) is None:
            first = slice(rows.stop)
            return scan.Candidates(self._unit[first].T, self._lengths[first], rows.banned)
        columns = self._unit.take(listed, axis=0).T
        return scan.Candidates(columns, self._lengths[listed], NO_ROWS, listed)


def scores_per_step() -> int:
    return scan.STEP // 8 if cancellation.wants_short_steps() else scan.STEP


def _cancellable(scorer: scan.Scorer) -> scan.Scorer:
    def score(columns: Floats, lengths: Floats) -> Floats:
        cancellation.checkpoint()
        return scorer(columns, lengths)

    return score


def _finish(
    rows: list[int], scores: list[float], inputs: list[int], k: int, clamp: bool
) -> tuple[list[int], list[float]]:
    """Cut a scan's sorted candidates down to the answer."""
    for row in inputs:
        if row in rows:
            at = rows.index(row)
            del rows[at], scores[at]
    del scores[k:]
    while scores and scores[-1] == -math.inf:
        scores.pop()
    if clamp and scores and (scores[0] > 1 or scores[-1] < -1):
        scores = [max(-1.0, min(1.0, score)) for score in scores]
    return rows[: len(scores)], scores
