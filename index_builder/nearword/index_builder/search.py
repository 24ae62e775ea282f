"""Chooses what makes rankings fast for one set of vectors, and adds it to a version."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Literal

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from nearword.index import storage
from nearword.index.arrays import Floats, Rows
from nearword.index.clusters import Clusters
from nearword.index_builder import workloads
from nearword.index_builder.clustering import build_clusters
from nearword.index_builder.parallel import ordered_map
from nearword.index_builder.progress import progress
from nearword.index_builder.tuning import Tuner
from nearword.index_builder.writer import Writer

SMALL_VOCABULARY = 20_000
"""Up to this many words, a scan is about as fast as a search."""

# The default work for stored lists, in bytes of codes scanned: one or two minutes on two cores.
_LIST_BUDGET = 5e12
# BLAS multiplies this many bytes of vectors in the time that fast-scan takes for a byte of codes.
_BLAS_ADVANTAGE = 6

log = logging.getLogger("nearword")

Wanted = int | Literal["all"] | None
Search = Callable[[Floats], tuple[Rows, Floats]]


def add_search(writer: Writer, goal: float, stored_lists: Wanted) -> None:
    if len(writer.unit) > SMALL_VOCABULARY and goal < 1:
        if _add_clusters(writer, goal, stored_lists):
            return
        log.warning("no approximate search reached a recall of %s, so the index is exact", goal)
    search = partial(workloads.exact_search, writer.unit, writer.lengths, k=storage.LIST_LENGTH + 1)
    count = _how_many(stored_lists, len(writer.unit), writer.unit.nbytes / _BLAS_ADVANTAGE)
    _add_lists(writer, search, np.arange(count))


def _add_clusters(writer: Writer, goal: float, stored_lists: Wanted) -> bool:
    unit, manifest, rng = writer.unit, writer.manifest, np.random.default_rng(0)
    index, factory, assigned = build_clusters(unit, rng)
    clusters = Clusters(index, unit)
    tuner = Tuner(clusters, assigned, workloads.samples(unit, writer.lengths, rng))
    shallow = tuner.tune(storage.LIST_LENGTH, goal)
    lists = tuner.tune(storage.LIST_LENGTH, goal, workloads.WORD_WORKLOADS, adaptive=False)
    if shallow is None or lists is None:
        return False
    deep = tuner.tune(workloads.DEPTH, goal)

    faiss.write_index(index, faiss.PyCallbackIOWriter(partial(writer.append, storage.SEARCH)))
    manifest.factory, manifest.faiss_version = factory, faiss.__version__
    manifest.settings = [tuned[0] for tuned in (shallow, deep) if tuned]
    setting, list_recall = lists
    # A word may be answered either way, so the lower figure is the one to promise.
    manifest.recall = {name: min(r, list_recall.get(name, 1)) for name, r in shallow[1].items()}

    count = _how_many(stored_lists, len(unit), setting.probes * clusters.bytes_per_cluster)
    _add_lists(
        writer,
        lambda queries: clusters.search_many(queries, setting, setting.candidates + 1),
        assigned[:count].argsort(),  # words of one cluster visit the same clusters, still in cache
    )
    return True


def _how_many(wanted: Wanted, size: int, work_per_word: float) -> int:
    if wanted is None:
        return min(size, int(_LIST_BUDGET / work_per_word))
    return size if wanted == "all" else min(size, wanted)


def _add_lists(writer: Writer, search: Search, order: Rows) -> None:
    """Store the neighbours of the first rows, working through them in this order."""
    length = min(storage.LIST_LENGTH, len(writer.unit) - 1)
    if not len(order) or not length:
        return
    list_rows = np.empty((len(order), length), np.int32)
    list_scores = np.empty((len(order), length), np.float32)

    def fill(start: int) -> int:
        faiss.omp_set_num_threads(1)  # for this thread only
        words = order[start : start + 512]
        found = workloads.without_inputs(*search(writer.unit[words]), words[:, None], length)
        list_rows[words], list_scores[words] = found
        return len(words)

    with threadpool_limits(1, "blas"), progress("Neighbour lists", len(order)) as bar:
        for done in ordered_map(fill, range(0, len(order), 512)):
            bar.update(done)
    writer.append(storage.LIST_ROWS, list_rows)
    writer.append(storage.LIST_SCORES, list_scores)
    writer.manifest.stored_lists = len(order)
