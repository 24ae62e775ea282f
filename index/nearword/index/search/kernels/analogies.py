"""Analogies that are not cosines. `scoring.py` has their formulas; these are bounds on them."""

from typing import Any

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.distances import dot, most_error, prepare
from nearword.index.search.kernels.filters import allowed_count, allowed_row, is_left_out
from nearword.index.search.kernels.heap import cost_of, keep, key_of, row_of
from nearword.index.search.kernels.scans import estimate_block
from nearword.index.search.kernels.tables import AllowedRows, Scratch, Tables
from nearword.index.search.scoring import MUL_EPSILON
from nearword.index.search.selection import GAVE_UP

MUL, DIRECTION = 0, 1


@inlined
def _mul_bound(a: Any, b: Any, c: Any, margin: Any) -> Any:
    """From distances to a, b and c: a bound from above, or with a negative margin from below."""
    half, zero = np.float32(0.5), np.float32(0)
    near_b = max(np.float32(1) - half * (b - margin), zero)
    near_c = max(np.float32(1) - half * (c - margin), zero)
    near_a = max(np.float32(1) - half * (a + margin), zero)
    return near_b * near_c / (near_a + np.float32(MUL_EPSILON))


@inlined
def _direction_bound(offset: Any, c: Any, ratio: Any, along_c: Any, margin: Any) -> Any:
    """As `_mul_bound`, from distances to the offset and to c, and `ratio` = |r(w)| / |r(c)|."""
    one = np.float32(1)
    along = ratio * (one - offset + margin) - along_c
    c = c - margin if along > 0 else c + margin
    squared = (ratio - one) * (ratio - one) + np.float32(2) * ratio * c
    return along / np.sqrt(max(squared, np.float32(1e-12)))


@inlined
def _bound(formula: int, estimates: Array, at: int, ratio: Any, along_c: Any, margin: Any) -> Any:
    if formula == MUL:
        return _mul_bound(estimates[0, at], estimates[1, at], estimates[2, at], margin)
    return _direction_bound(estimates[0, at], estimates[1, at], ratio, along_c, margin)


@entry_point
def shortlist(
    tables: Tables, scratch: Scratch, allowed: AllowedRows, k: int, formula: int, lengths: Array
) -> int:
    """List in `scratch.listed` every row that may be among an analogy's k best; give their number.

    The inputs are a, b and c. The vectors are theirs for MUL, and the offset and c for DIRECTION.
    A row stays if its bound from above reaches the kth best bound from below.
    """
    vectors, estimates, inputs = scratch.vectors, scratch.estimates, scratch.inputs[:3]
    queries = (
        prepare(tables, vectors[0], scratch.multipliers[0]),
        prepare(tables, vectors[1], scratch.multipliers[1]),
        prepare(tables, vectors[2], scratch.multipliers[2]),
    )
    margin = np.float32(0)
    for query in queries:
        margin = max(margin, most_error(query, tables.error, np.float32(2)))
    along_c, per_length = dot(vectors[0], vectors[1]), 1 / lengths[inputs[2]]
    listed, best, size = scratch.listed, scratch.best, allowed_count(allowed)
    count, kept, floor, ratio = 0, 0, np.float32(-np.inf), np.float32(1)
    for start in range(0, size, estimates.shape[1]):
        block = min(estimates.shape[1], size - start)
        for which in range(3 if formula == MUL else 2):
            estimate_block(tables, queries[which], allowed, start, estimates[which][:block])
        for at in range(block):
            row = allowed_row(allowed, start + at)
            if formula == DIRECTION:
                ratio = np.float32(min(lengths[row] * per_length, 1e15))
            most = _bound(formula, estimates, at, ratio, along_c, margin)
            if most < floor or is_left_out(allowed, inputs, row):
                continue
            if count == len(listed):
                return GAVE_UP
            listed[count] = key_of(most, row)
            count += 1
            least = _bound(formula, estimates, at, ratio, along_c, -margin)
            # A copy of c has no direction from it, and no score, so it must not raise the floor.
            if formula == MUL or estimates[1, at] > margin:
                kept = keep(best, kept, k, key_of(-least, row))
                floor = -cost_of(~best[0]) if kept == k else floor
    chosen = 0
    for at in range(count):
        is_contender = not cost_of(listed[at]) < floor
        listed[chosen] = row_of(listed[at])
        chosen += is_contender
    return chosen
