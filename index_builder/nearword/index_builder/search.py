"""Chooses what makes rankings fast for one set of vectors, and adds it to a version."""

import logging
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Literal

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Floats, Rows
from nearword.index.parallel import ordered_map
from nearword.index.search import graph, stored_lists
from nearword.index.search.selection import Queries
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index_builder import workloads
from nearword.index_builder.progress import progress
from nearword.index_builder.writer import Writer

EXACT_UP_TO = 20_000
"""Up to this many words, a scan is about as fast as a walk."""
# More lists answer more queries, and take longer to build.
DEFAULT_STORED_LISTS = 20_000

# The commonest words are asked for most, so their lists are exact, up to this many multiplications:
# enough for 20,000 of the 400,000 words of GloVe 6B at 300 dimensions.
_EXACT_LISTS_WORK = 2.4e12

log = logging.getLogger("nearword")

Lists = Iterator[tuple[Rows, Floats]]
"""The neighbours and scores of some rows, a block of rows at a time."""


def add_search(writer: Writer, goal: float, lists: int | Literal["all"] | None) -> None:
    size = len(writer.unit)
    wanted = DEFAULT_STORED_LISTS if lists is None else lists
    rows = workloads.commonest_first(writer.so_far())[: size if wanted == "all" else wanted]
    walked_lists = _add_graph(writer, goal) if size > EXACT_UP_TO and goal < 1 else None
    if len(rows) and size > 1:
        found = _exact_lists(writer, rows)
        if walked_lists:
            exact = min(DEFAULT_STORED_LISTS, int(_EXACT_LISTS_WORK / writer.unit.size))
            found = chain(_exact_lists(writer, rows[:exact]), walked_lists(rows[exact:]))
        _store_lists(writer, rows, found)


def _store_lists(writer: Writer, owners: Rows, lists: Lists) -> None:
    """Write the lists of these rows, in the order of the vocabulary."""
    size, count, done = len(writer.unit), len(owners), 0
    places = np.full(size, -1, np.int32)
    places[np.sort(owners)] = np.arange(count)
    shape = count, min(storage.LIST_LENGTH, size - 1)
    rows, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
    with progress("Neighbour lists", count) as bar:
        for found, their_scores in lists:
            block = places[owners[done : done + len(found)]]
            rows[block], scores[block] = found, their_scores
            done += len(found)
            bar.update(len(found))
    if owners.max() < count:
        writer.append(storage.LIST_ROWS, rows)
        writer.append(storage.LIST_SCORES, scores)
        writer.manifest.stored_lists = count
    else:
        writer.append(stored_lists.PLACES, places)
        writer.append(stored_lists.ROWS, rows)
        writer.append(stored_lists.SCORES, scores)
        writer.manifest.common_lists = count


def _add_graph(writer: Writer, goal: float) -> Callable[[Rows], Lists] | None:
    """Build and tune the graph. Gives the way to find neighbour lists with it, if it is kept."""
    # FAISS and numba are slow to import, and a small build needs neither.
    from nearword.index.search.searcher import Searcher
    from nearword.index_builder import linking, signing, tuning

    unit, manifest = writer.unit, writer.manifest
    structure = linking.add_graph(writer)
    structure.sign_scan = signing.add_signs(writer, goal)
    written = writer.so_far()
    searcher = Searcher(written, Vocabulary(written), structure)
    tuning.tune_graph(writer, searcher, structure, goal)
    if not structure.tuned:
        log.warning("no approximate search reached a recall of %s, so the index is exact", goal)
        for name in (graph.FAISS_FILE, graph.COPIES_FILE, *signing.FILES):
            writer.remove(name)
        return None
    structure.describe(manifest)

    k, limit = storage.LIST_LENGTH, searcher.visit_limit(len(unit))
    usual = structure.parameters("word", k, len(unit), limit)
    if usual is graph.SCAN:
        return None

    def search(rows: Rows) -> tuple[Rows, Floats]:
        found, scores = np.empty((len(rows), k), np.int32), np.empty((len(rows), k), np.float32)
        left = np.arange(len(rows))
        for parameters in (usual, graph.SCAN):
            queries = Queries(rows[left, None], (1.0,))
            answers = searcher.many(queries, searcher.everything, parameters, k)
            found[left], scores[left] = answers.rows, answers.scores
            left = left[answers.counts < 0]
        return found, scores

    return lambda rows: ordered_map(search, _blocks(rows, searcher.queries_per_call(k)))


def _exact_lists(writer: Writer, rows: Rows) -> Lists:
    unit, k = writer.unit, min(storage.LIST_LENGTH, len(writer.unit) - 1)
    for block in _blocks(rows, 1024):
        yield workloads.exact_search(unit, writer.lengths, unit[block], block[:, None], k)


def _blocks(rows: Rows, size: int) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
