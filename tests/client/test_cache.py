"""The cache and pickling, against real servers."""

import asyncio
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from nearword.client import AsyncClient, Client, cache, calls
from nearword.errors import ConfigurationError, InvalidQueryError, UnknownIndexError
from nearword.index import Index
from nearword.index_builder import build
from tests.client.conftest import HTTP
from tests.helpers.oracle import sample
from tests.helpers.processes import wait_for


@pytest.fixture
def clock(monkeypatch):
    """The cache's time, which moves only when a test moves it."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(cache, "time", clock)
    confirm = cache.Cache.confirm
    monkeypatch.setattr(cache.Cache, "confirm", lambda *args: confirm(*args[:-1], clock.now))
    return clock


@pytest.fixture
def sent(monkeypatch, clock):
    methods, start = [], calls.Calls._request

    def counted(self, method, *args):
        methods.append(method)
        return start(self, method, *args)

    monkeypatch.setattr(calls.Calls, "_request", counted)
    return methods


@pytest.fixture
def client(connect, address):
    return connect(address, cache=3)


def test_callers_cannot_change_what_is_cached(client, sent):
    for ask, spoil in [
        (lambda: client.neighbours("apple"), list.clear),
        (lambda: client.vectors(["apple"]), lambda array: array.fill(0)),
        (lambda: client.neighbours_many(["apple"]), lambda lists: lists[0].clear()),
    ]:
        first = ask()
        expected = pickle.loads(pickle.dumps(first))
        spoil(first)
        spoil(ask())
        assert np.array_equal(ask(), expected)
    assert len(sent) == 3
    with pytest.raises(AttributeError):
        client.neighbours("apple")[0].score = 0


def test_one_reply_confirms_every_entry_for_a_second(client, sent, clock):
    for now, count in [(100, 2), (100.9, 2), (101, 3)]:
        clock.now = now
        client.neighbours("apple")
        client.neighbours("italy")
        assert len(sent) == count


def test_the_least_recently_used_answer_goes_first(client, sent):
    for k, count in [(1, 1), (2, 2), (3, 3), (1, 3), (4, 4), (1, 4), (2, 5)]:
        assert len(client.neighbours("apple", k)) == k
        assert len(sent) == count


def test_what_is_not_cached(client, sent):
    for _ in range(2):
        client.info()
        client.indexes()
        client.vectors(iter(["apple"]))
        client.neighbours_many(["no such word"])
        client.neighbours("apple", 2000)
    assert len(sent) == 10
    assert cache.Cache(3).slot("", "neighbours", ["word"], ("a",), {"among_set": "x"}) is None


def test_a_cached_answer_hides_no_error(address, clock):
    with Client(address, cache=10) as client:
        client.neighbours("apple", 2)
        with pytest.raises(InvalidQueryError):
            client.neighbours("apple", 2.0)
        with pytest.raises(UnknownIndexError):
            client.with_index("other").neighbours("apple", 2)
    with pytest.raises(ConfigurationError, match="closed"):
        client.neighbours("apple", 2)


def test_a_rebuild_shows(tmp_path, serve, way):
    words, vectors = sample(50, 4)
    build((words, vectors), tmp_path)
    with Client(way.address(serve(tmp_path, *HTTP, "--workers", "1")), cache=10) as client:
        old = client.vectors(words[:1])
        build((words, -vectors), tmp_path)
        wait_for(lambda: client.info().version == 2)
        assert np.allclose(client.vectors(words[:1]), -old)


@pytest.mark.parametrize("size", [-1, 1.5, "10", True])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ConfigurationError, match="cache"):
        Client(cache=size)


def test_a_pickle_keeps_the_arguments_of_a_view(address, sent):
    with Client(iter([address]), cache=5) as client:
        expected = client.neighbours("apple")
        data = pickle.dumps(client.with_timeout(7))
        other = pickle.dumps(client.with_index("other"))
    with pickle.loads(data) as copy:
        assert copy.neighbours("apple") == copy.neighbours("apple") == expected
        assert (len(sent), copy._calls.timeout) == (2, 7)
    with pickle.loads(other) as copy, pytest.raises(UnknownIndexError):
        copy.info()
    assert asyncio.run(pickle.loads(pickle.dumps(AsyncClient(address))).contains("apple"))


def test_a_token_is_pickled_only_if_asked():
    with pytest.raises(ConfigurationError, match="pickle_token"):
        pickle.dumps(Client(token="secret" * 6).with_timeout(1))
    assert b"secret" in pickle.dumps(Client(token="secret" * 6, pickle_token=True))


@pytest.mark.parametrize("port", ["{address}", "http://{http_address}"])
def test_other_counts_under_one_version_number_empty_the_cache(port, serve, tmp_path, clock):
    names, vectors = sample(50, 8)
    for folder, common in ("served", "w1"), ("new", "w2"):
        counts = "".join(f"{name} {10**6 if name == common else 1}\n" for name in names)
        (tmp_path / "counts.txt").write_text(counts)
        info = build((names, vectors), tmp_path / folder, counts=tmp_path / "counts.txt")
    expected = Index.open(tmp_path / "new").text_similarity("w1 w2", "w1")
    options = "--http-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"
    server = serve(tmp_path / "served", *options)
    with Client(port.format(**server.started), cache=9) as client:
        before = client.info()
        assert (before.version, before.fingerprint) == (info.version, info.fingerprint)
        assert client.text_similarity("w1 w2", "w1") != pytest.approx(expected, abs=0.1)
        shutil.copytree(tmp_path / "new", tmp_path / "served", dirs_exist_ok=True)
        assert wait_for(lambda: server.events("reloaded"))[0]["build_id"] == info.build_id
        clock.now += 2
        client.contains("w3")  # any reply tells the cache which index the server has
        assert client.text_similarity("w1 w2", "w1") == pytest.approx(expected)
    assert server.metric("nearword_index_build", build_id=info.build_id) == 1
    assert server.metric("nearword_index_build", build_id=before.build_id) == 0
