"""Gives each query to the cheapest way of ranking that keeps the recall promise."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from nearword.arguments import AnalogyMethod
from nearword.index import storage
from nearword.index.arrays import Floats, Rows
from nearword.index.search import graph, scoring, ways
from nearword.index.search.float_scan import FloatScan
from nearword.index.search.graph import Graph, Shape
from nearword.index.search.selection import (
    EVERY_ROW,
    GAVE_UP,
    MAX_TERMS,
    Queries,
    RowFilter,
    Selection,
)
from nearword.index.search.stored_lists import StoredLists
from nearword.index.search.table import Table
from nearword.index.search.ways import Plan, Ranking, Way
from nearword.index.storage.vocabulary import Vocabulary

if TYPE_CHECKING:
    from nearword.index.search.code_search import CodeScan

_shape_of = lru_cache(maxsize=64)(graph.shape_of)


class Ranker:
    def __init__(self, version: storage.Version, vocabulary: Vocabulary) -> None:
        manifest = version.manifest
        self.unit: Floats = version.array(storage.VECTORS, manifest.size, manifest.dimension)
        self.lengths: Floats = version.array(storage.LENGTHS, manifest.size)
        self.table = Table(self.unit, self.lengths)
        floats, structure = FloatScan(self.unit, self.lengths, vocabulary), Graph.read(version)
        self._scan: FloatScan | CodeScan = floats
        self._searches: list[Way] = [floats]
        if manifest.code_error is not None:
            from nearword.index.search import code_search, searcher  # numba is slow to import

            compiled = searcher.Searcher(version, vocabulary, structure)
            self._scan = code_search.CodeScan(compiled, floats)
            walks = [code_search.Walk(compiled, structure)] if structure else []
            self._searches = [*walks, self._scan, floats]
        cheapest_first = [StoredLists(version, vocabulary), *self._searches]
        # These do not refer to `self`, so the files are unmapped as soon as the index is dropped.
        self._plans = plans = partial(_plans, cheapest_first)
        self._unfiltered_plans = lru_cache(maxsize=256)(lambda *asked: list(plans(*asked)))

    def estimate(self, shape: Shape, selection: Selection) -> int:
        """The work of one ranking that has no stored list, in bytes scanned."""
        return next(_plans(self._searches, shape, selection)).cost

    def nearest(
        self,
        inputs: Sequence[int],
        weights: tuple[float, ...],
        vector: Floats | None,
        selection: Selection,
        table: Table | None = None,
    ) -> Ranking:
        """`nearest_many` for one query: a weighted sum of the inputs, or else a unit vector.

        `table` has the inputs' vectors, if some may be composed.
        """
        if table is not None and table.has_composed:
            # The graph is tuned for sums of its own words, so this one goes as a bare vector.
            vector = scoring.weighted_direction(table.units(inputs), weights)
            inputs, weights = [row for row in inputs if row < table.size], ()
        if len(inputs) > MAX_TERMS:
            if vector is None:
                vector = scoring.weighted_direction(self.unit.take(inputs, axis=0), weights)
            selection = selection._replace(rows=selection.rows.without(inputs))
            inputs, weights = (), ()
        _, _, min_score, rows = selection
        plans = self._unfiltered_plans if rows is EVERY_ROW else self._plans
        for plan in plans(_shape_of(weights), selection):
            found = plan.one(inputs, weights, vector)
            if isinstance(found, list):
                if (record := ways.record()) is not None:
                    record.append(plan.way)
                return found if min_score is None else _at_least(found, min_score)
            if found != GAVE_UP:
                break
        raise scoring.no_direction()

    def nearest_many(self, queries: Queries, selection: Selection) -> list[Ranking | None]:
        """Rank by cosine with each query, leaving out its inputs. None if it has no direction."""
        ranked: list[Ranking | None] = [None] * len(queries.inputs)
        waiting, record = list(range(len(ranked))), ways.record()
        for plan in self._plans(_shape_of(queries.weights), selection):
            asked, waiting = waiting, []
            answers = plan.many(queries.part(np.array(asked, np.intp)))
            for at, found in zip(asked, answers, strict=True):
                if isinstance(found, list):
                    ranked[at] = _at_least(found, selection.min_score)
                    if record is not None:
                        record.append(plan.way)
                elif found == GAVE_UP:
                    waiting.append(at)
            if not waiting:
                break
        return ranked

    def nearest_to_sums(
        self, rows: Rows, table: Table, weights: tuple[float, ...], selection: Selection
    ) -> list[Ranking | None]:
        """`nearest` for the weighted sum of each item's rows. None if it has no direction."""
        if not table.has_composed:
            return self.nearest_many(Queries(rows, weights), selection)
        ranked: dict[int, Ranking | None] = {}
        # Queries of one form have as many inputs, so items go together by which words are stored.
        is_stored = rows < table.size
        for form in np.unique(is_stored, axis=0):
            places = np.flatnonzero((is_stored == form).all(axis=1))
            queries = Queries(rows[places], weights)
            if not form.all():
                vectors, valid = scoring.sum_directions(table.units(rows[places]), weights)
                places = places[valid]
                queries = Queries(rows[places][:, form], (), vectors[valid])
            ranked.update(zip(places.tolist(), self.nearest_many(queries, selection), strict=True))
        return list(map(ranked.get, range(len(rows))))

    def analogies(
        self, rows: Rows, table: Table, method: AnalogyMethod, selection: Selection
    ) -> list[Ranking | None]:
        """Rank answers to each (a, b, c) by any of the formulas. None if it has no direction."""
        if method == "add":
            return self.nearest_to_sums(rows, table, scoring.ANALOGY_WEIGHTS, selection)
        analogies, valid = scoring.Analogies.of(method, rows, table)
        ranked, min_score = iter(self._scan.analogies(analogies, selection)), selection.min_score
        return [_at_least(next(ranked), min_score) if is_valid else None for is_valid in valid]

    def rank(self, row: int, other: int, table: Table, rows: RowFilter) -> int:
        """1 + how many rows that pass the filter, besides `row`, are closer to it than `other`."""
        return 1 if row == other else 1 + self._scan.count_closer(row, other, table, rows)


def _plans(cheapest_first: Iterable[Way], shape: Shape, selection: Selection) -> Iterator[Plan]:
    for way in cheapest_first:
        if plan := way.plan(shape, selection):
            yield plan


def _at_least(ranked: Ranking, min_score: float | None) -> Ranking:
    return ranked if min_score is None else [each for each in ranked if each.score >= min_score]
