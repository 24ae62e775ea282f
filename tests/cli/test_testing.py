"""What helps users test and distribute their own code."""

import asyncio
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from nearword import testing
from nearword.client import AsyncClient, Client
from nearword.errors import BuildError, InvalidIndexError
from nearword.index import Index
from nearword.index_builder import build

VECTORS = {"cat": [1, 0], "dog": [1, 1]}


def similarity(source):
    with testing.serve(source) as address, Client(address) as words:
        return words.similarity("cat", "dog")


def test_each_kind_of_source_from_other_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARWORD_TOKEN", "meant-for-production")
    (tmp_path / "vectors.txt").write_text("cat 1 0\ndog 1 1\n")
    build(VECTORS, tmp_path / "index")
    before = set(psutil.Process().children())
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(similarity, [VECTORS, tmp_path / "vectors.txt", tmp_path / "index"]))
    assert found == pytest.approx([0.5**0.5] * 3)
    assert set(psutil.Process().children()) <= before


def test_under_asyncio():
    async def ask():
        with testing.serve(VECTORS) as address:
            async with AsyncClient(address) as words:
                return await words.neighbours("cat")

    assert asyncio.run(ask())[0].word == "dog"


def test_a_bad_source(tmp_path):
    with pytest.raises(BuildError), testing.serve(tmp_path / "absent"):
        pass


def test_an_index_is_pickled_by_path_and_keeps_its_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build(VECTORS, "index")
    with Index.open("index") as index:
        data = pickle.dumps(index)
        build({"cat": [1, 0], "dog": [0, 1]}, "index")
        monkeypatch.chdir("/")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(index.similarity, ("cat", "dog")) == pytest.approx(0.5**0.5)
    assert len(data) < 500
    del index
    build(VECTORS, tmp_path / "index", keep=2)
    with pytest.raises(InvalidIndexError):
        pickle.loads(data)
