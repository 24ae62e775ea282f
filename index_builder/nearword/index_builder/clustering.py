"""Builds the FAISS index: clusters of unit vectors, each held as 4-bit codes for fast-scan.

The products run on numpy's BLAS. The one bundled with FAISS does not know recent CPUs, and
falls back to kernels three times slower on them.
"""

import math
from typing import Any

import faiss
import numpy as np

from nearword.index.arrays import Floats, Rows, normalised
from nearword.index_builder.progress import progress

_SAMPLE_PER_CLUSTER = 64
_ROUNDS = 10
_CODEBOOK_SAMPLE = 20_000
_ROWS_PER_STEP = 16_384


def build_clusters(unit: Floats, rng: np.random.Generator) -> tuple[Any, str, Rows]:
    """The index, its factory string, and the cluster of each row."""
    size, dimension = unit.shape
    count = 64 * round(1.6 * math.sqrt(size) / 64)
    # Two values to a code halve the scan, and only long vectors can spare the precision.
    codes = dimension // 2 if dimension >= 128 and dimension % 2 == 0 else dimension
    sample = unit[rng.choice(size, min(size, count * _SAMPLE_PER_CLUSTER), replace=False)]
    centroids = _k_means(sample, count, rng)

    sample = sample[:_CODEBOOK_SAMPLE]
    homes = centroids[_assign(sample, centroids)]
    # Shortened to where their members lie, centroids leave smaller residuals to encode.
    reach = np.einsum("ij,ij->i", sample, homes).mean()
    quantizer = faiss.IndexFlatIP(dimension)
    quantizer.add(centroids * reach)
    plain = faiss.IndexIVFPQ(quantizer, dimension, count, codes, 4, faiss.METRIC_INNER_PRODUCT)
    plain.pq.train(sample - homes * reach)
    plain.is_trained = True

    assigned = np.empty(size, np.int64)
    with progress("Indexing", size) as bar:
        for start in range(0, size, _ROWS_PER_STEP):
            block, part = unit[start : start + _ROWS_PER_STEP], assigned[start:]
            part[: len(block)] = _assign(block, centroids)
            plain.add_core(len(block), faiss.swig_ptr(block), None, faiss.swig_ptr(part))
            bar.update(len(block))
    index = faiss.IndexIVFPQFastScan(plain)
    faiss.add_to_referenced_objects(index, quantizer)  # the copy borrows it
    index.orig_invlists = None
    return index, f"IVF{count},PQ{codes}x4fsr", assigned


def _k_means(sample: Floats, count: int, rng: np.random.Generator) -> Floats:
    centroids = sample[:count].copy()
    with progress("Clustering", _ROUNDS, " rounds") as bar:
        for _ in range(_ROUNDS):
            assigned = _assign(sample, centroids)
            order = assigned.argsort()
            used, starts = np.unique(assigned[order], return_index=True)
            centroids = sample[rng.choice(len(sample), count)]  # an empty cluster starts again
            centroids[used] = normalised(np.add.reduceat(sample[order], starts))
            bar.update()
    return centroids


def _assign(vectors: Floats, centroids: Floats) -> Rows:
    starts = range(0, len(vectors), 1024)
    return np.concatenate([(vectors[at : at + 1024] @ centroids.T).argmax(1) for at in starts])
