"""One suite for Index, Client, AsyncClient and JSON over HTTP."""

import inspect
import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearword.client import AsyncClient, Client
from nearword.errors import InvalidQueryError, UnknownWordError
from nearword.index import Index
from nearword.protocols import WordVectors
from nearword.results import Neighbour
from tests.helpers.oracle import assert_ranking, unit

METHODS = ["add", "mul", "direction"]
word = st.integers(0, 2900).map("w{}".format)
filters = st.fixed_dictionaries(
    {},
    optional={
        "k": st.sampled_from([1, 3, 10, 11, 200, 2999, 5000]),
        "min_score": st.sampled_from([-1, 0, 0.45, 0.8, 2]),
        "exclude": st.lists(word, max_size=30),
        "among": st.lists(word, max_size=30),
        "within_first": st.integers(1, 4000),
    },
)


@pytest.mark.parametrize("kind", [Index, Client, AsyncClient])
def test_the_queries_are_those_of_the_protocol(kind):
    """mypy checks the types, in typed_usage.py, but not the defaults or `AsyncClient`."""

    def parameters(owner, name):
        return list(inspect.signature(getattr(owner, name)).parameters.values())

    queries = {name for name in vars(WordVectors) if name[0] != "_"}
    assert queries | {"close"} == {
        name for name in set(dir(Index)) & set(dir(Client)) if name[0] != "_"
    }
    for name in queries:
        assert parameters(kind, name) == parameters(WordVectors, name), name


def test_info(words, folder):
    info = words.info()
    assert (info.size, info.dimension, info.version, info.kind) == (3000, 24, 1, "exact")
    assert info == Index.open(folder).info()


def test_vocabulary_is_whole_and_in_file_order(words, oracle):
    assert words.vocabulary() == oracle.words
    assert words.vocabulary(5, 9) == oracle.words[5:9]
    assert words.vocabulary(-3) == oracle.words[-3:]
    assert words.vocabulary(9, 5) == []


def test_vectors(words, oracle):
    found = words.vectors(oracle.words)
    assert found.dtype == np.float32
    assert found.flags.writeable
    np.testing.assert_allclose(found, oracle.raw, rtol=1e-6)
    np.testing.assert_allclose(words.vectors(["w3"], unit=True), [oracle.u("w3")], rtol=1e-6)
    assert words.vectors([]).shape == (0, 24)


@given(st.lists(word, min_size=4, max_size=9, unique=True))
def test_single_number_queries(words, oracle, chosen):
    a, b, c, d, *_ = chosen
    close = {"abs": 1e-6}
    assert words.similarity(a, b) == pytest.approx(oracle.u(a) @ oracle.u(b), **close)
    offset = unit(oracle.r(a) - oracle.r(b)) @ unit(oracle.r(c) - oracle.r(d))
    assert words.offset_similarity((a, b), (c, d)) == pytest.approx(offset, **close)
    means = [unit(sum(map(oracle.r, part))) for part in (chosen[:2], chosen[2:])]
    assert words.set_similarity(chosen[:2], chosen[2:]) == pytest.approx(np.dot(*means), **close)
    mean = sum(map(oracle.u, chosen))
    assert words.odd_one_out(chosen) == min(chosen, key=lambda each: oracle.u(each) @ mean)
    assert words.rank(a, b) == list(dict(oracle.neighbours(a, 3000))).index(b) + 1


@given(word, filters, st.booleans())
def test_neighbours(words, oracle, subject, options, exact):
    found = words.neighbours(subject, exact=exact, **options)
    assert_ranking(found, oracle.neighbours(subject, **options))
    assert all(type(item) is Neighbour and type(item.score) is float for item in found)


@given(st.lists(word, min_size=3, max_size=3, unique=True), st.sampled_from(METHODS), filters)
def test_analogy(words, oracle, triple, method, options):
    expected = oracle.analogy(*triple, method=method, **options)
    assert_ranking(words.analogy(*triple, method=method, **options), expected)


