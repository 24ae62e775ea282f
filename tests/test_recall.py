"""Recall against numpy, with no stored lists, for every shape of query on awkward data."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import pytest

from nearword.client import Client
from nearword.index import Index
from nearword.index_builder import build
from tests.oracle import Oracle, sample, unit
from tests.processes import Server

SIZE = 22_000  # an index of up to 20,000 words is exact
GOAL = 0.99
WORDS = np.array([f"w{row}" for row in range(SIZE)], object)
ROUNDING = 5e-7
"""Cosines closer than this are a tie in float32."""


def clustered(rng):
    return sample(SIZE, 48)[1]


def duplicates(rng):
    """A quarter are copies of one vector, and half are in groups of about eight copies."""
    sources = np.arange(SIZE)
    sources[: SIZE // 4] = 0
    sources[SIZE // 2 :] = SIZE // 2 + rng.integers(SIZE // 16, size=SIZE // 2)
    return sample(SIZE, 32)[1][rng.permutation(sources)]


def islands(rng):
    centres = rng.standard_normal((60, 32))
    return centres[rng.integers(60, size=SIZE)] + 0.02 * rng.standard_normal((SIZE, 32))


def common_offset(rng):
    return unit(sample(SIZE, 48)[1]) + 8 * unit(rng.standard_normal(48))


def two_dimensions(rng):
    return rng.standard_normal((SIZE, 2))


def many_dimensions(rng):
    return sample(SIZE, 1024)[1]


class Data(NamedTuple):
    oracle: Oracle
    folder: Path
    index: Index
    client: Client


@pytest.fixture(
    scope="module",
    params=[clustered, duplicates, islands, common_offset, two_dimensions, many_dimensions],
)
def data(request, tmp_path_factory):
    vectors = request.param(np.random.default_rng(1)).astype(np.float32)
    folder = tmp_path_factory.mktemp("recall")
    assert build((WORDS, vectors), folder, recall=GOAL, stored_lists=0).stored_lists == 0
    with Server(folder) as server, Client(server.address, timeout=120) as client:
        yield Data(Oracle(WORDS, vectors), folder, Index.open(folder), client)


class Queries(NamedTuple):
    """Calls of one method, and for each a row of every word's true score."""

    method: str
    arguments: list[tuple]
    scores: np.ndarray
    """Minus infinity for the words that may not be returned."""
    error: np.ndarray | float
    """How far float32 arithmetic can move a score."""


def any_rows(rng, *shape):
    return rng.integers(SIZE, size=shape)


def common_rows(rng, *shape):
    return (SIZE ** rng.random(shape)).astype(int) - 1


def without_inputs(scores, rows):
    np.put_along_axis(scores, rows, -np.inf, axis=1)
    return scores


def weighted(oracle, method, rows, weights, arguments=tuple):
    """Queries by a weighted sum of each line of `rows`, but for sums that all but cancel."""
    sums = np.einsum("w,qwd->qd", weights, oracle.unit[rows])
    share = np.linalg.norm(sums, axis=1, keepdims=True) / len(weights)
    kept = share[:, 0] > 0.005
    scores = without_inputs(unit(sums[kept]) @ oracle.unit.T, rows[kept])
    calls = list(map(arguments, WORDS[rows[kept]].tolist()))
    return Queries(method, calls, scores, ROUNDING + 1e-7 / share[kept])


