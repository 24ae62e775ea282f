"""The contenders, each doing the same job: words in, words and scores out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import faiss
import numpy as np

from benchmarks.workloads import Answer, K, Query, Table

Ask = Callable[[Query], Answer]
Setting = dict[str, int]
"""The keywords of a peer's `ask`."""
Lowest = Callable[[list[Setting]], Setting | None]
"""Finds the first of some settings that reaches the recall goal."""

_STEPS = sorted({round(1.1**step) for step in range(95)})
"""1 to about 8,000, a tenth apart."""


def nearword(words: Any, k: int = K) -> Ask:
    """For Index, Client and AsyncClient alike."""

    def ask(query: Query) -> Answer:
        if len(query) == 1:
            return words.neighbours(query[0], k)
        return words.analogy(*query, k) if len(query) == 3 else words.most_similar(query, k=k)

    return ask


class Peer(ABC):
    """A search library. A variant is fixed by building; a setting is chosen at each call."""

    name: ClassVar[str]
    variant_name: ClassVar[str]
    variants: ClassVar[tuple[int, ...]]

    def __init__(self, table: Table, variant: int, folder: Path) -> None:
        """Load what `write` left in the folder."""
        self._table, self.variant = table, variant

    @staticmethod
    @abstractmethod
    def write(unit: np.ndarray, variant: int, folder: Path) -> None: ...

    @abstractmethod
    def ask(self, query: Query, k: int, **setting: int) -> Answer: ...

    def settings(self, k: int, lowest: Lowest) -> Iterator[Setting]:
        """Those that reach the goal and may be the fastest. A graph has only its efSearch."""
        if found := lowest(efforts(k)):
            yield found


def efforts(k: int) -> list[Setting]:
    """A graph's settings, fastest first."""
    return [{"ef": ef} for ef in _STEPS if ef > k]


class Hnsw(Peer):
    name, variant_name, variants = "HNSW", "M", (32,)

    def __init__(self, table: Table, variant: int, folder: Path) -> None:
        super().__init__(table, variant, folder)
        self._index = faiss.read_index(str(folder / "index"))

    @staticmethod
    def build(unit: np.ndarray, variant: int) -> Any:
        index = faiss.index_factory(unit.shape[1], f"HNSW{variant}", faiss.METRIC_INNER_PRODUCT)
        index.add(unit)
        return index

    @staticmethod
    def save(index: Any, folder: Path) -> None:
        faiss.write_index(index, str(folder / "index"))

    @staticmethod
    def write(unit: np.ndarray, variant: int, folder: Path) -> None:
        Hnsw.save(Hnsw.build(unit, variant), folder)

    def ask(self, query: Query, k: int, ef: int) -> Answer:
        vector = self._table.vector(query)[None]
        scores, rows = self._index.search(vector, k + len(query), params=_hnsw_parameters(ef))
        return self._table.answer(query, k, rows[0], scores[0])


@cache
def _hnsw_parameters(ef: int) -> Any:
    return faiss.SearchParametersHNSW(efSearch=ef)


class Symphony(Peer):
    name, variant_name, variants = "SymphonyQG", "degree", (32, 64)

    def __init__(self, table: Table, variant: int, folder: Path) -> None:
        from rabitqlib import SymqgIndex

        # The table is padded once, so that no query pays for padding.
        super().__init__(Table(table.words, _padded(table.unit)), variant, folder)
        self._index = SymqgIndex.load(folder / "index")

    @staticmethod
    def write(unit: np.ndarray, variant: int, folder: Path) -> None:
        from rabitqlib import SymqgIndex

        padded = _padded(unit)
        index = SymqgIndex(padded.shape[1], max_degree=variant)
        index.add(padded)
        index.save(folder / "index")

    def ask(self, query: Query, k: int, ef: int) -> Answer:
        rows, distances = self._index.search(self._table.vector(query)[None], k + len(query), ef)
        # Between unit vectors, the squared distance is 2 - 2 × the cosine.
        return self._table.answer(query, k, rows[0], 1 - distances[0] / 2)


def _padded(unit: np.ndarray) -> np.ndarray:
    """SymphonyQG needs at least 64 dimensions."""
    missing = 64 - unit.shape[1]
    return np.pad(unit, ((0, 0), (0, missing))) if missing > 0 else unit


class Scann(Peer):
    """With SOAR."""

    name, variant_name, variants = "ScaNN", "values per code", (1, 2)

    def __init__(self, table: Table, variant: int, folder: Path) -> None:
        import scann

        super().__init__(table, variant, folder)
        self._searcher = scann.scann_ops_pybind.load_searcher(str(folder))

    @staticmethod
    def write(unit: np.ndarray, variant: int, folder: Path) -> None:
        import scann

        leaves = _scann_leaves(len(unit))
        (
            scann.scann_ops_pybind.builder(unit, K, "dot_product")
            .tree(
                leaves,
                100,
                training_sample_size=100 * leaves,
                soar_lambda=1.5,
                overretrieve_factor=2.0,
            )
            .score_ah(variant, anisotropic_quantization_threshold=0.2)
            .reorder(100)
            .build()
            .serialize(str(folder), relative_path=True)
        )

    def ask(self, query: Query, k: int, leaves: int, reorder: int) -> Answer:
        found = self._searcher.search(self._table.vector(query), k + len(query), reorder, leaves)
        return self._table.answer(query, k, *found)

    def settings(self, k: int, lowest: Lowest) -> Iterator[Setting]:
        """Those from which neither leaves nor reordering can be cut without missing the goal."""
        depths = [k + round(n * (k / K) ** 0.5) for n in (10, 25, 50, 90, 160, 290, 490, 800)]
        total = _scann_leaves(len(self._table.words))
        counts = [*(leaves for leaves in _STEPS if leaves < total), total]
        while depths and (found := lowest([{"leaves": n, "reorder": depths[-1]} for n in counts])):
            found = lowest([found | {"reorder": depth} for depth in depths[:-1]]) or found
            yield found
            # Less reordering needs more leaves, and cannot make up for many more.
            leaves = found["leaves"]
            counts = [n for n in _STEPS if leaves < n <= min(total, 1.5 * leaves + 2)]
            depths = [depth for depth in depths if depth < found["reorder"]]


def _scann_leaves(rows: int) -> int:
    """1,000 for a few hundred thousand rows, and 3,000 for two million."""
    return 1000 * max(1, round(rows**0.5 / 500))
