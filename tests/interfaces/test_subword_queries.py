"""Word queries with composed words and with integer keys, on every interface."""

from itertools import product

import numpy as np
import pytest
from gensim.models.fasttext import FastTextKeyedVectors, load_facebook_vectors
from gensim.test.utils import datapath

from nearword.errors import InvalidQueryError, UnknownWordError
from nearword.index import Index, cancellation
from nearword.index.search import ways
from nearword.index.text.subwords.fasttext import FastText
from nearword.index_builder import add_set, build
from nearword.server.methods import METHODS
from nearword.v1 import nearword_pb2 as pb
from tests.conftest import interface
from tests.helpers.oracle import Oracle, assert_ranking, recall, sample, unit
from tests.helpers.processes import Server

SIZE = 22_000  # enough for codes, and for a graph
COMPOSED = ["kitchn", "XR-500", "厨房", "кошки", "two words", *(f"typo{at}" for at in range(100))]
NO_VECTOR = ["", "?"]  # too short for an n-gram of four characters
TRIPLES = list(product(["w1", "kitchn"], ["w2", "厨房"], ["w3", "XR-500"]))
INTERFACES = ["Index", "Client", "AsyncClient", "HTTP", "Connect", "AsyncConnect"]


def model_of(size):
    names, vectors = sample(size, 48)
    model = FastTextKeyedVectors(48, min_n=4, max_n=5, bucket=2000)
    model.add_vectors([*names[:-100], *map(str, range(1000, 1100))], vectors)
    model.vectors_ngrams = vectors[:2000].copy()
    return model


class ComposingOracle(Oracle):
    """Knows gensim's vectors of the composed words too, and never ranks them."""

    def __init__(self, model):
        self.size = len(model)
        super().__init__(model.index_to_key + COMPOSED, np.vstack([model.vectors, model[COMPOSED]]))

    def top(self, scores, inputs, k=10, within_first=None, **filters):
        return super().top(scores, inputs, k, within_first=within_first or self.size, **filters)


@pytest.fixture(scope="module")
def model():
    return model_of(SIZE)


@pytest.fixture(scope="module")
def oracle(model):
    return ComposingOracle(model)


