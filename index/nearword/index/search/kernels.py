"""The compiled loops: the graph walk, and scans of the 8-bit codes.

All of them measure a row by its *distance* from the query, 1 - cosine. They estimate it from the
row's code (see `codes.py`), and read the float32 vector only where the estimate leaves doubt.

They release the GIL and allocate nothing. numba checks no array bounds, so `searcher.py` checks
every array's shape, and each row number that comes from a file is checked here before it is used.
They stay in one file because numba renews its cache only when the entry point's own file changes.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nearword.index.arrays import Array
from nearword.index.search.codes import CACHE_LINE
from nearword.index.search.graph import SearchParameters
from nearword.index.search.scoring import CANCELLED, MUL_EPSILON
from nearword.index.search.selection import GAVE_UP, NO_DIRECTION

F = TypeVar("F", bound=Callable[..., Any])

MUL, DIRECTION = 0, 1
# How many bands of distance a walk sorts rows into. A judgement, but it must be a power of two.
BUCKETS = 4096
WORD_END = 0xFF  # a byte that UTF-8 never uses

_FAR = np.float32(4)  # beyond any distance, which is at most 2
_ROUNDING = 4e-7  # a few float32 steps near 1; times √dimension, it covers a dot product's error
_BYTES_AHEAD = 4096  # how far ahead a scan asks for its codes
_BUCKETS_PER_ERROR = 12  # a bucket is then about as wide as an estimate's usual error


class Tables(NamedTuple):
    """What the kernels read of an index. N is its size, D its dimension and W a code's bytes."""

    unit: Array  # N × D unit vectors
    codes: Array  # N × W
    scales: Array  # 2 × D: the centre of each dimension's codes, and their step
    links: Array  # N × degree, padded with -1; no rows without a graph
    copies: Array  # N × 2, see `graph.py`; no rows if all vectors differ
    error: float  # the furthest that any vector lies from its code
    text: Array  # the words' bytes
    offsets: Array  # where each word starts, and where the last ends


class Scratch(NamedTuple):
    """One caller's questions, working space and answers."""

    inputs: Array  # the rows that the queries are made of, one query after the other
    weights: Array  # the weight of each
    vectors: Array  # the queries, one to a row
    rows: Array  # the results, k places for each query
    scores: Array
    text: Array  # the words of all results, each followed by WORD_END
    counts: Array  # how many results each query has
    visits: Array  # how many rows each query's walk visited
    multipliers: Array  # 3 × W: up to three queries as 16-bit numbers
    seen: Array  # a bit for each row of the index
    visited: Array  # the rows whose bit is set
    admitted: Array  # for each row that entered the frontier: row, bucket, next in the bucket
    distances: Array  # their estimates
    buckets: Array  # 2 rows: each bucket's first waiting entry + 1, and its count of results
    best: Array  # a heap of the k best keys
    listed: Array  # a shortlist
    estimates: Array  # 3 rows, for a block of a scan


class AllowedRows(NamedTuple):
    """The rows that may be results."""

    stop: int  # only rows below this
    banned: Array  # sorted rows to leave out
    among: Array  # if not empty, only these sorted rows
    gathered: Array  # if not empty, the codes of `among`, side by side


class _Query(NamedTuple):
    """A row's distance is about `base` + its own term - `scale` × (multipliers · code)."""

    multipliers: Array
    base: np.float32
    scale: np.float32
    noise: np.float32  # the most that rounding adds to the error of that estimate


# Reordering sums lets them use SIMD. Reference counts, which `_nrt` turns off, would cost an
# atomic operation for each array that is passed on.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}


def _inlined(function: F) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(forceinline=True, **options)(function))


def _entry_point(function: F) -> F:
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no folder that it may write its cache to
        return cast(F, numba.njit(**options)(function))


# Memory


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [arguments[1]])
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, word(0), word(3), word(1)])  # to read, keep close, as data


_prefetch_byte: Any = intrinsic(
    lambda _, array, offset: (numba.void(array, numba.int64), _emit_prefetch)
)


@_inlined
def _prefetch(table: Array, row: Any) -> None:
    """Ask the CPU to start loading a row. Unlike a read, this is harmless at any address."""
    size = table.strides[0]
    _prefetch_byte(table, row * size + size - 1)  # a row need not start on a cache line
    if size > CACHE_LINE:
        for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
            _prefetch_byte(table, row * size + line * CACHE_LINE)


