"""The sparse, symmetric matrix of which words occur near which, and what is made of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearword.errors import missing_extra
from nearword.index.arrays import Floats, Rows
from nearword.index.parallel import limited_threads
from nearword.index_builder.progress import progress
from nearword.index_builder.training.corpus import BREAK, Corpus

# Word pairs counted at a time, which bounds memory.
_PAIRS_PER_STEP = 2**24
# Up to this many words, the matrix is small enough to decompose whole.
_SMALL_MATRIX = 1500


class Cells(NamedTuple):
    """The cells that are not zero."""

    size: int
    rows: Rows
    columns: Rows
    values: Floats


def count_pairs(corpus: Corpus, kept: Sequence[int], window: int) -> Cells:
    """Row and column i stand for word `kept[i]`. A word that is not kept still takes its place."""
    size, step = len(kept), _PAIRS_PER_STEP // window
    places = np.full(len(corpus.words), -1)
    places[kept] = np.arange(size)
    keys: Rows = np.empty(0, np.int64)
    counts: Floats = np.empty(0)
    with progress("Counting", len(corpus.tokens)) as bar:
        for start in range(0, len(corpus.tokens), step):
            tokens = corpus.tokens[start : start + step + window]
            words, sentences = places[tokens], np.cumsum(tokens == BREAK)
            pairs = []
            for gap in range(1, window + 1):
                left, right = words[:-gap][:step], words[gap:][:step]
                low, high = np.minimum(left, right), np.maximum(left, right)
                near = (low >= 0) & (sentences[:-gap][:step] == sentences[gap:][:step])
                pairs.append((low * size + high)[near])
            keys, counts = _added(keys, counts, np.concatenate(pairs))
            bar.update(len(tokens[:step]))
    low, high = (part.astype(np.int32) for part in np.divmod(keys, max(size, 1)))
    counts[low == high] *= 2  # each of the two sees the other
    mirrored = low != high
    rows, columns = np.concatenate([low, high[mirrored]]), np.concatenate([high, low[mirrored]])
    return Cells(size, rows, columns, np.concatenate([counts, counts[mirrored]]))


def _added(keys: Rows, counts: Floats, pairs: Rows) -> tuple[Rows, Floats]:
    """Sorted keys and their counts, with these pairs counted in."""
    new_keys, new_counts = np.unique(pairs, return_counts=True)
    at = keys.searchsorted(new_keys)
    seen = keys.searchsorted(new_keys, "right") > at
    counts[at[seen]] += new_counts[seen]
    at, new_keys, new_counts = at[~seen], new_keys[~seen], new_counts[~seen]
    return np.insert(keys, at, new_keys), np.insert(counts, at, new_counts)


def ppmi(cells: Cells) -> Cells:
    """max(0, log(p(a, b) / (p(a)·p(b))))."""
    size, rows, columns, counts = cells
    totals = np.bincount(rows, counts, size)
    ratios = counts * totals.sum() / (totals[rows] * totals[columns])
    kept = ratios > 1
    return Cells(size, rows[kept], columns[kept], np.log(ratios[kept]))


def dense(cells: Cells) -> Floats:
    matrix = np.zeros((cells.size, cells.size), np.float32)
    matrix[cells.rows, cells.columns] = cells.values
    return matrix


def reduced(cells: Cells, dimension: int) -> Floats:
    """U·S of the truncated SVD. For a symmetric matrix, that is its largest eigenpairs."""
    if cells.size <= max(_SMALL_MATRIX, 2 * dimension):
        values, vectors = np.linalg.eigh(dense(cells))
    else:
        with missing_extra("train"):
            from scipy.sparse import csr_array
            from scipy.sparse.linalg import eigsh
        data = cells.values.astype(np.float32), (cells.rows, cells.columns)
        start = np.random.default_rng(0).standard_normal(cells.size, np.float32)
        sparse = csr_array(data, shape=(cells.size, cells.size))
        with limited_threads():  # SciPy has just loaded a BLAS of its own
            values, vectors = eigsh(sparse, dimension, v0=start, tol=1e-4)
    largest = np.argsort(-np.abs(values))[:dimension]
    rows: Floats = vectors[:, largest] * np.abs(values[largest])
    return rows