@pytest.fixture(scope="module")
def composing_folder(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("subwords")
    build(model, path, exact=True)
    add_set(path, "ids", [1001, np.int64(1002)])
    return path


@pytest.fixture(scope="module")
def index(composing_folder):
    return Index.open(composing_folder)


@pytest.fixture(scope="module")
def composing_server(composing_folder):
    with Server(composing_folder, "--http-address", "127.0.0.1:0") as running:
        yield running


@pytest.fixture(scope="module", params=INTERFACES)
def words(request, composing_folder, composing_server):
    with interface(request.param, composing_folder, composing_server) as opened:
        yield opened


@pytest.mark.parametrize("asked", [["kitchn"], ["w1", "厨房", "w2", "厨房"], ["w5", *COMPOSED]])
def test_vectors(words, oracle, asked):
    expected = np.array(list(map(oracle.r, asked)))
    np.testing.assert_allclose(words.vectors(asked), expected, atol=1e-5)
    np.testing.assert_allclose(words.vectors(asked, unit=True), unit(expected), atol=1e-5)
    np.testing.assert_allclose(words.vectors_many(asked), expected, atol=1e-5)


def test_a_word_is_composed_only_if_no_spelling_of_it_is_stored(words, oracle):
    np.testing.assert_allclose(words.vectors(["W1"])[0], oracle.r("w1"), atol=1e-5)
    assert words.contains("kitchn")
    assert [each.stored for each in words.lookup(["W1", "kitchn"])] == ["w1", None]


def test_similarities(words, oracle):
    def cosine(a, b):
        return pytest.approx(unit(a) @ unit(b), abs=1e-5)

    r, pairs = oracle.r, [triple[:2] for triple in TRIPLES]
    expected = [cosine(r(a), r(b)) for a, b in pairs]
    assert [words.similarity(*pair) for pair in pairs] == expected
    assert words.similarity_many(pairs) == expected
    for a, b, c in TRIPLES:
        assert words.offset_similarity((a, b), (c, "w4")) == cosine(r(a) - r(b), r(c) - r("w4"))
        assert words.set_similarity([a, b], [c]) == cosine(r(a) + r(b), r(c))
        units = np.array(list(map(oracle.u, (a, b, c))))
        assert words.odd_one_out([a, b, c]) == (a, b, c)[(units @ units.sum(axis=0)).argmin()]


@pytest.mark.parametrize("first", [SIZE, 500])
def test_rank(words, oracle, first):
    for a, b in [("kitchn", "w2"), ("w1", "厨房"), ("kitchn", "厨房"), ("kitchn", "kitchn")]:
        scores = oracle.cosines(oracle.u(a))
        # 厨房 has one n-gram, whose vector is also a stored word's. That word is not closer.
        closer = np.flatnonzero(scores[:first] > scores[oracle.row[b]] + 1e-12)
        expected = 1 + len(set(closer.tolist()) - {oracle.row[a]})
        assert words.rank(a, b, within_first=first) == expected


FILTERS = [{}, {"within_first": 50}, {"among": ["w1", "w2", "w3", "w4", "w5"], "exclude": ["w4"]}]


@pytest.mark.parametrize("filters", FILTERS)
def test_neighbours(words, oracle, filters):
    asked = ["kitchn", "w1", "厨房", "two words", "w2"]
    batch = words.neighbours_many(asked, **filters)
    for word, found in zip(asked, batch, strict=True):
        expected = oracle.neighbours(word, **filters)
        assert_ranking(found, expected)
        assert_ranking(words.neighbours(word, **filters), expected)


@pytest.mark.parametrize("filters", FILTERS)
@pytest.mark.parametrize("method", ["add", "mul", "direction"])
def test_analogies_leave_out_their_stored_inputs(words, oracle, method, filters):
    batch = words.analogy_many(TRIPLES, method=method, **filters)
    for triple, found in zip(TRIPLES, batch, strict=True):
        expected = oracle.analogy(*triple, method=method, **filters)
        assert_ranking(found, expected)
        assert_ranking(words.analogy(*triple, method=method, **filters), expected)


@pytest.mark.parametrize("count", [1, 100])
def test_most_similar(words, oracle, count):
    stored = [f"w{row}" for row in range(count)]
    total = sum(map(oracle.u, stored)) + 0.5 * oracle.u("kitchn") - oracle.u("厨房")
    found = words.most_similar([*stored, ("kitchn", 0.5)], ["厨房"])
    assert_ranking(found, oracle.top(oracle.cosines(total), stored))


def test_composed_words_can_cancel(words):
    with pytest.raises(InvalidQueryError, match="no direction"):
        words.most_similar(["kitchn"], ["kitchn"])
    triples = [("kitchn", "kitchn", "w1"), ("kitchn", "w2", "w1")]
    cancelled, found = words.analogy_many(triples, method="direction")
    assert isinstance(cancelled, InvalidQueryError)
    assert len(found) == 10


def test_a_string_with_no_vector_is_unknown(words, oracle):
    assert not any(map(words.contains, NO_VECTOR))
    with pytest.raises(UnknownWordError) as caught:
        words.vectors(["kitchn", *NO_VECTOR, "w1"])
    assert caught.value.words == NO_VECTOR
    unknown, unfit, score = words.similarity_many([("kitchn", "?"), ("厨房", 0.5), ("厨房", "w1")])
    assert unknown.words == ["?"]
    assert isinstance(unfit, InvalidQueryError)
    assert score == pytest.approx(oracle.u("厨房") @ oracle.u("w1"), abs=1e-5)


def test_only_stored_words_can_be_ranked(words):
    with pytest.raises(UnknownWordError) as caught:
        words.analogy("kitchn", "?", "w1", among=["w2", "厨房"])
    assert caught.value.words == ["?", "厨房"]
    assert words.neighbours("w1", exclude=["kitchn", "?"]) == words.neighbours("w1")


@pytest.mark.parametrize("key", [int, np.int64, np.uint16])
def test_an_integer_is_the_word_of_its_digits(words, key):
    questions = [
        lambda a, b, c: words.contains(a),
        lambda a, b, c: words.lookup([a, c]),
        lambda a, b, c: words.vectors([a, b, c] * 10).tolist(),
        lambda a, b, c: np.array(words.vectors_many([a, c])).tolist(),
        lambda a, b, c: words.similarity(a, c),
        lambda a, b, c: words.similarity_many([(a, b)]),
        lambda a, b, c: words.offset_similarity((a, b), (b, c)),
        lambda a, b, c: words.set_similarity([a], [b, c]),
        lambda a, b, c: words.odd_one_out([a, b, c]),
        lambda a, b, c: words.rank(a, b),
        lambda a, b, c: words.neighbours(c, among=np.array([a, b]), exclude=[b]),
        lambda a, b, c: words.neighbours_many(np.array([a, c])),
        lambda a, b, c: words.analogy(a, b, c),
        lambda a, b, c: words.analogy_many([(a, b, c)]),
        lambda a, b, c: words.most_similar(a),
        lambda a, b, c: words.most_similar([a, (b, 2)], [c]),
    ]
    for ask in questions:
        assert ask(key(1001), key(1002), key(7777)) == ask("1001", "1002", "7777")
    with pytest.raises(UnknownWordError) as caught:
        words.neighbours(key(7), among=[key(8)])
    assert caught.value.words == ["7", "8"]
    assert dict(words.neighbours("w1", among_set="ids")).keys() == {"1001", "1002"}


def test_composed_queries_walk_the_graph_and_keep_their_recall(model, oracle, tmp_path):
    build(model, tmp_path, stored_lists=100)
    index = Index.open(tmp_path)
    triples = [(f"w{at}", word, f"w{at + 999}") for at, word in enumerate(COMPOSED)]
    with ways.recorded() as taken:
        neighbours, analogies = index.neighbours_many(COMPOSED), index.analogy_many(triples)
    assert taken.count("walk") > len(taken) / 2
    assert np.mean(list(map(recall, neighbours, map(oracle.neighbours, COMPOSED)))) >= 0.99
    expected = [oracle.analogy(*triple) for triple in triples]
    assert np.mean(list(map(recall, analogies, expected))) >= 0.99
    for word in COMPOSED[:20]:
        assert_ranking(index.neighbours(word), index.search(oracle.r(word)))


@pytest.fixture
def composed(monkeypatch):
    """The strings of each call to the model."""
    calls, vectors = [], FastText.vectors
    monkeypatch.setattr(
        FastText, "vectors", lambda self, strings: calls.append(strings) or vectors(self, strings)
    )
    return calls


def test_the_model_is_asked_once_and_only_for_words_that_are_not_stored(index, composed):
    index.neighbours("w1", exclude=["kitchn"])
    index.vectors(["w1", *COMPOSED, *COMPOSED])
    index.similarity_many([(word, "w1") for word in COMPOSED])
    assert composed == [COMPOSED, COMPOSED]


def test_a_long_list_can_be_cancelled_while_it_is_composed(index, composed):
    def check():
        if composed:
            raise TimeoutError

    asked = [f"{at}{'x' * 1000}" for at in range(500)]
    with cancellation.supervised(check), pytest.raises(TimeoutError):
        index.vectors(asked)
    assert sum(map(len, composed)) < 50


@pytest.mark.parametrize(
    ("method", "asking"),
    [
        ("FindNeighbours", lambda word: {"word": word}),
        ("GetRank", lambda word: {"a": "w1", "b": word}),
        ("SolveAnalogy", lambda word: {"a": "w1", "b": "w2", "c": word}),
        ("FindMostSimilar", lambda word: {"positive": [{"word": word}]}),
        ("BatchFindNeighbours", lambda word: {"words": [word]}),
        ("BatchSolveAnalogy", lambda word: {"analogies": [{"a": "w1", "b": "w2", "c": word}]}),
    ],
)
def test_estimates_count_the_composing(index, method, asking):
    stored, short, long = (
        METHODS[method].work(index, getattr(pb, f"{method}Request")(**asking(word)))
        for word in ("w3", "kitchn", "kitchn" * 50)
    )
    assert stored < short < long


def test_a_trained_model_answers_as_gensim_does(tmp_path):
    path = datapath("lee_fasttext_new.bin")
    build(path, tmp_path)
    ours, theirs = Index.open(tmp_path), load_facebook_vectors(path)
    typos = ["goverment", "austrlia", "厨房", "naïve"]
    for word, found in zip(typos, ours.neighbours_many(typos), strict=True):
        assert word not in theirs.key_to_index
        assert_ranking(found, theirs.most_similar(word))
        assert_ranking(ours.neighbours(word), theirs.most_similar(word))
        assert ours.similarity(word, "the") == pytest.approx(theirs.similarity(word, "the"), 1e-4)
        expected = theirs.most_similar([word, "police"], ["the"])
        assert_ranking(ours.analogy("the", word, "police"), expected)
    expected = theirs.n_similarity(typos, ["the", "police"])
    assert ours.set_similarity(typos, ["the", "police"]) == pytest.approx(expected, 1e-4)
    cosines = theirs.cosine_similarities(theirs["goverment"], theirs.vectors)
    assert ours.rank("goverment", "the") == 1 + (cosines > cosines[theirs.get_index("the")]).sum()