def _emit_own_term(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    code = context.make_array(signature.args[0])(context, builder, arguments[0])
    last = builder.gep(code.data, [builder.sub(code.nitems, code.nitems.type(4))])
    return builder.load(builder.bitcast(last, ir.FloatType().as_pointer()), align=1)


# The float32 in the last four bytes of a code.
_own_term: Any = intrinsic(lambda _, code: (numba.float32(code), _emit_own_term))


# A heap of the k best. A key is a cost and a row in one integer, which sorts by cost, then by row.


@_inlined
def _key(cost: Any, row: int) -> int:
    bits: Any = np.int64(np.float32(cost).view(np.int32))
    key: int = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | row
    return key


@_inlined
def _cost(key: int) -> Any:
    bits = key >> 32
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF)).view(np.float32)


@_inlined
def _row(key: int) -> int:
    return key & 0xFFFFFFFF


@_inlined
def _push(heap: Array, size: int, key: int) -> None:
    """Add a key to a heap of `size` keys whose least is first."""
    while size > 0 and heap[(size - 1) >> 1] > key:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = key


@_inlined
def _replace_first(heap: Array, size: int, key: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[min(child + 1, size - 1)] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key


@_inlined
def _keep(best: Array, size: int, k: int, key: int) -> int:
    """Keep the k least keys, and give their number. They are inverted, so the worst is first."""
    if size < k:
        _push(best, size, ~key)
        return size + 1
    if ~key > best[0]:
        _replace_first(best, size, ~key)
    return size


# Distances


@_inlined
def _dot(first: Array, second: Array) -> Any:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@_inlined
def _add_up(tables: Tables, inputs: Array, weights: Array, vector: Array) -> bool:
    """Make `vector` the direction of a weighted sum of rows. False if it has none."""
    for row in inputs:
        _prefetch(tables.unit, row)
    for at in range(len(vector)):
        vector[at] = 0
    terms = 0.0
    for term in range(len(inputs)):
        unit, weight = tables.unit[inputs[term]], weights[term]
        terms += abs(weight)
        for at in range(len(vector)):
            vector[at] += weight * unit[at]
    length = math.sqrt(_dot(vector, vector))
    for at in range(len(vector)):
        vector[at] *= np.float32(1 / length)
    return length > CANCELLED * terms


@_inlined
def _prepare(tables: Tables, vector: Array, multipliers: Array) -> _Query:
    """Turn a unit vector into 16-bit multipliers for the codes.

    For unit vectors, 1 - q·u is |q - u|² / 2. With centre + step × code in place of u, that is
    |q - centre|² / 2 - ((q - centre) × step)·code + |step × code|² / 2. The last term does not
    depend on the query, so each code carries it.
    """
    centre, steps = tables.scales[0], tables.scales[1]
    base = squares = np.float32(0)
    for at in range(len(vector)):
        offset = vector[at] - centre[at]
        base += offset * offset
        squares += offset * steps[at] * offset * steps[at]
    # At this length each multiplier fits 16 bits, and their products with a code add up within 32.
    root = math.sqrt(len(vector))
    scale = np.float32(max(math.sqrt(squares), 1e-30) / min(32_000, 1.5e7 / root))
    for at in range(len(vector)):
        multipliers[at] = np.int32((vector[at] - centre[at]) * steps[at] / scale)
    noise = scale * 127 * len(vector) + _ROUNDING * (root + 4)
    return _Query(multipliers, base * np.float32(0.5), scale, np.float32(noise))


@_inlined
def _product(code: Array, multipliers: Array, length: int) -> Any:
    total = np.int32(0)
    for at in range(length):  # the casts keep numba from widening to 64 bits, at half the speed
        total = np.int32(total + np.int32(np.int32(code[at]) * np.int32(multipliers[at])))
    return total


@_inlined
def _estimate(query: _Query, code: Array) -> Any:
    if len(code) == CACHE_LINE:  # with a constant length, the loop becomes a few instructions
        total = _product(code, query.multipliers, CACHE_LINE)
    else:
        total = _product(code, query.multipliers, len(code) & -CACHE_LINE)
    return query.base + _own_term(code) - query.scale * np.float32(total)


@_inlined
def _doubt(query: _Query, error: float, distance: Any) -> Any:
    """The most that an estimate and a true distance differ by, given either of them.

    A code is within `error` of its vector, so their Euclidean distances from the query, each
    √(2 × distance), are within `error` of each other.
    """
    radius = np.sqrt(np.float32(2) * max(distance + query.noise, np.float32(0)))
    return np.float32(error) * (radius + np.float32(0.5 * error)) + query.noise


# Filters


@_inlined
def _holds(rows: Array, row: int) -> bool:
    """Whether sorted rows hold this one."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        if rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low < len(rows) and rows[low] == row


@_inlined
def _is_left_out(allowed: AllowedRows, inputs: Array, row: int) -> bool:
    is_input = False
    for given in inputs:
        is_input |= given == row
    return is_input or row >= allowed.stop or _holds(allowed.banned, row)


@_inlined
def _qualifies(allowed: AllowedRows, inputs: Array, row: int) -> bool:
    return not _is_left_out(allowed, inputs, row) and (
        len(allowed.among) == 0 or _holds(allowed.among, row)
    )


@_inlined
def _allowed_count(allowed: AllowedRows) -> int:
    return len(allowed.among) if len(allowed.among) else allowed.stop


@_inlined
def _allowed_row(allowed: AllowedRows, at: int) -> int:
    return np.int64(allowed.among[at]) if len(allowed.among) else at  # type: ignore[return-value]


# The walk


@_inlined
def _visit(scratch: Scratch, count: int, row: int) -> int:
    """List a row as visited, unless it is already, and give the new length of the list."""
    byte, bit = scratch.seen[np.uint32(row >> 3)], 1 << (row & 7)
    scratch.seen[np.uint32(row >> 3)] = byte | bit
    scratch.visited[np.uint32(count)] = row
    return count + ((byte & bit) == 0)  # type: ignore[no-any-return]  # no branch to mispredict


@_inlined
def _visit_all(tables: Tables, scratch: Scratch, count: int, rows: Array) -> int:
    """Visit rows up to the first number that is no row, and start loading their codes."""
    first = count
    for row in rows:
        if np.uint32(row) >= len(tables.codes):
            break
        count = _visit(scratch, count, row)
    for at in range(first, count):
        _prefetch(tables.codes, scratch.visited[np.uint32(at)])
    return count


@_inlined
def _start(tables: Tables, scratch: Scratch, inputs: Array, samples: int) -> int:
    """Visit the query's own rows, and `samples` rows spread evenly over the index."""
    count, size = _visit_all(tables, scratch, 0, inputs), len(tables.codes)
    for sample in range(samples):
        _prefetch(tables.codes, sample * size // samples)
        count = _visit(scratch, count, sample * size // samples)
    return count


@_inlined
def _bucket(distance: Any, buckets_per_unit: Any) -> int:
    """Buckets are even in Euclidean distance, which is what a code's error is even in."""
    radius = np.sqrt(max(np.float32(0), distance + distance))
    return int(min(np.float32(BUCKETS - 1), radius * buckets_per_unit)) & (BUCKETS - 1)


@_inlined
def _keep_close(
    tables: Tables, scratch: Scratch, query: _Query, start: int, stop: int, reach: Any, entries: int
) -> int:
    """Estimate a run of the visited rows, and append those within reach to the admitted ones."""
    for at in range(np.uint32(start), np.uint32(stop)):
        row = scratch.visited[at]
        distance = _estimate(query, tables.codes[np.uint32(row)])
        scratch.admitted[np.uint32(entries), 0] = row
        scratch.distances[np.uint32(entries)] = distance
        entries += distance <= reach
    return entries


@_inlined
def _follow(
    tables: Tables, scratch: Scratch, count: int, nearest: int, end: int
) -> tuple[int, int]:
    """Take the nearest waiting rows, from buckets up to `end`, and visit the rows they link to.

    Gives the new count of visits and the nearest bucket that may still hold a row, which is beyond
    `end` only if no row was taken.
    """
    firsts, admitted, taken = scratch.buckets[0], scratch.admitted, 0
    while nearest <= end and not firsts[np.uint32(nearest)]:
        nearest += 1
    # Taking several at once lets their cache misses overlap. Some turn out to be needless, which
    # matters less the longer the walk is. The sizes, from 2 rows up to 8, are a judgement.
    bucket, wanted = nearest, min(2 + count // 512, 8)
    while bucket <= end and taken < wanted:
        if not firsts[np.uint32(bucket)]:
            bucket += 1
            continue
        entry = np.uint32(firsts[np.uint32(bucket)] - 1)
        row, firsts[np.uint32(bucket)] = admitted[entry, 0], admitted[entry, 2]
        count = _visit_all(tables, scratch, count, tables.links[np.uint32(row)])
        if len(tables.copies):
            count = _visit_all(tables, scratch, count, tables.copies[row])
        taken += 1
    while bucket <= end and taken < 2 * wanted:  # the likely rows of the next round
        following = firsts[np.uint32(bucket)]
        while following and taken < 2 * wanted:
            _prefetch(tables.links, admitted[np.uint32(following - 1), 0])
            following, taken = admitted[np.uint32(following - 1), 2], taken + 1
        bucket += 1
    return count, nearest


@_inlined
def _walk(
    tables: Tables,
    scratch: Scratch,
    query: _Query,
    inputs: Array,
    allowed: AllowedRows,
    parameters: SearchParameters,
) -> tuple[int, int, int]:
    """Follow links outwards from the starting rows, always from the nearest rows not yet followed.

    Those rows wait in the frontier: a list for each narrow bucket of distances, which costs far
    less than a heap. With k = `parameters.depth`, a row enters it only if its distance is within
    `slack` times the kth best so far, and the walk ends when none that near is left. So an easy
    query stops early, and a hard one goes on. Rows that do not qualify are walked through like any
    other, but never count among the k best.

    Gives how many rows were visited; how many entered the frontier, or GAVE_UP if the walk passed
    its limit or found fewer than k; and the last bucket that may truly hold one of the k best.
    """
    admitted, firsts, results = scratch.admitted, scratch.buckets[0], scratch.buckets[1]
    per_unit = np.float32(min(_BUCKETS_PER_ERROR / tables.error, 1e9))
    # The error of a code seldom points at the query: along any one line it is about 1 / √dimension
    # of its length. This allows four times that, for the errors of both rows that are compared.
    margin = 1 + int(_BUCKETS_PER_ERROR * min(2, 4 / math.sqrt(tables.unit.shape[1])))
    count = _start(tables, scratch, inputs, parameters.samples)
    scored = entries = within_kth = 0
    kth, nearest, farthest, reach = BUCKETS - 1, BUCKETS, 0, _FAR
    while count <= parameters.limit:
        close = _keep_close(tables, scratch, query, scored, count, reach, entries)
        for entry in range(np.uint32(entries), np.uint32(close)):
            row, bucket = admitted[entry, 0], _bucket(scratch.distances[entry], per_unit)
            admitted[entry, 1], admitted[entry, 2] = bucket, firsts[bucket]
            firsts[bucket] = entry + 1
            nearest, farthest = min(nearest, bucket), max(farthest, bucket)
            is_result = (bucket <= kth) & _qualifies(allowed, inputs, row)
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
        count, nearest = _follow(tables, scratch, count, nearest, end)
        if nearest > end:
            break
    for at in range(count):
        scratch.seen[np.uint32(scratch.visited[at] >> 3)] = 0
    for at in range(entries):
        firsts[np.uint32(admitted[at, 1])] = results[np.uint32(admitted[at, 1])] = 0
    is_done = count <= parameters.limit and within_kth >= parameters.depth
    return count, (entries if is_done else GAVE_UP), kth + margin


@_inlined
def _rescore(
    tables: Tables,
    scratch: Scratch,
    vector: Array,
    inputs: Array,
    allowed: AllowedRows,
    k: int,
    found: Any,
) -> int:
    """Keep the k best, by true cosine, of the contenders that a walk found."""
    (_, entries, last_bucket), rows, chosen, kept = found, scratch.visited, 0, 0
    for at in range(entries):
        rows[np.uint32(chosen)] = scratch.admitted[at, 0]
        chosen += scratch.admitted[at, 1] <= last_bucket
    for at in range(chosen):
        _prefetch(tables.unit, rows[at])
        _prefetch(tables.offsets, rows[at])
    for row in rows[:chosen]:
        if _qualifies(allowed, inputs, row):
            kept = _keep(scratch.best, kept, k, _key(-_dot(tables.unit[row], vector), row))
    return kept


# Scans


@_inlined
def _estimate_block(
    tables: Tables, query: _Query, allowed: AllowedRows, start: int, out: Array
) -> None:
    """Estimate the distances of the allowed rows, from position `start` until `out` is full."""
    if len(allowed.among) and not len(allowed.gathered):
        for at in range(len(out)):
            _prefetch(tables.codes, allowed.among[min(start + at + 16, len(allowed.among) - 1)])
            out[at] = _estimate(query, tables.codes[np.uint32(allowed.among[start + at])])
    else:
        codes = allowed.gathered if len(allowed.gathered) else tables.codes
        ahead = _BYTES_AHEAD // codes.shape[1] + 1
        for at in range(len(out)):
            if codes.shape[1] > CACHE_LINE:  # measured to gain a tenth here, and lose one if not
                _prefetch(codes, start + at + ahead)
            out[at] = _estimate(query, codes[np.uint32(start + at)])


@_inlined
def _scan(
    tables: Tables,
    scratch: Scratch,
    query: _Query,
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
    best, size, kept, reach = scratch.best, _allowed_count(allowed), 0, _FAR
    for start in range(0, size, scratch.estimates.shape[1]):
        estimates = scratch.estimates[0][: size - start]
        _estimate_block(tables, query, allowed, start, estimates)
        for at in range(len(estimates)):
            if estimates[at] > reach:
                continue
            row = _allowed_row(allowed, start + at)
            if not _is_left_out(allowed, inputs, row):
                kept = _keep(best, kept, k, _key(-_dot(tables.unit[row], vector), row))
                if kept == k:
                    kth = np.float32(1) + _cost(~best[0])
                    reach = kth + _doubt(query, tables.error, kth)
    return kept


@_inlined
def _write_results(tables: Tables, scratch: Scratch, first: int, kept: int, written: int) -> int:
    """Empty the heap into the places from `first` on, and add the words to the text.

    Python splits one text several times faster than it slices and decodes each word.
    """
    best, offsets = scratch.best, tables.offsets
    for left in range(kept - 1, -1, -1):  # the heap gives up its worst first
        row = _row(~best[0])
        _prefetch(tables.text, np.int64(offsets[row]))
        scratch.rows[first + left] = row
        scratch.scores[first + left] = min(max(-_cost(~best[0]), -1), 1)
        _replace_first(best, left, best[left])
    for place in range(first, first + kept):
        row = scratch.rows[place]
        for at in range(offsets[row], offsets[row + 1]):
            scratch.text[np.uint64(written)] = tables.text[at]
            written += 1
        scratch.text[written] = WORD_END
        written += 1
    return written


@_entry_point
def search(
    tables: Tables,
    scratch: Scratch,
    allowed: AllowedRows,
    parameters: SearchParameters,
    k: int,
    queries: int,
    terms: int,
    is_sum: bool,
) -> int:
    """Rank the allowed rows by cosine with each query: by a walk, or exactly if its limit is 0.

    Each query has `terms` inputs, which are left out. It is their weighted sum, or else its vector
    is given. Gives the length of the results' text.
    """
    written = 0
    for number in range(queries):
        part = slice(number * terms, (number + 1) * terms)
        inputs, vector = scratch.inputs[part], scratch.vectors[number]
        for row in inputs:
            _prefetch(tables.links, row)
        if is_sum and not _add_up(tables, inputs, scratch.weights[part], vector):
            scratch.counts[number], scratch.visits[number] = NO_DIRECTION, 0
            continue
        query = _prepare(tables, vector, scratch.multipliers[0])
        if parameters.limit:
            found = _walk(tables, scratch, query, inputs, allowed, parameters)
            scratch.visits[number], kept = found[:2]
            if kept != GAVE_UP:
                kept = _rescore(tables, scratch, vector, inputs, allowed, k, found)
        else:
            kept = _scan(tables, scratch, query, vector, inputs, allowed, k)
        scratch.counts[number] = kept
        written = _write_results(tables, scratch, number * k, kept, written)
    return written


@_entry_point
def count_closer(
    tables: Tables, scratch: Scratch, allowed: AllowedRows, row: int, other: int
) -> int:
    """How many allowed rows, besides `row`, are strictly closer to it than `other` is.

    A row whose estimate is nearer than `other` by more than an estimate can be wrong is counted at
    once, and one that much farther is passed over. Only the rows between are scored in float32.
    """
    vector, size, closer = tables.unit[row], _allowed_count(allowed), 0
    query = _prepare(tables, vector, scratch.multipliers[0])
    score = _dot(tables.unit[other], vector)
    distance = np.float32(1) - score
    doubt = _doubt(query, tables.error, distance)
    least, most = distance - doubt, distance + doubt
    for start in range(0, size, scratch.estimates.shape[1]):
        estimates = scratch.estimates[0][: size - start]
        _estimate_block(tables, query, allowed, start, estimates)
        doubtful = 0
        for at in range(len(estimates)):
            rival = _allowed_row(allowed, start + at)
            counts = (rival != row) & (rival != other) & (not _holds(allowed.banned, rival))
            closer += counts & (estimates[at] < least)
            scratch.visited[np.uint32(doubtful)] = rival
            doubtful += counts & (least <= estimates[at]) & (estimates[at] <= most)
        for at in range(doubtful):
            _prefetch(tables.unit, scratch.visited[at])
        for at in range(doubtful):
            closer += _dot(tables.unit[scratch.visited[at]], vector) > score
    return closer


# Analogies that are not cosines. `scoring.py` has their formulas; these are only bounds on them.


@_inlined
def _mul_bound(a: Any, b: Any, c: Any, margin: Any) -> Any:
    """From distances to a, b and c: a bound from above, or with a negative margin from below."""
    half, zero = np.float32(0.5), np.float32(0)
    near_b = max(np.float32(1) - half * (b - margin), zero)
    near_c = max(np.float32(1) - half * (c - margin), zero)
    near_a = max(np.float32(1) - half * (a + margin), zero)
    return near_b * near_c / (near_a + np.float32(MUL_EPSILON))


@_inlined
def _direction_bound(offset: Any, c: Any, ratio: Any, along_c: Any, margin: Any) -> Any:
    """As `_mul_bound`, from distances to the offset and to c, and `ratio` = |r(w)| / |r(c)|."""
    one = np.float32(1)
    along = ratio * (one - offset + margin) - along_c
    c = c - margin if along > 0 else c + margin
    squared = (ratio - one) * (ratio - one) + np.float32(2) * ratio * c
    return along / np.sqrt(max(squared, np.float32(1e-12)))


@_inlined
def _bound(formula: int, estimates: Array, at: int, ratio: Any, along_c: Any, margin: Any) -> Any:
    if formula == MUL:
        return _mul_bound(estimates[0, at], estimates[1, at], estimates[2, at], margin)
    return _direction_bound(estimates[0, at], estimates[1, at], ratio, along_c, margin)


@_entry_point
def shortlist(
    tables: Tables, scratch: Scratch, allowed: AllowedRows, k: int, formula: int, lengths: Array
) -> int:
    """List in `scratch.listed` every row that may be among an analogy's k best; give their number.

    The inputs are a, b and c. The vectors are theirs for MUL, and the offset and c for DIRECTION.
    A row stays if its bound from above reaches the kth best bound from below.
    """
    vectors, estimates, inputs = scratch.vectors, scratch.estimates, scratch.inputs[:3]
    queries = (
        _prepare(tables, vectors[0], scratch.multipliers[0]),
        _prepare(tables, vectors[1], scratch.multipliers[1]),
        _prepare(tables, vectors[2], scratch.multipliers[2]),
    )
    margin = np.float32(0)
    for query in queries:
        margin = max(margin, _doubt(query, tables.error, np.float32(2)))
    along_c, per_length = _dot(vectors[0], vectors[1]), 1 / lengths[inputs[2]]
    listed, best, size = scratch.listed, scratch.best, _allowed_count(allowed)
    count, kept, floor, ratio = 0, 0, np.float32(-np.inf), np.float32(1)
    for start in range(0, size, estimates.shape[1]):
        block = min(estimates.shape[1], size - start)
        for which in range(3 if formula == MUL else 2):
            _estimate_block(tables, queries[which], allowed, start, estimates[which][:block])
        for at in range(block):
            row = _allowed_row(allowed, start + at)
            if formula == DIRECTION:
                ratio = np.float32(min(lengths[row] * per_length, 1e15))
            most = _bound(formula, estimates, at, ratio, along_c, margin)
            if most < floor or _is_left_out(allowed, inputs, row):
                continue
            if count == len(listed):
                return GAVE_UP
            listed[count] = _key(most, row)
            count += 1
            least = _bound(formula, estimates, at, ratio, along_c, -margin)
            # A copy of c has no direction from it, and no score, so it must not raise the floor.
            if formula == MUL or estimates[1, at] > margin:
                kept = _keep(best, kept, k, _key(-least, row))
                floor = -_cost(~best[0]) if kept == k else floor
    chosen = 0
    for at in range(count):
        is_contender = not _cost(listed[at]) < floor
        listed[chosen] = _row(listed[at])
        chosen += is_contender
    return chosen
