import asyncio
import csv
from contextlib import ExitStack, contextmanager

import hypothesis
import numpy as np
import pandas
import pytest
from gensim.models import KeyedVectors

from dev import datasets
from nearword.client import AsyncClient, Client
from nearword.index import Index
from nearword.index_builder import build
from tests.helpers.http_client import json_client
from tests.helpers.oracle import Oracle, sample
from tests.helpers.processes import Server

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

SPECIAL_WORDS = [
    *("apple", "Apple", "café", "italy", "mother-in-law", "new york", "кошка", "$x^$", "c++"),
    *("\x1b[31mred", "\x85", "a\0b", '"', "é" * 500),
]


# The order in which workers take the tests. The rest are short, so the workers end together.
LONGEST_FIRST = (
    "glove",
    *("tests/index/search/", "tests/project/", "tests/docs/", "tests/server/", "tests/client/"),
    "tests/index_builder/test_search.py",
)


def group_of(item):
    """The tests of a group share a worker, so that their costly fixtures are built once."""
    return "glove" if "glove_folder" in item.fixturenames else item.nodeid.partition("::")[0]


def pytest_make_parametrize_id(val, argname):
    """The workers must agree on every test's name, and an archive's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: [not group_of(item).startswith(each) for each in LONGEST_FIRST])


class Awaited:
    """An AsyncClient behind blocking methods, so that one suite covers it too."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self._client, name)(*args, **kwargs))


@contextmanager
def interface(kind, folder, server):
    if kind == "Index":
        yield Index.open(folder)
    elif kind == "HTTP":
        with json_client(server) as client:
            yield client
    else:
        address = (
            f"http://{server.started['http_address']}" if "Connect" in kind else server.address
        )
        client = Awaited(AsyncClient(address)) if "Async" in kind else Client(address)
        yield client
        client.close()


@pytest.fixture(scope="session")
def oracle():
    words, vectors = sample(3000, 24)
    return Oracle(words[: -len(SPECIAL_WORDS)] + SPECIAL_WORDS, vectors)


@pytest.fixture(scope="session")
def folder(oracle, tmp_path_factory):
    path = tmp_path_factory.mktemp("small")
    build((oracle.words, oracle.raw), path)
    return path


@pytest.fixture(scope="session")
def server(folder):
    with Server(folder, "--http-address", "127.0.0.1:0") as running:
        yield running


@pytest.fixture(
    scope="session", params=["Index", "Client", "AsyncClient", "HTTP", "Connect", "AsyncConnect"]
)
def words(request, folder, server):
    with interface(request.param, folder, server) as opened:
        yield opened


@pytest.fixture
def serve():
    """Starts servers that stop when the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(Server(*args, **kwargs))


@pytest.fixture(scope="session")
def slow_folder(tmp_path_factory):
    """Large enough that a scan goes to a thread, and that a batch of scans takes seconds."""
    path = tmp_path_factory.mktemp("slow")
    build(sample(100_000, 128), path, exact=True)
    return path


@pytest.fixture(scope="session")
def glove_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("glove")
    build(datasets.glove(), path)
    return path


@pytest.fixture(scope="session")
def glove_server(glove_folder):
    with Server(glove_folder) as running:
        yield running


@pytest.fixture(scope="session")
def glove(glove_server):
    with Client(glove_server.address, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def gensim():
    """pandas reads the text, since gensim's own reader is far slower."""
    table = pandas.read_csv(
        datasets.glove(), sep=" ", header=None, index_col=0, quoting=csv.QUOTE_NONE, na_filter=False
    )
    vectors = KeyedVectors(table.shape[1])
    vectors.add_vectors(table.index.tolist(), table.to_numpy(np.float32))
    return vectors


@pytest.fixture
def rng():
    return np.random.default_rng(7)
