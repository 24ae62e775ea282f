"""Exact scans of the 8-bit codes."""

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.codes import CACHE_LINE
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.distances import (
    FAR,
    QuantisedQuery,
    dot,
    estimate,
    most_error,
    prepare,
)
from nearword.index.search.kernels.filters import allowed_count, allowed_row, holds, is_left_out
from nearword.index.search.kernels.heap import cost_of, keep, key_of
from nearword.index.search.kernels.memory import prefetch
from nearword.index.search.kernels.tables import AllowedRows, Scratch, Tables

_BYTES_AHEAD = 4096  # how far ahead a scan asks for its codes


@inlined
def estimate_block(
    tables: Tables, query: QuantisedQuery, allowed: AllowedRows, start: int, out: Array
) -> None:
    """Estimate the distances of the allowed rows, from position `start` until `out` is full."""
    if len(allowed.among) and not len(allowed.gathered):
        for at in range(len(out)):
            prefetch(tables.codes, allowed.among[min(start + at + 16, len(allowed.among) - 1)])
            out[at] = estimate(query, tables.codes[np.uint32(allowed.among[start + at])])
    else:
        codes = allowed.gathered if len(allowed.gathered) else tables.codes
        ahead = _BYTES_AHEAD // codes.shape[1] + 1
        for at in range(len(out)):
            if codes.shape[1] > CACHE_LINE:  # measured to gain a tenth here, and lose one if not
                prefetch(codes, start + at + ahead)
            out[at] = estimate(query, codes[np.uint32(start + at)])


@inlined
def scan(
    tables: Tables,
    scratch: Scratch,
    query: QuantisedQuery,
    vector: Array,
    inputs: Array,
    allowed: AllowedRows,
    k: int,
) -> int:
    """Keep exactly the k best: score every row whose estimate leaves it a chance.

    The k best true scores so far are kept in a heap. Once it is full, `reach` is the kth best
    distance plus the most that an estimate can be wrong by. A row estimated beyond that cannot be
    among the k best, so its float32 vector is never read. Gives the number of rows kept.
    """
    best, size, kept, reach = scratch.best, allowed_count(allowed), 0, FAR
    for start in range(0, size, scratch.estimates.shape[1]):
        estimates = scratch.estimates[0][: size - start]
        estimate_block(tables, query, allowed, start, estimates)
        for at in range(len(estimates)):
            if estimates[at] > reach:
                continue
            row = allowed_row(allowed, start + at)
            if not is_left_out(allowed, inputs, row):
                kept = keep(best, kept, k, key_of(-dot(tables.unit[row], vector), row))
                if kept == k:
                    kth = np.float32(1) + cost_of(~best[0])
                    reach = kth + most_error(query, tables.error, kth)
    return kept


@entry_point
def count_closer(
    tables: Tables, scratch: Scratch, allowed: AllowedRows, row: int, other: int
) -> int:
    """How many allowed rows, besides `row`, are strictly closer to it than `other` is.

    A row whose estimate is nearer than `other` by more than an estimate can be wrong is counted at
    once, and one that much farther is passed over. Only the rows between are scored in float32.
    """
    vector, size, closer = tables.unit[row], allowed_count(allowed), 0
    query = prepare(tables, vector, scratch.multipliers[0])
    score = dot(tables.unit[other], vector)
    distance = np.float32(1) - score
    doubt = most_error(query, tables.error, distance)
    least, most = distance - doubt, distance + doubt
    for start in range(0, size, scratch.estimates.shape[1]):
        estimates = scratch.estimates[0][: size - start]
        estimate_block(tables, query, allowed, start, estimates)
        doubtful = 0
        for at in range(len(estimates)):
            rival = allowed_row(allowed, start + at)
            counts = (rival != row) & (rival != other) & (not holds(allowed.banned, rival))
            closer += counts & (estimates[at] < least)
            scratch.visited[np.uint32(doubtful)] = rival
            doubtful += counts & (least <= estimates[at]) & (estimates[at] <= most)
        for at in range(doubtful):
            prefetch(tables.unit, scratch.visited[at])
        for at in range(doubtful):
            closer += dot(tables.unit[scratch.visited[at]], vector) > score
    return closer
