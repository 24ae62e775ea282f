"""Has FAISS build the graph, and writes it into a version."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from nearword.errors import BuildError
from nearword.index import parallel
from nearword.index.arrays import Array, Rows
from nearword.index.search import graph
from nearword.index_builder.writer import Writer

# FAISS's default lets the lists of one round of partitioning take gigabytes.
_POINTS_PER_WAVE = 2**24
_FAISS_BEAM_WIDTH = 256  # only for programs that search the file with FAISS itself
_ROWS_PER_BLOCK = 2**14  # compared at a time, which bounds memory
_TESTED_FAISS = "1.16.1"

# OpenMP's threads do not survive a fork, and a child that waits for them hangs.
os.register_at_fork(after_in_child=partial(faiss.omp_set_num_threads, 1))


@parallel.limited_threads()
def add_graph(writer: Writer) -> graph.Graph:
    size, dimension = writer.unit.shape
    index = faiss.index_factory(dimension, graph.FACTORY, faiss.METRIC_INNER_PRODUCT)
    index.pipnn.partition_wave_budget = _POINTS_PER_WAVE
    index.pipnn.search_L = _FAISS_BEAM_WIDTH
    index.defer_build = True
    index.train(np.stack([writer.unit.min(axis=0), writer.unit.max(axis=0)]))
    index.add(writer.unit)
    writer.release_vectors()  # the graph is built from FAISS's own 8-bit copy
    index.build()
    faiss.write_index(index, faiss.PyCallbackIOWriter(partial(writer.append, graph.FAISS_FILE)))

    content = writer.so_far().files[graph.FAISS_FILE]
    offset = content.find(_links(index, size).data)
    if offset < 0:
        raise _unsupported("its file does not hold the links as its memory does")
    links, next_copy = graph.mapped_links(content, offset, size), _next_copy(index, size)
    del index  # so that the check adds nothing to the build's peak memory
    _check_against_faiss(writer.path / graph.FAISS_FILE, links, next_copy)
    copies = _copies(next_copy)
    if len(copies):
        writer.append(graph.COPIES_FILE, copies)
    return graph.Graph(links, copies, offset, faiss.__version__)


def _check_against_faiss(path: Path, links: Array, next_copy: Rows) -> None:
    """FAISS does not document its file's layout, so it must read the same graph there as we do."""
    try:
        index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)  # mapped, not copied
    except RuntimeError as error:
        raise _unsupported("it cannot read the file that it wrote") from error
    size = len(links)
    if not np.array_equal(_next_copy(index, size), next_copy):
        raise _unsupported("it reads other copies from its file than it wrote")
    theirs = _links(index, size)
    for start in range(0, size, _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        if not np.array_equal(links[block], theirs[block]):
            raise _unsupported("it reads other links from its file than nearword found there")
    if links.min() < -1 or links.max() >= size:
        raise _unsupported("its links are not row numbers")


def _links(index: Any, size: int) -> Array:
    """A view of FAISS's memory, which holds only while the index lives."""
    links: Array = faiss.rev_swig_ptr(index.pipnn.graph.data(), index.pipnn.graph.size())
    if links.dtype != np.dtype("<i4") or len(links) != size * graph.DEGREE:
        raise _unsupported(f"its graph is not {graph.DEGREE} 32-bit links for each row")
    return links.reshape(size, graph.DEGREE)


def _next_copy(index: Any, size: int) -> Rows:
    """For each row, a later one with the same vector, or -1. Empty if all vectors differ."""
    rows: Rows = faiss.vector_to_array(index.pipnn.next_copy)
    is_later = (rows > np.arange(len(rows))) & (rows < size)
    if len(rows) not in (0, size) or not np.all(is_later | (rows == -1)):
        raise _unsupported("it does not chain equal vectors in row order")
    return rows


def _unsupported(reason: str) -> BuildError:
    return BuildError(
        f"nearword cannot build a graph with FAISS {faiss.__version__}: {reason}. "
        f"Install faiss-cpu=={_TESTED_FAISS}, or build with --exact."
    )


def _copies(next_copy: Rows) -> Rows:
    """Beside each row's next copy, the first row of its chain."""
    first = np.arange(len(next_copy), dtype=np.int32)
    for row in np.flatnonzero(next_copy >= 0).tolist():  # a chain runs upwards
        first[next_copy[row]] = first[row]
    return np.stack([first, next_copy], axis=1)
