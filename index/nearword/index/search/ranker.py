"""Picks the cheapest way to a ranking that keeps the recall promise.

In order of cost: a list stored at build time, a walk of the graph, a scan of the 8-bit codes, and a
scan of the float32 vectors. The last is for indexes without codes (small ones, and format 1), and
for large exact batches, where a matrix product reads each vector once for many queries.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nearword.arguments import Method
from nearword.index import cancellation, parallel, storage
from nearword.index.arrays import Floats, Rows
from nearword.index.search import graph, scan, scoring
from nearword.index.search.graph import SCAN, Graph, SearchParameters
from nearword.index.search.selection import (
    GAVE_UP,
    MAX_K,
    MAX_TERMS,
    NO_ROWS,
    Queries,
    Selection,
    row_set,
)
from nearword.index.search.stored_lists import StoredLists
from nearword.index.storage.vocabulary import Vocabulary
from nearword.results import Neighbour, ranking

if TYPE_CHECKING:
    from nearword.index.search.searcher import Searcher

Ranking = list[Neighbour]

BYTES_PER_RESULT = 2**14  # naming one result takes as long as scanning this much
# What one visit of a walk costs, in bytes scanned. A round figure; `Searcher.visit_limit` has the
# measured times.
_BYTES_PER_VISIT = 2**9
# From this many exact queries on, one float32 matrix product replaces their scans. A judgement.
_FEWEST_FOR_MATRIX_PRODUCT = 32
_WORD = (1.0,)


class Ranker:
    def __init__(self, version: storage.Version, vocabulary: Vocabulary) -> None:
        manifest, self._vocabulary = version.manifest, vocabulary
        self._size = manifest.size
        self.unit: Floats = version.array(storage.VECTORS, manifest.size, manifest.dimension)
        self.lengths: Floats = version.array(storage.LENGTHS, manifest.size)
        self._lists = StoredLists(version)
        self._graph = Graph.read(version)
        self._searcher: Searcher | None = None
        self._unfiltered: dict[tuple[graph.Shape, int], SearchParameters] = {}
        if manifest.code_error is not None:
            from nearword.index.search import searcher  # numba is slow to import

            self._searcher = searcher.Searcher(version, vocabulary, self._graph)

    def estimate(self, shape: graph.Shape | None, k: int, rows: int) -> int:
        """The work of one ranking among so many rows, in bytes scanned. With no shape, a scan's."""
        searcher, parameters = self._searcher, SCAN
        if not searcher:
            return rows * self.unit.strides[0] + k * BYTES_PER_RESULT
        if shape and self._graph and rows == self._size:
            parameters = self._unfiltered_parameters(searcher, self._graph, shape, k)
        walked = parameters.visits * _BYTES_PER_VISIT
        return (walked or rows * searcher.width) + k * BYTES_PER_RESULT

    def neighbours(self, row: int, selection: Selection) -> Ranking:
        if row < self._lists.count and (stored := self._lists.get(row, selection)):
            return self._named(*stored, selection)
        return self.nearest((row,), _WORD, None, selection)

    def neighbours_many(self, rows: Rows, selection: Selection) -> list[Ranking]:
        lists = self._lists
        stored = [lists.get(row, selection) if row < lists.count else None for row in rows.tolist()]
        rest = rows[[ranked is None for ranked in stored]]
        searched: Iterator[Any] = iter(self.nearest_many(Queries(rest[:, None], _WORD), selection))
        return [self._named(*each, selection) if each else next(searched) for each in stored]

    def nearest(
        self,
        inputs: Sequence[int],
        weights: tuple[float, ...],
        vector: Floats | None,
        selection: Selection,
    ) -> Ranking:
        """`nearest_many` for one query: a weighted sum of the inputs, or else a unit vector."""
        if len(inputs) > MAX_TERMS:
            if vector is None:
                vector = scoring.weighted_direction(self.unit.take(inputs, axis=0), weights)
            exclude = row_set([*inputs, *selection.exclude.tolist()])
            inputs, weights, selection = (), (), selection._replace(exclude=exclude)
        searcher, k = self._searcher, selection.k
        found: Ranking | int | None
        if searcher and k <= MAX_K and not (selection.exact and cancellation.wants_short_steps()):
            allowed, parameters = self._plan(searcher, weights, selection)
            found = searcher.one(inputs, weights, vector, allowed, parameters, k)
            if found == GAVE_UP:
                return self.nearest(inputs, weights, vector, selection._replace(exact=True))
        else:
            vectors = None if vector is None else vector[None]
            queries = Queries(np.array([inputs], np.intp), weights, vectors)
            (found,) = self._scan_cosines(queries, selection)
        if not isinstance(found, list):
            raise scoring.no_direction()
        return found if selection.min_score is None else _at_least(found, selection.min_score)

    def nearest_many(self, queries: Queries, selection: Selection) -> list[Ranking | None]:
        """Rank by cosine with each query, leaving out its inputs. None if it has no direction."""
        searcher, k, count = self._searcher, selection.k, len(queries.inputs)
        if not searcher or k > MAX_K:
            return self._scan_cosines(queries, selection)
        allowed, parameters = self._plan(searcher, queries.weights, selection)
        if parameters is SCAN and _prefers_floats(count):
            return self._scan_cosines(queries, selection)
        scanned = (len(allowed.among) or allowed.stop) * searcher.width
        work = (parameters.visits * _BYTES_PER_VISIT or scanned) + k * BYTES_PER_RESULT
        # A step of the float scan takes about as long as scanning 64 bytes for each of its scores.
        step = min(searcher.queries_per_call(k), max(1, 64 * _scores_per_step() // work))

        def search(part: slice) -> Any:
            cancellation.checkpoint()
            return searcher.many(queries.part(part), allowed, parameters, k)

        # A server has a worker for each core already.
        each = map if cancellation.current() or count <= step else parallel.ordered_map
        ranked: list[Ranking | None] = []
        unfinished = []
        for found in each(search, _parts(count, step)):
            for answer in found.rankings():
                if answer == GAVE_UP:
                    unfinished.append(len(ranked))
                least = selection.min_score
                ranked.append(_at_least(answer, least) if isinstance(answer, list) else None)
        if unfinished:
            rest = queries.part(np.array(unfinished))
            scanned = self.nearest_many(rest, selection._replace(exact=True))
            for at, answer in zip(unfinished, scanned, strict=True):
                ranked[at] = answer
        return ranked

    def analogies(self, rows: Rows, method: Method, selection: Selection) -> list[Ranking | None]:
        """Rank answers to each (a, b, c) by any of the formulas. None if it has no direction."""
        if method == "add":
            return self.nearest_many(Queries(rows, scoring.ANALOGY_WEIGHTS), selection)
        vectors, lengths = self.unit[rows], self.lengths[rows]
        valid = np.ones(len(rows), bool)
        if method == "direction":
            offsets, valid = scoring.directions(scoring.offsets(vectors, lengths), 1)
            vectors[:, 0], vectors[:, 1] = offsets, vectors[:, 2]
        rows, vectors, lengths = rows[valid], vectors[valid], lengths[valid]

        def scorer(part: slice, first: int = 0) -> scan.Scorer:
            part = slice(first + part.start, first + part.stop)
            if method == "mul":
                return scoring.multiplicative(vectors[part])
            return scoring.directional(vectors[part, 0], vectors[part, 1], lengths[part, 2])

        searcher, clamp = self._searcher, method != "mul"
        if not searcher or selection.k > MAX_K or _prefers_floats(len(rows)):
            return _spread(self._scan(scorer, rows, selection, clamp), valid)
        allowed, ranked = searcher.allowed_rows(selection), []
        for at, inputs in enumerate(rows.tolist()):
            cancellation.checkpoint()
            listed = searcher.shortlist(method, inputs, vectors[at], allowed, selection.k)
            narrowed = (
                selection if listed is None else selection._replace(among=listed, among_memo=None)
            )
            ranked += self._scan(partial(scorer, first=at), rows[at : at + 1], narrowed, clamp)
        return _spread(ranked, valid)

    def rank(self, row: int, other: int, selection: Selection) -> int:
        """1 + how many rows that pass the filters, besides `row`, are closer to it than `other`."""
        if row == other:
            return 1
        if searcher := self._searcher:
            return 1 + searcher.count_closer(row, other, searcher.allowed_rows(selection))
        scores = self.unit @ self.unit[row]
        closer = scores > scores[other]
        closer[row] = closer[selection.exclude] = closer[selection.within_first or self._size :] = (
            False
        )
        counted = closer if selection.among is None else closer[selection.among]
        return 1 + int(np.count_nonzero(counted))

    def _plan(
        self, searcher: "Searcher", weights: tuple[float, ...], selection: Selection
    ) -> tuple[Any, SearchParameters]:
        """The rows that may be results, and how to search them."""
        k, exact, _, exclude, among, within_first, _ = selection
        if exact or not self._graph:
            return searcher.allowed_rows(selection), SCAN
        shape = "word" if weights is _WORD else graph.shape_of(weights)
        if exclude is NO_ROWS and among is None and not within_first:
            return searcher.everything, self._unfiltered_parameters(searcher, self._graph, shape, k)
        allowed = searcher.allowed_rows(selection)
        limit = searcher.visit_limit(len(allowed.among) or allowed.stop)
        return allowed, self._graph.parameters(shape, k, selection.qualifying(self._size), limit)

    def _unfiltered_parameters(
        self, searcher: "Searcher", structure: Graph, shape: graph.Shape, k: int
    ) -> SearchParameters:
        if (parameters := self._unfiltered.get((shape, k))) is None:
            limit = searcher.visit_limit(self._size)
            parameters = structure.parameters(shape, k, self._size, limit)
            if 0 < k <= MAX_K:
                self._unfiltered[shape, k] = parameters
        return parameters

    def _named(self, rows: list[int], scores: list[float], selection: Selection) -> Ranking:
        return _at_least(ranking(self._vocabulary.words(rows), scores), selection.min_score)

    def _scan_cosines(self, queries: Queries, selection: Selection) -> list[Ranking | None]:
        inputs, weights, given = queries
        vectors, valid = given, np.ones(len(inputs), bool)
        if vectors is None:
            sums = np.array(weights, np.float32) @ self.unit[inputs]
            vectors, valid = scoring.directions(sums, sum(map(abs, weights)))
        asked = vectors[valid]
        scanned = self._scan(lambda part: scoring.cosines(asked[part]), inputs[valid], selection)
        return _spread(scanned, valid)

    def _scan(
        self,
        scorer: Callable[[slice], scan.Scorer],
        inputs: Rows,
        selection: Selection,
        clamp: bool = True,
    ) -> list[Ranking]:
        """Rank exactly, in float32. `scorer` gives the formula for a slice of the queries."""
        candidates = self._candidates(selection)
        ranked = []
        for part in _parts(len(inputs), scan.QUERIES_PER_PASS):
            given, score = inputs[part].tolist(), _cancellable(scorer(part))
            depth = selection.k + inputs.shape[1]
            rows, scores = scan.best(score, len(given), candidates, depth, _scores_per_step())
            for item in zip(rows.tolist(), scores.tolist(), given, strict=True):
                ranked.append(self._named(*_finish(*item, selection.k, clamp), selection))
        return ranked

    def _candidates(self, selection: Selection) -> scan.Candidates:
        stop, banned = selection.within_first or self._size, selection.exclude
        among = None if selection.among is None else selection.among[selection.among < stop]
        if among is None:
            return scan.Candidates(self.unit[:stop].T, self.lengths[:stop], banned)
        among = np.setdiff1d(among, banned, assume_unique=True) if len(banned) else among
        return scan.Candidates(self.unit.take(among, axis=0).T, self.lengths[among], NO_ROWS, among)


def _prefers_floats(queries: int) -> bool:
    """A scan of the codes reads them anew for each query, and cannot pause half-way."""
    return queries >= _FEWEST_FOR_MATRIX_PRODUCT or cancellation.wants_short_steps()


def _scores_per_step() -> int:
    return scan.STEP // 8 if cancellation.wants_short_steps() else scan.STEP


def _cancellable(scorer: scan.Scorer) -> scan.Scorer:
    def score(columns: Floats, lengths: Floats) -> Floats:
        cancellation.checkpoint()
        return scorer(columns, lengths)

    return score


def _parts(size: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def _spread(ranked: list[Ranking], valid: Any) -> list[Ranking | None]:
    """The rankings of the valid queries, each in its place."""
    answers = iter(ranked)
    return [next(answers) if is_valid else None for is_valid in valid]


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


def _at_least(ranked: Ranking, min_score: float | None) -> Ranking:
    return ranked if min_score is None else [each for each in ranked if each.score >= min_score]
