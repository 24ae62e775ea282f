"""Calls the compiled kernels: checks what they will read, and lends each caller working space."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Floats, Rows
from nearword.index.search import codes, graph, kernels, workspace
from nearword.index.search.graph import Graph, SearchParameters
from nearword.index.search.kernels.compiling import compiled
from nearword.index.search.selection import EVERY_ROW, GAVE_UP, MAX_K, NO_ROWS, Queries, RowFilter
from nearword.index.storage.vocabulary import Vocabulary
from nearword.results import Neighbour, ranking

_WORD_END = bytes([kernels.WORD_END]).decode(errors="surrogateescape")


class Found(NamedTuple):
    """The answers to several queries, one to a row."""

    rows: Rows
    scores: Floats
    counts: Rows
    """How many places of each row are filled, or GAVE_UP, or NO_DIRECTION."""
    visits: Rows
    text: bytes

    def rankings(self) -> list[list[Neighbour] | int]:
        """Each query's ranking, or else its count."""
        words, start = _words(self.text), 0
        ranked: list[list[Neighbour] | int] = []
        for scores, count in zip(self.scores.tolist(), self.counts.tolist(), strict=True):
            ranked.append(count if count < 0 else ranking(words[start : start + count], scores))
            start += max(count, 0)
        return ranked


class _Lease(NamedTuple):
    """A scratch space, with views that read and write single items faster than arrays do."""

    scratch: kernels.Scratch
    inputs: Any
    weights: Any
    scores: Any
    text: Any
    counts: Any


class Searcher:
    """Safe across threads. k must be at most `MAX_K`, and a query's inputs at most `MAX_TERMS`."""

    def __init__(
        self, version: storage.Version, vocabulary: Vocabulary, structure: Graph | None
    ) -> None:
        self.size, self._dimension = version.manifest.size, version.manifest.dimension
        self._longest_word = vocabulary.longest_word
        self.width = codes.width(self._dimension)
        self._tables = workspace.tables(version, structure)
        self._lengths = version.array(storage.LENGTHS, self.size)
        self._no_codes = self._tables.codes[:0]
        self.everything = self.allowed_rows(EVERY_ROW)
        self._idle = [self._new_lease()]
        # Compiling, or loading from numba's cache, happens here and so never in a query.
        shared = self._tables, self._idle[0].scratch, self.everything
        self._search = compiled(kernels.search, *shared, graph.SCAN, 0, 0, 0, True)
        self._count_closer = compiled(kernels.count_closer, *shared, 0, 0)
        self._shortlist = compiled(kernels.shortlist, *shared, 0, 0, self._lengths)

    def visit_limit(self, rows: int) -> int:
        """How many visits take as long as a scan of this many rows.

        Measured at 50 and 300 dimensions: a scan takes (width + 32) / 36 ns for a row, and a visit,
        which misses the cache, (width + 160) / 12 ns.
        """
        return rows * (self.width + 32) // (3 * (self.width + 160))

    def allowed_rows(self, rows: RowFilter) -> kernels.AllowedRows:
        stop = min(self.size, rows.stop) if rows.scanned(self.size) else 0
        among = NO_ROWS if rows.among is None else rows.among
        if (gathered := rows.gathered(self._tables.codes)) is None:
            gathered = self._no_codes
        return kernels.AllowedRows(stop, rows.banned, among, gathered)

    def queries_per_call(self, k: int) -> int:
        return min(workspace.QUERIES_PER_CALL, MAX_K // k)

    def one(
        self,
        allowed: kernels.AllowedRows,
        parameters: SearchParameters,
        k: int,
        inputs: Sequence[int],
        weights: Sequence[float],
        vector: Floats | None,
    ) -> list[Neighbour] | int:
        """`many` for one query, without the cost of arrays. Or GAVE_UP, or NO_DIRECTION."""
        lease = self._lease()
        scratch, given_inputs, given_weights, scores, text, counts = lease
        for at, row in enumerate(inputs):
            given_inputs[at] = row
        if vector is None:
            for at, weight in enumerate(weights):
                given_weights[at] = weight
        else:
            scratch.vectors[0] = vector
        end = self._search(
            self._tables, scratch, allowed, parameters, k, 1, len(inputs), vector is None
        )
        count: int = counts[0]
        found = count if count < 0 else ranking(_words(text[:end]), scores[:count].tolist())
        self._idle.append(lease)
        return found

    def many(
        self, queries: Queries, allowed: kernels.AllowedRows, parameters: SearchParameters, k: int
    ) -> Found:
        """Rank the allowed rows for up to `queries_per_call` queries."""
        lease, (count, terms) = self._lease(), queries.inputs.shape
        scratch, is_sum = lease.scratch, queries.vectors is None
        rows, scores = (
            flat[: count * k].reshape(count, k) for flat in (scratch.rows, scratch.scores)
        )
        scratch.inputs[: count * terms] = queries.inputs.ravel()
        if is_sum:
            scratch.weights[: count * terms] = queries.weights * count
        else:
            scratch.vectors[:count] = queries.vectors
        end = self._search(self._tables, scratch, allowed, parameters, k, count, terms, is_sum)
        counts, visits = scratch.counts[:count].copy(), scratch.visits[:count].copy()
        found = Found(rows.copy(), scores.copy(), counts, visits, scratch.text[:end].tobytes())
        self._idle.append(lease)
        return found

    def count_closer(self, row: int, other: int, allowed: kernels.AllowedRows) -> int:
        lease = self._lease()
        closer: int = self._count_closer(self._tables, lease.scratch, allowed, row, other)
        self._idle.append(lease)
        return closer

    def shortlist(
        self,
        method: str,
        inputs: Sequence[int],
        vectors: Floats,
        allowed: kernels.AllowedRows,
        k: int,
    ) -> Rows | None:
        """The rows that may be among an analogy's k best; None if there are too many to list."""
        lease = self._lease()
        scratch, formula = lease.scratch, kernels.MUL if method == "mul" else kernels.DIRECTION
        scratch.inputs[:3], scratch.vectors[:3] = inputs, vectors
        count = self._shortlist(self._tables, scratch, allowed, k, formula, self._lengths)
        rows: Rows | None = None if count == GAVE_UP else scratch.listed[:count].astype(np.int32)
        self._idle.append(lease)
        return rows

    def _lease(self) -> _Lease:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_lease()

    def _new_lease(self) -> _Lease:
        scratch = workspace.scratch(self._tables, self._longest_word, self.visit_limit(self.size))
        viewed = scratch.inputs, scratch.weights, scratch.scores, scratch.text, scratch.counts
        return _Lease(scratch, *(array.data for array in viewed))


def _words(text: Any) -> list[str]:
    """The words that a kernel wrote, and then an empty string."""
    return str(text, "utf-8", "surrogateescape").split(_WORD_END)
