"""Neighbour lists that the builder worked out for the commonest words."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from nearword.index import storage
from nearword.index.search.graph import Shape
from nearword.index.search.selection import EVERY_ROW, GAVE_UP, Queries, RowFilter, Selection
from nearword.index.search.ways import BYTES_PER_RESULT, Answer, Plan
from nearword.index.storage.vocabulary import Vocabulary
from nearword.results import ranking

# Lists of words other than the first have files of their own, and a count of their own in the
# manifest, so that a release which knows only of the first words' lists passes over them.
PLACES = "common-list-places.i32"
ROWS = "common-list-rows.i32"
SCORES = "common-list-scores.f32"


class StoredLists:
    """Gives up on a word that has no list, or whose list holds a word that is filtered out."""

    def __init__(self, version: storage.Version, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        manifest, self._length = version.manifest, 0
        self._count, rows_file, scores_file = (
            manifest.stored_lists,
            storage.LIST_ROWS,
            storage.LIST_SCORES,
        )
        self._places: Sequence[int] = range(manifest.size)
        if manifest.common_lists:
            self._count, rows_file, scores_file = manifest.common_lists, ROWS, SCORES
            self._places = version.array(PLACES, manifest.size).data.cast("B").cast("i")
        if self._count:
            rows = version.array(rows_file, self._count, -1)
            scores = version.array(scores_file, *rows.shape)
            version.require(rows.min() >= -1 and rows.max() < manifest.size, rows_file)
            self._length = rows.shape[1]
            self._rows: Any = rows.data.cast("B").cast("i")
            self._scores: Any = scores.data.cast("B").cast("f")

    def plan(self, shape: Shape, selection: Selection) -> Plan | None:
        k, exact, _, rows = selection
        if shape != "word" or k > self._length or exact or not rows.only_bans():
            return None
        one, many = partial(self._one, k, rows), partial(self._many, k, rows)
        return Plan("stored list", k * BYTES_PER_RESULT, one, many)

    def _one(
        self, k: int, allowed: RowFilter, inputs: Sequence[int], _weights: object, _vector: object
    ) -> Answer:
        place = self._places[inputs[0]]
        if not 0 <= place < self._count:
            return GAVE_UP
        start = place * self._length
        rows = self._rows[start : start + k].tolist()
        scores = self._scores[start : start + k].tolist()
        if scores[-1] == -math.inf:  # in format 1, a list may be short
            return GAVE_UP
        if allowed is not EVERY_ROW and allowed.bans_any(rows):
            return GAVE_UP
        if scores[0] > 1 or scores[-1] < -1:
            scores = [max(-1.0, min(1.0, score)) for score in scores]
        return ranking(self._vocabulary.words(rows), scores)

    def _many(self, k: int, allowed: RowFilter, queries: Queries) -> list[Answer]:
        return [self._one(k, allowed, inputs, (), None) for inputs in queries.inputs.tolist()]
