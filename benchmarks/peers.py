"""The contenders, each doing the same job: words in, words and scores out."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import faiss
import numpy as np

from benchmarks import timing
from benchmarks.workloads import Answer, K, Query, Table, Workload

GOAL = 0.99
LADDER = sorted({round(1.1**step) for step in range(25, 88)})

Ask = Callable[[Query], Answer]


def nearword(words: Any) -> Ask:
    """For Index, Client and AsyncClient alike."""
    return lambda query: words.neighbours(query[0]) if len(query) == 1 else words.analogy(*query)


def gensim(model: Any) -> Ask:
    return lambda q: model.most_similar(q[0]) if len(q) == 1 else model.most_similar(q[1:], q[:1])


class Faiss:
    def __init__(self, table: Table, index: Any) -> None:
        self._table, self._index = table, index

    def ask(self, query: Query, effort: int = 0) -> Answer:
        vector, params = self._table.vector(query)[None], _hnsw_parameters(effort)
        scores, rows = self._index.search(vector, K + len(query), params=params)
        return self._table.answer(query, rows[0], scores[0])

    def lowest_effort(self, workload: Workload) -> int:
        return (
            _lowest(lambda effort: partial(self.ask, effort=effort), LADDER, workload) or LADDER[-1]
        )


@cache
def _hnsw_parameters(effort: int) -> Any:
    return faiss.SearchParametersHNSW(efSearch=effort) if effort else None


def faiss_index(unit: np.ndarray, factory: str) -> Any:
    index = faiss.index_factory(unit.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.add(unit)
    return index


class Scann:
    """1,000 leaves with SOAR."""

    def __init__(self, table: Table, values_per_code: int) -> None:
        import scann

        self._table = table
        self._searcher = (
            scann.scann_ops_pybind.builder(table.unit, K, "dot_product")
            .tree(1000, 100, training_sample_size=100_000, soar_lambda=1.5, overretrieve_factor=2.0)
            .score_ah(values_per_code, anisotropic_quantization_threshold=0.2)
            .reorder(100)
            .build()
        )

    def ask(self, query: Query, leaves: int, reorder: int) -> Answer:
        found = self._searcher.search(self._table.vector(query), K + len(query), reorder, leaves)
        return self._table.answer(query, *found)

    def settings(self, workload: Workload) -> Iterable["partial[Answer]"]:
        """For each depth of reordering, the fewest leaves that reach the goal."""
        ladder = [*range(2, LADDER[0]), *(leaves for leaves in LADDER if leaves <= 1000)]
        for reorder in (500, 300, 170, 100, 60, 35, 20):
            ask = partial(self.ask, reorder=reorder)
            leaves = _lowest(lambda n, ask=ask: partial(ask, leaves=n), ladder, workload)
            if leaves is None:
                return
            yield partial(ask, leaves=leaves)
            # Less reordering needs at least as many leaves, and cannot make up for many more.
            ladder = [more for more in ladder if leaves <= more <= 1.5 * leaves + 1]


def fastest(candidates: Iterable["partial[Answer]"], workload: Workload) -> "partial[Answer]":
    results = timing.interleaved({ask: ask for ask in candidates}, workload.queries[:600])
    return min(results, key=lambda ask: results[ask].median)


def _lowest(
    with_setting: Callable[[int], Ask], ladder: list[int], workload: Workload
) -> int | None:
    """Peers are tuned on the very queries that are timed, which nearword never sees."""

    def is_enough(setting: int) -> bool:
        return workload.recall(list(map(with_setting(setting), workload.queries))) >= GOAL

    at = bisect_left(ladder, True, key=is_enough)
    return ladder[at] if at < len(ladder) else None
