"""Exact rankings: score every word that qualifies and keep the best."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearword.index.arrays import Floats, Rows

Scorer = Callable[[Floats, Floats], Floats]
"""From unit vectors as columns, and their lengths, to one row of scores for each query."""

# Queries that share one reading of the vectors. More save reading, but hold more results at once.
# `_merge` needs it to fit 16 bits.
QUERIES_PER_PASS = 1024
STEP = 2**20
"""About how many scores to work out at a time. So many stay in the CPU's last cache."""
# `_top` splits the scores into at least this many groups. More groups rule out more scores, but
# leave more maxima to partition.
_GROUPS = 1024
_LOWEST = np.finfo(np.float32).min


class Candidates(NamedTuple):
    """The words that a ranking draws from."""

    columns: Floats
    lengths: Floats
    banned: Rows
    """Sorted positions of the columns to leave out."""
    rows: Rows | None = None
    """The row of each column, where that is not its position."""


def best(
    scorer: Scorer, queries: int, candidates: Candidates, k: int, step: int = STEP
) -> tuple[Rows, Floats]:
    """The k best rows and scores of each query. A score of -inf marks an empty place."""
    k = min(k, len(candidates.lengths))
    if k == 0:
        return np.zeros((queries, 0), np.int64), np.zeros((queries, 0), np.float32)
    if queries == 1:
        # For one query the cost is in reading the vectors.
        blocks = _blocks(scorer, candidates, 4 * step // len(candidates.columns) + 1)
        scores = np.concatenate([block[0] for _, block in blocks])
        top = _top(scores, k)
        positions, scores = top[None], scores[top][None]
    else:
        blocks = _blocks(scorer, candidates, max(step // queries, k))
        positions, scores = _top_of_blocks(blocks, queries, k)
    return positions if candidates.rows is None else candidates.rows[positions], scores


def _blocks(scorer: Scorer, candidates: Candidates, width: int) -> Iterator[tuple[int, Floats]]:
    """Where each block starts, and its scores."""
    for start in range(0, len(candidates.lengths), width):
        stop = min(start + width, len(candidates.lengths))
        scores = scorer(candidates.columns[:, start:stop], candidates.lengths[start:stop])
        if len(candidates.banned):
            first, last = candidates.banned.searchsorted((start, stop))
            scores[:, candidates.banned[first:last] - start] = -np.inf
        yield start, scores


def _top(scores: Floats, k: int) -> Rows:
    """The positions of the k highest scores, best first; of equals, the earliest."""
    groups = max(_GROUPS, 4 * k)
    # k groups hold a score as high as the kth best group maximum, so nothing lower matters.
    depth = len(scores) // groups
    peaks = scores[: depth * groups].reshape(depth, groups).max(axis=0) if depth > 1 else scores
    kept = (scores >= np.partition(peaks, -k)[-k]).nonzero()[0]
    top: Rows = kept[(-scores[kept]).argsort(kind="stable")[:k]]
    return top


def _top_of_blocks(
    blocks: Iterator[tuple[int, Floats]], queries: int, k: int
) -> tuple[Rows, Floats]:
    """Keep each query's k best, looking only at scores that beat its kth best so far.

    Each block has a row of scores for each query. `floor` holds the score that a query's next
    result must reach; the first block sets it. Scores that reach it are collected as (query,
    position, score). When they outnumber the results wanted, they are merged down to k for each
    query, which raises the floors. So most scores are compared once and never sorted.
    """
    # Placeholders, so that every query has k entries at each merge.
    owners = np.repeat(np.arange(queries), k)
    lowest = np.full(len(owners), -np.inf, np.float32)
    found: list[tuple[Rows, Rows, Floats]] = [(owners, np.zeros_like(owners), lowest)]
    waiting = 0
    for start, scores in blocks:
        if start == 0:
            floor = np.maximum(np.partition(scores, -k, axis=1)[:, -k], _LOWEST)
        hot = np.flatnonzero(scores.max(axis=1) >= floor)
        if len(hot) < queries:
            scores = scores[hot]
        owner, at = np.divmod(np.flatnonzero(scores >= floor[hot, None]), scores.shape[1])
        found.append((hot[owner], at + start, scores[owner, at]))
        waiting += len(at)
        if waiting > queries * k:
            found, waiting = [(owners, *_merge(found, queries, k))], 0
            floor = np.nextafter(found[0][2][k - 1 :: k], np.float32(np.inf))
    positions, best_scores = _merge(found, queries, k)
    return positions.reshape(queries, k), best_scores.reshape(queries, k)


def _merge(found: list[tuple[Rows, Rows, Floats]], queries: int, k: int) -> tuple[Rows, Floats]:
    owners, positions, scores = (np.concatenate(parts) for parts in zip(*found, strict=True))
    # Sorting 16-bit keys is a radix sort, and much the fastest stable one.
    order = np.lexsort((-scores, owners.astype(np.uint16)))
    starts = owners[order].searchsorted(np.arange(queries))
    kept = order[(starts[:, None] + np.arange(k)).ravel()]
    return positions[kept], scores[kept]