@given(st.lists(word, min_size=3, max_size=3, unique=True), st.floats(0.1, 9), filters)
def test_most_similar_and_search(words, oracle, chosen, weight, options):
    a, b, c = chosen
    vector = oracle.u(a) + weight * oracle.u(b) - oracle.u(c)
    scores = oracle.cosines(vector)
    found = words.most_similar([a, (b, weight)], [c], **options)
    assert_ranking(found, oracle.top(scores, chosen, **options))
    assert_ranking(words.search(vector, **options), oracle.top(scores, [], **options))


@given(st.lists(st.lists(word, min_size=3, max_size=3, unique=True), max_size=7), filters)
def test_batches_agree_with_the_oracle(words, oracle, triples, options):
    firsts = [a for a, _, _ in triples]
    for subject, found in zip(firsts, words.neighbours_many(firsts, **options), strict=True):
        assert_ranking(found, oracle.neighbours(subject, **options))
    for method in METHODS:
        answers = words.analogy_many(triples, method=method, **options)
        for triple, found in zip(triples, answers, strict=True):
            assert_ranking(found, oracle.analogy(*triple, method=method, **options))


def test_a_failed_item_fails_alone(words, oracle):
    subjects = ["w1", "nope", 7.0, "\ud800", "w2"]
    kinds = [UnknownWordError, InvalidQueryError, InvalidQueryError]
    for answers in (
        words.neighbours_many(subjects),
        words.vectors_many(subjects),
        words.similarity_many([(subject, "w9") for subject in subjects]),
        words.analogy_many([(subject, "w8", "w9") for subject in subjects]),
    ):
        assert list(map(type, answers[1:4])) == kinds
        assert answers[1].words == ["nope"]
        assert not isinstance(answers[4], Exception)
    np.testing.assert_allclose(words.vectors_many(subjects)[4], oracle.r("w2"), rtol=1e-6)
    same, fine = words.analogy_many([("w1", "w1", "w2"), ("w1", "w2", "w3")], method="direction")
    assert isinstance(same, InvalidQueryError)
    assert_ranking(fine, oracle.analogy("w1", "w2", "w3", method="direction"))


def test_batches_beyond_the_limits_of_one_request(words, oracle):
    subjects = [f"w{row % 3500}" for row in range(12_000)]
    scores = words.similarity_many((subject, "w0") for subject in subjects)
    rankings = words.neighbours_many(subjects, k=10)
    for subject, score, ranking in list(zip(subjects, scores, rankings, strict=True))[::97]:
        if subject in oracle.row:
            assert score == pytest.approx(oracle.u(subject) @ oracle.u("w0"), abs=1e-6)
            assert_ranking(ranking, oracle.neighbours(subject))
        else:
            assert score.words == ranking.words == [subject]
    assert [len(found) for found in words.neighbours_many(subjects[:50], k=2500)] == [2500] * 50


def test_lookup_is_as_typed_then_composed_then_lower_case(words, oracle):
    typed = ["Apple", "apple", "APPLE", "Italy", unicodedata.normalize("NFD", "CAFÉ")]
    stored = ["Apple", "apple", "apple", "italy", "café"]
    np.testing.assert_allclose(words.vectors(typed), list(map(oracle.r, stored)), rtol=1e-6)
    assert words.contains("ITALY")
    assert not words.contains("italy ")
    assert not words.contains("")


@pytest.mark.parametrize("unknown", [["nope"], [f"nope{at}" for at in range(50)]])
def test_exclude_passes_over_unknown_words(words, oracle, unknown):
    nearest = oracle.neighbours("w1", 11)
    assert_ranking(words.neighbours("w1", exclude=unknown), nearest[:10])
    assert_ranking(words.neighbours("w1", exclude=[*unknown, nearest[0][0]]), nearest[1:])


def test_inputs_are_left_out_by_row(words):
    found = dict(words.neighbours("ITALY", 5000, exclude=["CAFÉ"]))
    assert len(found) == 2998
    assert found.keys().isdisjoint({"italy", "café"})
    assert "apple" in dict(words.neighbours("Apple", 5000))


