"""The two ways of ranking that read the 8-bit codes: a walk of the graph, and an exact scan."""

from collections.abc import Sequence
from functools import partial

from nearword.index import cancellation, parallel
from nearword.index.arrays import Floats
from nearword.index.search.float_scan import FloatScan, scores_per_step
from nearword.index.search.graph import SCAN, Graph, SearchParameters, Shape
from nearword.index.search.kernels import AllowedRows
from nearword.index.search.scoring import Analogies
from nearword.index.search.searcher import Found, Searcher
from nearword.index.search.selection import GAVE_UP, MAX_K, Queries, RowFilter, Selection, parts
from nearword.index.search.table import Table
from nearword.index.search.ways import BYTES_PER_RESULT, Answer, Plan, Ranking

# What one visit of a walk costs, in bytes scanned. A round figure; `Searcher.visit_limit` has the
# measured times.
_BYTES_PER_VISIT = 2**9
# A matrix product reads four times the bytes of a code scan, but only once for a whole batch.
_FEWEST_FOR_MATRIX_PRODUCT = 32


class Walk:
    """Approximate. It takes only what the graph was tuned for, and may give up on a query."""

    def __init__(self, searcher: Searcher, structure: Graph) -> None:
        self._searcher, self._graph = searcher, structure

    def plan(self, shape: Shape, selection: Selection) -> Plan | None:
        searcher, (k, exact, _, rows) = self._searcher, selection
        if exact or k > MAX_K:
            return None
        limit = searcher.visit_limit(rows.scanned(searcher.size))
        parameters = self._graph.parameters(shape, k, rows.qualifying(searcher.size), limit)
        if parameters is SCAN:
            return None
        cost = parameters.visits * _BYTES_PER_VISIT + k * BYTES_PER_RESULT
        settings = searcher.allowed_rows(rows), parameters, k
        many = partial(_in_steps, searcher, *settings, cost)
        return Plan("walk", cost, partial(searcher.one, *settings), many)


class CodeScan:
    """Exact. It reads the codes anew for each query, and cannot pause half-way.

    So it leaves to the float scan large batches, and what a server wants done in short steps.
    """

    def __init__(self, searcher: Searcher, floats: FloatScan) -> None:
        self._searcher, self._floats = searcher, floats

    def plan(self, shape: Shape, selection: Selection) -> Plan | None:
        searcher, (k, exact, _, rows) = self._searcher, selection
        if k > MAX_K:
            return None
        cost = rows.scanned(searcher.size) * searcher.width + k * BYTES_PER_RESULT
        allowed = searcher.allowed_rows(rows)

        def one(inputs: Sequence[int], weights: Sequence[float], vector: Floats | None) -> Answer:
            if exact and cancellation.wants_short_steps():
                return GAVE_UP
            return searcher.one(allowed, SCAN, k, inputs, weights, vector)

        def many(queries: Queries) -> list[Answer]:
            if _prefers_floats(len(queries.inputs)):
                return [GAVE_UP] * len(queries.inputs)
            return _in_steps(searcher, allowed, SCAN, k, cost, queries)

        return Plan("code scan", cost, one, many)

    def analogies(self, analogies: Analogies, selection: Selection) -> list[Ranking]:
        """The codes narrow each analogy down to a shortlist, which is scored in float32."""
        searcher, k = self._searcher, selection.k
        if k > MAX_K or _prefers_floats(len(analogies.rows)):
            return self._floats.analogies(analogies, selection)
        allowed, ranked = searcher.allowed_rows(selection.rows), []
        for at, inputs in enumerate(analogies.rows.tolist()):
            cancellation.checkpoint()
            listed = None
            if inputs[2] < searcher.size:  # the kernel reads the length of c from its row
                vectors = analogies.vectors[at]
                listed = searcher.shortlist(analogies.method, inputs, vectors, allowed, k)
            rows = selection.rows if listed is None else selection.rows.narrowed_to(listed)
            ranked += self._floats.analogies(
                analogies.part(slice(at, at + 1)), selection._replace(rows=rows)
            )
        return ranked

    def count_closer(self, row: int, other: int, table: Table, rows: RowFilter) -> int:
        if table.has_composed:  # the kernel reads both vectors from their rows
            return self._floats.count_closer(row, other, table, rows)
        return self._searcher.count_closer(row, other, self._searcher.allowed_rows(rows))


def _prefers_floats(queries: int) -> bool:
    return queries >= _FEWEST_FOR_MATRIX_PRODUCT or cancellation.wants_short_steps()


def _in_steps(
    searcher: Searcher,
    allowed: AllowedRows,
    parameters: SearchParameters,
    k: int,
    cost: int,
    queries: Queries,
) -> list[Answer]:
    """Search a batch a few queries at a time, so that it can be cancelled or spread over cores."""
    # A step of the float scan takes about as long as scanning 64 bytes for each of its scores.
    step = min(searcher.queries_per_call(k), max(1, 64 * scores_per_step() // cost))
    count = len(queries.inputs)

    def search(part: slice) -> Found:
        cancellation.checkpoint()
        return searcher.many(queries.part(part), allowed, parameters, k)

    # A server has a worker for each core already.
    each = map if cancellation.current() or count <= step else parallel.ordered_map
    return [answer for found in each(search, parts(count, step)) for answer in found.rankings()]
