"""Recall against numpy, with no stored lists, for every shape of query on awkward data."""

from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import pytest

from nearword.client import Client
from nearword.index import Index
from nearword.index.search import ways
from nearword.index_builder import add_set, build
from tests.helpers.oracle import Oracle, sample, unit
from tests.helpers.processes import Server

SIZE = 22_000  # an index of up to 20,000 words is exact
GOAL = 0.99
MANY = 0.25  # the share of queries that must be walks; a walk may give up, and leave it to a scan
EXACT = {"islands", "two_dimensions"}
"""The data sets that at this size build an exact index, since no walk of them beats a scan."""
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
    """Enough for a code to be wider than a cache line."""
    return sample(SIZE, 130)[1]


def families(rng):
    """Families of 40 near-equal rows. A row's family is its number modulo 550."""
    return np.tile(rng.standard_normal((550, 64)), (40, 1)) + 0.05 * rng.standard_normal((SIZE, 64))


def small_clusters(rng):
    return np.tile(rng.standard_normal((440, 64)), (50, 1)) + 0.2 * rng.standard_normal((SIZE, 64))


def sparse(rng):
    vectors = np.zeros((SIZE, 56))
    np.put_along_axis(
        vectors, rng.integers(56, size=(SIZE, 3)), rng.random((SIZE, 3)) + 0.1, axis=1
    )
    return vectors


class Data(NamedTuple):
    oracle: Oracle
    folder: Path
    index: Index
    client: Client | None
    name: str


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds each data set once. A server does no arithmetic, so only one is also served."""
    with ExitStack() as stack:

        @cache
        def data_of(make):
            vectors = make(np.random.default_rng(1)).astype(np.float32)
            folder, client = tmp_path_factory.mktemp("recall"), None
            info = build((WORDS, vectors), folder, recall=GOAL, stored_lists=0)
            assert info.kind == ("exact" if make.__name__ in EXACT else "approximate")
            if make is clustered:
                server = stack.enter_context(Server(folder))
                client = stack.enter_context(Client(server.address, timeout=120))
            return Data(Oracle(WORDS, vectors), folder, Index.open(folder), client, make.__name__)

        yield data_of


@pytest.fixture(
    params=[clustered, duplicates, islands, common_offset, two_dimensions, many_dimensions]
)
def data(request, built):
    return built(request.param)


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


def askers(data):
    return {"Index": data.index} | ({"Client": data.client} if data.client else {})


def recalls(data, queries, k, **options):
    """The recall by each way of asking, and the share of `Index`'s answers that were walks."""
    answers = {}
    with ways.recorded() as answered:
        for name, words in askers(data).items():
            ask = getattr(words, queries.method)
            answers[name] = [ask(*arguments, k=k, **options) for arguments in queries.arguments]
            if ask_many := getattr(words, f"{queries.method}_many", None):
                items = [each[0] if len(each) == 1 else each for each in queries.arguments]
                answers[f"{name}, batch"] = ask_many(items, k=k, **options)
    assert "stored list" not in answered
    return judged(data, queries, k, answers), answered.count("walk") / max(len(answered), 1)


def judged(data, queries, k, answers):
    """The recall of each list of rankings. A word that ties with the kth best counts as found."""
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


BARE_VECTORS = {"difference", "negative alone", "vector near a word", "random vector"}
"""The shapes that are searched as a vector, which has no words of its own to start from."""


def assert_way(data, shape, walked):
    """Scans miss nothing, so a test of recall means little unless some queries were walks."""
    if data.name in EXACT:
        assert walked == 0
    elif shape not in BARE_VECTORS:
        assert walked >= MANY
    elif data.name != "common_offset":  # where no walk from a bare vector reaches the goal
        assert walked > 0


@pytest.mark.parametrize("shape", SHAPES)
def test_recall_of_each_shape(data, rng, shape):
    found, walked = recalls(data, SHAPES[shape](data.oracle, rng, 200), 10)
    assert_way(data, shape, walked)
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize("shape", ["word", "mixed analogy"])
@pytest.mark.parametrize(("k", "count"), [(1, 200), (11, 100), (100, 30), (1000, 8)])
def test_recall_at_each_k(data, rng, shape, k, count):
    found, walked = recalls(data, SHAPES[shape](data.oracle, rng, count), k)
    if k < 100:  # in so small an index, a scan may be the quicker way to a deeper ranking
        assert_way(data, shape, walked)
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize("shape", ["word", "mixed analogy"])
@pytest.mark.parametrize("name", FILTERS)
def test_recall_under_each_filter(data, rng, shape, name):
    queries = SHAPES[shape](data.oracle, rng, 30 if name == "among a half" else 50)
    found, walked = recalls(data, queries, 10, **FILTERS[name](queries, rng))
    if name in ("among a fiftieth", "within few"):
        assert walked == 0
    elif name == "within most":  # it is unrelated to the query, so it is no reason to scan
        assert_way(data, shape, walked)
    assert min(found.values()) >= GOAL, found


