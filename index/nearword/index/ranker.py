"""Picks the cheapest way to a ranking that keeps the recall promise.

In order of cost: a list stored at build time, the approximate search, a scan.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearword.index import scan, scoring, storage
from nearword.index.arrays import Floats, Rows

Ranked = tuple[list[int], list[float]]
"""Rows and their scores, best first."""

Meter = Callable[[int], None]
"""Told the size in bytes of each piece of work before it starts. It may raise, to end the query."""

_BYTES_PER_RESULT = 2**15  # naming one result takes as long as scanning this much
_SCORES_PER_SEARCH = 2**14
_TUNED_INPUTS = 3  # the settings were tuned with this many inputs left out
# Misses gather at the end of a ranking, which is all that remains if the best are excluded.
_DEPTH_PER_EXCLUSION = 2
# A vector far from every word has many near ties, which the settings were not tuned on.
_DEPTH_IF_UNLIKE_WORDS = 4
_NO_ROWS: Rows = np.empty(0, np.int64)


class Selection(NamedTuple):
    """Which results a ranking wants, in rows."""

    k: int
    exact: bool = False
    min_score: float | None = None
    exclude: frozenset[int] = frozenset()
    among: Rows | None = None
    within_first: int | None = None


class Ranker:
    def __init__(self, version: storage.Version) -> None:
        manifest = version.manifest
        self._meter: Meter = lambda _: None
        self._step = scan.STEP
        self.unit: Floats = version.array(storage.VECTORS, manifest.size, manifest.dimension)
        self.lengths: Floats = version.array(storage.LENGTHS)
        self._columns = self.unit.T
        if storage.COLUMNS in version.files:
            self._columns = version.array(storage.COLUMNS, manifest.dimension, manifest.size)
        self._settings = manifest.settings
        if manifest.settings:
            from nearword.index.clusters import Clusters  # an exact index needs no FAISS

            self._clusters = Clusters.read(version.files[storage.SEARCH], self.unit)
        self._stored = manifest.stored_lists
        if self._stored:
            self._list_rows = memoryview(version.files[storage.LIST_ROWS]).cast("i")
            self._list_scores = memoryview(version.files[storage.LIST_SCORES]).cast("f")
            self._list_length = len(self._list_rows) // self._stored

    def metered(self, meter: Meter, short_steps: bool) -> Self:
        view = copy.copy(self)
        view._meter, view._step = meter, scan.STEP // 8 if short_steps else scan.STEP
        return view

    def neighbours(self, row: int, selection: Selection) -> Ranked:
        return self._from_list(row, selection) or self.nearest(self.unit[row], (row,), selection)

    def neighbours_many(self, rows: Rows, selection: Selection) -> list[Ranked]:
        read = [self._from_list(row, selection) for row in rows.tolist()]
        rest = rows[[ranked is None for ranked in read]]
        searched = iter(self.nearest_many(self.unit[rest], rest[:, None], selection))
        return [ranked or next(searched) for ranked in read]

    def nearest(
        self, query: Floats, inputs: Sequence[int], selection: Selection, wordlike: bool = True
    ) -> Ranked:
        """Rank by cosine with a unit vector, leaving out the inputs."""
        setting = self._setting(selection, len(inputs), 1 if wordlike else _DEPTH_IF_UNLIKE_WORDS)
        if setting and (route := self._clusters.route(query, setting)):
            self._meter(len(route[0]) * self._clusters.bytes_per_cluster)
            rows, scores = self._clusters.search(query, route, setting.candidates + len(inputs))
            needed = selection.k + len(inputs) + len(selection.exclude)
            if len(rows) >= needed:
                return _finish(rows[:needed].tolist(), scores[:needed].tolist(), inputs, selection)
        return self.scanned(lambda _: scoring.cosines(query[None]), [inputs], selection)[0]

    def nearest_many(self, queries: Floats, inputs: Rows, selection: Selection) -> list[Ranked]:
        width = inputs.shape[1]
        ranked: dict[int, Ranked] = {}
        if setting := self._setting(selection, width):
            needed, count = selection.k + width + len(selection.exclude), setting.candidates + width
            for part in _parts(len(queries), self._step // _SCORES_PER_SEARCH):
                self._meter(len(queries[part]) * setting.probes * self._clusters.bytes_per_cluster)
                rows, scores = self._clusters.search_many(queries[part], setting, count)
                found = rows[:, :needed].tolist(), scores[:, :needed].tolist()
                for at, item in enumerate(zip(*found, inputs[part].tolist(), strict=True)):
                    if item[1][-1] > -math.inf:
                        ranked[part.start + at] = _finish(*item, selection)
        if rest := [at for at in range(len(queries)) if at not in ranked]:
            left = queries[rest]
            scanned = self.scanned(
                lambda part: scoring.cosines(left[part]), inputs[rest].tolist(), selection
            )
            ranked.update(zip(rest, scanned, strict=True))
        return [ranked[at] for at in range(len(queries))]

    def scanned(
        self,
        scorer: Callable[[slice], scan.Scorer],
        inputs: Sequence[Sequence[int]],
        selection: Selection,
        clamp: bool = True,
    ) -> list[Ranked]:
        """Rank exactly. `scorer` gives the formula for a slice of the queries."""
        pool = self._pool(selection, len(inputs))
        ranked = []
        for part in _parts(len(inputs), scan.QUERIES_PER_PASS):
            given, score = inputs[part], self._counted(scorer(part))
            rows, scores = scan.best(
                score, len(given), pool, selection.k + len(given[0]), self._step
            )
            for item in zip(rows.tolist(), scores.tolist(), given, strict=True):
                ranked.append(_finish(*item, selection, clamp))
        return ranked

    def rank(self, row: int, other: int) -> int:
        self._meter(self.unit.nbytes)
        scores = self.unit[row] @ self._columns
        closer = scores > scores[other]
        closer[row] = False
        return 1 if row == other else 1 + int(np.count_nonzero(closer))

    def _from_list(self, row: int, selection: Selection) -> Ranked | None:
        k, exact, _, exclude, among, within_first = selection
        if (
            row >= self._stored
            or k > self._list_length
            or exact
            or within_first
            or among is not None
        ):
            return None
        start = row * self._list_length
        rows = self._list_rows[start : start + k].tolist()
        scores: list[Any] = self._list_scores[start : start + k].tolist()
        # -inf if the clusters visited held too few words.
        if scores[-1] == -math.inf or (exclude and not exclude.isdisjoint(rows)):
            return None
        return _finish(rows, scores, (), selection)

    def _setting(
        self, selection: Selection, inputs: int, margin: int = 1
    ) -> storage.Setting | None:
        """The lightest setting that was tuned at least as deep as this ranking reaches."""
        if selection.exact or selection.among is not None or selection.within_first:
            return None
        left_out = len(selection.exclude) + max(0, inputs - _TUNED_INPUTS)
        depth = margin * selection.k + _DEPTH_PER_EXCLUSION * left_out
        for setting in self._settings:
            if depth <= setting.depth:
                return setting
        return None

    def _pool(self, selection: Selection, queries: int) -> scan.Pool:
        stop = selection.within_first or len(self.unit)
        banned = np.array(sorted(selection.exclude), np.int64) if selection.exclude else _NO_ROWS
        among = None if selection.among is None else selection.among[selection.among < stop]
        size = stop if among is None else len(among)
        results = min(size, selection.k)
        self._meter(queries * (size * self.unit.strides[0] + results * _BYTES_PER_RESULT))
        if among is None:
            return scan.Pool(self._columns[:, :stop], self.lengths[:stop], banned)
        among = np.setdiff1d(among, banned, assume_unique=True) if len(banned) else among
        return scan.Pool(self.unit.take(among, axis=0).T, self.lengths[among], _NO_ROWS, among)

    def _counted(self, scorer: scan.Scorer) -> scan.Scorer:
        def score(columns: Floats, lengths: Floats) -> Floats:
            self._meter(columns.nbytes)
            return scorer(columns, lengths)

        return score


def _parts(size: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, size, step))


def _finish(
    rows: list[int],
    scores: list[float],
    inputs: Sequence[int],
    selection: Selection,
    clamp: bool = True,
) -> Ranked:
    """Cut sorted candidates down to the answer."""
    for row in selection.exclude.intersection(rows).union(inputs) if selection.exclude else inputs:
        if row in rows:
            at = rows.index(row)
            del rows[at], scores[at]
    del scores[selection.k :]
    while scores and scores[-1] == -math.inf:
        scores.pop()
    if clamp and scores and (scores[0] > 1 or scores[-1] < -1):
        scores = [max(-1.0, min(1.0, score)) for score in scores]
    if selection.min_score is not None:
        scores = [score for score in scores if score >= selection.min_score]
    del rows[len(scores) :]
    return rows, scores
