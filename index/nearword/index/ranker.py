"""Picks the cheapest way to a ranking that keeps the recall promise.

In order of cost: a list stored at build time, the approximate search, a scan.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearword.index import scan, scoring, storage
from nearword.index.arrays import Floats, Rows

Ranked = tuple[list[int], list[float]]
"""Rows and their scores, best first."""

Meter = Callable[[int], None]
"""Told the size in bytes of each piece of work before it starts. It may raise, to end the query."""

_BYTES_PER_RESULT = 2**15  # naming one result takes as long as scanning this much
_TUNED_INPUTS = 3  # the settings were tuned with this many inputs left out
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
        self.meter: Meter = lambda _: None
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
            self._list_rows = version.array(storage.LIST_ROWS, self._stored, -1)
            self._list_scores = version.array(storage.LIST_SCORES, self._stored, -1)

    def neighbours(self, row: int, selection: Selection) -> Ranked:
        if row < self._stored and _fits_lists(selection):
            rows, scores = self._list_rows[row].tolist(), self._list_scores[row].tolist()
            if scores[-1] > -math.inf:  # else the clusters visited held too few words
                return _finish(rows, scores, (), selection)
        return self.nearest(self.unit[row], (row,), selection)

    def neighbours_many(self, rows: Rows, selection: Selection) -> list[Ranked]:
        stored = rows < (self._stored if _fits_lists(selection) else 0)
        if stored.any():
            stored[stored] = self._list_scores[rows[stored], -1] > -math.inf
        rest = rows[~stored]
        searched = iter(self.nearest_many(self.unit[rest], rest[:, None], selection))
        if not stored.any():
            return list(searched)
        lists = self._list_rows[rows[stored]].tolist(), self._list_scores[rows[stored]].tolist()
        read = (_finish(*ranked, (), selection) for ranked in zip(*lists, strict=True))
        return [next(read if is_stored else searched) for is_stored in stored.tolist()]

    def nearest(self, query: Floats, inputs: Sequence[int], selection: Selection) -> Ranked:
        """Rank by cosine with a unit vector, leaving out the inputs."""
        setting = self._setting(selection, len(inputs))
        if setting and (route := self._clusters.route(query, setting)):
            self.meter(len(route[0]) * self._clusters.bytes_per_cluster)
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
            for part in _parts(len(queries), 256):
                self.meter(len(queries[part]) * setting.probes * self._clusters.bytes_per_cluster)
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
            given, score = inputs[part], self._metered(scorer(part))
            rows, scores = scan.best(score, len(given), pool, selection.k + len(given[0]))
            for item in zip(rows.tolist(), scores.tolist(), given, strict=True):
                ranked.append(_finish(*item, selection, clamp))
        return ranked

    def rank(self, row: int, other: int) -> int:
        self.meter(self.unit.nbytes)
        scores = self.unit[row] @ self._columns
        closer = scores > scores[other]
        closer[row] = False
        return 1 if row == other else 1 + int(np.count_nonzero(closer))

    def _setting(self, selection: Selection, inputs: int) -> storage.Setting | None:
        """The lightest setting that was tuned at least as deep as this ranking reaches."""
        if selection.exact or selection.among is not None or selection.within_first:
            return None
        depth = selection.k + len(selection.exclude) + max(0, inputs - _TUNED_INPUTS)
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
        self.meter(queries * (size * self.unit.strides[0] + results * _BYTES_PER_RESULT))
        if among is None:
            return scan.Pool(self._columns[:, :stop], self.lengths[:stop], banned)
        among = np.setdiff1d(among, banned, assume_unique=True) if len(banned) else among
        return scan.Pool(self.unit.take(among, axis=0).T, self.lengths[among], _NO_ROWS, among)

    def _metered(self, scorer: scan.Scorer) -> scan.Scorer:
        def score(columns: Floats, lengths: Floats) -> Floats:
            self.meter(columns.nbytes)
            return scorer(columns, lengths)

        return score


def _fits_lists(selection: Selection) -> bool:
    k, exact, _, exclude, among, within_first = selection
    return k <= storage.LIST_LENGTH and among is None and not (exact or exclude or within_first)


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
