"""A row's distance from a query, 1 - cosine: true, or estimated from the row's 8-bit code."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.codes import CACHE_LINE
from nearword.index.search.kernels.compiling import inlined
from nearword.index.search.kernels.memory import own_term, prefetch
from nearword.index.search.kernels.tables import Tables
from nearword.index.search.scoring import CANCELLED

FAR = np.float32(4)  # beyond any distance, which is at most 2
_ROUNDING = 4e-7  # a few float32 steps near 1; times √dimension, it covers a dot product's error


class QuantisedQuery(NamedTuple):
    """A row's distance is about `base` + its own term - `scale` × (multipliers · code)."""

    multipliers: Array
    base: np.float32
    scale: np.float32
    noise: np.float32  # the most that rounding adds to the error of that estimate


@inlined
def dot(first: Array, second: Array) -> Any:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@inlined
def add_up(tables: Tables, inputs: Array, weights: Array, vector: Array) -> bool:
    """Make `vector` the direction of a weighted sum of rows. False if it has none."""
    for row in inputs:
        prefetch(tables.unit, row)
    for at in range(len(vector)):
        vector[at] = 0
    terms = 0.0
    for term in range(len(inputs)):
        unit, weight = tables.unit[inputs[term]], weights[term]
        terms += abs(weight)
        for at in range(len(vector)):
            vector[at] += weight * unit[at]
    length = math.sqrt(dot(vector, vector))
    for at in range(len(vector)):
        vector[at] *= np.float32(1 / length)
    return length > CANCELLED * terms


@inlined
def prepare(tables: Tables, vector: Array, multipliers: Array) -> QuantisedQuery:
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
    return QuantisedQuery(multipliers, base * np.float32(0.5), scale, np.float32(noise))


@inlined
def _product(code: Array, multipliers: Array, length: int) -> Any:
    total = np.int32(0)
    for at in range(length):  # the casts keep numba from widening to 64 bits, at half the speed
        total = np.int32(total + np.int32(np.int32(code[at]) * np.int32(multipliers[at])))
    return total


@inlined
def estimate(query: QuantisedQuery, code: Array) -> Any:
    if len(code) == CACHE_LINE:  # with a constant length, the loop becomes a few instructions
        total = _product(code, query.multipliers, CACHE_LINE)
    else:
        total = _product(code, query.multipliers, len(code) & -CACHE_LINE)
    return query.base + own_term(code) - query.scale * np.float32(total)


@inlined
def most_error(query: QuantisedQuery, error: float, distance: Any) -> Any:
    """The most that an estimate and a true distance differ by, given either of them.

    A code is within `error` of its vector, so their Euclidean distances from the query, each
    √(2 × distance), are within `error` of each other.
    """
    radius = np.sqrt(np.float32(2) * max(distance + query.noise, np.float32(0)))
    return np.float32(error) * (radius + np.float32(0.5 * error)) + query.noise
