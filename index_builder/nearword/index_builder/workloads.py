"""Queries to tune and confirm the search on, with their exact answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearword.index import scan, scoring
from nearword.index.arrays import Floats, Rows, normalised
from nearword.index_builder.progress import progress

DEPTH = 100
WORD_WORKLOADS = ("common_words", "generic_words", "rare_words")
_QUERIES = 600


class Workload(NamedTuple):
    queries: Floats
    inputs: Rows
    rows: Rows
    """The exact top `DEPTH` of each query, without its inputs."""
    scores: Floats

    def recall(self, rows: Rows, scores: Floats, depth: int) -> Floats:
        """The recall of each query's sorted candidates. A word that ties the last counts."""
        hits = (scores >= self.scores[:, depth - 1, None] - 1e-6) & ~_is_input(rows, self.inputs)
        recall: Floats = np.minimum(hits.sum(axis=1), depth) / depth
        return recall


Sample = dict[str, Workload]


def samples(unit: Floats, lengths: Floats, rng: np.random.Generator) -> Iterator[Sample]:
    """Samples of every workload. No word is the subject of a workload in two samples."""
    size = len(unit)
    # Where a file is not in frequency order, this stands in for it: rare words make up the
    # mean vector, so frequent ones point away from it.
    by_generality = (unit @ unit[:: size // 20_000 + 1].mean(axis=0)).argsort()
    draws = np.stack(
        [_by_zipf(size, rng), by_generality[_by_zipf(size, rng)], rng.permutation(size)]
    )

    def solve(queries: Floats, inputs: Rows) -> Workload:
        found = exact_search(unit, lengths, queries, DEPTH + 3)
        bar.update(len(queries))
        rows, scores = without_inputs(*found, inputs, DEPTH)
        return Workload(queries, inputs, rows, scores)

    def analogies(triples: Rows) -> Workload:
        return solve(normalised(scoring.ANALOGY_WEIGHTS @ unit[triples]), triples)

    for start in range(0, size - _QUERIES, _QUERIES):
        words = draws[:, start : start + _QUERIES]
        with progress("Exact answers", 5 * _QUERIES, " queries") as bar:
            sample = {
                name: solve(unit[rows], rows[:, None])
                for name, rows in zip(WORD_WORKLOADS, words, strict=True)
            }
            # Analogies as people ask them: familiar words, with b close to a.
            a = words[:2].ravel()
            near = np.concatenate([sample[name].rows for name in WORD_WORKLOADS[:2]])
            b = near[np.arange(len(a)), rng.integers(20, size=len(a))]
            triples = np.stack([a, b, rng.permuted(words[:2], axis=1).ravel()], axis=1)
            sample["analogies"] = analogies(triples[::2])
            sample["rare_analogies"] = analogies(rng.integers(size, size=(_QUERIES, 3)))
        yield sample


def exact_search(unit: Floats, lengths: Floats, queries: Floats, k: int) -> tuple[Rows, Floats]:
    pool = scan.Pool(unit.T, lengths, np.empty(0, np.int64))
    return scan.best(scoring.cosines(queries), len(queries), pool, k)


def without_inputs(rows: Rows, scores: Floats, inputs: Rows, k: int) -> tuple[Rows, Floats]:
    """The first k of each query's sorted candidates that are not among its inputs."""
    kept = _is_input(rows, inputs).argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(rows, kept, 1), np.take_along_axis(scores, kept, 1)


def _by_zipf(size: int, rng: np.random.Generator) -> Rows:
    """Every rank once, drawn with odds of 1/rank, then mixed so that early samples are alike."""
    ranks = (rng.exponential(size=size) * np.arange(1, size + 1)).argsort()
    rng.shuffle(ranks[: 2 * _QUERIES])
    return ranks


def _is_input(rows: Rows, inputs: Rows) -> np.typing.NDArray[np.bool_]:
    return np.asarray((rows[:, :, None] == inputs[:, None, :]).any(axis=2))
