"""Has FAISS build the graph, and writes it into a version."""

import os
from functools import partial

import faiss
import numpy as np

from nearword.index import parallel
from nearword.index.arrays import Rows
from nearword.index.search import graph
from nearword.index_builder.writer import Writer

# FAISS's default lets the lists of one round of partitioning take gigabytes. This lower limit is a
# judgement.
_POINTS_PER_WAVE = 2**24
_FAISS_BEAM_WIDTH = 256  # only for programs that search the file with FAISS itself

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

    built = faiss.rev_swig_ptr(index.pipnn.graph.data(), size * graph.DEGREE)
    content = writer.so_far().files[graph.FAISS_FILE]
    offset = content.find(built.data)
    links = graph.mapped_links(content, offset, size)
    copies = _copies(faiss.vector_to_array(index.pipnn.next_copy))
    if len(copies):
        writer.append(graph.COPIES_FILE, copies)
    return graph.Graph(links, copies, offset, faiss.__version__)


def _copies(next_copy: Rows) -> Rows:
    """Beside each row's next copy, the first row of its chain."""
    first = np.arange(len(next_copy), dtype=np.int32)
    for row in np.flatnonzero(next_copy >= 0).tolist():  # a chain runs upwards
        first[next_copy[row]] = first[row]
    return np.stack([first, next_copy], axis=1)
