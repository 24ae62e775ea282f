"""Queries to tune and confirm the search on, with their exact answers."""

from typing import NamedTuple

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Floats, Rows, normalised
from nearword.index.search import scan, scoring
from nearword.index.search.graph import MOST_TERMS, Shape
from nearword.index.search.selection import NO_ROWS, Queries

# Scores this close count as equal when measuring recall: a few float32 steps near 1.
_TIE = 1e-6
# In an analogy of related words, b is one of this many nearest to a.
_NEAR = 10


class Workload(NamedTuple):
    queries: Queries
    lowest: Floats
    """The score of each query's last exact result."""

    def recall(self, scores: Floats) -> Floats:
        """The recall of each query's results. A word that ties the last exact one counts."""
        recall: Floats = (scores >= self.lowest[:, None] - _TIE).mean(axis=1)
        return recall


def commonest_first(version: storage.Version) -> Rows:
    """Every row: by its count if there are counts, and otherwise in the order of the file."""
    if storage.COUNTS not in version.files:
        return np.arange(version.manifest.size)
    return (-version.array(storage.COUNTS)).argsort(kind="stable")


class Sampler:
    """Draws fresh workloads of each shape. The hardest come first, which saves the tuner work."""

    def __init__(
        self,
        unit: Floats,
        lengths: Floats,
        rng: np.random.Generator,
        by_frequency: Rows | None = None,
    ) -> None:
        """`by_frequency` is as from `commonest_first`; by default, the order of the file."""
        self._by_frequency = np.arange(len(unit)) if by_frequency is None else by_frequency
        self._unit, self._lengths, self._rng = unit, lengths, rng
        # Where a file is not in frequency order, this stands in for it: rare words make up the
        # mean vector, so frequent ones point away from it.
        self._by_generality = (unit @ unit[:: len(unit) // 20_000 + 1].mean(axis=0)).argsort()

    def draw(self, shape: Shape, count: int, depth: int) -> dict[str, Workload]:
        drawn = {"word": self._words, "sum": self._sums, "vector": self._vectors}[shape](count)
        return {name: self._solved(queries, depth) for name, queries in drawn.items()}

    def _words(self, count: int) -> dict[str, Queries]:
        return {
            "rare_words": Queries(self._rare(count, 1), (1.0,)),
            "common_words": Queries(self._by_frequency[self._zipf(count, 1)], (1.0,)),
            "generic_words": Queries(self._by_generality[self._zipf(count, 1)], (1.0,)),
        }

    def _sums(self, count: int) -> dict[str, Queries]:
        # Analogies as people ask them: familiar words, with b close to a.
        a, c = self._familiar(count, 1), self._familiar(count, 1)
        near, _ = exact_search(self._unit, self._lengths, self._unit[a[:, 0]], a, _NEAR)
        b = near[np.arange(count), self._rng.integers(_NEAR, size=count)]
        return {
            "rare_analogies": Queries(self._rare(count, 3), scoring.ANALOGY_WEIGHTS),
            "mixed_analogies": Queries(self._mixed(count, 3), scoring.ANALOGY_WEIGHTS),
            "sums": Queries(self._mixed(count, 3), (1.0, 1.0, 1.0)),
            "long_sums": Queries(self._mixed(count, MOST_TERMS), (1.0,) * MOST_TERMS),
            "analogies": Queries(np.column_stack([a, b, c]), scoring.ANALOGY_WEIGHTS),
        }

    def _vectors(self, count: int) -> dict[str, Queries]:
        rng, bare = self._rng, np.empty((count, 0), np.intp)
        # A word's opposite, or a difference of two.
        weights = np.column_stack([-np.ones(count), rng.integers(2, size=count)])
        negatives = np.einsum("ij,ijk->ik", weights, self._unit[self._mixed(count, 2)])
        # From one word's own vector to the mean of dozens.
        weights = np.arange(32) < 2 ** rng.integers(6, size=(count, 1))
        means = np.einsum("ij,ijk->ik", weights, self._unit[self._mixed(count, 32)])
        noise = rng.standard_normal(means.shape)
        drawn = {"negatives": negatives + 1e-6 * noise, "random_vectors": noise, "means": means}
        return {
            name: Queries(bare, (), normalised(vectors).astype(np.float32))
            for name, vectors in drawn.items()
        }

    def _rare(self, *shape: int) -> Rows:
        return self._rng.integers(len(self._unit), size=shape)

    def _zipf(self, *shape: int) -> Rows:
        """Places in an order of frequency, with odds of 1 / place, as Zipf's law gives."""
        return (len(self._unit) ** self._rng.random(shape)).astype(np.intp) - 1

    def _familiar(self, *shape: int) -> Rows:
        places, is_counted = self._zipf(*shape), self._rng.random(shape) < 0.5
        return np.where(is_counted, self._by_frequency[places], self._by_generality[places])

    def _mixed(self, *shape: int) -> Rows:
        return np.where(self._rng.random(shape) < 0.3, self._familiar(*shape), self._rare(*shape))

    def _solved(self, queries: Queries, depth: int) -> Workload:
        inputs, weights, vectors = queries
        if vectors is None:
            vectors = normalised(np.array(weights, np.float32) @ self._unit[inputs])
        _, scores = exact_search(self._unit, self._lengths, vectors, inputs, depth)
        return Workload(queries, scores[:, -1])


def exact_search(
    unit: Floats, lengths: Floats, vectors: Floats, inputs: Rows, k: int
) -> tuple[Rows, Floats]:
    """The k best rows and scores of each query, without its inputs."""
    candidates = scan.Candidates(unit.T, lengths, NO_ROWS)
    rows, scores = scan.best(
        scoring.cosines(vectors), len(vectors), candidates, k + inputs.shape[1]
    )
    is_input = (rows[:, :, None] == inputs[:, None, :]).any(axis=2)
    kept = is_input.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(rows, kept, 1), np.take_along_axis(scores, kept, 1)
