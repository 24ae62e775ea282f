"""Neighbour lists that the builder worked out for the first words."""

import math
from typing import Any

import numpy as np

from nearword.index import storage
from nearword.index.search.selection import Ranked, Selection


class StoredLists:
    def __init__(self, version: storage.Version) -> None:
        self.count = version.manifest.stored_lists
        if self.count:
            rows = version.array(storage.LIST_ROWS, self.count, -1)
            scores = version.array(storage.LIST_SCORES, *rows.shape)
            is_sound = rows.min() >= -1 and rows.max() < version.manifest.size
            version.require(is_sound, storage.LIST_ROWS)
            self._length = rows.shape[1]
            self._rows: Any = memoryview(version.files[storage.LIST_ROWS]).cast("i")
            self._scores: Any = memoryview(scores.data).cast("B").cast("f")

    def get(self, row: int, selection: Selection) -> Ranked | None:
        """The best k neighbours of one of the first `count` rows, if its list can tell."""
        k, exact, _, exclude, among, within_first, _ = selection
        if k > self._length or exact or within_first or among is not None:
            return None
        start = row * self._length
        rows = self._rows[start : start + k].tolist()
        scores = self._scores[start : start + k].tolist()
        if scores[-1] == -math.inf:  # in format 1, a list may be short
            return None
        if (
            len(exclude)
            and (exclude.take(exclude.searchsorted(np.int32(rows)), mode="clip") == rows).any()
        ):
            return None
        if scores[0] > 1 or scores[-1] < -1:
            scores = [max(-1.0, min(1.0, score)) for score in scores]
        return rows, scores
