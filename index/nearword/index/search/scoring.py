"""The formulas: what each kind of query computes from vectors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearword.errors import InvalidQueryError
from nearword.index.arrays import Array, Floats, Rows, norms
from nearword.index.search.scan import Scorer
from nearword.index.search.table import Table

CANCELLED = 1e-6
"""A sum this much shorter than its terms is rounding noise, not a direction."""

MUL_EPSILON = 1e-6
WORD_WEIGHTS = (1.0,)
ANALOGY_WEIGHTS = (-1.0, 1.0, 1.0)


def no_direction() -> InvalidQueryError:
    return InvalidQueryError("the query has no direction: it is zero, or its inputs cancel out")


def direction(vector: Floats, terms: float = 0.0) -> Floats:
    """The unit vector of a sum whose terms had this total length."""
    length = math.sqrt(vector.dot(vector))
    if not length > CANCELLED * terms:
        raise no_direction()
    return vector * (1 / length)


def directions(sums: Floats, terms: float) -> tuple[Floats, Array]:
    """`direction` of each row, and which rows have one."""
    lengths = norms(sums)
    valid = lengths > CANCELLED * terms
    return (sums / np.where(valid, lengths, 1)[:, None]).astype(np.float32), valid


def sum_directions(units: Floats, weights: Sequence[float]) -> tuple[Floats, Array]:
    """`directions` of the weighted sum of each query's unit vectors."""
    return directions(np.array(weights, np.float32) @ units, sum(map(abs, weights)))


def relative(weights: Sequence[float]) -> tuple[float, ...]:
    """Weights of any size, scaled so that float32 holds them."""
    largest = max(map(abs, weights)) or 1
    return tuple(weights if largest == 1 else [weight / largest for weight in weights])


def weighted_direction(units: Floats, weights: Sequence[float]) -> Floats:
    """The direction of a weighted sum of unit vectors, for weights of any size."""
    scaled = relative(weights)
    return direction(np.array(scaled, np.float32).dot(units), sum(map(abs, scaled)))


def cosine(first: Floats, second: Floats) -> float:
    """The cosine of two unit vectors."""
    return max(-1.0, min(1.0, float(first.dot(second))))


def cosines(queries: Floats) -> Scorer:
    """The cosine with each unit query."""
    return lambda columns, _: _products(queries, columns)


def multiplicative(triples: Floats) -> Scorer:
    """3CosMul: s(b)·s(c) / (s(a) + 1e-6), where s = (1 + cosine) / 2."""
    halves = triples / 2

    def score(columns: Floats, _: Floats) -> Floats:
        a, b, c = (_products(halves[:, at], columns) for at in range(3))
        for shifted in (a, b, c):
            shifted += 0.5
        np.maximum(a, 0, out=a)  # rounding can take a cosine below -1
        a += MUL_EPSILON
        b *= c
        b /= a
        return b

    return score


def offsets(triples: Floats, lengths: Floats) -> Floats:
    """r(b) - r(a) of each triple, over the length of its terms."""
    weights = lengths[:, :2] / lengths[:, :2].sum(axis=1, keepdims=True)
    steps: Floats = triples[:, 1] * weights[:, 1:] - triples[:, 0] * weights[:, :1]
    return steps


def directional(offset: Floats, origin: Floats, origin_length: Floats) -> Scorer:
    """The cosine of a unit offset with r(w) - r(c), where c is the origin."""
    along_origin = np.einsum("ij,ij->i", offset, origin)[:, None]

    def score(columns: Floats, lengths: Floats) -> Floats:
        # With t = |r(w)| / |r(c)|, r(w) - r(c) points the way of t·u(w) - u(c).
        with np.errstate(over="ignore"):
            ratio = (lengths / origin_length[:, None]).astype(np.float32)
        np.minimum(ratio, 1e15, out=ratio)
        squared = _products(-2 * origin, columns)
        squared += ratio
        squared *= ratio
        squared += 1
        scores = _products(offset, columns)
        scores *= ratio
        scores -= along_origin
        # Close to c the expanded square loses its digits, so subtract the vectors themselves.
        query, word = np.divmod(np.flatnonzero(squared < 0.02), squared.shape[1])
        squared[query, word] = 1
        scores /= np.sqrt(squared, out=squared)
        steps = columns.T[word] * (lengths[word] / origin_length[query])[:, None] - origin[query]
        distance = norms(steps)
        along = np.einsum("ij,ij->i", steps, offset[query]) / np.maximum(distance, CANCELLED)
        scores[query, word] = np.where(distance > CANCELLED, along, -np.inf)
        return scores

    return score


class Analogies(NamedTuple):
    """Analogies by `mul` or `direction`, which are no cosine with any one vector."""

    method: str
    rows: Rows
    """a, b and c of each."""
    vectors: Floats
    """For `mul`, u of those rows. For `direction`, the first two are the unit offset and u(c)."""
    origin_lengths: Floats

    @staticmethod
    def of(method: str, rows: Rows, table: Table) -> tuple["Analogies", Array]:
        """Those of the triples that have a direction, and which these are."""
        vectors, lengths, valid = table.units(rows), table.lengths(rows), np.ones(len(rows), bool)
        if method == "direction":
            steps, valid = directions(offsets(vectors, lengths), 1)
            vectors[:, 0], vectors[:, 1] = steps, vectors[:, 2]
        return Analogies(method, rows[valid], vectors[valid], lengths[valid, 2]), valid

    def part(self, which: slice) -> "Analogies":
        method, rows, vectors, lengths = self
        return Analogies(method, rows[which], vectors[which], lengths[which])

    def scorer(self) -> Scorer:
        if self.method == "mul":
            return multiplicative(self.vectors)
        return directional(self.vectors[:, 0], self.vectors[:, 1], self.origin_lengths)


def _products(queries: Floats, columns: Floats) -> Floats:
    if 1 < len(queries) <= 4:
        # For so few queries, BLAS spends longer repacking the matrix than multiplying.
        return np.stack([query @ columns for query in queries])
    return queries @ columns