@pytest.mark.parametrize(
    "ask",
    [
        lambda w: w.similarity("x", "y"),
        lambda w: w.rank("x", "y"),
        lambda w: w.analogy("x", "w1", "y"),
        lambda w: w.neighbours("x", among=["y"], exclude=["z"]),
        lambda w: w.neighbours_many(["w1"], among=["x", "w2", "y"]),
        lambda w: w.most_similar(["x", "x"], ["y"]),
        lambda w: w.vectors(["x", "w1", "y"]),
        lambda w: w.vectors(["x", *["w1"] * 3000, "y"]),
        lambda w: w.set_similarity(["x"], ["w1", "y"]),
        lambda w: w.offset_similarity(("x", "w1"), ("w2", "y")),
        lambda w: w.odd_one_out(["x", "y", "w1"]),
    ],
)
def test_every_unknown_word_is_listed(words, ask):
    with pytest.raises(UnknownWordError) as caught:
        ask(words)
    assert caught.value.words == ["x", "y"]


def test_a_long_list_of_unknown_words_is_whole(words):
    unknown = [f"{'é' * 1000}{at}" for at in range(200)]
    with pytest.raises(UnknownWordError) as caught:
        words.odd_one_out(unknown)
    assert caught.value.words == unknown
    assert len(str(caught.value)) < 500


def test_an_unknown_word_gets_suggestions(words):
    with pytest.raises(UnknownWordError, match=r"'itlay' \(did you mean 'italy'\?\)") as caught:
        words.neighbours("itlay")
    assert pickle.loads(pickle.dumps(caught.value)).suggestions == {"itlay": ["italy"]}


@pytest.mark.parametrize(
    "ask",
    [
        lambda w: w.neighbours("w1", 0),
        lambda w: w.neighbours("w1", -1),
        lambda w: w.neighbours("w1", 2.5),
        lambda w: w.neighbours(None),
        lambda w: w.neighbours(b"w1"),
        lambda w: w.neighbours(True),
        lambda w: w.neighbours(np.True_),
        lambda w: w.neighbours(1.0),
        lambda w: w.neighbours(10**5000),
        lambda w: w.neighbours("w1", exclude=[None]),
        lambda w: w.most_similar("w1", 5),
        lambda w: w.most_similar(("w1", 2)),
        lambda w: w.embed([5]),
        lambda w: w.neighbours("\ud800"),
        lambda w: w.neighbours("x" * 5000),
        lambda w: w.neighbours("w1", within_first=0),
        lambda w: w.neighbours("w1", min_score=float("nan")),
        lambda w: w.neighbours("w1", exclude="w2"),
        lambda w: w.neighbours_many("w1"),
        lambda w: w.neighbours_many([], k=0),
        lambda w: w.vectors("w1"),
        lambda w: w.analogy("w1", "w2", "w3", method="times"),
        lambda w: w.analogy("w1", "w1", "w3", method="direction"),
        lambda w: w.most_similar([]),
        lambda w: w.most_similar(["w1"], ["w1"]),
        lambda w: w.most_similar([("w1", 0)]),
        lambda w: w.most_similar([("w1", float("inf"))]),
        lambda w: w.search([0] * 24),
        lambda w: w.search([float("nan")] * 24),
        lambda w: w.search([1, 2]),
        lambda w: w.search([]),
        lambda w: w.search(np.ones((24, 1))),
        lambda w: w.offset_similarity(("w1", "w1"), ("w2", "w3")),
        lambda w: w.offset_similarity(("w1",), ("w2", "w3")),
        lambda w: w.set_similarity([], ["w1"]),
        lambda w: w.odd_one_out(["w1", "w2"]),
    ],
)
def test_bad_arguments_are_typed_errors(words, ask):
    with pytest.raises(InvalidQueryError):
        ask(words)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_only_the_direction_of_a_query_counts(words, oracle, scale):
    assert words.search(oracle.r("w5") * scale, 1)[0].word == "w5"
    assert_ranking(
        words.most_similar([("w1", scale), ("w2", scale)]), words.most_similar(["w1", "w2"])
    )


def test_scores_never_pass_one(words, oracle):
    assert max(words.similarity_many((each, each) for each in oracle.words)) == 1
    assert max(words.search(oracle.r(each), 1)[0].score for each in oracle.words[:50]) == 1