def word(oracle, rng, count):
    rows = np.vstack([common_rows(rng, count // 2, 1), any_rows(rng, count // 2, 1)])
    return weighted(oracle, "neighbours", rows, [1])


def sums(oracle, rng, count, positive, negative=0):
    rows, weights = any_rows(rng, count, positive + negative), [1] * positive + [-1] * negative
    return weighted(oracle, "most_similar", rows, weights, lambda w: (w[:positive], w[positive:]))


def mixed_analogy(oracle, rng, count):
    """Each of a, b and c is a common word or any word."""
    is_common = rng.random((count, 3)) < 0.4
    rows = np.where(is_common, common_rows(rng, count, 3), any_rows(rng, count, 3))
    return weighted(oracle, "analogy", rows, [-1, 1, 1])


def related_analogy(oracle, rng, count):
    """As in real questions, b is near a."""
    a, c = common_rows(rng, count), any_rows(rng, count)
    b = np.argpartition(oracle.unit[a] @ oracle.unit.T, -10, axis=1)[:, -10]
    return weighted(oracle, "analogy", np.column_stack([a, b, c]), [-1, 1, 1])


def bare_vector(oracle, rng, count, near_a_word):
    vectors = unit(rng.standard_normal((count, oracle.unit.shape[1])))
    if near_a_word:
        vectors = unit(oracle.unit[any_rows(rng, count)] + 0.1 * vectors)
    return Queries("search", [(v,) for v in vectors], vectors @ oracle.unit.T, ROUNDING)


def multiplicative(oracle, rng, count):
    rows = any_rows(rng, count, 3)
    a, b, c = ((1 + oracle.unit[column] @ oracle.unit.T) / 2 for column in rows.T)
    scores = b * c / (a + 1e-6)
    highest = (b + ROUNDING) * (c + ROUNDING) / (np.maximum(a - ROUNDING, 0) + 1e-6)
    lowest = (b - ROUNDING) * (c - ROUNDING) / (a + ROUNDING + 1e-6)
    error = np.maximum(highest - scores, scores - lowest)
    return Queries("analogy", WORDS[rows].tolist(), without_inputs(scores, rows), error)


def directional(oracle, rng, count):
    rows, raw = any_rows(rng, count, 3), oracle.raw
    rows = rows[(raw[rows[:, 0]] != raw[rows[:, 1]]).any(axis=1)]
    a, b, c = raw[rows.T]
    length = partial(np.linalg.norm, axis=1, keepdims=True)
    lengths = length(raw).T
    distances = np.sqrt(np.maximum(lengths**2 + length(c) ** 2 - 2 * c @ raw.T, 1e-30))
    offsets = unit(b - a)
    scores = (offsets @ raw.T - (offsets * c).sum(axis=1, keepdims=True)) / distances
    is_copy_of_c = distances < 1e-6 * length(c)  # there is no direction from c to it
    scores[is_copy_of_c] = -np.inf
    # A difference of two close vectors magnifies their rounding.
    gain = (lengths + length(c)) / distances + (length(a) + length(b)) / length(b - a)
    error = np.where(is_copy_of_c, 0, 1e-5 + ROUNDING * gain)
    return Queries("analogy", WORDS[rows].tolist(), without_inputs(scores, rows), error)


def no_filter(queries, rng):
    return {}


def exclude_nearest(queries, rng):
    rows = np.unique(np.argpartition(queries.scores, -30, axis=1)[:, -30:])
    queries.scores[:, rows] = -np.inf
    return {"exclude": WORDS[rows].tolist()}


def among(queries, rng, share):
    allowed = rng.random(SIZE) < share
    queries.scores[:, ~allowed] = -np.inf
    return {"among": WORDS[allowed].tolist()}


def within_first(queries, rng, count):
    queries.scores[:, count:] = -np.inf
    return {"within_first": count}


def recalls(data, queries, k, **options):
    """The recall by each way of asking. A word that ties with the kth best counts as found."""
    answers = {}
    for name, words in (("Index", data.index), ("Client", data.client)):
        ask = getattr(words, queries.method)
        answers[name] = [ask(*arguments, k=k, **options) for arguments in queries.arguments]
        if ask_many := getattr(words, f"{queries.method}_many", None):
            items = [each[0] if len(each) == 1 else each for each in queries.arguments]
            answers[f"{name}, batch"] = ask_many(items, k=k, **options)

    kth_best = np.partition(queries.scores - queries.error, -k, axis=1)[:, [-k]]
    errors = np.broadcast_to(queries.error, queries.scores.shape)
    found = {}
    for name, rankings in answers.items():
        assert {len(dict(ranking)) for ranking in rankings} == {k}, name
        rows = np.array([[data.oracle.row[word] for word, _ in ranking] for ranking in rankings])
        scores = np.array([[score for _, score in ranking] for ranking in rankings])
        true, error = (np.take_along_axis(each, rows, axis=1) for each in (queries.scores, errors))
        assert np.isfinite(true).all(), f"{name} gave an input or a word that was filtered out"
        assert (np.abs(scores - true) <= error + 1e-5).all(), f"{name} gave a wrong score"
        assert (np.diff(scores) <= 0).all(), f"{name} gave a ranking out of order"
        found[name] = float(np.mean(true + error >= kth_best))
    return found


SHAPES = {
    "word": word,
    "sum of 3": partial(sums, positive=3),
    "sum of 5": partial(sums, positive=5),
    "difference": partial(sums, positive=1, negative=1),
    "negative alone": partial(sums, positive=0, negative=1),
    "mixed analogy": mixed_analogy,
    "related analogy": related_analogy,
    "vector near a word": partial(bare_vector, near_a_word=True),
    "random vector": partial(bare_vector, near_a_word=False),
}
FILTERS = {
    "exclude the nearest": exclude_nearest,
    "among a half": partial(among, share=0.5),
    "among a fiftieth": partial(among, share=0.02),
    "within most": partial(within_first, count=15_000),
    "within few": partial(within_first, count=1500),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_recall_of_each_shape(data, rng, shape):
    found = recalls(data, SHAPES[shape](data.oracle, rng, 300), 10)
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize("shape", ["word", "mixed analogy"])
@pytest.mark.parametrize(("k", "count"), [(1, 200), (11, 100), (100, 30), (1000, 8)])
def test_recall_at_each_k(data, rng, shape, k, count):
    found = recalls(data, SHAPES[shape](data.oracle, rng, count), k)
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize("shape", ["word", "mixed analogy"])
@pytest.mark.parametrize("name", FILTERS)
def test_recall_under_each_filter(data, rng, shape, name):
    queries = SHAPES[shape](data.oracle, rng, 30 if name == "among a half" else 50)
    found = recalls(data, queries, 10, **FILTERS[name](queries, rng))
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        pytest.param(word, {"exact": True}, id="exact word"),
        pytest.param(mixed_analogy, {"exact": True}, id="exact analogy"),
        pytest.param(SHAPES["difference"], {"exact": True}, id="exact difference"),
        pytest.param(SHAPES["random vector"], {"exact": True}, id="exact vector"),
        pytest.param(multiplicative, {"method": "mul"}, id="mul"),
        pytest.param(directional, {"method": "direction"}, id="direction"),
    ],
)
def test_scans_miss_nothing(data, rng, shape, options):
    for k, count, narrow in ((10, 16, no_filter), (300, 4, FILTERS["within most"])):
        queries = shape(data.oracle, rng, count)
        found = recalls(data, queries, k, **options, **narrow(queries, rng))
        assert min(found.values()) == 1, found


def test_rank(data, rng):
    units = data.oracle.unit
    for a, place in zip(any_rows(rng, 20), common_rows(rng, 20), strict=True):
        scores = units @ units[a]
        scores[a] = -np.inf
        b = np.argpartition(-scores, place)[place]
        near = np.flatnonzero(np.abs(scores - scores[b]) <= ROUNDING)
        # Rounding may put these on either side of b, but a copy of b is never strictly closer.
        unsure = (units[near] != units[b]).any(axis=1).sum()
        best = 1 + (scores > scores[b] + ROUNDING).sum()
        for words in (data.index, data.client):
            assert best <= words.rank(WORDS[a], WORDS[b]) <= best + unsure


def test_faiss_can_search_its_file_by_itself(tmp_path, rng):
    vectors = clustered(rng)
    assert build((WORDS, vectors), tmp_path, stored_lists=0).kind == "approximate"
    (path,) = tmp_path.glob("version-*/search.faiss")
    index, units = faiss.read_index(str(path)), unit(vectors)
    assert (index.ntotal, index.metric_type) == (SIZE, faiss.METRIC_INNER_PRODUCT)
    queries = units[any_rows(rng, 200)]
    scores, (_, rows) = queries @ units.T, index.search(queries, 10)
    tenth_best = np.partition(scores, -10, axis=1)[:, [-10]]
    assert np.mean((rows >= 0) & (np.take_along_axis(scores, rows, axis=1) >= tenth_best)) >= 0.9
