"""Distances estimated from sign bits, for the walk and as a scan. `signs.py` has the method."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.distances import FAR, QuantisedQuery, dot, estimate, most_error
from nearword.index.search.kernels.filters import qualifies
from nearword.index.search.kernels.heap import cost_of, keep, key_of, row_of
from nearword.index.search.kernels.memory import prefetch
from nearword.index.search.kernels.simd import PLANES, disagreement, lowest_bit, near_rows
from nearword.index.search.kernels.tables import AllowedRows, Scratch, Tables
from nearword.index.search.signs import BLOCK

# An estimate's standard error is at most this × the row's gain × the centred query's length. For
# normally distributed values, which the rotation gives, it is √(1 - 2 / π).
_ERROR = 0.6
_PLANE_STEP = 0.335  # the best step for 16 levels of a normal value, in standard deviations
_LAG = 12  # rows whose codes the scan has asked for, and not yet read
_QUEUE = 128  # a power of two that holds a block and the lag


class SignQuery(NamedTuple):
    """A row's distance is about `base` + own term - gain × `step` × (`middle` - disagreement)."""

    base: Any
    step: Any
    middle: Any
    error: Any  # a standard error, for a gain of 1


@inlined
def _rotate(rotation: Array, vector: Array, out: Array, spare: Array) -> None:
    """Centre a vector and rotate it: flip random signs, take sums and differences, and repeat."""
    half = len(out) // 2
    for at in range(len(out)):
        out[at] = 0
    for at in range(len(vector)):
        out[at] = vector[at] - rotation[0, at]
    for stage in range(1, len(rotation)):  # an even number, so the result ends in `out`
        flips, sums, differences = rotation[stage], spare[:half], spare[half:]
        for at in range(half):
            first, second = out[2 * at] * flips[2 * at], out[2 * at + 1] * flips[2 * at + 1]
            sums[at] = (first + second) * np.float32(0.5**0.5)
            differences[at] = (first - second) * np.float32(0.5**0.5)
        out, spare = spare, out


@entry_point
def rotate(rotation: Array, vectors: Array, out: Array, spare: Array) -> None:
    for row in range(len(vectors)):
        _rotate(rotation, vectors[row], out[row], spare)


@inlined
def prepare_signs(tables: Tables, scratch: Scratch, vector: Array) -> SignQuery:
    """Rotate the query, round it to 16 levels, and store each bit of those as a plane."""
    rotated = scratch.rotated[0]
    _rotate(tables.rotation, vector, rotated, scratch.rotated[1])
    length = np.float32(max(math.sqrt(dot(rotated, rotated)), 1e-15))
    step = np.float32(_PLANE_STEP * length / math.sqrt(len(rotated)))
    per_step, top = np.float32(1) / step, np.float32(2**PLANES - 1)
    for word in range(len(scratch.planes)):
        values = rotated[64 * word :]
        first = second = third = fourth = 0
        for at in range(64):
            level = int(min(max(values[at] * per_step + np.float32(8), np.float32(0)), top))
            first |= (level & 1) << at
            second |= (level >> 1 & 1) << at
            third |= (level >> 2 & 1) << at
            fourth |= (level >> 3 & 1) << at
        planes = scratch.planes[word]
        planes[0], planes[1], planes[2], planes[3] = first, second, third, fourth
    middle = top * np.float32(len(rotated) / 2)
    return SignQuery(length * length / np.float32(2), step, middle, np.float32(_ERROR) * length)


@inlined
def sign_estimate(tables: Tables, scratch: Scratch, query: SignQuery, row: Any) -> tuple[Any, Any]:
    """A row's distance, and the standard error of that."""
    line, words = tables.sign_lines[np.uint32(row)], len(scratch.planes)
    gain, own_term = line[np.uint32(2 * words)], line[np.uint32(2 * words + 1)]
    differing = np.float32(np.int32(disagreement(line, scratch.planes, words)))
    product = gain * query.step * (query.middle - differing)
    return query.base + own_term - product, gain * query.error


@inlined
def _fill_sums(rotated: Array, sums: Array) -> tuple[Any, Any]:
    """For each four values, tabulate the 16 ways to add them with signs, as small whole numbers.

    Gives the scale and shift that turn a total of entries back into q · signs.
    """
    widest = np.float32(1e-15)
    for group in range(len(sums)):
        a, b, c, d = rotated[4 * group : 4 * group + 4]
        widest = max(widest, abs(a) + abs(b) + abs(c) + abs(d))
    middle = min(63, 32_767 // len(sums))  # two entries fit a byte, and all of them 16 bits
    per_unit = np.float32(middle) / widest
    for group in range(len(sums)):
        for signs in range(16):
            total = np.float32(0)
            for bit in range(4):
                total += rotated[4 * group + bit] * np.float32(2 * (signs >> bit & 1) - 1)
            sums[group, signs] = np.int32(total * per_unit + np.float32(middle + 0.5))
    return np.float32(1) / per_unit, -widest * np.float32(len(sums))


@inlined
def _reaches(
    tables: Tables, scratch: Scratch, query: QuantisedQuery, kept: int, k: int
) -> tuple[Any, Any]:
    """The kth best distance so far, and the furthest that a nearer row's code can seem."""
    kth = np.float32(1) + cost_of(~scratch.best[0]) if kept == k else FAR
    return kth, kth + most_error(query, tables.error, kth)


@inlined
def scan_signs(
    tables: Tables,
    scratch: Scratch,
    query: QuantisedQuery,
    vector: Array,
    inputs: Array,
    allowed: AllowedRows,
    k: int,
    kept: int,
    z: float,
) -> int:
    """Improve on the `kept` results in the heap.

    A row's code is read only if its signs put it within `z` standard errors of the kth best, so
    this is approximate. Gives the number of rows kept.
    """
    signed, queue = prepare_signs(tables, scratch, vector), scratch.listed
    scale, shift = _fill_sums(scratch.rotated[0], scratch.sums)
    shift += np.float32(z) * signed.error
    kth, reach = _reaches(tables, scratch, query, kept, k)
    blocks, columns, queued, read = -(-allowed.stop // BLOCK), len(scratch.sums) // 2, 0, 0
    found = scratch.visited[:kept]  # marked as seen meanwhile, so that none is kept twice
    for at in range(kept):
        found[at] = row = row_of(~scratch.best[at])
        scratch.seen[row >> 3] |= 1 << (row & 7)
    for number in range(blocks):
        prefetch(tables.sign_blocks, number + 2)
        block = tables.sign_blocks[number]
        near = near_rows(block, scratch.sums, columns, scale, shift, kth - signed.base)
        while near:
            row = number * BLOCK + lowest_bit(near)
            near &= near - np.uint64(1)
            prefetch(tables.codes, row)
            queue[queued & _QUEUE - 1] = row
            queued += row < allowed.stop
        while read < queued - (_LAG if number < blocks - 1 else 0):
            row = queue[read & _QUEUE - 1]
            read += 1
            if (
                estimate(query, tables.codes[row]) > reach
                or scratch.seen[row >> 3] >> (row & 7) & 1
            ):
                continue
            if qualifies(allowed, inputs, row):
                kept = keep(scratch.best, kept, k, key_of(-dot(tables.unit[row], vector), row))
                kth, reach = _reaches(tables, scratch, query, kept, k)
    for row in found:
        scratch.seen[row >> 3] = 0
    return kept
