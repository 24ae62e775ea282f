"""A FAISS that lays its graph out in another way fails the build, and never misleads it."""

import faiss
import numpy as np
import pytest

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index.search import graph
from nearword.index_builder import build, search
from tests.helpers.oracle import sample

SIZE = 5500
WRITE, READ, FACTORY = faiss.write_index, faiss.read_index, faiss.index_factory


def links_of(index):
    return faiss.rev_swig_ptr(index.pipnn.graph.data(), index.pipnn.graph.size())


def another_degree(dimension, _, metric):
    return FACTORY(dimension, f"PiPNN{graph.DEGREE // 2},SQ8", metric)


def writes_links_in_another_order(index, writer):
    links = links_of(index)
    links[:] = links[::-1].copy()
    WRITE(index, writer)
    links[:] = links[::-1].copy()


def reads_other_links(path, _):
    index = READ(path)
    links_of(index)[-graph.DEGREE] ^= 1
    return index


def reads_other_copies(path, _):
    index = READ(path)
    index.pipnn.next_copy.clear()
    return index


def chains_copies_downwards(index, writer):
    WRITE(index, writer)
    faiss.rev_swig_ptr(index.pipnn.next_copy.data(), SIZE)[1] = 0


def cannot_read(*_):
    raise RuntimeError("Index type not recognized")


@pytest.mark.parametrize(
    ("name", "fake", "reason"),
    [
        ("index_factory", another_degree, "links for each row"),
        ("write_index", writes_links_in_another_order, "does not hold the links"),
        ("write_index", chains_copies_downwards, "in row order"),
        ("read_index", reads_other_links, "other links"),
        ("read_index", reads_other_copies, "other copies"),
        ("read_index", cannot_read, "cannot read"),
    ],
)
def test_another_faiss_fails_the_build(monkeypatch, tmp_path, name, fake, reason):
    build((["old"], np.ones((1, 4))), tmp_path)
    words, vectors = sample(SIZE, 8)
    vectors[1] = vectors[0]
    monkeypatch.setattr(search, "EXACT_UP_TO", SIZE - 1)
    monkeypatch.setattr(faiss, name, fake)
    with pytest.raises(BuildError, match=f"with FAISS {faiss.__version__}: .*{reason}"):
        build((words, vectors), tmp_path, force=True)
    assert Index.open(tmp_path).vocabulary() == ["old"]
