"""The walk of the graph."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.graph import SearchParameters
from nearword.index.search.kernels.compiling import inlined
from nearword.index.search.kernels.distances import (
    FAR,
    QuantisedQuery,
    dot,
    estimate,
)
from nearword.index.search.kernels.filters import (
    qualifies,
)
from nearword.index.search.kernels.heap import keep, key_of
from nearword.index.search.kernels.memory import prefetch
from nearword.index.search.kernels.signs import SignQuery, prepare_signs, sign_estimate
from nearword.index.search.kernels.tables import BUCKETS, AllowedRows, Scratch, Tables

_BUCKETS_PER_ERROR = 12  # a bucket is then about as wide as an estimate's usual error
_PLAIN_VISITS = 128  # a shorter walk does not repay rotating its query for the sign bits
_SIFTED_AT_ONCE = 24
_SIGN_MARGIN = np.float32(2)  # standard errors; more reads more codes, and less needs more slack
_FIRST_FORECAST = 1024  # visits; before that, the kth best is still moving
_VISITS_PER_ROW = 32  # about half of a row's links lead to rows not yet visited


class Walked(NamedTuple):
    visits: int
    entries: int  # how many rows entered the frontier
    last_bucket: int  # the last that may truly hold one of the best
    is_done: bool  # or else a scan must finish the query


@inlined
def _visit(scratch: Scratch, count: int, row: int) -> int:
    """List a row as visited, unless it is already, and give the new length of the list."""
    byte, bit = scratch.seen[np.uint32(row >> 3)], 1 << (row & 7)
    scratch.seen[np.uint32(row >> 3)] = byte | bit
    scratch.visited[np.uint32(count)] = row
    return count + ((byte & bit) == 0)  # type: ignore[no-any-return]  # no branch to mispredict


@inlined
def _visit_all(tables: Tables, scratch: Scratch, count: int, rows: Array, by_signs: bool) -> int:
    """Visit rows up to the first number that is no row, and start loading their signs or codes."""
    first = count
    for row in rows:
        if np.uint32(row) >= len(tables.codes):
            break
        count = _visit(scratch, count, row)
    if by_signs:
        for at in range(first, count):
            prefetch(tables.sign_lines, scratch.visited[np.uint32(at)])
    else:
        for at in range(first, count):
            prefetch(tables.codes, scratch.visited[np.uint32(at)])
    return count


@inlined
def _start(tables: Tables, scratch: Scratch, inputs: Array, samples: int) -> int:
    """Visit the query's own rows, and `samples` rows spread evenly over the index."""
    count, size = _visit_all(tables, scratch, 0, inputs, False), len(tables.codes)
    for sample in range(samples):
        prefetch(tables.codes, sample * size // samples)
        count = _visit(scratch, count, sample * size // samples)
    return count


@inlined
def _bucket(distance: Any, buckets_per_unit: Any) -> int:
    """Buckets are even in Euclidean distance, which is what a code's error is even in."""
    radius = np.sqrt(max(np.float32(0), distance + distance))
    return int(min(np.float32(BUCKETS - 1), radius * buckets_per_unit)) & (BUCKETS - 1)


@inlined
def _sift(
    tables: Tables, scratch: Scratch, query: SignQuery, rows: Array, kth: Any, reach: Any
) -> int:
    """List the rows whose signs put them within reach, or may hide that they beat the kth best.

    Starts loading their codes, and gives their number.
    """
    passed = 0
    for start in range(0, len(rows), _SIFTED_AT_ONCE):  # so that codes load while signs are read
        first = passed
        for row in rows[start : start + _SIFTED_AT_ONCE]:
            distance, error = sign_estimate(tables, scratch, query, row)
            scratch.listed[np.uint32(passed)] = row
            passed += distance <= max(reach, kth + _SIGN_MARGIN * error)
        for at in range(first, passed):
            prefetch(tables.codes, scratch.listed[np.uint32(at)])
    return passed


@inlined
def _keep_close(
    tables: Tables, scratch: Scratch, query: QuantisedQuery, rows: Array, reach: Any, entries: int
) -> int:
    """Estimate rows by their codes, and append those within reach to the admitted ones."""
    for row in rows:
        distance = estimate(query, tables.codes[np.uint32(row)])
        scratch.admitted[np.uint32(entries), 0] = row
        scratch.distances[np.uint32(entries)] = distance
        entries += distance <= reach
    return entries


@inlined
def _follow(
    tables: Tables, scratch: Scratch, count: int, nearest: int, end: int, by_signs: bool
) -> tuple[int, int]:
    """Take the nearest waiting rows, from buckets up to `end`, and visit the rows they link to.

    Gives the new count of visits and the nearest bucket that may still hold a row, which is beyond
    `end` only if no row was taken.
    """
    firsts, admitted, taken = scratch.buckets[0], scratch.admitted, 0
    while nearest <= end and not firsts[np.uint32(nearest)]:
        nearest += 1
    # Taking several at once lets their cache misses overlap. Some turn out to be needless, which
    # matters less the longer the walk is.
    bucket, wanted = nearest, min(2 + count // 512, 8)
    while bucket <= end and taken < wanted:
        if not firsts[np.uint32(bucket)]:
            bucket += 1
            continue
        entry = np.uint32(firsts[np.uint32(bucket)] - 1)
        row, firsts[np.uint32(bucket)] = admitted[entry, 0], admitted[entry, 2]
        count = _visit_all(tables, scratch, count, tables.links[np.uint32(row)], by_signs)
        if len(tables.copies):
            count = _visit_all(tables, scratch, count, tables.copies[row], by_signs)
        taken += 1
    while bucket <= end and taken < 2 * wanted:  # the likely rows of the next round
        following = firsts[np.uint32(bucket)]
        while following and taken < 2 * wanted:
            prefetch(tables.links, admitted[np.uint32(following - 1), 0])
            following, taken = admitted[np.uint32(following - 1), 2], taken + 1
        bucket += 1
    return count, nearest


@inlined
def _rows_up_to(scratch: Scratch, entries: int, bucket: int) -> int:
    count = 0
    for at in range(entries):
        count += scratch.admitted[at, 1] <= bucket
    return count


@inlined
def walk(
    tables: Tables,
    scratch: Scratch,
    query: QuantisedQuery,
    vector: Array,
    inputs: Array,
    allowed: AllowedRows,
    parameters: SearchParameters,
) -> Walked:
    """Follow links outwards from the starting rows, always from the nearest rows not yet followed.

    Those rows wait in the frontier: a list for each narrow bucket of distances, which costs far
    less than a heap. With k = `parameters.depth`, a row enters it only if its distance is within
    `slack` times the kth best so far, and the walk ends when none that near is left. So an easy
    query stops early, and a hard one goes on. Rows that do not qualify are walked through like any
    other, but never count among the k best.

    It gives up if it passes its limit, finds fewer than k, or meets too many near rows that the
    filter rejects. Where a scan of the signs can finish for it, it also gives up as soon as the
    rows that wait would take it past its limit.
    """
    admitted, firsts, results = scratch.admitted, scratch.buckets[0], scratch.buckets[1]
    per_unit = np.float32(min(_BUCKETS_PER_ERROR / tables.error, 1e9))
    # The error of a code seldom points at the query: along any one line it is about 1 / √dimension
    # of its length. This allows four times that, for the errors of both rows that are compared.
    margin = 1 + int(_BUCKETS_PER_ERROR * min(2, 4 / math.sqrt(tables.unit.shape[1])))
    count = _start(tables, scratch, inputs, parameters.samples)
    scored = entries = within_kth = 0
    kth, nearest, farthest, reach = BUCKETS - 1, BUCKETS, 0, FAR
    zero, has_signs = np.float32(0), len(tables.sign_lines) > 0
    by_signs, signed, is_done = False, SignQuery(zero, zero, zero, zero), False
    forecast_at = _FIRST_FORECAST if parameters.scan_z else parameters.limit + 1
    while count <= parameters.limit:
        rows = scratch.visited[scored:count]
        if by_signs:
            near = np.float32(((kth + 1) / per_unit) ** 2 / 2)
            sifted = _sift(tables, scratch, signed, rows, near, reach)
            close = _keep_close(tables, scratch, query, scratch.listed[:sifted], reach, entries)
        else:
            close = _keep_close(tables, scratch, query, rows, reach, entries)
        for entry in range(np.uint32(entries), np.uint32(close)):
            row, bucket = admitted[entry, 0], _bucket(scratch.distances[entry], per_unit)
            admitted[entry, 1], admitted[entry, 2] = bucket, firsts[bucket]
            firsts[bucket] = entry + 1
            nearest, farthest = min(nearest, bucket), max(farthest, bucket)
            is_result = bucket <= kth and qualifies(allowed, inputs, row)
            results[bucket] += is_result
            within_kth += is_result
        entries = close
        scored = count
        if within_kth >= parameters.depth:
            kth = min(kth, farthest)
        while within_kth - results[kth] >= parameters.depth:
            within_kth -= results[kth]
            kth -= 1
        # The slack applies to 1 - cosine, which goes with the square of a bucket's number.
        share = 1.0 if count >= parameters.ramp else (count / parameters.ramp) ** (1 / 3)
        end = max(int((kth + 1) * math.sqrt(1 + share * (parameters.slack - 1))), kth + margin)
        if within_kth >= parameters.depth:
            last = max((kth + 1) * math.sqrt(parameters.slack), kth + margin) + 1
            reach = np.float32((last / per_unit) ** 2 / 2)
        end = min(end, farthest)
        if count >= forecast_at:
            forecast_at = count * 3 // 2
            if _rows_up_to(scratch, entries, end) * _VISITS_PER_ROW > parameters.limit:
                break
        if has_signs and not by_signs and count >= _PLAIN_VISITS and reach < FAR:
            by_signs, signed = True, prepare_signs(tables, scratch, vector)
        count, nearest = _follow(tables, scratch, count, nearest, end, by_signs)
        if nearest > end:
            is_done = within_kth >= parameters.depth
            break
    if is_done and parameters.most_rejected >= 0:
        rejected = _rows_up_to(scratch, entries, kth) - within_kth
        is_done = rejected <= parameters.most_rejected + len(inputs)
    for at in range(count):
        scratch.seen[np.uint32(scratch.visited[at] >> 3)] = 0
    for at in range(entries):
        firsts[np.uint32(admitted[at, 1])] = results[np.uint32(admitted[at, 1])] = 0
    return Walked(count, entries, kth + margin, is_done)


@inlined
def rescore(
    tables: Tables,
    scratch: Scratch,
    vector: Array,
    inputs: Array,
    allowed: AllowedRows,
    k: int,
    walked: Walked,
) -> int:
    """Keep the k best, by true cosine, of the contenders that a walk found."""
    rows, chosen, kept = scratch.visited, 0, 0
    for at in range(walked.entries):
        rows[np.uint32(chosen)] = scratch.admitted[at, 0]
        chosen += scratch.admitted[at, 1] <= walked.last_bucket
    for at in range(chosen):
        prefetch(tables.unit, rows[at])
        prefetch(tables.offsets, rows[at])
    for row in rows[:chosen]:
        if qualifies(allowed, inputs, row):
            kept = keep(scratch.best, kept, k, key_of(-dot(tables.unit[row], vector), row))
    return kept