def walked_words(data, rows, k):
    """Queries for the neighbours of these rows, checked to be walks when unfiltered."""
    queries = weighted(data.oracle, "neighbours", rows[:, None], [1])
    with ways.recorded() as answered:
        data.index.neighbours_many(WORDS[rows], k)
    assert_way(data, "word", answered.count("walk") / len(rows))
    return queries


@pytest.mark.parametrize("option", ["among", "among_set", "exclude", "exclude_set"])
def test_recall_from_outside_a_set_of_whole_families(built, rng, option):
    data, is_allowed = built(families), np.arange(SIZE) % 2 == 0
    queries = walked_words(data, rng.choice(np.flatnonzero(~is_allowed), 100), 10)
    queries.scores[:, ~is_allowed] = -np.inf
    value = WORDS[is_allowed if option.startswith("among") else ~is_allowed].tolist()
    if option.endswith("_set"):
        add_set(data.folder, option, value)
        value = option
    found, _ = recalls(data, queries, 10, **{option: value})
    assert min(found.values()) >= GOAL, found


def test_recall_from_outside_the_first_families(tmp_path, rng):
    vectors = families(rng)[np.argsort(np.arange(SIZE) % 550, kind="stable")].astype(np.float32)
    build((WORDS, vectors), tmp_path, recall=GOAL, stored_lists=0)
    data = Data(Oracle(WORDS, vectors), tmp_path, Index.open(tmp_path), None, "sorted families")
    queries = walked_words(data, rng.integers(12_000, SIZE, size=100), 10)
    found, _ = recalls(data, queries, 10, **within_first(queries, rng, 12_000))
    assert min(found.values()) >= GOAL, found


@pytest.mark.parametrize(
    ("make", "k", "left_out"),
    [
        (small_clusters, 10, 50),
        (small_clusters, 10, 200),
        (families, 10, 39),
        (sparse, 10, 20),
        (sparse, 10, 1000),
        (many_dimensions, 10, 200),
    ],
)
def test_recall_with_each_query_s_own_nearest_left_out(built, rng, make, k, left_out):
    data = built(make)
    queries = walked_words(data, any_rows(rng, 300), k)
    nearest = np.argpartition(queries.scores, -left_out, axis=1)[:, -left_out:]
    without_inputs(queries.scores, nearest)
    rankings = [
        data.index.neighbours(word, k, exclude=WORDS[rows])
        for (word,), rows in zip(queries.arguments, nearest, strict=True)
    ]
    assert judged(data, queries, k, {"Index": rankings})["Index"] >= GOAL


def test_the_best_word_in_two_dimensions_with_the_nearest_left_out(tmp_path, rng):
    """It takes this many rows for a walk in two dimensions to beat a scan."""
    vectors = np.random.default_rng(1).standard_normal((60_000, 2)).astype(np.float32)
    words, units = np.array([f"w{row}" for row in range(len(vectors))], object), unit(vectors)
    build((words, vectors), tmp_path, recall=GOAL, stored_lists=0)
    index, rows, found = Index.open(tmp_path), rng.integers(len(words), size=150), []
    with ways.recorded() as answered:
        index.neighbours_many(words[rows], 1)
    assert answered.count("walk") >= MANY * len(rows)
    for row in rows:
        scores = units @ units[row]
        scores[row] = -np.inf
        nearest = np.argpartition(-scores, 200)
        (best,) = index.neighbours(words[row], 1, exclude=words[nearest[:200]])
        found.append(best.score >= scores[nearest[200]] - 2 * ROUNDING)
    assert np.mean(found) >= GOAL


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
        found, walked = recalls(data, queries, k, **options, **narrow(queries, rng))
        assert (min(found.values()), walked) == (1, 0), found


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
        for words in askers(data).values():
            assert best <= words.rank(WORDS[a], WORDS[b]) <= best + unsure


def test_faiss_can_search_its_file_by_itself(built, rng):
    data = built(clustered)
    (path,) = data.folder.glob("version-*/search.faiss")
    index, units = faiss.read_index(str(path)), data.oracle.unit.astype(np.float32)
    assert (index.ntotal, index.metric_type) == (SIZE, faiss.METRIC_INNER_PRODUCT)
    queries = units[any_rows(rng, 200)]
    scores, (_, rows) = queries @ units.T, index.search(queries, 10)
    tenth_best = np.partition(scores, -10, axis=1)[:, [-10]]
    assert np.mean((rows >= 0) & (np.take_along_axis(scores, rows, axis=1) >= tenth_best)) >= 0.9
