"""Approximate search: FAISS fast-scan picks candidates from the clusters near a query.

A query close to one centroid needs few clusters, and one between many needs many. So the
number visited follows the query (see `Setting`), and easy queries do not pay for hard ones.
"""

from functools import cache
from typing import Any

import faiss
import numpy as np
from faiss import swig_ptr

from nearword.errors import InvalidIndexError
from nearword.index.arrays import Floats, Rows
from nearword.index.storage import Setting

# FAISS's numbers for its fast-scan kernels.
_ONE_QUERY_AT_A_TIME = 10
_QUERIES_BY_CLUSTER = 13


class Clusters:
    def __init__(self, index: Any, unit: Floats) -> None:
        if index.metric_type != faiss.METRIC_INNER_PRODUCT:
            raise InvalidIndexError("the FAISS index does not use inner products")
        index.implem = _ONE_QUERY_AT_A_TIME
        self._index = index
        # The kernel cannot be chosen for one call, so batches get a twin on the same codes.
        self._twin = faiss.clone_index(index)
        self._twin.replace_invlists(index.invlists, False)
        self._twin.implem = _QUERIES_BY_CLUSTER
        self._unit = unit
        self.centroids: Floats = index.quantizer.reconstruct_n(0, index.nlist).T.copy()
        self.bytes_per_cluster: int = index.ntotal * index.code_size // index.nlist

    @classmethod
    def read(cls, content: Any, unit: Floats) -> "Clusters":
        reader = faiss.PyCallbackIOReader(content.read)
        try:
            return cls(faiss.read_index(reader), unit)
        except RuntimeError:
            raise InvalidIndexError(
                f"FAISS {faiss.__version__} cannot read this index; "
                "upgrade faiss-cpu or build the index again"
            ) from None

    def route(self, query: Floats, setting: Setting) -> tuple[Rows, Floats] | None:
        """The clusters to visit and their products with the query; None if it needs a scan."""
        affinity = query.dot(self.centroids)
        best = affinity.item(affinity.argmax())
        if best < setting.floor:
            return None
        near = (affinity >= min(best, setting.slope * best - setting.offset)).nonzero()[0]
        # Nearest first, so that later clusters seldom displace a candidate.
        near = near[(-affinity[near]).argsort()[: setting.probes]]
        return near, affinity[near]

    def search(self, query: Floats, route: tuple[Rows, Floats], count: int) -> tuple[Rows, Floats]:
        """Up to `count` candidates with their true cosines, best first."""
        rows = self._candidates(1, query, *route, count)
        if rows[-1] < 0:
            rows = rows[rows >= 0]
        scores = self._unit.take(rows, axis=0).dot(query)
        order = (-scores).argsort()
        return rows[order], scores[order]

    def search_many(self, queries: Floats, setting: Setting, count: int) -> tuple[Rows, Floats]:
        """`route` and `search` for a matrix of queries. A score of -inf marks an empty place."""
        affinity: Floats = queries @ self.centroids
        near: Rows = np.argpartition(-affinity, setting.probes - 1)[:, : setting.probes]
        near, affinity = _best_first(near, np.take_along_axis(affinity, near, 1))
        best = affinity[:, :1]
        far = affinity < np.minimum(best, setting.slope * best - setting.offset)
        near[far | (best < setting.floor)] = -1
        rows = self._candidates(len(queries), queries, near, affinity, count).reshape(-1, count)
        scores = np.empty(rows.shape, np.float32)
        # Copies no vectors, and scores a missing row (-1) as -inf.
        pointers = map(swig_ptr, (scores, queries, self._unit, rows))
        faiss.fvec_inner_products_by_idx(*pointers, queries.shape[1], len(queries), count)
        return _best_first(rows, scores)

    def _candidates(
        self, size: int, queries: Floats, near: Rows, affinity: Floats, count: int
    ) -> Rows:
        rows, estimates = np.empty(size * count, np.int64), np.empty(size * count, np.float32)
        # The pointer-level call, since the wrapped one takes no per-call parameters.
        (self._index if size == 1 else self._twin).search_preassigned_c(
            size,
            swig_ptr(queries),
            count,
            swig_ptr(near),
            swig_ptr(affinity),
            swig_ptr(estimates),
            swig_ptr(rows),
            False,
            _parameters(near.shape[-1]),
        )
        return rows


@cache
def _parameters(probes: int) -> Any:
    return faiss.SearchParametersIVF(nprobe=probes)


def _best_first(rows: Rows, scores: Floats) -> tuple[Rows, Floats]:
    order = (-scores).argsort(axis=1)
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
